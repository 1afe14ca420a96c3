"""Counts strategies: candidates that are far enough from every better one."""

from collections.abc import Iterable, Sequence

import numpy as np

from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.evaluation.candidate import Candidate
from darl_jax.terrain.obstacles import DIFFICULTIES

MIN_THRESHOLD = 0.4  # walking is about 0.46 from running


def learn_threshold(distances: Sequence[np.ndarray]) -> float:
    """The 95th percentile of the distances between episodes of the same candidate."""
    return max(MIN_THRESHOLD, float(np.percentile(np.concatenate(distances), 95))) if distances else MIN_THRESHOLD


def sort_by_rank(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return `candidates` best first: by difficulty, success and speed."""
    return sorted(candidates, key=lambda c: (DIFFICULTIES[c.difficulty], c.success, c.speed), reverse=True)


def select_distinct(candidates: Iterable[Candidate], threshold: float, with_stride: bool = True) -> list[Candidate]:
    """Return, best first, each candidate further than `threshold` from all better selected ones and their mirrors."""
    weight = np.where(np.arange(contact.SIZE) == contact.STRIDE, with_stride, 1)
    kept: list[Candidate] = []
    for candidate in sort_by_rank(candidates):
        distances = (
            CONTACT_SPACE.compute_distance(weight * candidate.descriptor, weight * other.descriptor) for other in kept
        )
        if all(distance > threshold for distance in distances):
            kept.append(candidate)
    return kept
