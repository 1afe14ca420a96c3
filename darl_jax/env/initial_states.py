"""Start distributions: the reset term functions, and the sampler that chooses among them."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.arrays import take
from darl_jax.descriptors import contact
from darl_jax.env.context import TermContext
from darl_jax.env.pose_banks import PoseBanks
from darl_jax.env.state import InitialState
from darl_jax.env.term_types import ResetTerm, select_terms
from darl_jax.robot.loops import compute_tangent_projector
from darl_jax.robot.model import Robot
from darl_jax.terrain import scan
from darl_jax.terrain.course import Course

START_CLEARANCE = 0.02  # m; more than the default joint noise can lower a foot
STANDING_NOISE = {"joint_noise": 0.03, "yaw_noise": 0.1, "lateral_noise": 0.05}  # rad, rad, m; evaluation uses these
MIN_LAUNCH_FRACTION = 0.3
type Start = tuple[jax.Array | bool, InitialState]  # whether the term applies, and its sample


@dataclass(frozen=True, eq=False)
class ResetContext(TermContext):
    """The episode for which a start is sampled. All terms get the same keys, since only one term is chosen."""

    banks: PoseBanks
    course: Course
    is_conditioned: jax.Array  # the first obstacle has a target
    contact_class: jax.Array  # that target's class
    pose_key: jax.Array
    motion_key: jax.Array

    @property
    def uses_non_foot_parts(self) -> jax.Array:
        return self.is_conditioned & (self.contact_class != contact.FEET_ONLY)


def sample_initial_state(context: ResetContext, key: jax.Array) -> InitialState:
    """Sample from one of the enabled reset terms that apply. `key` chooses the term."""
    terms = select_terms(context.terms, ResetTerm)
    applies, states = zip(*map(context.evaluate, terms), strict=True)
    probabilities = jnp.stack(applies) * np.array([term.weight for term in terms.values()], np.float32)
    index = jnp.argmax(jax.random.uniform(key) < jnp.cumsum(probabilities))
    return take(jax.tree.map(lambda *leaves: jnp.stack(leaves), *states), index)


def sample_standing_state(
    robot: Robot, key: jax.Array, joint_noise: float, yaw_noise: float, lateral_noise: float
) -> InitialState:
    """Return the home pose at rest, with uniform noise of these half-widths in radians and metres."""
    noise = jax.random.uniform(key, (robot.num_joints + 2,), minval=-1)
    yaw = yaw_noise * noise[0]
    position = robot.home[:3] + robot.length_scale * jnp.array([0, lateral_noise * noise[1], START_CLEARANCE])
    joints = jnp.clip(robot.home[7:] + joint_noise * noise[2:], *robot.joint_range.T)
    if robot.model.neq:
        joints = robot.home[7:] + compute_tangent_projector(robot.model, robot.home) @ (joints - robot.home[7:])
    qpos = jnp.concatenate([position, jnp.array([jnp.cos(yaw / 2), 0, 0, jnp.sin(yaw / 2)]), joints])
    return InitialState(qpos, jnp.zeros(robot.model.nv), jnp.array(False))


def sample_standing_start(context: ResetContext, **noise: float) -> Start:
    """Standing still with small pose noise. It takes the probability that the other terms leave."""
    return True, sample_standing_state(context.robot, context.pose_key, **noise)


def sample_low_start(context: ResetContext, min_difficulty: float, max_distance: float) -> Start:
    """For the agent before a large obstacle: leaning on the hands or crouching, up to `max_distance` further back."""
    x = -max_distance * context.length_scale * jax.random.uniform(context.motion_key)
    qpos = jax.random.choice(context.pose_key, context.banks.low).at[0].set(x)
    applies = ~context.is_conditioned & (context.course.difficulty[0] > min_difficulty)
    return applies, _make_assisted_state(context, qpos)


def sample_launch_start(context: ResetContext, forward_speed: float, upward_speed: float) -> Start:
    """For a feet-only target: standing, with a forward and upward velocity, so that landing precedes take-off."""
    applies = context.is_conditioned & ~context.uses_non_foot_parts
    return applies, _add_launch_velocity(context, context.evaluate("standing")[1], forward_speed, upward_speed)


def sample_handhold_pose(
    context: ResetContext,
    edge_offset: float,
    min_height: float,
    max_hand_clearance: float,
    headroom: float,
    ledge_standoff: float,
    pit_overhang: float,
) -> Start:
    """A leaning pose with the hands just over the first obstacle's edge or across its pit, if there is one."""
    course, scale, is_pit = context.course, context.length_scale, context.course.pit[0]
    near, far = course.extent[0]
    x = jnp.where(is_pit, far, near) + edge_offset * scale
    top, beyond = scan.compute_floor_height(course.boxes, x + jnp.array([0, headroom * scale]), jnp.zeros(1))[0]
    hand_x, hand_z = jnp.asarray(context.banks.leaning_hands).T
    clearance = (hand_z - top) / scale
    reaches = hand_x > x - near + jnp.where(is_pit, -pit_overhang, ledge_standoff) * scale
    fits = (clearance > 0) & (clearance < max_hand_clearance) & reaches
    index = jax.random.choice(context.pose_key, len(fits), p=fits + 1e-9)
    qpos = jnp.asarray(context.banks.leaning)[index].at[0].set(x - hand_x[index])
    return fits[index] & (beyond <= top) & (is_pit | (top > min_height * scale)), _make_assisted_state(context, qpos)


def sample_handhold_launch_start(context: ResetContext, forward_speed: float, upward_speed: float) -> Start:
    """For a target with more than the feet: `handhold_pose`, with a forward and upward velocity."""
    exists, state = context.evaluate("handhold_pose")
    return context.uses_non_foot_parts & exists, _add_launch_velocity(context, state, forward_speed, upward_speed)


def sample_handhold_start(context: ResetContext, max_difficulty: float) -> Start:
    """For a target with more than the feet, at a small obstacle: `handhold_pose`, at rest."""
    exists, state = context.evaluate("handhold_pose")
    return context.uses_non_foot_parts & exists & (context.course.difficulty[0] <= max_difficulty), state


def sample_floor_start(context: ResetContext) -> Start:
    """For a target with more than the feet, if there is no `handhold_pose`: a settled pose of its contact class."""
    qpos = jax.random.choice(context.pose_key, jnp.asarray(context.banks.floor)[context.contact_class])
    return context.uses_non_foot_parts & ~context.evaluate("handhold_pose")[0], _make_assisted_state(context, qpos)


def sample_approach_start(context: ResetContext, min_distance: float, max_speed: float, min_difficulty: float) -> Start:
    """For a target with more than the feet: standing nearer the obstacle, and moving if the obstacle is large.

    The agent reaches an obstacle at speed, so the skills that it is distilled from must start there too.
    """
    course, fraction = context.course, jax.random.uniform(context.motion_key)
    standing = context.evaluate("standing")[1]
    x = jnp.maximum(course.extent[0, 0] - min_distance * context.length_scale, 0) * fraction
    speed = (course.difficulty[0] > min_difficulty) * max_speed * fraction
    state = standing.replace(qpos=standing.qpos.at[0].add(x), qvel=standing.qvel.at[0].set(speed))
    return context.uses_non_foot_parts, state


def _make_assisted_state(context: ResetContext, qpos: jax.Array) -> InitialState:
    return InitialState(qpos, jnp.zeros(context.robot.model.nv), jnp.array(True))


def _add_launch_velocity(context: ResetContext, state: InitialState, forward: float, upward: float) -> InitialState:
    fractions = jax.random.uniform(context.motion_key, (3,), minval=MIN_LAUNCH_FRACTION)
    qvel = state.qvel.at[:3].set(np.array([forward, 0, upward], np.float32) * fractions)
    return state.replace(qvel=qvel, is_assisted=jnp.array(True))
