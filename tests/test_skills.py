"""Skill sources, the diversity reward, the curriculum, distillation and resets, as the trainer combines them."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import WALK, make_target

import darl_jax as darl
from darl_jax.algorithm.curriculum import AGENT_LEVEL
from darl_jax.algorithm.skill_sources import LATENT_CODES, Skill
from darl_jax.arrays import take
from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.env.state import Crossing, SkillCommand, StepOutput
from darl_jax.evaluation.policy import select_diverse_elites
from darl_jax.qd.archive import get_occupied_mask

ROW_COUNT, CURRICULUM = 8, darl.Curriculum()
SMALL = dict(terrain="all", num_envs=8, minibatches=1, hidden=8)


@pytest.fixture(scope="module")
def trainer():
    return darl.Trainer(darl.Config(**SMALL))


@pytest.fixture(scope="module")
def insert(trainer):
    """Returns the initial search state after some crossings."""
    update = jax.jit(lambda crossings: trainer.update_search(trainer.init_search(), crossings))
    return lambda *rows: update(make_crossings(*rows))


def make_crossings(*rows):
    """Successful, conditioned crossings of kind 0, padded with ones that have not ended."""
    defaults = dict(ended=True, success=True, kind=0, difficulty=0.5, speed=1.0, is_assisted=False, gait_error=0.0)
    defaults |= dict(descriptor=WALK, target=WALK, is_conditioned=True, level_index=0)
    rows = [defaults | row for row in rows] + [defaults | dict(ended=False)] * (ROW_COUNT - len(rows))
    columns = {name: jnp.array(np.array([row[name] for row in rows])) for name in defaults}
    return Crossing(command=SkillCommand(*map(columns.pop, ("target", "is_conditioned", "level_index"))), **columns)


def make_outputs(crossings, **fields):
    """One time step of `ROW_COUNT` envs, in which every other field is 1."""
    ones = StepOutput(*[jnp.ones(ROW_COUNT, bool)] * len(dataclasses.fields(StepOutput)))
    outputs = ones.replace(crossing=crossings, terminations={"divergence": jnp.zeros(ROW_COUNT, bool)}, **fields)
    return take(outputs, np.newaxis)


@pytest.mark.parametrize("row", [dict(is_conditioned=False), dict(is_assisted=True), dict(ended=False)])
def test_only_conditioned_unassisted_crossings_enter_the_archive(insert, row):
    assert get_occupied_mask(insert({}).archive).sum() == 1 and not get_occupied_mask(insert(row).archive).any()


def test_an_elite_and_its_mirror_image_earn_no_diversity_reward(trainer, insert):
    left, right = make_target(left_foot=0.6, aerial=0.4), make_target(right_foot=0.6, aerial=0.4)
    measured = jnp.array([left, right, right + 0.2 * np.eye(10)[9], np.ones(10)] * 2)
    outputs = make_outputs(make_crossings(), measured_descriptor=measured, running_descriptor=1 - measured)
    reward = trainer.compute_diversity_reward(insert(dict(descriptor=left)), outputs)
    np.testing.assert_allclose(reward[0, :4], 0.5 * np.array([0, 0, 0.2, 0.5]), atol=1e-3)


def test_latent_codes_are_rewarded_only_for_measured_differences():
    trainer = darl.Trainer(darl.Config(method="diversity", **SMALL))
    left, right = make_target(left_foot=0.8, right_foot=0.2), make_target(left_foot=0.2, right_foot=0.8)
    crossings = make_crossings(
        *[dict(target=code, level_index=i, descriptor=left) for i, code in enumerate(LATENT_CODES)]
    )
    search = jax.jit(lambda: trainer.update_search(trainer.init_search(), crossings))()
    np.testing.assert_allclose(search.skills[0], np.tile(0.1 * left, (8, 1)), atol=1e-6)
    search = search.replace(skills=10 * search.skills)  # converged: all eight codes have one asymmetric gait
    measured = jnp.array([left, right] * 3 + [left, make_target(feet=0.5, hands=0.2)])
    outputs = make_outputs(crossings, measured_descriptor=measured, running_descriptor=jnp.asarray(LATENT_CODES))
    expected = [0] * 7 + [8 * 0.2 * 2**0.5]
    np.testing.assert_allclose(trainer.compute_diversity_reward(search, outputs)[0], expected, atol=5e-3)


def test_latent_codes_are_distinct_and_their_own_mirror_images():
    assert len(np.unique(LATENT_CODES, axis=0)) == 8
    np.testing.assert_array_equal(contact.MIRROR(LATENT_CODES), LATENT_CODES)


def test_only_the_contact_space_merges_swapped_descriptors():
    elites = [Skill("", None, descriptor=make_target(left_foot=a, right_foot=1 - a), fitness=1) for a in (0.2, 0.8)]
    spaces = CONTACT_SPACE, darl.Descriptor(len, size=2)
    assert [len(select_diverse_elites(space, elites, 5)) for space in spaces] == [1, 2]


def test_only_the_level_that_was_tested_moves():
    levels, change = jnp.full((2, 5), 0.5), np.zeros((2, 5))
    rows = [{}, dict(level_index=1, success=False), dict(level_index=2, difficulty=0.2), dict(kind=1, level_index=-1)]
    change[0, 0], change[0, 1], change[1, 4] = 0.025, -0.028, 0.025
    np.testing.assert_allclose(CURRICULUM.update(levels, make_crossings(*rows)), levels + change, atol=1e-6)


def test_difficulties_follow_the_level():
    samples = jax.vmap(lambda key: CURRICULUM.sample_difficulty(0.5, key))(jax.random.split(jax.random.key(0), 1000))
    assert samples.min() >= 0.125 and samples.max() <= 0.575 and np.median(samples) > 0.45


def test_a_difficulty_beyond_the_frontier_can_promote_but_not_demote():
    crossings = make_crossings(dict(difficulty=0.9), dict(level_index=1, difficulty=0.9, success=False))
    assert CURRICULUM.update(jnp.full((1, 3), 0.5), crossings)[0].tolist() == pytest.approx([0.525, 0.5, 0.5])


def test_past_easy_a_gait_is_promoted_only_if_it_follows_its_target():
    rows = [dict(gait_error=0.3), dict(gait_error=0.4), dict(gait_error=0.4, difficulty=0.4)]
    crossings = make_crossings(*(row | dict(level_index=index) for index, row in enumerate(rows)))
    levels = jnp.array([[0.5, 0.5, 0.4, 0.5]])
    assert jnp.sign(CURRICULUM.update(levels, crossings) - levels)[0].tolist() == [1, -1, 1, 0]


@pytest.fixture(scope="module")
def search_with_teacher(insert):
    """Kind 0 has a teacher that crosses 0.95, and every level is 0.55."""
    search = insert(dict(difficulty=0.3), dict(difficulty=0.9, descriptor=np.full(10, 0.5), target=np.full(10, 0.5)))
    return search.replace(levels=jnp.full_like(search.levels, 0.55))


def test_the_teacher_is_the_fittest_elite_once_the_agent_is_ready(trainer, search_with_teacher):
    search = search_with_teacher
    target, difficulty = trainer.distillation.select_teachers(search)
    assert (target[0] == 0.5).all() and difficulty[:2].tolist() == pytest.approx([0.95, 0])
    assert not trainer.distillation.select_teachers(search.replace(levels=search.levels - 0.1))[1].any()


def test_the_agent_imitates_only_beyond_its_level_at_an_obstacle_with_a_teacher(trainer, search_with_teacher):
    student = dict(is_conditioned=False, level_index=AGENT_LEVEL, difficulty=0.8)
    changes = [{}, dict(difficulty=0.6), dict(is_conditioned=True), dict(kind=1), {}]
    crossings = make_crossings(*(student | change for change in changes))
    outputs = SimpleNamespace(crossing=crossings, at_obstacle=np.arange(ROW_COUNT) < 4)
    assert np.flatnonzero(trainer.distillation.get_student_mask(search_with_teacher, outputs)).tolist() == [0]


def test_distillation_bounds_the_action_change_and_anchors_the_teacher(trainer, search_with_teacher):
    networks, rng = trainer.networks, np.random.default_rng(0)
    weights = jax.jit(networks.init)(jax.random.key(0))
    weights = weights.replace(params=jax.tree.map(lambda p: p + rng.normal(0, 0.5, p.shape), weights.params))
    crossings = make_crossings(*[dict(is_conditioned=False, difficulty=0.9)] * ROW_COUNT)
    outputs = make_outputs(crossings, running_descriptor=jnp.zeros((ROW_COUNT, 10)))
    observations = jnp.zeros((1, ROW_COUNT, len(networks.observation_mirror)))
    batch = jax.jit(trainer.distillation.sample_batch)(
        weights, search_with_teacher, observations, outputs, jax.random.key(0)
    )
    change = abs(batch.action - networks.compute_policy(weights.params, batch.features)[0])
    assert change[::2].max() == pytest.approx(0.1, abs=1e-4) and change[1::2].max() < 1e-4 and batch.weight.all()
