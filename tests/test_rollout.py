"""Resets and crossings in a rollout in which every env ends many episodes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import darl_jax as darl
from darl_jax.env.observations import get_field_offsets

ENV_COUNT, UNROLL, EPISODE_STEPS = 16, 256, 8


class CountingCurriculum(darl.Curriculum):
    def update(self, levels, crossings):
        return levels.at[0, 0].set(crossings.ended.sum())


@pytest.fixture(scope="module")
def iteration():
    """One iteration's rollout and final state. Some episodes start at the goal; the rest terminate after 8 steps."""

    def sample_start_at_goal(context):
        state = context.evaluate("standing")[1]
        return True, state.replace(qpos=state.qpos.at[0].set(context.course.goal + 1))

    terms = {
        "step_limit": darl.TerminationTerm(lambda context: context.state.steps == EPISODE_STEPS),
        "at_goal": darl.ResetTerm(sample_start_at_goal, weight=0.3),
    }
    config = darl.Config(
        terrain="flat",
        task="minimal",
        method="baseline",
        num_envs=ENV_COUNT,
        unroll=UNROLL,
        minibatches=1,
        epochs=1,
        hidden=8,
    )
    trainer, rollouts = darl.Trainer(config, extra_terms=terms, curriculum=CountingCurriculum()), []
    collect = trainer.collector.collect

    def collect_and_record(*arguments):
        result = collect(*arguments)
        jax.debug.callback(lambda rollout: rollouts.append(jax.device_get(rollout)), result[1])
        return result

    object.__setattr__(trainer.collector, "collect", collect_and_record)
    state, _ = jax.block_until_ready(jax.jit(trainer.step)(jax.jit(trainer.init)(jax.random.key(0))))
    jax.effects_barrier()
    return trainer, rollouts[0], state


def test_every_finished_crossing_reaches_the_search(iteration):
    _, rollout, state = iteration
    assert state.search.levels[0, 0] == rollout.outputs.crossing.ended.sum() >= ENV_COUNT * UNROLL / EPISODE_STEPS


def test_every_reset_has_a_new_start(iteration):
    trainer, rollout, _ = iteration
    angles = rollout.observations[1:][rollout.outputs.done[:-1]][
        :, get_field_offsets(trainer.env.robot)["joint_angle"] :
    ]
    assert len(np.unique(angles[:, :26], axis=0)) == len(angles)


def test_a_retry_repeats_the_course_that_just_failed(iteration):
    """The difficulty identifies a course, because it is sampled from a continuous distribution."""
    outputs = iteration[1].outputs
    difficulty, retry_count = outputs.crossing.difficulty, 0
    for step, env in np.argwhere(outputs.done[:-1]):
        if difficulty[step + 1, env] in difficulty[: step + 1, env]:
            assert outputs.terminated[step, env] and difficulty[step + 1, env] == difficulty[step, env]
            retry_count += 1
    assert retry_count / outputs.terminated[:-1].sum() == pytest.approx(1 - EPISODE_STEPS / 150, abs=0.04)


def test_only_a_truncated_step_has_a_final_value(iteration):
    rollout = iteration[1]
    assert rollout.outputs.reached_goal.sum() > 50
    np.testing.assert_array_equal(jnp.abs(rollout.transitions.final_value) > 0, rollout.outputs.truncated)
