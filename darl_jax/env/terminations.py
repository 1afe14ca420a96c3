"""Termination term functions. Their parameters are in `env/terms.py`."""

import jax
import jax.numpy as jnp

from darl_jax.arrays import all_finite
from darl_jax.descriptors import contact
from darl_jax.env.context import StepContext
from darl_jax.robot.morphology import Part


def has_diverged(context: StepContext, max_speed: float) -> jax.Array:
    """The state, a reading or a reward is not finite, or a velocity exceeds `max_speed`."""
    body, readings = context.state.body, context.readings
    is_finite = all_finite((body, readings, context.rewards, context.state.descriptor_statistics))
    return readings.diverged | (jnp.abs(body.qvel).max() > max_speed) | ~is_finite


def has_left_lane(context: StepContext, half_width: float) -> jax.Array:
    """The pelvis is more than `half_width` from the centre line."""
    return jnp.abs(context.state.pelvis[1]) > half_width * context.length_scale


def has_pit_contact(context: StepContext, depth: float) -> jax.Array:
    """A part bears load more than `depth` below the lowest surface within reach."""
    return context.readings.contact_height.min() < context.ground_level - depth * context.length_scale


def has_fallen_into_pit(context: StepContext, depth: float) -> jax.Array:
    """The pelvis is more than `depth` below the lowest surface within reach."""
    return context.state.pelvis[2] < context.ground_level - depth * context.length_scale


def has_head_impact(context: StepContext, max_load: float) -> jax.Array:
    """The load on the head exceeds `max_load` body weights."""
    return context.readings.load[:, Part.HEAD].max() > max_load


def has_torso_impact(context: StepContext, max_load: float) -> jax.Array:
    """The load on the torso exceeds `max_load` body weights."""
    return context.readings.load[:, Part.TORSO].max() > max_load


def has_head_contact(context: StepContext, max_load: float) -> jax.Array:
    """The head touches while the robot is on its feet.

    At walking speed, a light contact in training physics is an impact in reference physics.
    """
    return has_head_impact(context, max_load) & ~context.evaluate("non_foot_support")


def is_stalled(context: StepContext, min_pace: float) -> jax.Array:
    """The moving-average forward speed is below `min_pace`."""
    return context.state.pace < min_pace


def is_supine(context: StepContext, max_sine: float) -> jax.Array:
    """The sine of the pelvis's backward pitch exceeds `max_sine`."""
    return context.rotation[2, 0] > max_sine


def is_inverted(context: StepContext, min_cosine: float) -> jax.Array:
    """The cosine of the pelvis's tilt is below `min_cosine`."""
    return context.rotation[2, 2] < min_cosine


def has_illegal_contact(
    context: StepContext,
    max_fraction: float,
    max_torso_fraction: float,
    recovery_time: float,
    before: float,
    after: float,
    min_difficulty: float,
) -> jax.Array:
    """The robot rests on parts that the command omits. The agent is exempt near a large obstacle.

    It is also exempt for `recovery_time` after an assisted start. Under a target that uses more than the feet, only the
    torso counts.
    """
    state, unused = context.state, context.unused_parts
    fractions = unused * context.running_contacts[contact.NON_FOOT] * (state.contacts[contact.NON_FOOT] > 0)
    is_recovering = state.is_assisted & (state.steps * context.control_period < recovery_time)
    is_exempt = ~context.has_command & (is_recovering | context.is_near_obstacle(before, after, min_difficulty))
    is_down = jnp.where(unused.all(), fractions.max() > max_fraction, fractions[-1] > max_torso_fraction)
    return context.constrains_contacts & ~is_exempt & is_down


# The terms below make a command a constraint. With rewards alone, a policy that has one gait ignores other targets.


def is_missing_flight(context: StepContext, min_target: float, min_ratio: float) -> jax.Array:
    """The recent aerial fraction is below `min_ratio` of a feet-only target's, if that exceeds `min_target`."""
    has_flight = context.contact_target[contact.AERIAL] > min_target
    return context.has_feet_only_command & has_flight & _is_below_target(context, contact.AERIAL, min_ratio)


def is_missing_synchrony(context: StepContext, max_error: float) -> jax.Array:
    """The recent symmetry is more than `max_error` below a feet-only target's."""
    error = (context.contact_target - context.running_contacts)[contact.SYMMETRY]
    return context.has_feet_only_command & (error > max_error)


def uses_wrong_foot(context: StepContext, max_fraction: float) -> jax.Array:
    """A foot that a feet-only target omits has been down for more than `max_fraction` of the recent time."""
    is_wrong = (context.contact_target == 0) & (context.running_contacts > max_fraction)
    return context.has_feet_only_command & is_wrong[contact.FEET].any()


def is_missing_hands(context: StepContext, min_ratio: float) -> jax.Array:
    """The recent hand contact is below `min_ratio` of the target's; not at a ledge."""
    return _has_quadruped_command(context) & _is_below_target(context, contact.HANDS, min_ratio)


def is_missing_knees(context: StepContext, min_ratio: float) -> jax.Array:
    """The recent knee contact is below `min_ratio` of the target's; not at a ledge."""
    return _has_quadruped_command(context) & _is_below_target(context, contact.KNEES, min_ratio)


def is_missing_ledge_support(context: StepContext, timeout: float) -> jax.Array:
    """At a ledge, `support_progress` is below 1 at the command window's end, or `timeout` into the crossing."""
    state, window = context.state, context.evaluate("command_window")
    is_due = (state.pelvis[0] > window.end) | (state.crossing_steps * context.control_period > timeout)
    return window.at_ledge & is_due & (context.evaluate("support_progress").non_foot < 1)


def _has_quadruped_command(context: StepContext) -> jax.Array:
    return context.constrains_contacts & ~context.unused_parts.all() & ~context.evaluate("command_window").at_ledge


def _is_below_target(context: StepContext, fields: slice | int, min_ratio: float) -> jax.Array:
    return context.running_contacts[fields].sum() < min_ratio * context.contact_target[fields].sum()
