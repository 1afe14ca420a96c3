"""Reward terms of group `shaping`. Each gives a gradient towards one skill, where the task terms give none."""

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.env.command_window import is_climbing
from darl_jax.env.context import StepContext
from darl_jax.env.rewards.regularisation import is_upright_expected
from darl_jax.terrain import scan

LIMB_LOOKAHEAD = np.array([0, 0.12, 0.26], np.float32)  # m from the centre of a foot or hand
HEAD_LOOKAHEAD = np.array([-0.1, 0.25, 0.6], np.float32)  # m from the centre of the head


def compute_pelvis_clearance_penalty(context: StepContext, min_clearance: float, max_deficit: float) -> jax.Array:
    """How far the pelvis is below `min_clearance` above the floor, on all fours without the torso."""
    pelvis = context.state.pelvis
    floor = scan.compute_floor_height(context.boxes, pelvis[:1], pelvis[1:2])[0, 0]
    applies = ~is_upright_expected(context) & context.disallowed_parts[-1]
    return applies * jnp.clip(min_clearance - (pelvis[2] - floor) / context.length_scale, 0, max_deficit)


def compute_limb_clearance_penalty(
    context: StepContext, pit_depth: float, pit_clearance: float, half_saturation: float
) -> jax.Array:
    """How far each foot and hand is below the floor just ahead of it, or low over a pit, saturating at 1."""
    boxes, scale, limbs = context.boxes, context.length_scale, context.end_effectors[:-1]
    floor = jax.vmap(lambda p: scan.compute_floor_height(boxes, p[0] + LIMB_LOOKAHEAD * scale, p[1:2])[0])(limbs)
    floor = (floor - context.ground_level) / scale
    # Directly under a limb, only a pit requires clearance.
    floor = floor.at[:, 0].set(jnp.where(floor[:, 0] < -pit_depth, pit_clearance, -jnp.inf))
    deficit = jnp.maximum(floor - (limbs[:, 2:] - context.ground_level) / scale, 0)
    deficit = deficit.at[contact.FEET].mul(1.0 - is_climbing(context))  # a climber's feet must approach the ledge
    return (deficit / (deficit + half_saturation)).sum()


def compute_ceiling_clearance_penalty(
    context: StepContext, margin: float, max_excess: float, overhead_factor: float, ahead_factor: float
) -> jax.Array:
    """How far the head is above `margin` under the ceiling, overhead and at two points ahead.

    The ceiling overhead has the larger factor, or the head would rise before the exit.
    """
    head, scale = context.end_effectors[-1], context.length_scale
    ceiling = scan.compute_ceiling_height(context.boxes, head[0] + HEAD_LOOKAHEAD * scale, head[1:2])[0]
    factors = np.array([overhead_factor, ahead_factor, ahead_factor], np.float32)
    return jnp.sum(factors * jnp.clip(margin + (head[2] - ceiling) / scale, 0, max_excess))


def compute_head_proximity_penalty(context: StepContext, margin: float) -> jax.Array:
    """How far the head's centre is inside `margin` of any terrain."""
    distance = context.boxes.compute_distance(context.end_effectors[-1]).min()
    return jnp.maximum(margin - distance / context.length_scale, 0)


def compute_low_head_penalty(
    context: StepContext, upright_factor: float, quadruped_factor: float, trailing_factor: float, max_trailing: float
) -> jax.Array:
    """`head_height_deficit`; on the feet, more while both feet trail the chest."""
    offsets = context.state.end_effector_positions
    trailing = jnp.clip((offsets[-1, 0] / 2 - offsets[contact.FEET, 0].max()) / context.length_scale, 0, max_trailing)
    factor = jnp.where(context.is_feet_only, upright_factor + trailing_factor * trailing, quadruped_factor)
    return context.constrains_contacts * factor * context.evaluate("head_height_deficit")


def compute_get_up_reward(context: StepContext, min_deficit: float, gain: float, max_progress: float) -> jax.Array:
    """The change that saturates `progress` early while the agent is down where it could stand.

    Otherwise crawling faster would always earn more than stopping to get up. The weight should be the sum of those of
    `progress` and `tracking`.
    """
    is_down = ~context.is_conditioned & context.evaluate("non_foot_support")
    progress = context.evaluate("progress")
    saturated = jnp.minimum(jnp.maximum(gain * progress, progress), max_progress)
    return (is_down & (context.evaluate("head_height_deficit") > min_deficit)) * (saturated - progress)


def compute_hand_distance_penalty(context: StepContext, max_error: float, max_distance: float) -> jax.Array:
    """Each hand's distance from the terrain × how much more contact the target asks of it; not at a ledge."""
    error = (context.contact_target - context.running_contacts)[contact.HANDS]
    distances = jax.vmap(context.boxes.compute_distance)(context.end_effectors[contact.HANDS]).min(1)
    applies = context.constrains_contacts & context.is_conditioned & ~is_climbing(context)
    return applies * (jnp.clip(error, 0, max_error) * jnp.minimum(distances / context.length_scale, max_distance)).sum()


def compute_foot_asynchrony_penalty(
    context: StepContext,
    min_symmetry: float,
    symmetry_ramp: float,
    lead_factor: float,
    trailing_factor: float,
    trailing_margin: float,
    single_support_factor: float,
) -> jax.Array:
    """Under a synchronous feet-only target: one foot leading, both trailing the pelvis, or one down alone.

    The descriptor's symmetry has no gradient at an alternating gait. Without the trailing cost, the policy dives.
    """
    feet, statistics = context.state.end_effector_positions[contact.FEET], context.contact_statistics
    activation = jnp.clip((context.contact_target[contact.SYMMETRY] - min_symmetry) / symmetry_ramp, 0, 1)
    lead = jnp.abs(feet[0, ::2] - feet[1, ::2]).sum() / context.length_scale
    trailing = jnp.maximum(-feet[:, 0].mean() / context.length_scale - trailing_margin, 0)
    single_support = statistics[contact.EITHER_DOWN] - statistics[contact.BOTH_DOWN]
    cost = lead_factor * lead + trailing_factor * trailing + single_support_factor * single_support
    return context.constrains_contacts * context.is_feet_only * activation * cost


def compute_takeoff_reward(context: StepContext, max_error: float, max_speed: float) -> jax.Array:
    """Upward speed × how much more flight a feet-only target asks for.

    The aerial fraction has no gradient until the feet leave the ground.
    """
    error = jnp.clip((context.contact_target - context.running_contacts)[contact.AERIAL], 0, max_error)
    upward_speed = jnp.clip(context.state.body.qvel[2], 0, max_speed)
    return context.constrains_contacts * context.is_feet_only * error * upward_speed


def compute_gap_run_up_reward(
    context: StepContext,
    distance: float,
    takeoff_distance: float,
    min_speed: float,
    max_speed: float,
    max_upward_speed: float,
    min_difficulty: float,
    difficulty_ramp: float,
) -> jax.Array:
    """The agent's forward speed above `min_speed` before and over a wide pit, plus its upward speed at the edge."""
    state, scale = context.state, context.length_scale
    course, index, x = state.course, state.obstacle_index, state.pelvis[0]
    (near, far), (forward, _, upward) = course.extent[index], state.body.qvel[:3]
    applies = ~context.is_conditioned & course.pit[index] & (x > near - distance * scale) & (x < far)
    activation = jnp.clip((course.difficulty[index] - min_difficulty) / difficulty_ramp, 0, 1)
    takeoff = (x > near - takeoff_distance * scale) * jnp.clip(upward, 0, max_upward_speed)
    return applies * activation * (jnp.clip(forward, min_speed, max_speed) - min_speed + takeoff)


def compute_ledge_reach_reward(
    context: StepContext, edge_offset: float, max_distance: float, pace_gain: float, idle_factor: float
) -> jax.Array:
    """While climbing a ledge: 1 − the hands' distance from its top, and 1 once they have borne load.

    As a penalty, it would push the sum of terms to where `soft_lower_bound` flattens every gradient.
    """
    x, _, z = context.end_effectors[contact.HANDS].T
    top_x = context.state.course.extent[context.state.obstacle_index, 0] + edge_offset * context.length_scale
    distance = jnp.hypot(jnp.maximum(top_x - x, 0), z - context.evaluate("command_window").ledge_height).mean()
    missing_support = 1 - jnp.minimum(context.evaluate("support_progress").hands, 1)
    nearness = 1 - missing_support * jnp.minimum(distance / context.length_scale, max_distance)
    return _compute_climbing_factor(context, pace_gain, idle_factor) * nearness


def compute_ledge_ascent_reward(
    context: StepContext,
    foot_height: float,
    pelvis_height: float,
    head_height: float,
    foot_factor: float,
    pelvis_factor: float,
    head_factor: float,
    pace_gain: float,
    idle_factor: float,
) -> jax.Array:
    """While climbing a ledge, once the hands have borne load: how far up the feet, pelvis and head are."""
    ledge_height, points = context.evaluate("command_window").ledge_height, context.end_effectors
    heights = jnp.stack([*points[contact.FEET, 2], context.state.pelvis[2], points[-1, 2]])
    goals = np.array([foot_height, foot_height, pelvis_height, head_height], np.float32) * context.length_scale
    factors = np.array([foot_factor, foot_factor, pelvis_factor, head_factor], np.float32)
    # The floor keeps the quotient finite where there is no ledge.
    deficit = (ledge_height + goals - heights) / jnp.maximum(ledge_height, np.maximum(goals, 1e-3))
    support = jnp.minimum(context.evaluate("support_progress").hands, 1)
    ascent = (factors * jnp.clip(1 - deficit, 0, 1)).sum()
    return _compute_climbing_factor(context, pace_gain, idle_factor) * support * ascent


def _compute_climbing_factor(context: StepContext, pace_gain: float, idle_factor: float) -> jax.Array:
    return is_climbing(context) * (idle_factor + (1 - idle_factor) * jnp.clip(pace_gain * context.state.pace, 0, 1))
