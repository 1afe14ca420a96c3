"""Readings from MuJoCo's contact sensors, for the engines that have them."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco

from darl_jax.physics.interface import Readings, read_contacts
from darl_jax.physics.scene import TERRAIN
from darl_jax.robot.model import Robot

_FORCE_AND_POINT = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value | 1 << mujoco.mjtConDataField.mjCONDATA_POS.value
_NET_FORCE = 3


def add_contact_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    """A sensor per geom, of the net force from the terrain and the point where it acts."""
    for geom in robot.geoms:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_GEOM,
            objname=robot.model.geom(geom).name,
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname=TERRAIN,
            intprm=[_FORCE_AND_POINT, _NET_FORCE, 1],
        )


def get_final_fields(robot: Robot, data: Any) -> tuple[Any, ...]:
    """What `read_sensors` needs of the last substep's data, or of a batch of them."""
    end_effector_positions = data.geom_xpos[..., robot.end_effector_geoms, :] - data.xpos[..., 1:2, :]
    return data.cvel, data.subtree_com[..., 1, :], data.qfrc_actuator, end_effector_positions


def read_sensors(
    robot: Robot,
    sensordata: jax.Array,
    cvel: jax.Array,
    centre_of_mass: jax.Array,
    qfrc_actuator: jax.Array,
    end_effector_positions: jax.Array,
    diverged: jax.Array,
) -> Readings:
    """One env's readings, from the `sensordata` of every substep and the last one's fields."""
    sensors = sensordata.reshape(-1, len(robot.geoms), 6)
    contacts = read_contacts(robot, sensors[..., :3], sensors[..., 3:], cvel, centre_of_mass)
    return Readings(*contacts, qfrc_actuator[6:], end_effector_positions, diverged, dropped_contacts=jnp.array(False))
