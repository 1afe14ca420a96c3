"""Quantities that several terms share. Their parameters are in `env/terms.py`."""

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.env.context import StepContext
from darl_jax.terrain import scan


def compute_descriptor_match(context: StepContext, max_error: float) -> jax.Array:
    """(1 − ‖running descriptor − target‖ ÷ `max_error`)², at least 0; 1 while no target is tracked."""
    error = jnp.linalg.norm(context.running_descriptor - context.state.command.target)
    return jnp.where(context.is_conditioned & context.tracks_targets, jnp.maximum(1 - error / max_error, 0) ** 2, 1)


def has_non_foot_support(context: StepContext, min_fraction: float) -> jax.Array:
    """A part other than a foot has been in contact for more than `min_fraction` of the recent time."""
    return context.running_contacts[contact.NON_FOOT].max() > min_fraction


def is_in_narrow_passage(context: StepContext, max_clearance: float) -> jax.Array:
    """A scanned wall is within `max_clearance` of the pelvis."""
    state = context.state
    return scan.scan_walls(state.course.boxes, state.pelvis, context.length_scale).min() < max_clearance


def is_contact_exempt(context: StepContext, before: float, after: float, min_difficulty: float) -> jax.Array:
    """The agent may use any limb: near a large obstacle or while it is down, but not in a narrow passage."""
    is_needed = context.evaluate("non_foot_support") | context.is_near_obstacle(before, after, min_difficulty)
    return ~context.is_conditioned & is_needed & ~context.evaluate("narrow_passage")


def compute_head_height_deficit(
    context: StepContext,
    upright_height: float,
    quadruped_height: float,
    ceiling_margin: float,
    lookback: float,
    max_deficit: float,
) -> jax.Array:
    """How far the head is below the height that the allowed parts can hold it at, as far as the ceiling permits."""
    boxes, pelvis, scale = context.boxes, context.state.pelvis, context.length_scale
    x, y, z = context.end_effectors[-1]
    support_x = jnp.where(context.is_feet_only, pelvis[0], x)
    floor = jnp.maximum(scan.compute_floor_height(boxes, support_x[None], pelvis[1:2])[0, 0], context.ground_level)
    offsets = np.append(scan.CEILING_AHEAD[::2], np.float32(-lookback))
    ceiling = scan.compute_ceiling_height(boxes, pelvis[0] + offsets * scale, y[None]).min()
    expected = floor + jnp.where(context.is_feet_only, upright_height, quadruped_height) * scale
    deficit = (jnp.minimum(expected, ceiling - ceiling_margin * scale) - z) / scale
    return context.disallowed_parts[-1] * jnp.clip(deficit, 0, max_deficit)
