"""The interface between a descriptor and the archive, the targets and the diversity reward."""

from abc import ABC, abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.mirror import Mirror, Vector
from darl_jax.physics.interface import Readings
from darl_jax.qd.tessellation import Tessellation, cluster_descriptors

WIDTH = contact.SIZE  # of every descriptor array; a smaller descriptor is padded with zeros
POOL_SIZE, POOL_SIZE_PER_CELL = 12_000, 100  # descriptors to cluster: the larger of the two applies


class DescriptorSpace(ABC):
    """A descriptor is a function of time-averaged statistics, with `size` entries in [0, 1].

    The defaults describe an unknown space: the descriptor is the mean of the statistics, it equals its mirror image,
    and every point of the unit cube is feasible.
    """

    size: int
    mirror: Mirror = Mirror.identity(WIDTH)
    describes_contacts: bool = False  # if true, a target also specifies which parts may and must touch
    # The fraction of conditioned episodes per contact class, in the early and in the late phase.
    class_fractions: np.ndarray = np.eye(len(contact.CLASSES), dtype=np.float32)[[contact.FEET_ONLY] * 2]

    @abstractmethod
    def compute_statistics(self, state: Any, readings: Readings, contact_statistics: jax.Array) -> jax.Array:
        """Return the statistics [n] of one env over one control step.

        Args:
            state: the `EnvState` after the step.
            readings: the step's measurements.
            contact_statistics: [11], the step's contact statistics.
        """

    def compute_descriptor(self, statistics: Vector) -> Vector:
        """Return the descriptor [..., WIDTH] of time-averaged `statistics` [..., n]."""
        return statistics

    def invert_descriptor(self, descriptor: jax.Array) -> jax.Array:
        """Return statistics [n] for which `compute_descriptor` gives `descriptor` [WIDTH]."""
        return descriptor

    def compute_distance(self, a: Vector, b: Vector) -> Vector:
        """Return the Euclidean distance [...] from `a` to the nearer of `b` and its mirror image."""
        xp = a.__array_namespace__()
        return xp.minimum(xp.linalg.norm(a - b, axis=-1), xp.linalg.norm(a - self.mirror(b), axis=-1))

    def classify(self, descriptor: Vector) -> Vector:
        """Return the contact class [...] of `descriptor` [..., WIDTH]."""
        return descriptor.__array_namespace__().full(descriptor.shape[:-1], contact.FEET_ONLY)

    def make_tessellation(self, cell_count: int) -> Tessellation:
        """Return `cell_count` cells that cover the feasible descriptors."""
        is_used, pool_size = np.arange(WIDTH) < self.size, get_pool_size(cell_count)
        cells = cluster_descriptors(lambda rng, _: rng.random((pool_size, WIDTH)) * is_used, [cell_count])
        return Tessellation(*cells, self.classify, lambda mutant, _: jnp.where(is_used, mutant, 0))


def get_pool_size(cell_count: int) -> int:
    """Return how many random descriptors to cluster into `cell_count` cells."""
    return max(POOL_SIZE, POOL_SIZE_PER_CELL * cell_count)
