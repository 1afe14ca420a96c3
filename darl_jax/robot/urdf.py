"""Adds what a URDF cannot state: a free joint and motors."""

import re
from pathlib import Path

import mujoco

from darl_jax.errors import InputError


def is_urdf(path: Path) -> bool:
    """Return whether the file's root element is `<robot>`."""
    text = re.sub(rb"<!--.*?-->", b"", path.read_bytes(), flags=re.DOTALL)
    return (tag := re.search(rb"<(\w+)", text)) is not None and tag[1] == b"robot"


def complete_urdf(spec: mujoco.MjSpec) -> list[str]:
    """Give the uncompiled `spec` a free base, and each joint a motor with its `effort` limit. Return notes."""
    joints = [joint for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    if len(joints) == len(spec.joints):
        spec.worldbody.first_body().add_freejoint()
    for joint in joints:
        if not joint.actfrcrange[1] > 0:
            raise InputError(f"joint {joint.name!r} has no torque limit; give it <limit effort=...>")
        spec.add_actuator(name=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint.name)
    return [f"is a URDF, so its base is free and its {len(joints)} joints have motors with their `effort` limits"]
