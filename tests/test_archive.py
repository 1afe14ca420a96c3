"""The archive, its tessellation, the default emitter and the novelty search."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import darl_jax as darl
from darl_jax.arrays import take
from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.qd.archive import Candidates, compute_qd_metrics, get_occupied_mask, make_empty_archive, update_archive
from darl_jax.qd.novelty import compute_nearest_distance

CELLS, ROW_COUNT = CONTACT_SPACE.make_tessellation(64), 8
EMPTY = make_empty_archive(CELLS.centroids, kind_count=2)
update = jax.jit(lambda archive, candidates: update_archive(archive, candidates, 1.1))


def make_candidates(*rows):
    """Successes on kind 0, padded with invalid rows."""
    defaults = dict(valid=True, success=True, kind=0, difficulty=0.5, speed=1.0)
    defaults |= dict(descriptor=CELLS.centroids[3], target=np.full(10, 0.25))
    rows = [defaults | row for row in rows] + [defaults | dict(valid=False)] * (ROW_COUNT - len(rows))
    return Candidates(**{name: jnp.array(np.array([row[name] for row in rows])) for name in defaults})


def list_occupied(archive):
    return np.argwhere(get_occupied_mask(archive)).tolist()


@pytest.mark.parametrize("cell_count", [8, 64, 511])
def test_cells_are_feasible_and_each_in_its_class(cell_count):
    cells = CONTACT_SPACE.make_tessellation(cell_count)
    samples = cells.samples.reshape(-1, 10)
    assert len(np.unique(cells.centroids, axis=0)) == cell_count
    assert (samples[:, :7].max(1) + samples[:, contact.AERIAL] <= 1 + 1e-6).all()
    assert (contact.classify_contacts(cells.samples) == cells.cell_classes[:, None]).all()


def test_an_elite_is_stored_by_its_achieved_descriptor_and_obstacle():
    archive = update(EMPTY, make_candidates(dict(kind=1, target=CELLS.centroids[9])))
    assert list_occupied(archive) == [[1, 3]]
    np.testing.assert_array_equal(archive.genotypes[1, 3], CELLS.centroids[9])


def test_qd_metrics():
    rows = [dict(kind=1), dict(kind=1, difficulty=0.95, descriptor=CELLS.centroids[9])]
    metrics = compute_qd_metrics(update(EMPTY, make_candidates(*rows)))
    expected = dict(qd_score=[0, 0.6 * (0.55 + 1)], qd_coverage=[0, 100 * 2 / 64], max_fitness=[-np.inf, 0.6])
    for name, values in expected.items():
        np.testing.assert_allclose(metrics[name], values, rtol=1e-6)


@pytest.mark.parametrize("row", [dict(success=False), dict(valid=False)])
def test_only_valid_successes_are_inserted(row):
    assert list_occupied(update(EMPTY, make_candidates(row))) == []


def test_the_harder_crossing_is_kept_and_then_the_faster_one():
    cases = enumerate([(0.3, 2), (0.6, 0.5), (0.6, 0.9)])
    rows = [dict(difficulty=difficulty, speed=speed, target=np.full(10, i / 8)) for i, (difficulty, speed) in cases]
    assert update(EMPTY, make_candidates(*rows)).genotypes[0, 3, 0] == 2 / 8


def test_reevaluations_raise_a_reliable_elite_and_evict_an_unreliable_one():
    archive = update(EMPTY, make_candidates({}))
    passed = update(archive, make_candidates({}))
    assert passed.extra_scores["success"][0, 3] == pytest.approx(0.8 * 0.6 + 0.2)
    assert passed.fitnesses[0, 3, 0] == pytest.approx(0.68 * 0.56)
    assert list_occupied(update(archive, make_candidates(*[dict(success=False)] * 3))) == [[0, 3]]
    assert list_occupied(update(archive, make_candidates(*[dict(success=False)] * 4))) == []


def test_an_elite_whose_descriptor_has_drifted_changes_cell():
    drifted = make_candidates(*[dict(descriptor=CELLS.centroids[40])] * ROW_COUNT)
    assert list_occupied(update(update(EMPTY, make_candidates({})), drifted)) == [[0, 40]]


def test_no_candidate_is_dropped_among_many():
    rows = [dict(descriptor=CELLS.centroids[i // 20], target=np.full(10, i / 1280)) for i in range(1280)]
    assert list_occupied(update(EMPTY, make_candidates(*rows))) == [[0, cell] for cell in range(64)]


CANDIDATE = st.tuples(
    st.sampled_from([0, 1, 2]), st.sampled_from([0.2, 0.5, np.nan, np.inf]), st.sampled_from([0, 0, np.nan, np.inf])
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(CANDIDATE, min_size=1, max_size=ROW_COUNT))
def test_each_cell_comes_from_one_finite_candidate(candidates):
    rows = [
        dict(difficulty=difficulty, descriptor=CELLS.centroids[cell] + 1e-3 * i + offset, target=np.full(10, i / 8))
        for i, (cell, difficulty, offset) in enumerate(candidates)
    ]
    archive = update(EMPTY, make_candidates(*rows))
    finite = [(cell, difficulty) for cell, difficulty, offset in candidates if np.isfinite(difficulty + offset)]
    assert list_occupied(archive) == [[0, cell] for cell in sorted({cell for cell, _ in finite})]
    assert np.isfinite(archive.descriptors).all() and not np.isnan(archive.fitnesses).any()
    for _, cell in list_occupied(archive):
        source = rows[round(8 * float(archive.genotypes[0, cell, 0]))]
        np.testing.assert_allclose(archive.descriptors[0, cell], source["descriptor"], atol=1e-6)
        assert archive.extra_scores["max_difficulty"][0, cell] == pytest.approx(source["difficulty"] + 0.05)
        assert source["difficulty"] == max(difficulty for other, difficulty in finite if other == cell)


@jax.jit
def emit_many(repertoire, contact_class):
    keys = jax.random.split(jax.random.key(0), 2000)
    return jax.vmap(lambda key: darl.MixtureEmitter().emit(None, repertoire, CELLS, contact_class, key))(keys)


@pytest.mark.parametrize("contact_class", contact.CLASSES)
def test_targets_have_the_requested_class_and_reevaluate_its_elites(contact_class):
    elites = [CELLS.samples[CELLS.cell_classes == each][0, 0] for each in contact.CLASSES]
    archive = update(EMPTY, make_candidates(*[dict(target=elite, descriptor=elite) for elite in elites]))
    targets, difficulty = emit_many(take(archive, 0), contact_class)
    assert (contact.classify_contacts(targets) == contact_class).all() and 0 <= targets.min() <= targets.max() <= 1
    reevaluates = np.isfinite(difficulty)
    assert (targets[reevaluates] == elites[contact_class]).all() and np.allclose(difficulty[reevaluates], 0.51)
    assert reevaluates.mean() == pytest.approx(0.25, abs=0.03)
    assert np.isnan(emit_many(take(archive, 1), contact_class).difficulty).all()


def test_novelty_is_the_distance_to_the_nearest_entry_of_the_same_kind():
    known = np.zeros((2, 2, 10), np.float32)
    known[0, 0, :2], known[0, 1, 0], known[1, :, 0] = (0.18, 0.24), 0.1, 0.4
    mask = np.array([[True, True], [True, False], [False, False], [True, True]])
    distances = compute_nearest_distance(jnp.zeros((4, 10)), jnp.array([0, 0, 0, 1]), known, mask)
    np.testing.assert_allclose(distances, [0.1, 0.3, 0.5, 0.4], atol=1e-6)
