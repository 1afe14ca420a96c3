"""The start distributions: which one is chosen, and what each samples."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from helpers import EASY, HARD, MEDIUM, build_static_scene, list_terrain_contacts, make_initial_state

import darl_jax as darl
from darl_jax.descriptors.contact import FEET_ONLY, WITH_HANDS, WITH_KNEES_OR_TORSO
from darl_jax.env.initial_states import ResetContext, sample_initial_state
from darl_jax.env.terms import TERMS, make_terms

AGENT = -1


@pytest.fixture(scope="module")
def sample(robot, banks, make_course):
    """Samples 1,000 starts. Returns the chosen states, every reset term's sample, and the course."""

    def sample_one(terms, course, contact_class, key):
        pose_key, motion_key, choice_key = jax.random.split(key, 3)
        context = ResetContext(robot, terms, banks, course, contact_class >= 0, contact_class, pose_key, motion_key)
        names = ["handhold_pose", *(name for name, term in terms.items() if term.kind == "reset")]
        return sample_initial_state(context, choice_key), {name: context.evaluate(name) for name in names}

    def compile_sampler(terms):
        return jax.jit(jax.vmap(lambda *inputs: sample_one(terms, *inputs), (None, None, 0)))

    default_sampler, keys = compile_sampler(TERMS), jax.random.split(jax.random.key(0), 1000)

    def sample(obstacle, difficulty, contact_class, terms=None):
        course, sampler = (
            make_course(obstacle, difficulty=difficulty),
            compile_sampler(terms) if terms else default_sampler,
        )
        return *jax.device_get(sampler(course, jnp.int32(contact_class), keys)), course

    return sample


def count_fractions(chosen, samples):
    matches = {
        name: ((chosen.qpos == s.qpos).all(1) & (chosen.qvel == s.qvel).all(1)) & applies
        for name, (applies, s) in samples.items()
    }
    return {name: mask.mean() for name, mask in matches.items() if mask.any() and name != "handhold_pose"}


@pytest.mark.parametrize(
    ("obstacle", "difficulty", "contact_class", "expected"),
    [
        ("hurdle", MEDIUM, AGENT, dict(standing=1)),
        ("hurdle", HARD, AGENT, dict(low_start=0.3, standing=0.7)),
        ("hurdle", EASY, FEET_ONLY, dict(launch=0.3, standing=0.7)),
        ("hurdle", EASY, WITH_HANDS, dict(handhold_launch=0.25, handhold=0.25, approach=0.5)),
        ("hurdle", MEDIUM, WITH_HANDS, dict(handhold_launch=0.25, approach=0.75)),
        ("tunnel", EASY, WITH_KNEES_OR_TORSO, dict(floor_start=0.5, approach=0.5)),
    ],
)
def test_each_start_has_its_probability(sample, obstacle, difficulty, contact_class, expected):
    chosen, samples, _ = sample(obstacle, difficulty, contact_class)
    assert count_fractions(chosen, samples) == pytest.approx(expected, abs=0.05)
    assert chosen.is_assisted.mean() == pytest.approx(1 - expected.get("standing", expected.get("approach")), abs=0.05)


def test_an_extra_start_takes_its_probability_from_the_standing_start(sample, robot):
    term = darl.ResetTerm(lambda context: (True, make_initial_state(robot)), weight=0.2)
    chosen, samples, _ = sample("hurdle", EASY, WITH_HANDS, make_terms("minimal", extra_terms={"home": term}))
    assert count_fractions(chosen, samples) == pytest.approx(dict(home=0.2, standing=0.8), abs=0.05)


def test_each_start_has_its_range(sample, robot):
    _, samples, course = sample("hurdle", MEDIUM, WITH_HANDS)
    states = {name: state for name, (_, state) in samples.items()}

    def get_range(values):
        return pytest.approx((values.min(), values.max()), abs=0.02)

    assert get_range(states["standing"].qpos[:, 7] - robot.home[7]) == (-0.03, 0.03)
    assert get_range(states["low_start"].qpos[:, 0]) == (-2, 0)
    assert [get_range(states["launch"].qvel[:, axis]) for axis in (0, 2)] == [(0.24, 0.8), (0.54, 1.8)]
    assert [get_range(states["handhold_launch"].qvel[:, axis]) for axis in (0, 2)] == [(0.36, 1.2), (0.81, 2.7)]
    assert get_range(states["approach"].qpos[:, 0]) == (0, course.extent[0, 0] - 1)
    assert get_range(states["approach"].qvel[:, 0]) == (0, 1.4)
    assert not any(states[name].qvel.any() for name in ("standing", "low_start", "handhold", "floor_start"))


@pytest.mark.parametrize("name", ["standing", "floor_start"])
def test_starts_differ_and_never_penetrate(sample, robot, name):
    _, samples, course = sample("high_steps", HARD, WITH_KNEES_OR_TORSO)
    poses, (model, data) = np.unique(samples[name][1].qpos, axis=0), build_static_scene(robot, course)
    assert len(poses) > 30
    for data.qpos[:] in poses:
        mujoco.mj_forward(model, data)
        assert not list_terrain_contacts(model, data)


@pytest.mark.parametrize("name", ["high_steps", "hurdle", "low_steps", "gaps", "tunnel", "flat"])
def test_the_handhold_pose_has_the_hands_over_the_edge(sample, robot, name):
    _, samples, course = sample(name, EASY if name == "gaps" else MEDIUM, WITH_HANDS)
    exists, state = samples["handhold_pose"]
    assert (exists == (name not in ("low_steps", "tunnel", "flat"))).all()
    (model, data), edge = build_static_scene(robot, course), course.extent[0, int(name == "gaps")]
    for data.qpos[:] in state.qpos[exists][:50]:
        mujoco.mj_forward(model, data)
        assert data.geom_xpos[robot.end_effector_geoms[2:4], 0].min() == pytest.approx(edge + 0.12, abs=1e-3)
        assert all(depth < 0.03 for _, depth, _ in list_terrain_contacts(model, data))
