"""A robot: its MJCF, and what the rest of the library needs to know about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from darl_jax.errors import resolve_choice
from darl_jax.mirror import Mirror
from darl_jax.robot import mjcf, morphology
from darl_jax.robot.fidelity import find_dynamics_mismatches
from darl_jax.robot.morphology import Part

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the repository's `models/` inside the package.
_MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
BUILT_IN_ROBOT = _MODELS / "mjcf" / "humanoid.xml"
BUILT_IN_HEIGHT = 1.3  # m; terrain sizes are given for a robot this tall
GRAVITY = 9.81
type Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Robot:
    """Arrays over joints leave out the free joint, and follow MuJoCo's joint order."""

    xml: str  # self-contained
    notes: list[str]  # how it differs from the file that it came from
    import_problems: list[str]  # differences from that file that were not intended
    model: mujoco.MjModel
    home: np.ndarray  # qpos, standing at the origin
    height: float
    geoms: np.ndarray  # the geoms that collide with terrain
    geom_part: np.ndarray  # a `Part` for each of them
    end_effector_geoms: np.ndarray  # the geoms at the ends of the feet, the hands and the head
    home_end_effector_positions: np.ndarray  # [5, 3], their offsets from the pelvis
    trunk: int  # the body that carries the arms
    joint_mirror: Mirror
    joint_range: np.ndarray  # [joints, 2]
    joint_torque: np.ndarray  # the motors' limits
    joint_in_leg: np.ndarray
    joint_in_arm: np.ndarray
    joint_is_lateral: np.ndarray  # moves the body out of its plane of symmetry
    actuator_joint: np.ndarray  # which joint each actuator drives

    def get_key(self) -> tuple:
        """Return the values that determine every other field."""
        mirror = self.joint_mirror
        return self.xml, self.geom_part.tobytes(), mirror.permutation.tobytes(), mirror.sign.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Robot) and self.get_key() == other.get_key()

    def __hash__(self) -> int:
        return hash(self.get_key())

    @property
    def name(self) -> str:
        return self.model.names.partition(b"\0")[0].decode()

    @property
    def num_joints(self) -> int:
        return self.model.njnt - 1

    @property
    def weight(self) -> float:
        return float(self.model.body_subtreemass[1]) * GRAVITY

    @property
    def length_scale(self) -> float:
        """The factor by which course lengths are multiplied for this robot."""
        return round(self.height / BUILT_IN_HEIGHT, 3)


def load_robot(path: str | Path = "", parts: Pairs = (), mirror: Pairs = (), is_imported: bool = False) -> Robot:
    """Import a robot and infer its morphology.

    Args:
        path: an MJCF or URDF file; empty for the built-in robot.
        parts: (body or geom name, part name) pairs that override the inferred parts.
        mirror: (joint name, [-]joint name) pairs that override the inferred mirror pairs.
        is_imported: the file is an earlier `Robot.xml`. It is used as it is, whatever the importer does today.
    """
    path = Path(path or BUILT_IN_ROBOT).expanduser()
    with mjcf.wrap_errors(path):
        if is_imported:
            xml = path.read_text(encoding="utf-8")
            return _make_robot(xml, [], [], _compute_default_pose(mujoco.MjModel.from_xml_string(xml)), parts, mirror)
        spec, notes = mjcf.read_model_file(path)
        source = spec.compile()
        notes += mjcf.extract_robot(spec)
        data = _compute_default_pose(spec.compile())
        notes += _enable_part_collisions(spec, data.model, _infer_parts(data, parts))
        spec.compile()
        xml = spec.to_xml()
        # XML rounds numbers. Starting from it makes a stored robot the very one that was checked.
        model = mujoco.MjModel.from_xml_string(xml)
        problems = find_dynamics_mismatches(source, model)
        return _make_robot(xml, notes, problems, _compute_default_pose(model), parts, mirror)


def _compute_default_pose(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    return data


def _infer_parts(data: mujoco.MjData, overrides: Pairs) -> np.ndarray:
    model = data.model
    partner = morphology.find_mirror_bodies(model, data)
    part = morphology.assign_parts(model, data, partner, morphology.find_limbs(model, data, partner))
    members = {model.geom(geom).name: [geom] for geom in range(model.ngeom)}
    members |= {
        model.body(body).name: list(np.flatnonzero(model.geom_bodyid == body)) for body in range(1, model.nbody)
    }
    for name, expected in overrides:
        part_name = resolve_choice("part", expected, [member.name.lower() for member in Part])
        part[members[resolve_choice("body or geom", name, members)]] = Part[part_name.upper()]
    return part


def _enable_part_collisions(spec: mujoco.MjSpec, model: mujoco.MjModel, geom_part: np.ndarray) -> list[str]:
    """Make a part's visual geoms collide if it has no other, or a policy would move it through the terrain."""
    notes = []
    for part in Part:
        geoms = np.flatnonzero(geom_part == part)
        if len(geoms) and not (model.geom_conaffinity[geoms] & mjcf.TERRAIN_BIT).any():
            for geom in geoms:
                spec.geoms[geom].conaffinity = mjcf.TERRAIN_BIT
            bodies = ", ".join(dict.fromkeys(repr(model.body(body).name) for body in model.geom_bodyid[geoms]))
            notes.append(
                f"{part.name.lower()} could not collide, so the visible geoms of {bodies} now meet the terrain"
            )
    return notes


def _make_robot(
    xml: str, notes: list[str], problems: list[str], data: mujoco.MjData, parts: Pairs, mirror: Pairs
) -> Robot:
    model = data.model
    geoms = np.flatnonzero(model.geom_conaffinity & mjcf.TERRAIN_BIT)
    geom_part = _infer_parts(data, parts)[geoms]
    partner = morphology.find_mirror_bodies(model, data)
    limbs = morphology.find_limbs(model, data, partner)
    joint_mirror = morphology.find_mirror_joints(model, data, partner, mirror)
    is_lateral = np.abs(data.xaxis[1:, 1]) < 0.7
    sole, crown = morphology.compute_vertical_extent(model, data, geoms)
    end_effectors = morphology.find_end_effectors(data, geoms, geom_part)

    def get_joint_mask(roots: list[int]) -> np.ndarray:
        bodies = [body for root in [*roots, *partner[roots]] for body in morphology.get_subtree(model, root)]
        return np.isin(model.jnt_bodyid[1:], bodies)

    data.qpos[:] = model.key("home").qpos
    data.qpos[:2] = 0
    mujoco.mj_kinematics(model, data)
    data.qpos[2] -= morphology.compute_vertical_extent(model, data, geoms)[0]
    actuator_joint = model.actuator_trnid[:, 0] - 1
    torque = np.full(model.njnt - 1, np.inf, np.float32)  # a passive joint has no torque limit
    torque[actuator_joint] = np.abs(model.actuator_forcerange).max(1)
    return Robot(
        xml=xml,
        notes=notes,
        import_problems=problems,
        model=model,
        home=data.qpos.astype(np.float32),
        height=crown - sole,
        geoms=geoms,
        geom_part=geom_part,
        end_effector_geoms=end_effectors,
        home_end_effector_positions=(data.geom_xpos[end_effectors] - data.xpos[1]).astype(np.float32),
        trunk=int(model.body_parentid[limbs[-1]]),
        joint_mirror=joint_mirror,
        joint_range=np.where(model.jnt_limited[1:, None], model.jnt_range[1:], [-np.pi, np.pi]).astype(np.float32),
        joint_torque=torque,
        joint_in_leg=get_joint_mask(limbs[:1]),
        joint_in_arm=get_joint_mask(limbs[1:]),
        joint_is_lateral=is_lateral,
        actuator_joint=actuator_joint,
    )
