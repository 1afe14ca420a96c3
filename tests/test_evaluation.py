"""Success, names and counts, on hand-made episodes."""

import dataclasses

import jax
import numpy as np
import pytest
from helpers import EASY, MEDIUM

from darl_jax.descriptors import contact
from darl_jax.env.terms import SAFETY_TERMS
from darl_jax.evaluation import counting
from darl_jax.evaluation.candidate import Candidate
from darl_jax.evaluation.episode import Episode, Trace
from darl_jax.evaluation.names import classify_strategy
from darl_jax.evaluation.results import Evaluation
from darl_jax.evaluation.success import SuccessTracker
from darl_jax.terrain.obstacles import OBSTACLES
from darl_jax.terrain.terrains import TERRAINS

TIME = np.arange(1, 801) * 0.03
update_tracker = jax.jit(SuccessTracker.update, static_argnames="period")


@pytest.mark.parametrize(
    ("x", "impact_time", "failure"),
    [
        (TIME, np.inf, None),
        (0.32 * TIME, np.inf, None),
        (0.31 * TIME, np.inf, "timeout"),
        (np.minimum(TIME, 6.4), np.inf, "stopped_after_goal"),
        (TIME, 6.9, "head_impact"),
        (TIME, 7.1, None),
        (np.minimum(TIME, 3), np.inf, "stall"),
    ],
    ids=["walk", "just in time", "too slow", "dive", "impact past the goal", "impact after the end", "stall"],
)
def test_success_and_the_cause_of_failure(x, impact_time, failure):
    tracker = SuccessTracker.init()
    while not tracker.done:
        violations = dict.fromkeys(SAFETY_TERMS, False) | {"head_impact": TIME[tracker.steps] >= impact_time}
        tracker = update_tracker(tracker, x[tracker.steps], violations, 6.0, 2 + 6 / 0.35, period=0.03)
    episode = Episode(None, None, (), None, tracker, 0.03)
    assert (episode.success, episode.failure) == (failure is None, failure)


def make_schedule(duty, phase=0.0):
    return (np.arange(800) / 20 + phase + 1e-6) % 1 < duty


@pytest.fixture
def classify(robot, make_course):
    """Names a 1 m/s crossing. Each part's contact is an array, or a function of x past the obstacle's start."""

    def classify(obstacle, difficulty=EASY, yaw=0.0, hand_height=0.0, **parts):
        course = make_course(obstacle, difficulty=difficulty)
        past = TIME - course.extent[0, 0]
        parts |= {
            f"{side}_{name[:-1]}": parts[name]
            for name in ("foots", "hands", "knees")
            if name in parts
            for side in ("left", "right")
        }
        columns = [parts.get(part, np.zeros(800, bool)) for part in contact.PARTS]
        contacts = np.column_stack([c(past) if callable(c) else c for c in columns])
        feet = contacts[:, :2]
        statistics = np.column_stack([contacts, feet.all(1), feet.any(1), ~contacts.any(1), np.zeros(800)])
        qpos = np.tile(robot.home, (800, 1))
        qpos[:, 0], qpos[:, 3], qpos[:, 6] = TIME, np.cos(yaw / 2), np.sin(yaw / 2)
        trace = Trace(qpos, statistics, statistics, np.full((800, 8), hand_height), None, None, None)
        return classify_strategy(Episode(robot, course, (OBSTACLES[obstacle],), trace, SuccessTracker.init(), 0.03))

    return classify


WALKS = dict(left_foot=make_schedule(0.6), right_foot=make_schedule(0.6, 0.5))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("stepping", WALKS),
        ("running", dict(left_foot=make_schedule(0.35), right_foot=make_schedule(0.35, 0.5))),
        ("jumping", dict(foots=make_schedule(0.6))),
        ("hopping", dict(left_foot=make_schedule(0.6))),
        ("shuffling", dict(left_foot=make_schedule(0.8), right_foot=make_schedule(0.8, 0.5))),
        ("galloping", dict(left_foot=make_schedule(0.6), right_foot=make_schedule(0.6, 0.15))),
        ("arm_leg", WALKS | dict(hands=make_schedule(0.5), knees=make_schedule(0.2))),
        ("crawling", WALKS | dict(hands=make_schedule(0.5), knees=make_schedule(0.3))),
        ("crawling", dict(hands=make_schedule(0.5), torso=make_schedule(0.9))),
        ("kneeling", dict(knees=make_schedule(0.7))),
        ("scrambling", WALKS | dict(hands=make_schedule(0.1))),
    ],
)
def test_names_on_flat(classify, name, parts):
    assert classify("flat", **parts) == name


def test_a_vault_needs_height_time_on_top_and_a_landing_on_the_feet(classify):
    vault = dict(foots=lambda x: (x < -0.1) | (x > 0.4), hands=lambda x: (x > -0.15) & (x < 0.3), hand_height=0.65)
    assert classify("hurdle", MEDIUM, **vault) == "vaulting"
    assert classify("hurdle", EASY, **vault) == "arm_leg"
    assert classify("hurdle", MEDIUM, **vault | dict(hand_height=0.4)) == "arm_leg"
    assert classify("hurdle", MEDIUM, **vault | dict(foots=lambda x: (x < 0.15) | (x > 0.4))) == "arm_leg"
    assert classify("hurdle", MEDIUM, **vault, knees=lambda x: (x > 0.35) & (x < 0.39)) == "arm_leg"


def test_one_flight_over_a_gap_is_a_jump_only_with_both_feet_together(classify):
    def feet(lead):
        return dict(
            left_foot=lambda x: (x < 0.1) | (x > 0.3),
            right_foot=lambda x: (abs(x - 0.2) > 0.1 + lead) & (abs(x - 0.2) < 0.2 + lead),
        )

    assert classify("gaps", **feet(0.03)) == "jumping"
    assert classify("gaps", **feet(0.2)) == "stepping"


def test_going_sideways_through_a_corridor_is_shuffling(classify):
    assert [classify("corridor", yaw=np.radians(yaw), **WALKS) for yaw in (40, 50, -50)] == [
        "stepping",
        "shuffling",
        "shuffling",
    ]


def make_candidate(name, difficulty="easy", success=1.0, obstacle="flat", rank=0, **fields):
    values = [fields.get(field, 0.0) for field in contact.FIELDS]
    return Candidate(name, obstacle, difficulty, rank, None, values, success, 1.0, {"stepping": success}, 1.0, 2.0)


def test_counting_keeps_the_best_and_drops_its_neighbours_and_mirror_images():
    candidates = [
        make_candidate("near", left_foot=0.6, aerial=0.39),
        make_candidate("best", "hard", success=0.5, left_foot=0.6),
        make_candidate("mirrored", right_foot=0.6),
        make_candidate("far", success=0.9, left_foot=0.6, stride_frequency=0.41),
    ]
    assert [c.id for c in counting.select_distinct(candidates, 0.4)] == ["best", "far"]
    assert [c.id for c in counting.select_distinct(candidates, 0.4, with_stride=False)] == ["best"]


def test_the_threshold_is_learned_but_never_under_its_floor():
    assert counting.learn_threshold([np.linspace(0, 0.5, 51), np.linspace(0.51, 1, 50)]) == pytest.approx(0.95)
    assert counting.learn_threshold([np.full(9, 0.1)]) == counting.learn_threshold([]) == 0.4


def test_headline_figures():
    row, speeds = dict(easy=1.0, medium=0.5, hard=0.0), dict(easy=1.0, medium=1.6, hard=None)
    candidates = [
        make_candidate("a", obstacle="gaps"),
        make_candidate("b", obstacle="gaps", rank=8, aerial=0.5),
        make_candidate("c", obstacle="tunnel"),
    ]
    evaluation = Evaluation(
        1, 0, 0.4, {"mixed": ["gaps", "tunnel", "hurdle"]}, {"mixed": row}, {"mixed": speeds}, candidates
    )
    assert (evaluation.success, evaluation.coverage, evaluation.speed) == pytest.approx((0.5, 2 / 3, 1.2))
    assert evaluation.counts() == {"mixed": 1.0}
    assert evaluation.counts(0.6) == evaluation.counts(behaviours=8) == pytest.approx({"mixed": 2 / 3})
    assert Evaluation.from_dict(evaluation.to_dict()) == evaluation

    scenarios = dict.fromkeys(TERRAINS, row) | {"hurdle": dict.fromkeys(row, 0.0)}
    everywhere = dataclasses.replace(evaluation, scenarios=scenarios, speeds=dict.fromkeys(TERRAINS, speeds))
    assert everywhere.success == 0.5, "only the paper's 18 scenarios count"
