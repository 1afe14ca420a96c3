"""The ten-number contact descriptor.

A descriptor holds ratios, so it cannot be averaged over time. Contact statistics can: they are eleven rates (seven
parts in contact, both feet down, either foot down, airborne, and touchdowns per foot per second).
"""

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.mirror import Mirror, Vector
from darl_jax.physics.interface import CONTACT_LOAD
from darl_jax.robot.morphology import Part

PARTS = ("left_foot", "right_foot", "left_hand", "right_hand", "left_knee", "right_knee", "torso")
FIELDS = (*PARTS, "symmetry", "aerial", "stride_frequency")
FEET, HANDS, KNEES, TORSO = slice(0, 2), slice(2, 4), slice(4, 6), 6
NON_FOOT = slice(2, 7)
SYMMETRY, AERIAL, STRIDE = 7, 8, 9
BOTH_DOWN, EITHER_DOWN = 7, 8  # indices into contact statistics
SIZE, STATISTICS_SIZE = len(FIELDS), len(FIELDS) + 1

MIN_SWING_TIME = 0.06  # s off the ground before a landing counts as a touchdown
MAX_STRIDE_FREQUENCY = 4.0  # Hz

PART_MIRROR = Mirror.concatenate(Mirror.swap(1), Mirror.swap(1), Mirror.swap(1), Mirror.identity(1))
MIRROR = Mirror.concatenate(PART_MIRROR, Mirror.identity(3))

# Contact classes: which parts besides the feet a descriptor uses.
FEET_ONLY, WITH_HANDS, WITH_KNEES_OR_TORSO = CLASSES = range(3)
CLASS_NAMES = ("feet only", "with hands", "with knees or torso")
MIN_USED_FRACTION = 0.1  # a part that is in contact for less of the time counts as unused


def detect_contacts(load: jax.Array) -> jax.Array:
    """Return [..., 7]: which of `PARTS` are in contact, from `load` [..., len(Part)] in body weights."""
    torso = load[..., Part.TORSO :].sum(-1, keepdims=True)
    return jnp.concatenate([load[..., : Part.TORSO], torso], -1) > CONTACT_LOAD


def compute_statistics(contacts: jax.Array, swing_time: jax.Array, timestep: float) -> tuple[jax.Array, jax.Array]:
    """Return the contact statistics [11] of a sequence of samples, and the feet's new swing times [2].

    Args:
        contacts: [samples, 7], from `detect_contacts`.
        swing_time: [2], seconds since each foot was last in contact, before the first sample.
        timestep: seconds between two samples.
    """
    feet = contacts[:, FEET]

    def update_swing_time(swing_time: jax.Array, is_down: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.where(is_down, 0, swing_time + timestep), is_down & (swing_time > MIN_SWING_TIME - timestep / 2)

    swing_time, touchdowns = jax.lax.scan(update_swing_time, swing_time, feet, unroll=len(feet) < 5)
    rates = jnp.column_stack([contacts, feet.all(1), feet.any(1), ~contacts.any(1), touchdowns.mean(1) / timestep])
    return rates.mean(0), swing_time


def compute_descriptor(statistics: Vector) -> Vector:
    """Return the descriptor [..., 10] of time-averaged contact `statistics` [..., 11]."""
    xp = statistics.__array_namespace__()
    both, either, aerial, touchdown_rate = (statistics[..., i] for i in range(len(PARTS), STATISTICS_SIZE))
    ratios = xp.stack([both / xp.maximum(either, 1e-6), aerial, touchdown_rate / MAX_STRIDE_FREQUENCY], axis=-1)
    return xp.clip(xp.concat([statistics[..., : len(PARTS)], ratios], axis=-1), 0, 1)


def invert_descriptor(descriptor: jax.Array) -> jax.Array:
    """Return contact statistics [11] for which `compute_descriptor` gives `descriptor` [10]."""
    either = jnp.minimum(descriptor[FEET].sum() / (1 + descriptor[SYMMETRY]), 1)
    rates = [either * descriptor[SYMMETRY], either, descriptor[AERIAL], descriptor[STRIDE] * MAX_STRIDE_FREQUENCY]
    return jnp.concatenate([descriptor[: len(PARTS)], jnp.stack(rates)])


def classify_contacts(descriptor: Vector) -> Vector:
    """Return the contact class [...] of `descriptor` [..., 7 or more]."""
    xp = descriptor.__array_namespace__()
    used = descriptor > np.float32(MIN_USED_FRACTION)
    is_low = used[..., KNEES].any(-1) | used[..., TORSO]
    return xp.where(is_low, WITH_KNEES_OR_TORSO, xp.where(used[..., HANDS].any(-1), WITH_HANDS, FEET_ONLY))
