"""Turns a humanoid's MJCF or URDF, as people have it, into one self-contained robot with position servos."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np

from darl_jax.errors import InputError
from darl_jax.robot.loops import close_loops
from darl_jax.robot.servos import convert_actuators
from darl_jax.robot.urdf import complete_urdf, is_urdf

TERRAIN_BIT = 1 << 30  # of `conaffinity`: the geom collides with terrain
UNNAMED_PREFIX = "unnamed_"
HOME_KEY_NAMES = ("home", "stand", "standing")  # in order of preference
MAX_ROOT_OFFSET = 0.3  # m from the root body's origin to its centre of mass; beyond it, the origin is not the pelvis
_ONE_AXIS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


@contextlib.contextmanager
def wrap_errors(path: Path) -> Iterator[None]:
    """MuJoCo's errors, and ours, as one line that names the file."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"robot {path}: {' '.join(str(error).split())}") from None


def read_model_file(path: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """Return the whole contents of an MJCF or URDF file, with every body, geom and joint named, and notes."""
    if not path.is_file():
        raise InputError("there is no such file")
    if path.suffix not in (".xml", ".urdf"):
        raise InputError("MuJoCo reads only a name that ends in .xml or .urdf, in lower case; rename the file")
    spec = mujoco.MjSpec.from_file(str(path))
    notes = complete_urdf(spec) if is_urdf(path) else []
    spec.compile()
    _assign_default_names(spec)
    return spec, notes


def extract_robot(spec: mujoco.MjSpec) -> list[str]:
    """Reduce `spec` to the robot alone, in place. Return a line for each change that its owner should know of."""
    notes = _keep_robot_only(spec)
    notes += _normalise_root(spec)
    model = spec.compile()
    for joint in range(1, model.njnt):
        if mujoco.mjtJoint(model.jnt_type[joint]) not in _ONE_AXIS:
            body = model.body(model.jnt_bodyid[joint]).name
            raise InputError(f"body {body!r} has a ball or free joint; replace it with hinges")
    spec.key("home").qpos = close_loops(model, model.key("home").qpos[None], fallback=model.qpos0)[0]
    _inline_meshes(spec, model)
    return notes + convert_actuators(spec, model)


def _assign_default_names(spec: mujoco.MjSpec) -> None:
    for kind, elements in [
        ("body", spec.bodies),
        ("geom", spec.geoms),
        ("joint", spec.joints),
        ("tendon", spec.tendons),
    ]:
        for index, element in enumerate(elements):
            element.name = element.name or f"{UNNAMED_PREFIX}{kind}_{index}"


def _keep_robot_only(spec: mujoco.MjSpec) -> list[str]:
    model = spec.compile()
    roots = [body for body in spec.worldbody.bodies if any(j.type == mujoco.mjtJoint.mjJNT_FREE for j in body.joints)]
    if not roots:
        raise InputError("no body can move freely; add <freejoint/> to the pelvis")
    driven_roots = model.body_rootid[model.jnt_bodyid[model.actuator_trnid[model.actuator_trntype == 0, 0]]]
    root = max(roots, key=lambda body: ((driven_roots == body.id).sum(), model.body_subtreemass[body.id]))
    own = model.body_rootid[model.geom_bodyid] == root.id
    collides = own & ((model.geom_contype | model.geom_conaffinity) != 0)
    for pair in list(spec.pairs):
        first, second = model.geom(pair.geomname1).id, model.geom(pair.geomname2).id
        if not (own[first] and own[second]):
            collides[[first, second]] = True  # a pair with the file's own floor
            spec.delete(pair)
    for geom in np.flatnonzero(collides & own):
        spec.geoms[geom].conaffinity |= TERRAIN_BIT

    named_home = [key for name in HOME_KEY_NAMES for key in range(model.nkey) if model.key(key).name == name]
    pose = model.key_qpos[named_home[0]] if named_home else model.qpos0
    home = pose[np.repeat(model.body_rootid[model.jnt_bodyid] == root.id, np.diff([*model.jnt_qposadr, model.nq]))]
    scenery = [*spec.worldbody.geoms, *(body for body in spec.worldbody.bodies if body is not root)]
    notes = [f"left out {element.name!r}, which is not part of the robot" for element in scenery]
    for equality in [equality for equality in spec.equalities if _links_outside(model, equality.id, root.id)]:
        notes.append(f"left out the constraint that ties {equality.name1!r} to something outside the robot")
        spec.delete(equality)
    for tendon in [tendon for tendon in spec.tendons if _wraps_outside(model, tendon.id, root.id)]:
        notes.append(f"left out the tendon {tendon.name!r}, which reaches outside the robot")
        spec.delete(tendon)
    for element in [*spec.keys, *spec.sensors, *spec.numerics, *spec.lights, *spec.cameras, *scenery, *spec.hfields]:
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in list(spec.textures):
        spec.delete(texture)
    spec.add_key(name="home", qpos=home)
    return notes + ["has no keyframe named 'home', so it stands in its default pose"] * (not named_home)


def _links_outside(model: mujoco.MjModel, equality: int, root: int) -> bool:
    """Return whether an equality constraint involves the world, or a body outside the tree of `root`."""
    ids, kinds = np.array([model.eq_obj1id[equality], model.eq_obj2id[equality]]), mujoco.mjtObj
    if model.eq_type[equality] == mujoco.mjtEq.mjEQ_JOINT:
        bodies = model.jnt_bodyid[ids[ids >= 0]]
    elif model.eq_type[equality] in (mujoco.mjtEq.mjEQ_CONNECT.value, mujoco.mjtEq.mjEQ_WELD.value):
        bodies = model.site_bodyid[ids] if model.eq_objtype[equality] == kinds.mjOBJ_SITE else ids
    else:
        return False
    return bool((model.body_rootid[bodies] != root).any())


def _wraps_outside(model: mujoco.MjModel, tendon: int, root: int) -> bool:
    """Return whether a tendon has a site outside the tree of `root`, as one from a gantry does."""
    path = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    sites = model.wrap_objid[path][model.wrap_type[path] == mujoco.mjtWrap.mjWRAP_SITE]
    return bool((model.body_rootid[model.site_bodyid[sites]] != root).any())


def _normalise_root(spec: mujoco.MjSpec) -> list[str]:
    """Remove the spawn orientation, and move the root's origin to the pelvis. The robot's dynamics do not change."""
    model, (root,), home = spec.compile(), spec.worldbody.bodies, spec.key("home")
    qpos, offset = np.array(home.qpos), model.body_ipos[1].copy()
    if abs(qpos[3]) > 0.99:  # otherwise the root's frame may not be x forward and z up, which `check-robot` reports
        root.quat, root.alt.type = [1, 0, 0, 0], mujoco.mjtOrientation.mjORIENTATION_QUAT
    if np.linalg.norm(offset) < MAX_ROOT_OFFSET:
        return []
    children = [*root.bodies, *root.geoms, *root.sites, *root.frames]
    frame = root.add_frame(pos=-offset)
    for child in children:
        if child.frame is None:
            child.set_frame(frame)
    if root.explicitinertial:
        root.ipos = np.zeros(3)
    rotated = np.empty(3)
    mujoco.mju_rotVecQuat(rotated, offset, qpos[3:7])
    root.pos, home.qpos = root.pos + offset, np.concatenate([qpos[:3] + rotated, qpos[3:]])
    return [f"moved the origin of {root.name!r} by {np.linalg.norm(offset):.2f} m, to its centre of mass"]


def _inline_meshes(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    for mesh in spec.meshes:
        if mesh.file:
            first_vertex, first_face = model.mesh_vertadr[mesh.id], model.mesh_faceadr[mesh.id]
            rotation = np.empty(9)
            mujoco.mju_quat2Mat(rotation, model.mesh_quat[mesh.id])  # the compiler centred and turned it
            vertices = model.mesh_vert[first_vertex:][: model.mesh_vertnum[mesh.id]] @ rotation.reshape(3, 3).T
            faces = model.mesh_face[first_face:][: model.mesh_facenum[mesh.id]]
            mesh.uservert, mesh.userface = (vertices + model.mesh_pos[mesh.id]).ravel(), faces.ravel()
            mesh.file, mesh.content_type, mesh.scale, mesh.refpos, mesh.refquat = (
                "",
                "",
                [1, 1, 1],
                [0, 0, 0],
                [1, 0, 0, 0],
            )
    spec.meshdir = spec.texturedir = ""
