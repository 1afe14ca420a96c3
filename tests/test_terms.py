"""The value of every reward term, termination and signal in a constructed state, against a hand-computed one."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import (
    CLIMB,
    CRAWL,
    EASY,
    HARD,
    JUMP,
    MEDIUM,
    WALK,
    make_commands,
    make_initial_state,
    make_readings,
    make_target,
)

import darl_jax as darl
from darl_jax.cli import main
from darl_jax.descriptors import contact
from darl_jax.env.context import StepContext
from darl_jax.env.state import Averages
from darl_jax.env.terms import TERMS, make_evaluation_terms, make_terms
from darl_jax.robot.morphology import Part

# Offsets from the pelvis, which is 0.7 m high by default: the feet, the hands and the head.
END_EFFECTORS = dict(
    left_foot=(0, 0.1, -0.7),
    right_foot=(0, -0.1, -0.7),
    left_hand=(0, 0.2, 0),
    right_hand=(0, -0.2, 0),
    head=(0, 0, 0.5),
)
HOP = make_target(left_foot=0.6, aerial=0.1)
DOWN = make_target(hands=0.5, knees=0.5)


@pytest.fixture(scope="module")
def make_context(env, make_course):
    """Builds the context of one step. `x` is measured from the obstacle's start, and `recent` is a descriptor."""

    def make(
        obstacle="flat",
        difficulty=EASY,
        target=None,
        x=-1.2,
        y=0,
        z=0.7,
        yaw=0,
        pitch=0,
        velocity=(0, 0, 0),
        recent=WALK,
        joints=None,
        joint_speed=0,
        action=0,
        contact_steps=None,
        loads=None,
        readings=None,
        state=None,
        **points,
    ):
        robot, course = env.robot, jax.device_put(make_course(obstacle, difficulty=difficulty))
        qpos, qvel = robot.home.copy(), np.array([*velocity, 0, 0, 0, *[joint_speed] * 26], np.float32)
        qpos[:3] = course.extent[0, 0] + x, y, z
        qpos[3:7] = np.cos((yaw + pitch) / 2), 0, np.sin(pitch / 2), np.sin(yaw / 2)
        for name, offset in (joints or {}).items():
            qpos[robot.model.joint(name).qposadr] += offset
        current = env.reset(course, make_commands(target), make_initial_state(robot, qpos).replace(qvel=qvel))
        previous = current.replace(body=current.body.replace(qpos=current.body.qpos.at[:3].add(-0.03 * qvel[:3])))
        step_readings = make_readings(robot, loads, **readings or {})
        statistics, _ = contact.compute_statistics(contact.detect_contacts(step_readings.load), jnp.zeros(2), 0.01)
        sums = np.pad(make_target(**contact_steps or {}), (0, 1))
        averages = Averages(contact.invert_descriptor(jnp.asarray(recent)), jnp.asarray(sums))
        current = current.replace(
            end_effector_positions=jnp.array(list((END_EFFECTORS | points).values()), jnp.float32),
            action=current.action + action,
            contacts=statistics[:7],
            contact_statistics=averages,
            descriptor_statistics=averages,
            ema_weight=jnp.float32(1),
            **{name: jnp.asarray(value) for name, value in (state or {}).items()},
        )
        return StepContext(
            robot, TERMS, current, env.space, True, previous, step_readings, statistics, statistics, 0.03
        )

    return make


AT_LEDGE = dict(obstacle="high_steps", difficulty=MEDIUM, target=CLIMB, x=-0.3)  # 0.65 m high
# name: [(state, unweighted value)]
CASES = {
    "alive": [({}, 1)],
    "progress": [
        (dict(velocity=(0.65, 0, 0)), 0.5),
        (dict(velocity=(-5, 0, 0)), -2),
        (dict(velocity=(1.68, 0, 0), target=WALK), 1 - 0.25 * (2.1 - 1.1)),
        (dict(velocity=(1.26, 0, 0), target=CRAWL), 1 - 0.6 * (2.1 - 1.1)),
        (dict(velocity=(3, 0, 0), obstacle="gaps", x=-0.5), 1),
        (AT_LEDGE | dict(velocity=(0, 0, 0.3)), 0.5),
    ],
    "tracking": [
        (
            dict(velocity=(0.4, 0, 0), target=WALK + 0.5 * np.eye(10)[9], state=dict(pace=0.1)),
            (1 - 0.5 / 1.1) ** 2 * (0.3 + 0.5),
        )
    ],
    "disallowed_contact": [
        (dict(loads={Part.LEFT_HAND: 1}), 1),
        (dict(loads={Part.LEFT_HAND: 1}, target=CRAWL), 0),
        (dict(loads={Part.RIGHT_FOOT: 1}, target=HOP), 1),
        (dict(loads={Part.LEFT_HAND: 1}, obstacle="corridor", difficulty=HARD, x=0.5), 2.4),
    ],
    "disallowed_flight": [(dict(loads={}, target=WALK), 1), (dict(loads={}, target=JUMP), 0), (dict(loads={}), 0)],
    "torque": [(dict(readings=dict(torque=6 * np.eye(26)[25])), 0.5**2 / 26)],  # the neck's limit is 12 N·m
    "power": [(dict(readings=dict(torque=np.full(26, -3.0)), joint_speed=2), 26 * 6 / (35 * 9.81))],
    "action_rate": [(dict(action=0.3), 0.09)],
    "impact": [(dict(loads={Part.LEFT_FOOT: 4.5}), 1.5), (dict(loads={Part.LEFT_FOOT: 20}), 5)],
    "slip": [(dict(readings=dict(slip=0.4)), 0.4), (dict(readings=dict(slip=9.0)), 3)],
    "joint_deviation": [
        (dict(joints=dict(waist_pitch=0.5, left_hip_roll=1, left_knee=1, left_elbow=1)), 0.2 * 0.25 + 0.15 + 0.025),
        (dict(joints=dict(left_elbow=1, left_shoulder_roll=1), target=CRAWL), 0.02),
    ],
    "heading": [(dict(yaw=np.pi / 3), 0.5), (dict(yaw=np.pi / 3, obstacle="corridor", difficulty=HARD, x=0.5), 0.05)],
    "backward_lean": [(dict(pitch=-np.pi / 6), 0.5), (dict(pitch=np.pi / 6), 0)],
    "tilt": [(dict(pitch=np.pi / 3), 0.5), (dict(pitch=np.pi / 3, target=CRAWL), 0)],
    "lane_offset": [(dict(y=-0.4), 0.16)],
    "pelvis_clearance": [(dict(z=0.24, target=CRAWL), 0.1), (dict(z=0.24), 0)],
    "limb_clearance": [
        (dict(obstacle="hurdle", x=-0.2), 2 * 0.35 / 0.65),  # each foot's furthest point is in the 0.35 m hurdle
        (dict(obstacle="gaps", difficulty=HARD, x=0.3), 2 * 0.12 / 0.42),
    ],
    "ceiling_clearance": [
        (dict(obstacle="tunnel", x=0.5, z=0.44), 0.1 * (4 + 1.3 + 1.3)),
        (dict(obstacle="tunnel", x=-0.5), 0.3 * 1.3),
    ],
    "head_proximity": [(dict(obstacle="tunnel", x=0.5, z=0.4), 0.06)],
    "low_head": [
        (dict(z=0.25, head=(0.4, 0, 0.5)), 0.2 * (1.5 + 3 * 0.2)),
        (dict(z=0.3, head=(0, 0, 0.1), target=CRAWL), 0.1 * 2),
    ],
    "get_up": [
        (dict(z=0.2, recent=DOWN, velocity=(0.26, 0, 0)), 0.5 - 0.2),
        (dict(z=0.2, recent=DOWN, velocity=(1.3, 0, 0)), 0.7 - 1),
        (dict(z=0.2, velocity=(0.26, 0, 0)), 0),
    ],
    "hand_distance": [(dict(z=0.4, target=CRAWL, recent=DOWN), 2 * 0.1 * 0.4), (AT_LEDGE, 0)],
    "foot_asynchrony": [
        (dict(target=JUMP, left_foot=(-0.1, 0.1, -0.7), right_foot=(-0.3, -0.1, -0.6)), 2.5 * 0.3 + 4 * 0.12 + 0.3),
        (dict(target=WALK), 0),
    ],
    "takeoff": [(dict(target=JUMP, velocity=(0, 0, 0.5)), 0.3 * 0.5), (dict(target=WALK, velocity=(0, 0, 0.5)), 0)],
    "gap_run_up": [
        (dict(obstacle="gaps", difficulty=HARD, x=-1, velocity=(2, 0, 1)), 0.7),
        (dict(obstacle="gaps", difficulty=0.67, x=-0.1, velocity=(2, 0, 1)), 0.5 * 1.7),
    ],
    "ledge_reach": [
        (AT_LEDGE | dict(z=0.65), 1 - 0.38 * (1 - 0.001 / 0.211)),
        (AT_LEDGE | dict(contact_steps=dict(hands=9), state=dict(pace=0.0)), 0.25),
    ],
    "ledge_ascent": [(AT_LEDGE | dict(contact_steps=dict(hands=9)), 0.8 * (1 - 0.45 / 0.65) + 0.3 * (1 - 0.1 / 0.65))],
    "soft_lower_bound": [({}, 0.5)],
    "divergence": [({}, False), (dict(joint_speed=501), True), (dict(loads={Part.LEFT_FOOT: np.nan}), True)],
    "lane_exit": [(dict(y=0.99), False), (dict(y=-1.01), True)],
    "pit_contact": [
        (dict(readings=dict(contact_height=-0.29)), False),
        (dict(readings=dict(contact_height=-0.31)), True),
    ],
    "pit_fall": [(dict(z=-0.29), False), (dict(z=-0.31), True)],
    "head_impact": [(dict(loads={Part.HEAD: 0.69}), False), (dict(loads={Part.HEAD: 0.71}), True)],
    "torso_impact": [(dict(loads={Part.TORSO: 3.4}), False), (dict(loads={Part.TORSO: 3.6}), True)],
    "missing_flight": [
        (dict(target=JUMP, recent=make_target(aerial=0.07)), True),
        (dict(target=JUMP, recent=make_target(aerial=0.08)), False),
    ],
    "missing_synchrony": [
        (dict(target=JUMP, recent=make_target(feet=0.5, symmetry=0.5)), True),
        (dict(target=JUMP, recent=make_target(feet=0.5, symmetry=0.6)), False),
    ],
    "wrong_foot": [(dict(target=HOP), True), (dict(target=HOP, recent=make_target(feet=0.3)), False)],
    "missing_hands": [
        (dict(target=CRAWL, recent=make_target(hands=0.08)), True),
        (dict(target=CRAWL, recent=make_target(hands=0.1)), False),
        (AT_LEDGE, False),
    ],
    "missing_knees": [(dict(target=CRAWL, recent=make_target(knees=0.08)), True), (dict(target=CLIMB), False)],
    "missing_ledge_support": [
        (AT_LEDGE, False),
        (AT_LEDGE | dict(state=dict(crossing_steps=67)), True),
        (AT_LEDGE | dict(x=0.4, contact_steps=dict(hands=3)), True),
        (AT_LEDGE | dict(x=0.4, contact_steps=dict(hands=4)), False),
    ],
    "illegal_contact": [
        (dict(recent=DOWN, loads={Part.LEFT_HAND: 1}), True),
        (dict(recent=DOWN, loads={Part.LEFT_HAND: 1}, state=dict(is_assisted=True)), False),
        (dict(recent=DOWN, loads={Part.LEFT_HAND: 1}, obstacle="hurdle", difficulty=MEDIUM, x=-0.5), False),
        (dict(recent=make_target(torso=0.31), loads={Part.TORSO: 1}, target=CRAWL), True),
    ],
    "head_contact": [(dict(loads={Part.HEAD: 0.06}), True), (dict(loads={Part.HEAD: 0.06}, recent=DOWN), False)],
    "stall": [(dict(state=dict(pace=0.04)), True), (dict(state=dict(pace=0.06)), False)],
    "supine": [(dict(pitch=-0.8), True), (dict(pitch=-0.75), False)],
    "inverted": [(dict(pitch=2.15), True), (dict(pitch=2.05), False)],
    "command_window": [
        (dict(obstacle="high_steps", target=WALK), (-np.inf, np.inf, False, 0.35)),
        (dict(obstacle="low_steps", target=CLIMB), (-np.inf, np.inf, False, 0.1)),
    ],
    "support_progress": [(AT_LEDGE | dict(contact_steps=dict(hands=2, torso=3)), (0.121 / 0.211, 0.211 / 0.211))],
    "descriptor_match": [(dict(target=WALK + 0.55 * np.eye(10)[8]), 0.25), (dict(recent=DOWN), 1)],
    "non_foot_support": [(dict(recent=make_target(torso=0.16)), True), (dict(recent=make_target(torso=0.14)), False)],
    "narrow_passage": [
        (dict(obstacle="corridor", difficulty=MEDIUM, x=0.5), True),
        (dict(obstacle="corridor", difficulty=MEDIUM), False),
    ],
    "contact_exemption": [
        (dict(obstacle="hurdle", difficulty=MEDIUM, x=0), True),
        (dict(obstacle="hurdle", x=0), False),
        (dict(recent=DOWN), True),
    ],
    "head_height_deficit": [(dict(z=0.3), 0.15), (dict(z=0.2, obstacle="tunnel", x=0.5), 0.06)],
}


def test_every_term_has_a_case():
    """Those of the start distributions are in test_initial_states.py."""
    assert set(CASES) == {name for name, term in TERMS.items() if term.kind != "reset"} - {"handhold_pose"}
    assert all(term.description for term in TERMS.values())


@pytest.mark.parametrize("name", CASES)
def test_term_value(make_context, name):
    for state, expected in CASES[name]:
        value = np.array(make_context(**state).evaluate(name), float)
        np.testing.assert_allclose(value, expected, atol=1e-4, err_msg=str(state))


def test_a_target_with_hands_holds_only_around_the_edge_of_a_ledge(make_context):
    positions = (-0.71, -0.69, 0.34, 0.36)
    assert [make_context(**AT_LEDGE | dict(x=x)).is_conditioned for x in positions] == [False, True, True, False]
    context = make_context(**AT_LEDGE | dict(x=-0.9))
    overrides = [("command_window.before_edge", 1), ("head_impact.max_load", 9)]
    assert dataclasses.replace(context, terms=make_evaluation_terms(overrides)).is_conditioned
    assert make_evaluation_terms(overrides)["head_impact"].params == {"max_load": 1}


@pytest.mark.parametrize(("total", "bounded"), [(-8, 0.1), (0, 0.5), (1, 1), (3, 3)])
def test_the_reward_is_positive_and_increasing(make_context, total, bounded):
    context = make_context()
    context.rewards["other"] = jnp.float32(total)
    assert total + context.evaluate("soft_lower_bound") == pytest.approx(bounded, abs=1e-6)


def test_the_minimal_task_disables_exactly_the_shaping_terms():
    terms = make_terms("minimal", [("takeoff.weight", 2)])
    shaping = {name for name, term in TERMS.items() if term.group == "shaping" and term.kind != "signal"}
    assert {name for name, term in terms.items() if term.weight == 0} == shaping - {"takeoff"}
    assert [name for name, term in terms.items() if term.kind == "reset" and term.weight] == ["standing"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"slip": darl.RewardTerm(len)}, "built-in"),
        ({"My.Term": darl.RewardTerm(len)}, "snake case"),
        ({"mine": len}, "must be a RewardTerm"),
        ({"mine": darl.TerminationTerm(len, weight=3)}, "from 0 to 1"),
        ({"mine": darl.RewardTerm(len, group="shapping")}, "did you mean 'shaping'"),
    ],
)
def test_an_invalid_extra_term_is_refused(terms, message):
    with pytest.raises(darl.InputError, match=message):
        make_terms(extra_terms=terms)


def test_the_terms_command_shows_overrides(capsys):
    assert main(["terms", "--task=minimal", "--terms=slip=-0.4,slip.max_speed=2"]) == 0
    printed = capsys.readouterr().out
    assert "slip (reward, regularisation, weight -0.4)" in printed and "max_speed=2\n" in printed
    assert "takeoff (reward, shaping, weight 0)" in printed
