"""The archive's cells: k-means clusters of feasible descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from scipy.cluster.vq import kmeans2

SAMPLES_PER_CELL = 32


@dataclass(frozen=True, eq=False)
class Tessellation:
    """The cells of one repertoire. Each belongs to a class, and an emitter is asked for a target of one class."""

    centroids: np.ndarray  # [cells, width]
    samples: np.ndarray  # [cells, SAMPLES_PER_CELL, width], feasible descriptors in each cell
    cell_classes: np.ndarray  # [cells]
    classify: Callable[[jax.Array], jax.Array]  # descriptors [..., width] to classes [...]
    project: Callable[[jax.Array, jax.Array], jax.Array]  # (mutant, parent) to a valid target of the parent's class


def cluster_descriptors(
    sample_pool: Callable[[np.random.Generator, int], np.ndarray], cell_counts: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `Tessellation.centroids`, `samples` and `cell_classes`, deterministically.

    Args:
        sample_pool: maps a generator and a class to feasible descriptors [n, width] of that class.
        cell_counts: the number of cells of each class.
    """
    rng, centroids, samples = np.random.default_rng(0), [], []
    for descriptor_class, cell_count in enumerate(cell_counts):
        pool = sample_pool(rng, descriptor_class)
        centres, labels = kmeans2(pool, pool[:cell_count], minit="matrix", iter=15)
        centroids.append(centres)
        samples += [rng.choice(pool[labels == cell], SAMPLES_PER_CELL) for cell in range(cell_count)]
    cell_classes = np.repeat(np.arange(len(cell_counts)), cell_counts)
    return np.concatenate(centroids, dtype=np.float32), np.stack(samples, dtype=np.float32), cell_classes
