"""The contact descriptor as a `DescriptorSpace`.

Most of its unit cube is infeasible: a body cannot be both mostly airborne and mostly in contact. So the cells are
clusters of the descriptors of random periodic contact schedules. A schedule specifies when parts touch, not a motion.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.descriptors.space import DescriptorSpace, get_pool_size
from darl_jax.mirror import Vector
from darl_jax.physics.interface import Readings
from darl_jax.qd.tessellation import Tessellation, cluster_descriptors

PHASE_COUNT = 40
MAX_AERIAL_FRACTION = 0.6
# The probability that a schedule uses the feet, hands, knees and torso, per contact class.
LIMB_PROBABILITY = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0.7, 0.9, 0.95, 0.12]])
ONE_SIDED_PROBABILITY, ALTERNATING_PROBABILITY = 0.05, 0.6


class ContactSpace(DescriptorSpace):
    size, mirror, describes_contacts = contact.SIZE, contact.MIRROR, True
    # Fixed, or the feet, which learn first, would take all episodes. Climbing is slow to learn, so it grows late.
    class_fractions = np.array([[0.55, 0.2, 0.25], [0.4, 0.4, 0.2]], np.float32)

    def compute_statistics(self, state: Any, readings: Readings, contact_statistics: jax.Array) -> jax.Array:
        return contact_statistics

    def compute_descriptor(self, statistics: Vector) -> Vector:
        return contact.compute_descriptor(statistics)

    def invert_descriptor(self, descriptor: jax.Array) -> jax.Array:
        return contact.invert_descriptor(descriptor)

    def classify(self, descriptor: Vector) -> Vector:
        return contact.classify_contacts(descriptor)

    def make_tessellation(self, cell_count: int) -> Tessellation:
        """Return cells of which half are feet-only, and a quarter are in each other class."""
        quarter, schedule_count = cell_count // 4, get_pool_size(cell_count) // len(contact.CLASSES)
        cells = cluster_descriptors(
            lambda rng, contact_class: _sample_descriptors(rng, contact_class, schedule_count),
            [cell_count - 2 * quarter, quarter, quarter],
        )
        return Tessellation(*cells, self.classify, _keep_parent_parts)


CONTACT_SPACE = ContactSpace()


def _keep_parent_parts(mutant: jax.Array, parent: jax.Array) -> jax.Array:
    parts, threshold = slice(len(contact.PARTS)), contact.MIN_USED_FRACTION
    return mutant.at[parts].set((parent[parts] > threshold) * jnp.maximum(mutant[parts], 2 * threshold))


def _sample_descriptors(rng: np.random.Generator, contact_class: int, count: int) -> np.ndarray:
    """Return the descriptors of up to `count` random schedules of `contact_class`."""
    parts_per_limb = [2, 2, 2, 1]
    duty = rng.uniform(0.2, 0.95, (count, 4)) * (rng.random((count, 4)) < LIMB_PROBABILITY[contact_class])
    duty = np.repeat(duty, parts_per_limb, axis=1) * (rng.random((count, 7)) > ONE_SIDED_PROBABILITY)
    phase = np.repeat(rng.random((count, 4)), parts_per_limb, axis=1)
    phase[:, 1:6:2] += np.where(rng.random((count, 1)) < ALTERNATING_PROBABILITY, 0.5, 0)
    contacts = (np.arange(PHASE_COUNT)[:, None] / PHASE_COUNT + phase[:, None]) % 1 < duty[:, None]
    feet = contacts[..., contact.FEET]
    touchdown_rate = rng.uniform(1, 3, count) * (duty[:, contact.FEET] > 0).mean(1)
    fractions = [feet.all(2).mean(1), feet.any(2).mean(1), 1 - contacts.any(2).mean(1)]
    descriptors = contact.compute_descriptor(np.column_stack([contacts.mean(1), *fractions, touchdown_rate]))
    is_feasible = descriptors[:, contact.AERIAL] < MAX_AERIAL_FRACTION
    return descriptors[is_feasible & (contact.classify_contacts(descriptors) == contact_class)]
