"""Finds a humanoid's body parts and mirror pairs from its shape, without reading a name."""

from collections.abc import Sequence
from enum import IntEnum

import mujoco
import numpy as np

from darl_jax.errors import InputError, resolve_choice
from darl_jax.mirror import Mirror

REFLECT_Y = np.array([1.0, -1.0, 1.0])
MIRROR_TOLERANCE = 0.04  # m
FOOT_HEIGHT = 0.12  # a leg's geoms centred under this share of the hip's height are its foot
ELBOW_REACH = 0.45  # an arm's geoms centred past this share of its length are its hand
NECK_HEIGHT = 0.07  # central geoms this share of the shoulder's height above it are the head


class Part(IntEnum):
    """The descriptor's seven parts, then the head, which it counts as torso."""

    LEFT_FOOT = 0
    RIGHT_FOOT = 1
    LEFT_HAND = 2
    RIGHT_HAND = 3
    LEFT_KNEE = 4
    RIGHT_KNEE = 5
    TORSO = 6
    HEAD = 7


def get_subtree(model: mujoco.MjModel, root: int) -> list[int]:
    """Return the IDs of body `root` and all its descendants."""
    bodies = [root]
    for body in range(root + 1, model.nbody):
        if model.body_parentid[body] in bodies:
            bodies.append(body)
    return bodies


def find_mirror_bodies(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """Each body's mirror image in the pose of `data`: itself if central, -1 if it has none."""
    centre = data.xipos - data.xpos[1]
    partner = np.array([0, 1] + [-1] * (model.nbody - 2))
    for body in range(2, model.nbody):
        mismatch = np.linalg.norm(centre - centre[body] * REFLECT_Y, axis=1)
        mismatch[model.body_parentid != partner[model.body_parentid[body]]] = np.inf
        mismatch[model.body_jntnum != model.body_jntnum[body]] = np.inf
        mismatch[:2] = np.inf
        if mismatch.min() < MIRROR_TOLERANCE:
            partner[body] = mismatch.argmin()
    return partner


def find_mirror_joints(
    model: mujoco.MjModel, data: mujoco.MjData, body_partner: np.ndarray, overrides: Sequence[tuple[str, str]]
) -> Mirror:
    """The mirror of a vector with one entry per joint, the free joint left out."""
    names = [model.joint(joint).name for joint in range(1, model.njnt)]
    partner, sign = np.zeros(len(names), int), np.zeros(len(names), np.float32)
    for joint in range(1, model.njnt):
        body = model.jnt_bodyid[joint]
        if body_partner[body] >= 0:
            other = model.body_jntadr[body_partner[body]] + joint - model.body_jntadr[body]
            # A reflection reverses the sense of a rotation, but not that of a slide.
            handedness = -1 if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE else 1
            alignment = handedness * (data.xaxis[joint] * REFLECT_Y) @ data.xaxis[other]
            partner[joint - 1], sign[joint - 1] = other - 1, np.sign(alignment) * (abs(alignment) > 0.95)
    for first, second in overrides:
        pair = [names.index(resolve_choice("joint", name.removeprefix("-"), names)) for name in (first, second)]
        partner[pair], sign[pair] = pair[::-1], -1 if second.startswith("-") else 1
    unpaired = (sign == 0) | (partner[partner] != np.arange(len(names)))
    if unpaired.any():
        raise InputError(
            f"joint {names[unpaired.argmax()]!r} has no mirror image in the default pose; "
            "pair it with --mirror JOINT=JOINT, or with itself"
        )
    return Mirror(partner, sign)


def find_limbs(model: mujoco.MjModel, data: mujoco.MjData, body_partner: np.ndarray) -> list[int]:
    """The first bodies of the left leg and, if there is one, the left arm."""
    central = body_partner == np.arange(model.nbody)
    left = [
        body
        for body in range(2, model.nbody)
        if not central[body] and central[model.body_parentid[body]] and data.subtree_com[body, 1] > data.xpos[1, 1]
    ]
    if not left:
        raise InputError("found no legs; the robot must face +x, with its left side towards +y")
    left = [body for body in left if body_partner[body] >= 0] or left
    leg = min(left, key=lambda body: data.xipos[get_subtree(model, body), 2].min())
    if body_partner[leg] < 0:
        raise InputError(
            f"body {model.body(leg).name!r} has no mirror image; the robot must face +x, with two like legs"
        )
    others = sorted(set(left) - {leg}, key=lambda body: -model.body_subtreemass[body])
    return [leg, *others[:1]]


def assign_parts(model: mujoco.MjModel, data: mujoco.MjData, body_partner: np.ndarray, limbs: list[int]) -> np.ndarray:
    """A `Part` for every geom."""
    position = data.geom_xpos
    part = np.full(model.ngeom, Part.TORSO.value)
    leg, *arm = limbs
    if arm:
        neck_height = data.xpos[arm[0], 2] + NECK_HEIGHT * (data.xpos[arm[0], 2] - position[:, 2].min())
        central = body_partner[model.geom_bodyid] == model.geom_bodyid
        part[central & (position[:, 2] > neck_height)] = Part.HEAD
    for side, root in enumerate([leg, body_partner[leg]]):
        geoms = np.flatnonzero(np.isin(model.geom_bodyid, get_subtree(model, root)))
        height = position[geoms, 2] - position[geoms, 2].min()
        is_foot = height < FOOT_HEIGHT * (data.xpos[root, 2] - position[geoms, 2].min())
        part[geoms] = np.where(is_foot, Part.LEFT_FOOT, Part.LEFT_KNEE) + side
    for side, root in enumerate([*arm, *body_partner[arm]]):
        geoms = np.flatnonzero(np.isin(model.geom_bodyid, get_subtree(model, root)))
        reach = np.array([_reach(model, data, root, int(geom)) for geom in geoms])
        part[geoms] = np.where(reach > ELBOW_REACH * reach.max(initial=0), Part.LEFT_HAND + side, Part.TORSO)
    return part


def _reach(model: mujoco.MjModel, data: mujoco.MjData, root: int, geom: int) -> float:
    """The distance along a limb from its root to a geom's centre."""
    body = model.geom_bodyid[geom]
    length = np.linalg.norm(data.geom_xpos[geom] - data.xpos[body])
    while body != root:
        length += np.linalg.norm(model.body_pos[body])
        body = model.body_parentid[body]
    return float(length)


def find_end_effectors(data: mujoco.MjData, geoms: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The outermost geom of each foot and hand, and the top one of the head.

    The top of the trunk stands in for a part that the robot lacks.
    """
    offset = data.geom_xpos[geoms] - data.xpos[1]
    top = np.where(part >= Part.TORSO, offset[:, 2], -np.inf).argmax()
    outermost = [
        np.where(part == expected, np.abs(offset[:, 1]) + offset[:, 0] - offset[:, 2], -np.inf).argmax()
        if expected in part
        else top
        for expected in (Part.LEFT_FOOT, Part.RIGHT_FOOT, Part.LEFT_HAND, Part.RIGHT_HAND)
    ]
    return geoms[[*outermost, top]]


def compute_vertical_extent(model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> tuple[float, float]:
    """The heights of the lowest and the highest point of `geoms`."""
    up = data.geom_xmat[geoms, 6:9]
    size, kind = model.geom_size[geoms], model.geom_type[geoms]
    centre = data.geom_xpos[geoms, 2] + (up * model.geom_aabb[geoms, :3]).sum(1)
    reach = np.select(
        [kind == mujoco.mjtGeom.mjGEOM_SPHERE, kind == mujoco.mjtGeom.mjGEOM_CAPSULE],
        [size[:, 0], size[:, 0] + np.abs(up[:, 2]) * size[:, 1]],
        (np.abs(up) * model.geom_aabb[geoms, 3:]).sum(1),
    )
    return float((centre - reach).min()), float((centre + reach).max())
