"""`BraxEnv` under Brax's own wrappers."""

import jax
import numpy as np
import pytest
from brax.envs.wrappers import training as wrappers

import darl_jax as darl


@pytest.mark.parametrize(("make_key", "randomise"), [(jax.random.key, 0), (jax.random.PRNGKey, 0.3)])
def test_the_pretrained_agent_solves_it_and_every_episode_is_new(make_key, randomise):
    env, policy = darl.BraxEnv(darl.Config(terrain="gaps", randomise=randomise)), darl.Run("pretrained").policy
    wrapped = wrappers.wrap(env, episode_length=1000)

    def step(state, _):
        state = wrapped.step(state, policy.networks.compute_mean_action(policy.weights, state.obs))
        return state, (state.done, state.info["time_out"], state.metrics["goal"], state.obs, state.pipeline_state)

    first = jax.jit(wrapped.reset)(jax.random.split(make_key(0), 8))
    done, time_out, goal, observations, states = jax.device_get(
        jax.jit(lambda s: jax.lax.scan(step, s, length=250))(first)[1]
    )
    assert first.obs.shape == (8, env.observation_size) and env.action_size == 26
    assert goal.any(0).sum() >= 6 and (done >= time_out).all() and (time_out >= goal).all()

    is_reset = done == 1
    goals = np.concatenate([first.pipeline_state.course.goal, states.course.goal[is_reset]])
    assert len(np.unique(goals)) == len(goals) > 20 and not states.steps[is_reset].any()
    starts = jax.tree.map(lambda x: x[is_reset], states)
    noise = observations[is_reset] - jax.jit(jax.vmap(env.environment.observe))(starts)
    assert np.abs(noise).max() == pytest.approx(0.5 * randomise * 3.3, rel=0.3, abs=1e-5)  # that of the joint speeds
    assert len(np.unique(starts.dynamics.friction)) == is_reset.sum() if randomise else starts.dynamics is None
