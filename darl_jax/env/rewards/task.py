"""Reward terms of group `task`: move forward, with the commanded contacts."""

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.env.command_window import is_climbing
from darl_jax.env.context import StepContext
from darl_jax.terrain import scan

FLOOR_LOOKAHEAD = np.array([0.25, 0.55], np.float32)  # m from the pelvis
IS_LIMB = np.array([part != "torso" for part in contact.PARTS[contact.NON_FOOT]])
MAX_SPEED_PENALTY = 2.0  # above the maximum progress of 1, so that oscillating never earns reward


def compute_alive_reward(context: StepContext) -> jax.Array:
    """1 on every step."""
    return jnp.float32(1)


def compute_progress_reward(
    context: StepContext,
    agent_speed: float,
    feet_speed: float,
    quadruped_speed: float,
    rise_clearance: float,
    overspeed_ratio: float,
    feet_overspeed_cost: float,
    quadruped_overspeed_cost: float,
    run_up_distance: float,
    run_up_difficulty: float,
) -> jax.Array:
    """Forward speed ÷ the nominal speed, up to 1, less a cost for overspeed away from obstacles.

    Upward speed counts too while the pelvis is less than `rise_clearance` above the floor ahead. Targets have lower
    nominal speeds than the agent, so that speed never outweighs tracking.
    """
    (x, y, z), scale = context.state.pelvis, context.length_scale
    floor_ahead = scan.compute_floor_height(context.boxes, x + FLOOR_LOOKAHEAD * scale, y[None]).max()
    speed = context.velocity[0] + context.velocity[2] * (z < floor_ahead + rise_clearance * scale)
    is_agent = ~context.is_conditioned
    ratio = speed / jnp.select([is_agent, context.is_feet_only], [agent_speed, feet_speed], quadruped_speed)
    is_running_up = is_agent & context.is_near_obstacle(run_up_distance, run_up_distance, run_up_difficulty)
    cost = jnp.select(
        [is_climbing(context) | is_running_up, context.is_feet_only], [0, feet_overspeed_cost], quadruped_overspeed_cost
    )
    return jnp.clip(ratio, -MAX_SPEED_PENALTY, 1) - cost * jnp.clip(ratio - overspeed_ratio, 0, MAX_SPEED_PENALTY)


def compute_tracking_reward(context: StepContext, pace_gain: float) -> jax.Array:
    """`descriptor_match` × (`progress` + pace × `pace_gain`, clipped to [0, 1])."""
    is_moving = jnp.clip(pace_gain * context.state.pace, 0, 1)
    return context.evaluate("descriptor_match") * (is_moving + context.evaluate("progress"))


def compute_disallowed_contact_penalty(context: StepContext, unused_fraction: float, narrow_factor: float) -> jax.Array:
    """The largest fraction of this step in contact among the parts that the command does not allow."""
    unused_feet = context.is_conditioned & (context.contact_target[contact.FEET] < unused_fraction)
    is_exempt = context.evaluate("contact_exemption") & IS_LIMB
    disallowed = jnp.concatenate([unused_feet, context.disallowed_parts & ~is_exempt])
    factor = jnp.where(context.evaluate("narrow_passage"), narrow_factor, 1)
    return context.constrains_contacts * factor * (context.state.contacts * disallowed).max()


def compute_disallowed_flight_penalty(context: StepContext, unused_fraction: float) -> jax.Array:
    """The airborne fraction of this step, under a target with no flight."""
    is_disallowed = context.is_conditioned & (context.contact_target[contact.AERIAL] < unused_fraction)
    aerial = contact.compute_descriptor(context.contact_statistics)[contact.AERIAL]
    return context.constrains_contacts * is_disallowed * aerial


def compute_soft_lower_bound(context: StepContext) -> jax.Array:
    """The amount that raises a sum r < 1 of all other terms to 1 ÷ (2 − r).

    The result is positive, so terminating early never avoids penalties, and it has a gradient everywhere.
    """
    total = sum(context.rewards.values(), jnp.float32(0))
    return jnp.where(total > 1, 0, 1 / (2 - jnp.minimum(total, 1)) - total)
