"""The one definition of where along the lane a command holds.

A command holds over its obstacle's whole segment, except at a ledge: an obstacle whose first step is too high to crawl
up. On all fours, a robot meets a ledge with its head and leaves it head first. So a target that uses more than the
feet holds only near the edge, and the agent acts before and after.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.env.context import StateContext, StepContext
from darl_jax.terrain import scan

EDGE_PROBE_OFFSETS = np.array(
    [0, 0.05], np.float32
)  # m past the edge, between which the first step's height is measured


class CommandWindow(NamedTuple):
    start: jax.Array  # m along the lane; infinite unless `at_ledge`
    end: jax.Array
    at_ledge: jax.Array
    ledge_height: jax.Array  # m

    def contains(self, x: jax.Array) -> jax.Array:
        """Return whether the command holds with the pelvis at `x`."""
        return (x >= self.start) & (x <= self.end)


def compute_command_window(
    context: StateContext, min_ledge_height: float, before_edge: float, after_edge: float
) -> CommandWindow:
    """Where a target holds: everywhere, or around the edge if it uses more than the feet at a ledge."""
    course, scale = context.state.course, context.length_scale
    edge = course.extent[context.state.obstacle_index, 0]
    height = scan.compute_floor_height(course.boxes, edge + EDGE_PROBE_OFFSETS * scale, jnp.zeros(1)).max()
    at_ledge = context.constrains_contacts & (height > min_ledge_height * scale) & ~context.unused_parts.all()
    start = jnp.where(at_ledge, edge - before_edge * scale, -jnp.inf)
    end = jnp.where(at_ledge, edge + after_edge * scale, jnp.inf)
    return CommandWindow(start, end, at_ledge, jnp.maximum(height, 0))


def is_climbing(context: StateContext) -> jax.Array:
    """Return whether a target holds that is limited to a ledge."""
    return context.evaluate("command_window").at_ledge & context.is_conditioned


class SupportProgress(NamedTuple):
    hands: jax.Array
    non_foot: jax.Array


def compute_support_progress(context: StepContext, required_time: float) -> SupportProgress:
    """Contact time of the hands, and of all non-foot parts, in this crossing ÷ (target fraction × `required_time`)."""

    def compute_ratio(parts: slice) -> jax.Array:
        contact_time = context.state.contact_statistics.crossing_sum[parts].sum() * context.control_period
        return (contact_time + 1e-3) / (context.contact_target[parts].sum() * required_time + 1e-3)

    return SupportProgress(compute_ratio(contact.HANDS), compute_ratio(contact.NON_FOOT))
