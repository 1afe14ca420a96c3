"""The inputs and outputs that all engines share."""

from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import Part
from darl_jax.terrain.boxes import Boxes

CONTACT_LOAD = 0.05  # of body weight: a part that bears more is in contact
FULL_SLIP_LOAD = 0.15  # the load from which a slip counts in full, so that a lightly loaded limb still counts
UNLOADED = 1e3  # the contact height of a part that bears nothing


class PhysicsState(struct.PyTreeNode):
    """The state that an engine carries from one control step to the next."""

    qpos: jax.Array
    qvel: jax.Array
    warmstart: jax.Array


class PhysicsInput(struct.PyTreeNode):
    """One control period's input."""

    ctrl: jax.Array
    boxes: Boxes  # those within reach
    friction: jax.Array
    active: jax.Array  # an engine may skip the env if not
    robot: dict[str, jax.Array] = struct.field(default_factory=dict)  # the first rows of fields of the model


class Readings(struct.PyTreeNode):
    """One control period's measurements. Contact is with the terrain only."""

    load: jax.Array  # [substeps, parts], in body weights
    contact_height: jax.Array  # [parts], of the lowest point that bore load
    slip: jax.Array  # m/s, speed of the contact points, summed over the geoms that bear load
    torque: jax.Array  # [joints], N·m
    end_effector_positions: jax.Array  # [5, 3], m from the pelvis, in the lane's axes, before the last substep
    diverged: jax.Array
    dropped_contacts: jax.Array


class Engine(Protocol):
    def step(self, body: PhysicsState, physics_input: PhysicsInput) -> tuple[PhysicsState, Readings]:
        """Advance a batch of envs by one control period. Pure, and traceable by JAX."""


def read_contacts(
    robot: Robot, force: jax.Array, point: jax.Array, twist: jax.Array, centre_of_mass: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """`Readings.load`, `contact_height` and `slip` for one env.

    `force` and `point` are [substeps, robot.geoms, 3]: each geom's net force from the terrain, and
    where it acts. `twist` is MuJoCo's `cvel` in the last substep.
    """
    load = jnp.linalg.norm(force, axis=-1) / robot.weight
    in_part = robot.geom_part[:, None] == np.arange(len(Part))
    lowest = jnp.where(load > CONTACT_LOAD / 2, point[..., 2], UNLOADED).min(0)
    twist = twist[robot.model.geom_bodyid[robot.geoms]]
    velocity = twist[:, 3:] + jnp.cross(twist[:, :3], point[-1] - centre_of_mass)
    return (
        jnp.matmul(load, in_part.astype(np.float32), precision="highest"),
        jnp.where(in_part, lowest[:, None], UNLOADED).min(0),
        (jnp.minimum(load[-1] / FULL_SLIP_LOAD, 1) * jnp.linalg.norm(velocity, axis=-1)).sum(),
    )
