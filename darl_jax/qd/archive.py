"""The archive: one QDax MAP-Elites repertoire per obstacle kind, stacked along a leading axis.

An elite's genotype is a target, which conditions the shared network. Its cell follows from the descriptor that it
achieved. Its fitness is `max_difficulty × success`, where `max_difficulty` is the difficulty that it crossed plus a
small speed bonus. The network keeps changing and single episodes are noisy, so re-evaluations update all three.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike
from qdax.core.containers.mapelites_repertoire import MapElitesRepertoire, get_cells_indices
from qdax.utils.metrics import default_qd_metrics

from darl_jax.arrays import fold_selected, take, update_moving_averages

type Archive = MapElitesRepertoire
SPEED_BONUS, MAX_BONUS_SPEED = 0.05, 2.0  # difficulty per m/s; m/s
TYPICAL_SPEED = 0.8  # m/s
INITIAL_SUCCESS_RATE = 0.6  # the estimate after one success
REEVALUATION_WEIGHT = 0.2
DIFFICULTY_GAIN, DIFFICULTY_LOSS = 0.01, 0.03  # per re-evaluation; they balance at 75% success
EVICTION_SUCCESS_RATE = 0.25
CHUNK_SIZE = 512  # candidates per insertion, which bounds its [kinds, cells, candidates] arrays


class Candidates(struct.PyTreeNode):
    """Evaluations of targets, as arrays over rows. Rows that are not `valid` are padding."""

    valid: jax.Array
    kind: jax.Array  # the index of the repertoire
    target: jax.Array  # [rows, width]
    descriptor: jax.Array  # [rows, width], as achieved
    success: jax.Array
    difficulty: jax.Array
    speed: jax.Array  # m/s


def make_empty_archive(centroids: np.ndarray, kind_count: int) -> Archive:
    """Return `kind_count` empty repertoires that share `centroids` [cells, width]."""
    scores = {"max_difficulty": jnp.float32(0), "success": jnp.float32(0)}
    genotype = jnp.zeros(centroids.shape[1])
    repertoire = MapElitesRepertoire.init_default(genotype, jnp.asarray(centroids), scores, tuple(scores))
    return jax.tree.map(lambda x: jnp.stack([x.astype(jnp.float32)] * kind_count), repertoire)


def get_occupied_mask(archive: Archive) -> jax.Array:
    """Return [..., cells]: whether each cell holds an elite."""
    return archive.fitnesses[..., 0] > -jnp.inf


def find_cells(archive: Archive, descriptors: jax.Array) -> jax.Array:
    """Return the cell index [n] of each of `descriptors` [n, width]. All kinds share their centroids."""
    return get_cells_indices(descriptors, archive.centroids.reshape(-1, *archive.centroids.shape[-2:])[0])


def remove_speed_bonus(max_difficulty: ArrayLike) -> jax.Array:
    """Return approximately the difficulty that an elite with this score crossed."""
    return jnp.maximum(jnp.asarray(max_difficulty) - TYPICAL_SPEED * SPEED_BONUS, SPEED_BONUS)


def compute_qd_metrics(archive: Archive) -> dict[str, jax.Array]:
    """Return QDax's QD score, coverage (in percent) and maximum fitness, each [kinds]."""
    metrics = jax.vmap(lambda repertoire: default_qd_metrics(repertoire, qd_offset=0.0))(archive)
    return {"qd_score": metrics["qd_score"], "qd_coverage": metrics["coverage"], "max_fitness": metrics["max_fitness"]}


def update_archive(archive: Archive, candidates: Candidates, difficulty_limit: float) -> Archive:
    """Re-score the elites whose targets `candidates` re-evaluated, then insert the successes that beat an elite.

    Args:
        archive: repertoires over [kinds, cells].
        candidates: any number of rows. Those with a non-finite value are ignored.
        difficulty_limit: the largest difficulty that an obstacle can have.
    """

    def insert_chunk(archive: Archive, rows: jax.Array) -> Archive:
        chunk = take(candidates, rows).replace(valid=rows < len(candidates.valid))
        return _update_repertoires(archive, chunk, difficulty_limit)

    return fold_selected(insert_chunk, archive, candidates.valid, CHUNK_SIZE)


def _update_repertoires(archive: Archive, candidates: Candidates, difficulty_limit: float) -> Archive:
    score = candidates.difficulty + SPEED_BONUS * jnp.minimum(candidates.speed, MAX_BONUS_SPEED)
    # QDax assigns a NaN descriptor to cell 0, and lets a NaN fitness block a valid candidate.
    numbers = jnp.column_stack([score, candidates.descriptor, candidates.target])
    valid = candidates.valid & jnp.isfinite(numbers).all(1)
    score, achieved = jnp.where(valid, score, 0), jnp.where(valid[:, None], candidates.descriptor, 0)
    cells = find_cells(archive, achieved)
    score_limit = difficulty_limit + MAX_BONUS_SPEED * SPEED_BONUS

    def update_repertoire(repertoire: Archive, kind: jax.Array) -> Archive:
        of_kind = valid & (candidates.kind == kind)
        same_target = (repertoire.genotypes[:, None] == candidates.target).all(-1)
        reevaluations = of_kind & same_target & get_occupied_mask(repertoire)[:, None]
        repertoire = _rescore_elites(repertoire, reevaluations, candidates.success, achieved, score_limit)
        eligible = of_kind & candidates.success & ~(reevaluations & get_occupied_mask(repertoire)[:, None]).any(0)
        return _insert_candidates(repertoire, eligible, cells, candidates.target, score, achieved)

    return jax.vmap(update_repertoire)(archive, jnp.arange(len(archive.fitnesses)))


def _rescore_elites(
    repertoire: Archive, reevaluations: jax.Array, success: jax.Array, achieved: jax.Array, score_limit: float
) -> Archive:
    """`reevaluations` is a [cells, rows] mask. Elites that keep failing or that leave their cell are evicted."""
    decay, success_rate = 1 - REEVALUATION_WEIGHT, repertoire.extra_scores["success"]
    difficulty_delta = (reevaluations * jnp.where(success, DIFFICULTY_GAIN, -DIFFICULTY_LOSS)).sum(1)
    scores = {
        "max_difficulty": jnp.clip(repertoire.extra_scores["max_difficulty"] + difficulty_delta, 0, score_limit),
        "success": update_moving_averages(success_rate, success.astype(jnp.float32), reevaluations, decay),
    }
    descriptors = update_moving_averages(repertoire.descriptors, achieved, reevaluations & success, decay)
    in_cell = find_cells(repertoire, descriptors) == jnp.arange(len(descriptors))
    retained = get_occupied_mask(repertoire) & in_cell & (scores["success"] > EVICTION_SUCCESS_RATE)
    fitness = jnp.where(retained, scores["max_difficulty"] * scores["success"], -jnp.inf)
    return repertoire.replace(descriptors=descriptors, fitnesses=fitness[:, None], extra_scores=scores)


def _insert_candidates(
    repertoire: Archive,
    eligible: jax.Array,
    cells: jax.Array,
    target: jax.Array,
    score: jax.Array,
    achieved: jax.Array,
) -> Archive:
    """Pass QDax one candidate per cell, because it writes tied candidates leaf by leaf."""
    cell_scores = jnp.where(eligible & (cells == jnp.arange(len(repertoire.centroids))[:, None]), score, -jnp.inf)
    best = cell_scores.argmax(1)
    scores = {"max_difficulty": score[best], "success": jnp.full(len(best), INITIAL_SUCCESS_RATE)}
    return repertoire.add(target[best], achieved[best], cell_scores.max(1) * INITIAL_SUCCESS_RATE, scores)
