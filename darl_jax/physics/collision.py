"""Simplifies a robot's collision geometry for MJX, which tests every pair on every step and lacks some shapes."""

import copy
import functools
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.optimize import least_squares

from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import Part

_Geom = mujoco.mjtGeom
NATIVE_SHAPES = (_Geom.mjGEOM_SPHERE, _Geom.mjGEOM_CAPSULE, _Geom.mjGEOM_BOX)
DIRECTION_COUNT, POSE_COUNT = 256, 3000
MIN_HALF_LENGTH = 1e-3  # m


class Capsule(NamedTuple):
    """It has the centre of the geom that it replaces, so that observations do not change."""

    radius: float
    half_axis: np.ndarray  # [3], in the geom's frame
    error: float  # m, the largest difference between the two shapes' extents in any direction


@functools.lru_cache(maxsize=4)
def fit_capsules(robot: Robot) -> dict[int, Capsule]:
    """Return a capsule for each colliding cylinder, ellipsoid and mesh, by geom ID.

    MJX compiles a collision function per pair of meshes, and a robot has hundreds of pairs. The meshes of the feet
    are kept, because a sole must be flat.
    """
    model = robot.model
    directions = np.random.default_rng(0).normal(size=(DIRECTION_COUNT, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    feet = robot.geoms[np.isin(robot.geom_part, [Part.LEFT_FOOT, Part.RIGHT_FOOT])]
    capsules = {}
    for geom in np.union1d(robot.geoms, np.concatenate([model.pair_geom1, model.pair_geom2])).tolist():
        shape = _Geom(model.geom_type[geom])
        if shape not in NATIVE_SHAPES and not (shape == _Geom.mjGEOM_MESH and geom in feet):
            extents = _compute_extents(model, geom, directions)
            capsules[geom] = _fit_capsule(directions, extents, model.geom_aabb[geom, 3:])
    return capsules


def _compute_extents(model: mujoco.MjModel, geom: int, directions: np.ndarray) -> np.ndarray:
    """Return [n]: the geom's support function along the unit `directions` [n, 3] of its own frame."""
    size, mesh = model.geom_size[geom], model.geom_dataid[geom]
    if model.geom_type[geom] == _Geom.mjGEOM_CYLINDER:
        return size[0] * np.hypot(directions[:, 0], directions[:, 1]) + size[1] * np.abs(directions[:, 2])
    if model.geom_type[geom] == _Geom.mjGEOM_ELLIPSOID:
        return np.linalg.norm(directions * size, axis=1)
    return (model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]] @ directions.T).max(0)


def _fit_capsule(directions: np.ndarray, extents: np.ndarray, half_size: np.ndarray) -> Capsule:
    initial = np.append(half_size.min(), np.eye(3)[half_size.argmax()] * half_size.max() / 2)
    fit = least_squares(lambda x: x[0] + np.abs(directions @ x[1:]) - extents, initial)
    return Capsule(float(fit.x[0]), fit.x[1:], float(np.abs(fit.fun).max()))


def replace_shapes(model: mujoco.MjModel, robot: Robot) -> None:
    """Apply `fit_capsules` to a compiled `model` that starts with the geoms of `robot`. Inertias do not change."""
    for geom, capsule in fit_capsules(robot).items():
        half_length, rotation = max(float(np.linalg.norm(capsule.half_axis)), MIN_HALF_LENGTH), np.empty(4)
        mujoco.mju_quatZ2Vec(rotation, capsule.half_axis)
        mujoco.mju_mulQuat(model.geom_quat[geom], model.geom_quat[geom].copy(), rotation)
        model.geom_type[geom], model.geom_dataid[geom], model.geom_sameframe[geom] = _Geom.mjGEOM_CAPSULE, -1, 0
        model.geom_size[geom], model.geom_rbound[geom] = [capsule.radius, half_length, 0], capsule.radius + half_length
        model.geom_aabb[geom] = [0, 0, 0, capsule.radius, capsule.radius, capsule.radius + half_length]


@functools.lru_cache(maxsize=4)
def find_self_collision_pairs(robot: Robot) -> dict[tuple[int, int], dict[str, Any]]:
    """Return the contact parameters of each pair of geom IDs that touches in some random pose.

    A pair is omitted if it touches in the home pose only because a shape was replaced.
    """
    rng = np.random.default_rng(0)
    # Joints are often at a limit, where most pairs are nearest.
    low, high = robot.joint_range.T
    angles = low + (high - low) * rng.uniform(-0.2, 1.2, (POSE_COUNT, robot.num_joints)).clip(0, 1)
    simplified = copy.copy(robot.model)
    replace_shapes(simplified, robot)
    simplified.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    home = robot.home[None, 7:]
    spurious = _find_contacts(simplified, home).keys() - _find_contacts(robot.model, home).keys()
    return {
        pair: values for pair, values in sorted(_find_contacts(robot.model, angles).items()) if pair not in spurious
    }


def _find_contacts(model: mujoco.MjModel, joint_angles: np.ndarray) -> dict[tuple[int, int], dict[str, Any]]:
    data, found = mujoco.MjData(model), {}
    for data.qpos[7:] in joint_angles:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        for index, (first, second) in enumerate(np.sort(data.contact.geom).tolist()):
            if (first, second) not in found:
                contact = data.contact[index]
                parameters = {"solref": contact.solref, "solimp": contact.solimp, "margin": contact.includemargin}
                found[first, second] = copy.deepcopy(parameters)
    return found


def compile_simplified(spec: mujoco.MjSpec, robot: Robot) -> mujoco.MjModel:
    """Compile a scene with `replace_shapes`, and with `find_self_collision_pairs` as its frictionless self-collisions.

    MJX has contact slots per `condim`, so frictionless pairs cannot take those of the terrain.
    """
    for pair in list(spec.pairs)[: robot.model.npair]:
        spec.delete(pair)
    for geom in spec.geoms[: robot.model.ngeom]:
        geom.contype = 0
    for (first, second), parameters in find_self_collision_pairs(robot).items():
        spec.add_pair(geomname1=spec.geoms[first].name, geomname2=spec.geoms[second].name, condim=1, **parameters)
    replace_shapes(model := spec.compile(), robot)
    return model


def describe_simplifications(robot: Robot) -> list[str]:
    """Return a line for each way in which MJX's collisions differ from the robot's own."""
    model, capsules, lines = robot.model, fit_capsules(robot), []
    for shape in sorted(set(model.geom_type[list(capsules)])):
        geoms = [geom for geom in capsules if model.geom_type[geom] == shape]
        bodies = ", ".join(dict.fromkeys(model.body(body).name for body in model.geom_bodyid[geoms]))
        lines.append(
            f"each {_Geom(shape).name.removeprefix('mjGEOM_').lower()} collides as a capsule, within "
            f"{100 * max(capsules[geom].error for geom in geoms):.1f} cm: {bodies}"
        )
    has_friction = (model.geom_condim[robot.geoms] > 1).any() or (model.pair_dim > 1).any()
    return lines + ["contacts of the robot with itself have no friction"] * bool(has_friction)
