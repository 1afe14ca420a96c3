"""Banks of random poses for assisted starts. They are generated from the robot's model alone."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from darl_jax.cache import load_or_compute
from darl_jax.descriptors import contact
from darl_jax.physics.interface import PhysicsInput, PhysicsState
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.physics.scene import Solver
from darl_jax.robot.loops import close_loops
from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import Part, compute_vertical_extent
from darl_jax.terrain.boxes import box

DROP_COUNT, CROUCH_COUNT, POSES_PER_CLASS = 1024, 4096, 128
SETTLE_PERIOD, SETTLE_STEPS, MAX_SETTLE_TIMESTEP = 0.03, 15, 0.01  # s, -, s
MAX_FOOT_HEIGHT = 0.02  # m; a pose with a foot below it rests on its feet


class PoseBanks(NamedTuple):
    """Each pose is a `qpos` at the origin that just touches z = 0."""

    floor: np.ndarray  # [contact classes, poses, nq]: dropped and settled, by the parts that they rest on
    leaning: np.ndarray  # [poses, nq]: floor poses with hand support, interpolated towards standing
    leaning_hands: np.ndarray  # [poses, 2]: the x of the rear hand, and the lowest z of a forearm
    low: np.ndarray  # [poses, nq]: the leaning poses, and crouches on the feet


@functools.lru_cache(maxsize=4)
def make_pose_banks(robot: Robot, timestep: float) -> PoseBanks:
    """Generate the banks deterministically. `timestep` is a physics step, in seconds, at which `robot` is stable."""
    key = repr((robot.get_key(), timestep, mujoco.__version__))
    return PoseBanks(**load_or_compute(key, lambda: _generate_pose_banks(robot, timestep)._asdict()))


def _generate_pose_banks(robot: Robot, timestep: float) -> PoseBanks:
    floor = _make_floor_poses(robot, timestep)
    leaning, hands = _make_leaning_poses(robot, floor[contact.WITH_HANDS :])
    return PoseBanks(floor, leaning, hands, np.concatenate([leaning, _make_crouching_poses(robot)]))


def _make_floor_poses(robot: Robot, timestep: float) -> np.ndarray:
    """A class in which no pose settles gets the home pose."""
    qpos, load = _settle_poses(robot, _sample_poses(robot, DROP_COUNT), timestep)
    w, x, y, z = qpos[:, 3:7].T
    is_prone, faces_forward = x * z - w * y < 0.05, x * x + z * z < 0.1
    usable = is_prone & faces_forward & (load[:, Part.TORSO :] == 0).all(1)
    classes = contact.classify_contacts(np.asarray(contact.detect_contacts(jnp.asarray(load))))
    qpos = _move_to_floor(robot, qpos)
    banks = [qpos[usable & (classes == contact_class)] for contact_class in contact.CLASSES]
    return np.stack([np.resize(bank if len(bank) else robot.home, (POSES_PER_CLASS, robot.model.nq)) for bank in banks])


def _make_crouching_poses(robot: Robot) -> np.ndarray:
    """Poses on the feet with the head low, from balanced to tipping forward; the home pose if there are none."""
    data, poses = mujoco.MjData(robot.model), []
    feet = robot.geoms[np.isin(robot.geom_part, [Part.LEFT_FOOT, Part.RIGHT_FOOT])]
    for pose in _sample_poses(robot, CROUCH_COUNT):
        data.qpos[:] = pose
        mujoco.mj_kinematics(robot.model, data)
        foot, *_, head = data.geom_xpos[robot.end_effector_geoms] / robot.length_scale
        is_crouched = 0.4 < head[2] < 0.8 and 0 < head[0] - foot[0] < 0.75
        if is_crouched and compute_vertical_extent(robot.model, data, feet)[0] < MAX_FOOT_HEIGHT:
            poses.append(pose)
    return np.resize(poses or robot.home, (4 * POSES_PER_CLASS, robot.model.nq))


def _make_leaning_poses(robot: Robot, floor_poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate each floor pose towards the home pose by a random fraction, in all but the arms."""
    poses = np.repeat(floor_poses.reshape(-1, robot.model.nq), 2, axis=0)
    fraction = np.random.default_rng(0).uniform(-0.1, 0.9, (len(poses), 1)).clip(0)
    poses += fraction * (robot.home - poses) * ~np.pad(robot.joint_in_arm, (7, 0))
    poses[:, 3:7] /= np.linalg.norm(poses[:, 3:7], axis=1, keepdims=True)
    poses, data, hands = _move_to_floor(robot, poses), mujoco.MjData(robot.model), []
    forearms = robot.geoms[np.isin(robot.geom_part, [Part.LEFT_HAND, Part.RIGHT_HAND])]
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_kinematics(robot.model, data)
        rear_x = data.geom_xpos[robot.end_effector_geoms[contact.HANDS], 0].min()
        hands.append([rear_x, compute_vertical_extent(robot.model, data, forearms)[0]])
    return poses, np.array(hands, np.float32)


def _sample_poses(robot: Robot, count: int) -> np.ndarray:
    """Symmetric poses that lean forward and just touch the floor."""
    rng, home = np.random.default_rng(0), robot.home[7:]
    low, high = robot.joint_range.T
    offset = (rng.uniform(low, high, (count, len(home))) - home) * rng.uniform(0.3, 1, (count, 1))
    offset *= np.where(robot.joint_is_lateral, 0.2, 1)
    offset = np.where(robot.joint_mirror.permutation < np.arange(len(home)), robot.joint_mirror(offset), offset)
    pitch = rng.uniform(0.4, 1.6, count)
    qpos = np.tile(robot.home, (count, 1))
    qpos[:, 3], qpos[:, 5], qpos[:, 7:] = np.cos(pitch / 2), np.sin(pitch / 2), home + offset
    return _move_to_floor(robot, qpos)


def _move_to_floor(robot: Robot, qpos: np.ndarray) -> np.ndarray:
    """Return the poses at the origin, just touching z = 0, with the equality constraints satisfied."""
    data, poses = mujoco.MjData(robot.model), close_loops(robot.model, qpos.copy(), robot.home)
    poses[:, :2] = 0
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_kinematics(robot.model, data)
        pose[2] += 1e-3 - compute_vertical_extent(robot.model, data, robot.geoms)[0]
    return poses


def _settle_poses(robot: Robot, qpos: np.ndarray, timestep: float) -> tuple[np.ndarray, np.ndarray]:
    """Hold each pose's joint angles until it rests. Return the poses and their loads."""
    substeps = math.ceil(round(SETTLE_PERIOD / min(timestep, MAX_SETTLE_TIMESTEP), 6))
    engine = MujocoEngine(robot, Solver(SETTLE_PERIOD, substeps), box_count=1)
    zeros = jnp.zeros((len(qpos), robot.model.nv))

    def make_input(qpos: jax.Array) -> PhysicsInput:
        floor = box(x=(-5, 5), y=(-5, 5), z=(-1, 0))
        return PhysicsInput(qpos[7:][robot.actuator_joint], floor, jnp.float32(1), jnp.array(True))

    @jax.jit
    def settle(body: PhysicsState) -> tuple[jax.Array, jax.Array]:
        inputs = jax.vmap(make_input)(body.qpos)
        body, readings = jax.lax.scan(lambda body, _: engine.step(body, inputs), body, length=SETTLE_STEPS)
        return body.qpos, readings.load[-1].mean(1)

    return jax.device_get(settle(PhysicsState(jnp.asarray(qpos), zeros, zeros)))
