"""Reward terms of group `regularisation`: effort and posture penalties that apply to every skill."""

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.env.context import StepContext


def is_upright_expected(context: StepContext) -> jax.Array:
    """Return whether the robot should be on its feet, with no exemption."""
    return context.is_feet_only & ~context.evaluate("contact_exemption")


def compute_torque_penalty(context: StepContext) -> jax.Array:
    """The mean over joints of (torque ÷ limit)²."""
    return jnp.mean((context.readings.torque / context.robot.joint_torque) ** 2)


def compute_power_penalty(context: StepContext) -> jax.Array:
    """Absolute mechanical power ÷ body weight, in m/s."""
    return jnp.abs(context.readings.torque * context.state.body.qvel[6:]).sum() / context.robot.weight


def compute_action_rate_penalty(context: StepContext) -> jax.Array:
    """The mean squared change of the filtered action."""
    return jnp.mean((context.state.action - context.previous_state.action) ** 2)


def compute_impact_penalty(context: StepContext, threshold: float, max_excess: float) -> jax.Array:
    """The peak load on a part above `threshold`, in body weights."""
    return jnp.clip(context.readings.load.max() - threshold, 0, max_excess)


def compute_slip_penalty(context: StepContext, max_speed: float) -> jax.Array:
    """The summed speed of the loaded contact points, in m/s."""
    return jnp.minimum(context.readings.slip, max_speed)


def compute_joint_deviation_penalty(
    context: StepContext, spine: float, leg_lateral: float, arm_upright: float, arm_lateral: float
) -> jax.Array:
    """The sum of squared joint angles from the home pose, with a factor per joint group."""
    robot = context.robot
    in_spine = ~robot.joint_in_leg & ~robot.joint_in_arm
    factors = np.select([in_spine, robot.joint_in_leg & robot.joint_is_lateral], [spine, leg_lateral], 0.0)
    arm_factors = jnp.where(is_upright_expected(context), arm_upright, arm_lateral * robot.joint_is_lateral)
    return ((factors + robot.joint_in_arm * arm_factors) * (context.state.body.qpos[7:] - robot.home[7:]) ** 2).sum()


def compute_heading_penalty(context: StepContext, narrow_factor: float) -> jax.Array:
    """1 − the cosine between the pelvis's lateral axis and the lane's."""
    return jnp.where(context.evaluate("narrow_passage"), narrow_factor, 1) * (1 - context.rotation[1, 1])


def compute_backward_lean_penalty(context: StepContext) -> jax.Array:
    """The sine of the pelvis's backward pitch."""
    return jnp.maximum(context.rotation[2, 0], 0)


def compute_tilt_penalty(context: StepContext) -> jax.Array:
    """1 − the cosine of the pelvis's tilt, while it should be on its feet."""
    return is_upright_expected(context) * (1 - context.rotation[2, 2])


def compute_lane_offset_penalty(context: StepContext) -> jax.Array:
    """The squared distance of the pelvis from the lane's centre line."""
    return (context.state.pelvis[1] / context.length_scale) ** 2
