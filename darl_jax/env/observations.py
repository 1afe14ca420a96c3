"""What the policy observes. It never receives the terrain's name or difficulty."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.context import StateContext
from darl_jax.mirror import Mirror
from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import REFLECT_Y
from darl_jax.terrain import scan

MAX_SWING_TIME = 0.6  # s
MAX_ABS_OBSERVATION = 500.0


class Field(NamedTuple):
    name: str  # also a key of the exported `policy.json`
    mirror: Mirror
    description: str

    @property
    def size(self) -> int:
        return len(self.mirror)


def list_fields(robot: Robot, space: DescriptorSpace = CONTACT_SPACE) -> list[Field]:
    """Return the observation's fields, in order."""
    joints, identity, vector = robot.joint_mirror, Mirror.identity, Mirror.from_signs(REFLECT_Y)
    pair = Mirror(Mirror.swap(3).permutation, np.tile(vector.sign, 2))
    return [
        Field("rotation", Mirror.from_signs(np.outer(REFLECT_Y, REFLECT_Y)), "the pelvis's rotation matrix, by rows"),
        Field("velocity", vector, "qvel[0:3]"),
        Field("spin", Mirror.from_signs(-REFLECT_Y), "qvel[3:6]"),
        Field("joint_angle", joints, "qpos[7:] minus the home pose"),
        Field("joint_speed", joints, "qvel[6:]"),
        Field("extremities", Mirror.concatenate(pair, pair, vector), "the feet, hands and head, from the pelvis"),
        Field("action", joints, "the last filtered action"),
        Field("contacts", contact.PART_MIRROR, "each part's fraction of the last control period in contact"),
        Field("swing_time", Mirror.swap(1), f"seconds since each foot was in contact, up to {MAX_SWING_TIME}"),
        Field("lane_offset", Mirror.from_signs([-1]), "qpos[1]"),
        Field("pace", identity(1), "a moving average of the forward speed"),
        Field("floor", Mirror.swap(len(scan.FLOOR_AHEAD)), "floor heights relative to the pelvis"),
        Field("ceiling", identity(len(scan.CEILING_AHEAD)), "ceiling heights relative to the pelvis"),
        Field("walls", Mirror.swap(len(scan.WALLS_AHEAD)), "clearance to the left, then to the right"),
        Field("is_conditioned", identity(1), "1 if a target holds; if 0, so is every later field"),
        Field("target", space.mirror, "the target descriptor"),
        Field("descriptor_error", space.mirror, "the target minus the running descriptor"),
    ]


def make_observation_mirror(robot: Robot, space: DescriptorSpace = CONTACT_SPACE) -> Mirror:
    """Return the mirror of a whole observation. Its length is the observation's size."""
    return Mirror.concatenate(*(field.mirror for field in list_fields(robot, space)))


def get_field_offsets(robot: Robot) -> dict[str, int]:
    """Return the index at which each field starts."""
    fields = list_fields(robot)
    return {field.name: sum(other.size for other in fields[:index]) for index, field in enumerate(fields)}


def make_map_grid(robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    """Arrange the scan on the grid of its floor points, for the attention encoder.

    Returns:
        [rows, columns, 3], the observation index of each point's floor, nearest ceiling and nearest wall entry; and
        [rows, columns, 2], its position in metres from the pelvis.
    """
    offsets, (side, ahead) = get_field_offsets(robot), np.indices((len(scan.FLOOR_ASIDE), len(scan.FLOOR_AHEAD)))

    def find_nearest(samples: np.ndarray) -> np.ndarray:
        return np.abs(scan.FLOOR_AHEAD[ahead, None] - samples).argmin(-1)

    entries = [
        offsets["floor"] + side * len(scan.FLOOR_AHEAD) + ahead,
        offsets["ceiling"] + find_nearest(scan.CEILING_AHEAD),
        offsets["walls"] + side * len(scan.WALLS_AHEAD) + find_nearest(scan.WALLS_AHEAD),
    ]
    return np.stack(entries, -1), np.stack([scan.FLOOR_AHEAD[ahead], scan.FLOOR_ASIDE[side]], -1)


def compute_observation(context: StateContext) -> jax.Array:
    """Return one env's observation: the fields of `list_fields`, concatenated."""
    robot, state = context.robot, context.state
    qpos, qvel, target = state.body.qpos, state.body.qvel, state.command.target
    viewpoint = (state.course.boxes, state.pelvis, robot.length_scale)
    is_conditioned = context.is_conditioned.astype(jnp.float32)
    values = {
        "rotation": context.rotation,
        "velocity": qvel[:3],
        "spin": qvel[3:6],
        "joint_angle": qpos[7:] - robot.home[7:],
        "joint_speed": qvel[6:],
        "extremities": state.end_effector_positions,
        "action": state.action,
        "contacts": state.contacts,
        "swing_time": jnp.minimum(state.swing_time, MAX_SWING_TIME),
        "lane_offset": qpos[1],
        "pace": state.pace,
        "floor": scan.scan_floor(*viewpoint),
        "ceiling": scan.scan_ceiling(*viewpoint),
        "walls": scan.scan_walls(*viewpoint),
        "is_conditioned": is_conditioned,
        "target": is_conditioned * target,
        "descriptor_error": is_conditioned * (target - context.running_descriptor),
    }
    observation = jnp.concatenate([values[field.name].ravel() for field in list_fields(robot)])
    # All envs share the normaliser, so the values of a diverging env must not reach it.
    return jnp.where(jnp.abs(observation) < MAX_ABS_OBSERVATION, observation, 0)


def replace_target(robot: Robot, observations: jax.Array, target: jax.Array, descriptor: jax.Array) -> jax.Array:
    """Return `observations` [n, size] conditioned on `target` [n, 10], given the running `descriptor` [n, 10]."""
    command = jnp.column_stack([jnp.ones(len(target)), target, target - descriptor])
    return observations.at[:, get_field_offsets(robot)["is_conditioned"] :].set(command)
