"""Whole episodes of the environment, on constructed readings."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import (
    CLIMB,
    CRAWL,
    EASY,
    MEDIUM,
    REFERENCE,
    WALK,
    make_commands,
    make_initial_state,
    make_readings,
    stack_trees,
)

import darl_jax as darl
from darl_jax.algorithm.skill_sources import LATENT_CODES
from darl_jax.env.initial_states import STANDING_NOISE, sample_standing_state
from darl_jax.env.observations import get_field_offsets, make_observation_mirror
from darl_jax.env.randomisation import Randomiser
from darl_jax.env.terms import make_evaluation_terms, make_terms
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.robot.morphology import Part

CRAWL_LOADS = {Part.LEFT_HAND: 0.3, Part.RIGHT_KNEE: 0.7}


@pytest.fixture(scope="module")
def reset(env, make_course):
    def reset(*names, target=None, qpos=None, difficulty=EASY, env=env):
        course = jax.device_put(make_course(*names, difficulty=difficulty))
        return env.reset(course, make_commands(target), make_initial_state(env.robot, qpos))

    return reset


@pytest.fixture(scope="module")
def run_episode(env):
    """Translates the robot at `speed` until its episode ends, with loads on its parts as a function of x."""
    default_advance = jax.jit(env.advance)

    def run_episode(state, speed, get_loads=lambda x: None, env=None):
        advance, outputs = jax.jit(env.advance) if env else default_advance, []
        while not outputs or not outputs[-1].done:
            qpos = np.array(state.body.qpos)
            qpos[0] += speed * (env.control_period if env else 0.03)
            readings = make_readings(robot, get_loads(qpos[0]))
            state, output = advance(state, np.zeros(26, np.float32), state.body.replace(qpos=qpos), readings)
            outputs.append(jax.device_get(output))
        return state, outputs

    robot = env.robot
    return run_episode


def list_causes(outputs):
    return [name for name, fired in outputs[-1].terminations.items() if fired]


def test_each_obstacle_gets_its_own_crossing_and_the_goal_truncates(reset, run_episode):
    state = reset("low_steps", "gaps", "slopes")
    start, end = np.array(state.course.crossing[1])
    final, outputs = run_episode(state, 1.0, lambda x: {Part.RIGHT_FOOT if start <= x <= end else Part.LEFT_FOOT: 1.0})
    crossings = [output.crossing for output in outputs if output.crossing.ended]
    assert [(c.kind, c.success) for c in crossings] == [(kind, True) for kind in state.course.kind]
    np.testing.assert_allclose([c.descriptor[:2] for c in crossings], [[1, 0], [0, 1], [1, 0]], atol=1e-6)
    assert [c.speed for c in crossings] == pytest.approx([1, 1, 1], abs=0.03)
    assert outputs[-1].reached_goal and not outputs[-1].terminated and final.pelvis[0] >= state.course.goal


def test_standing_still_terminates(reset, run_episode):
    _, outputs = run_episode(reset("flat"), 0.0)
    assert list_causes(outputs) == ["stall"] and len(outputs) < 100 and not outputs[-1].crossing.success


@pytest.mark.parametrize("period", [0.03, 0.05])
def test_the_time_limit_truncates_at_any_control_period(env, reset, run_episode, period):
    other = None if period == 0.03 else dataclasses.replace(env, control_period=period)
    final, outputs = run_episode(reset("flat"), 0.2, env=other)
    assert outputs[-1].timed_out and not outputs[-1].crossing.success and final.pace == pytest.approx(0.2, abs=1e-3)
    assert period * len(outputs) == pytest.approx(2 + 6 / 0.35, abs=period)


@pytest.mark.parametrize(("part", "limit", "cause"), [(Part.HEAD, 1, "head_impact"), (Part.TORSO, 5, "torso_impact")])
def test_evaluation_has_its_own_impact_limits(env, reset, part, limit, cause):
    env, state = dataclasses.replace(env, terms=make_evaluation_terms()), reset("flat")
    readings = stack_trees([make_readings(env.robot, {part: limit + excess}) for excess in (-0.01, 0.01)])
    _, output = jax.jit(jax.vmap(lambda r: env.advance(state, jnp.zeros(26), state.body, r)))(readings)
    assert output.terminated.tolist() == output.terminations[cause].tolist() == [False, True]


def test_a_command_is_a_constraint(reset, run_episode):
    assert list_causes(run_episode(reset("flat", target=CRAWL), 1.0)[1]) == ["missing_hands", "missing_knees"]
    assert list_causes(run_episode(reset("flat", target=WALK), 1.0, lambda x: CRAWL_LOADS)[1]) == ["illegal_contact"]
    assert run_episode(reset("flat", target=CRAWL), 1.0, lambda x: CRAWL_LOADS)[1][-1].crossing.success


def test_the_agent_may_use_its_hands_only_at_a_large_obstacle(reset, run_episode):
    def get_loads(x):
        return {Part.LEFT_HAND if 1.0 < x < 2.0 else Part.LEFT_FOOT: 1.0}

    assert run_episode(reset("high_steps", difficulty=MEDIUM), 1.0, get_loads)[1][-1].crossing.success
    assert run_episode(reset("high_steps"), 1.0, get_loads)[1][-1].terminated
    assert run_episode(reset("flat", difficulty=MEDIUM), 1.0, get_loads)[1][-1].terminated


def test_at_a_ledge_hands_are_needed_only_inside_the_command_window(env, reset, run_episode):
    state = reset("high_steps", target=CLIMB)
    edge = float(state.course.extent[0, 0])
    _, outputs = run_episode(state, 0.6, lambda x: {Part.LEFT_HAND if -0.5 < x - edge < 0.2 else Part.LEFT_FOOT: 1.0})
    offsets = 0.6 * 0.03 * np.arange(1, len(outputs) + 1) - edge
    assert outputs[-1].crossing.success
    np.testing.assert_array_equal([output.is_conditioned for output in outputs], (offsets > -0.7) & (offsets < 0.35))
    np.testing.assert_array_equal(env.observe(state), env.observe(reset("high_steps")), "the agent approaches")
    final, outputs = run_episode(state, 0.6)
    assert list_causes(outputs) == ["missing_ledge_support"] and final.pelvis[0] == pytest.approx(edge + 0.35, abs=0.03)


def test_the_measured_descriptor_does_not_depend_on_the_target(env, reset):
    env = dataclasses.replace(env, tracks_targets=False)
    states, readings = stack_trees([reset("flat", target=code) for code in LATENT_CODES]), make_readings(env.robot)
    advance = jax.jit(jax.vmap(lambda state: env.advance(state, jnp.zeros(26), state.body, readings)))
    for _ in range(3):
        states, output = advance(states)
        np.testing.assert_allclose(output.measured_descriptor, np.tile(np.eye(10)[0], (8, 1)), atol=1e-6)
    assert np.ptp(output.running_descriptor, axis=0).max() > 0.8


def test_extra_terms_and_overrides_take_effect(env, reset):
    extra_terms = {
        "height": darl.RewardTerm(lambda context, offset: context.state.pelvis[2] + offset, 2, {"offset": 0}),
        "always": darl.TerminationTerm(lambda context: True, weight=0.25),
    }
    terms = make_terms(overrides=[("height.offset", 1), ("alive.weight", 0)], extra_terms=extra_terms)
    env, state, keys = dataclasses.replace(env, terms=terms), reset("flat"), jax.random.split(jax.random.key(0), 2000)
    advance = jax.jit(
        jax.vmap(lambda key: env.advance(state, jnp.zeros(26), state.body, make_readings(env.robot), key))
    )
    _, output = advance(keys)
    assert output.reward_terms["height"][0] == pytest.approx(2 * (state.pelvis[2] + 1))
    assert "alive" not in output.reward_terms and output.terminated.mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("field", ["load", "speed"])
def test_a_non_finite_step_terminates_and_outputs_only_finite_numbers(reset, run_episode, value, field):
    inputs = (value,) if field == "speed" else (1.0, lambda x: {Part.LEFT_FOOT: value})
    (output,) = run_episode(reset("flat", target=WALK), *inputs)[1]
    assert output.terminations["divergence"] and output.reward == 0 and not output.crossing.success
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(output))


def test_a_mirrored_world_gives_the_mirrored_observation(env, reset):
    """After real physics, so the inferred joint mirror is checked against MuJoCo."""
    robot, rng = env.robot, np.random.default_rng(0)
    qpos = np.array(sample_standing_state(robot, jax.random.key(1), **STANDING_NOISE).qpos)
    qpos[0] = 1.6
    mirrored = np.concatenate([qpos[:7] * [1, -1, 1, 1, -1, 1, -1], robot.joint_mirror(qpos[7:])])
    target = WALK * rng.uniform(0.5, 1, 10).astype(np.float32)
    pair = [(target, qpos), (target[[1, 0, *range(2, 10)]], mirrored)]
    states, engine = (
        stack_trees([reset("corridor", target=t, qpos=q) for t, q in pair]),
        MujocoEngine(robot, REFERENCE, 5),
    )
    step = jax.jit(lambda states, actions: env.step(engine, states, actions, jax.random.key(0)))
    for action in rng.normal(0, 0.5, (5, 26)).astype(np.float32):
        states, outputs = step(states, jnp.stack([action, robot.joint_mirror(action)]))
    observations = jax.jit(jax.vmap(env.observe))(states)
    np.testing.assert_allclose(make_observation_mirror(robot)(observations[0]), observations[1], atol=2e-3)
    np.testing.assert_allclose(*outputs.reward, atol=1e-3)


def test_pushes_and_observation_noise_have_their_stated_size(robot, reset):
    randomiser, state = Randomiser(robot, 1.0, 0.03), reset("flat")
    keys = jax.random.split(jax.random.key(1), 20_000)
    impulses = jax.jit(jax.vmap(lambda key: randomiser.apply_pushes(state, key).body.qvel))(keys)
    assert impulses[:, 0].astype(bool).mean() == pytest.approx(0.03 / 4, rel=0.25) and 0.45 < abs(impulses).max() <= 0.5
    offsets, size = get_field_offsets(robot), len(make_observation_mirror(robot))
    std = randomiser.add_observation_noise(jnp.zeros((5000, size)), jax.random.key(2)).std(0)
    assert std[offsets["joint_speed"]] == pytest.approx(0.5, rel=0.05) and not std[offsets["is_conditioned"] :].any()
