"""Damaged copies of a robot."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import mujoco

from darl_jax.errors import InputError, resolve_choice
from darl_jax.robot.model import Robot

LOCKED, POWERLESS = KINDS = ("locked", "powerless")


class Damage(NamedTuple):
    joint: str
    kind: str

    def __str__(self) -> str:
        return f"{self.joint}={self.kind}"


def parse_damage(robot: Robot, description: str | Sequence[str]) -> list[Damage]:
    """From `JOINT`, which is locked, or `JOINT=KIND`; several in a list, or with commas."""
    joints = [name for index in range(1, robot.model.njnt) if (name := robot.model.joint(index).name)]
    kinds: dict[str, str] = {}
    for item in (description if isinstance(description, str) else ",".join(description)).split(","):
        if item.strip():
            name, *how = [item] if item.strip() in joints else re.split(r"[=:](?=[^=:]*$)", item)
            joint, kind = (
                resolve_choice("joint", name.strip(), joints),
                resolve_choice("kind of damage", "".join(how) or LOCKED, KINDS),
            )
            if kinds.setdefault(joint, kind) != kind:
                raise InputError(f"{joint} cannot be both {LOCKED} and {POWERLESS}; choose one")
    if not kinds:
        raise InputError(f"name a damaged joint; choose from {', '.join(joints)}")
    return [Damage(*item) for item in kinds.items()]


def apply_damage(robot: Robot, damage: Sequence[Damage]) -> Robot:
    """Either kind leaves the joint's motor dead. A locked joint is also held at its home angle."""
    spec = mujoco.MjSpec.from_string(robot.xml)
    for joint, kind in damage:
        for actuator in spec.actuators:
            if actuator.target == joint:
                actuator.gainprm[:], actuator.biasprm[:] = 0, 0
        if kind == LOCKED:
            address = robot.model.joint(joint).qposadr[0]
            lock = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=joint)
            lock.data[:5] = robot.home[address] - robot.model.qpos0[address], 0, 0, 0, 0
            lock.solref[:], lock.solimp[:2] = (0.004, 1), (0.99, 0.999)  # as stiff as a 2 ms step allows
    model = spec.compile()
    return dataclasses.replace(robot, xml=spec.to_xml(), model=model)
