import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from darl_jax.descriptors import contact
from darl_jax.env.state import InitialState, SkillCommand
from darl_jax.physics.interface import UNLOADED, Readings
from darl_jax.physics.scene import TERRAIN, build_course_scene, make_reference_solver
from darl_jax.robot.morphology import Part

EASY, MEDIUM, HARD = 1 / 3, 2 / 3, 1.0
REFERENCE = make_reference_solver(0.03)


def stack_trees(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def build_static_scene(robot, course, solver=REFERENCE):
    """The course compiled as an ordinary static model, with the robot far above it."""
    model = build_course_scene(robot, course.boxes, float(course.friction), solver).compile()
    data = mujoco.MjData(model)
    data.qpos[2] = 100
    mujoco.mj_forward(model, data)
    return model, data


def cast_ray(scene, origin, direction):
    """MuJoCo's distance to the first surface, or infinity."""
    distance = mujoco.mj_ray(*scene, np.array(origin, float), np.array(direction, float), None, 1, -1, None)
    return np.inf if distance < 0 else distance


def measure_floor_height(scene, x, y=0.0, start=20.0):
    return start - cast_ray(scene, [x, y, start], [0, 0, -1])


def list_terrain_contacts(model, data):
    """(robot geom, depth, force in the world frame) for each contact with the terrain."""
    found = []
    for index, point in enumerate(data.contact):
        if model.geom_bodyid[point.geom.max()] == model.body(TERRAIN).id:
            force = np.zeros(6)
            mujoco.mj_contactForce(model, data, index, force)
            found.append((point.geom.min(), -point.dist, force[:3] @ point.frame.reshape(3, 3)))
    return found


def make_pose(robot, lean=0.0, **angles):
    """The home pose, leaning forward by `lean`, with both sides' joints set by name."""
    qpos = robot.home.astype(float)
    qpos[3:7] = np.cos(lean / 2), 0, np.sin(lean / 2), 0
    for name, angle in angles.items():
        for side in ("left", "right"):
            qpos[robot.model.joint(f"{side}_{name}").qposadr] = angle
    return qpos


def lower_onto_terrain(model, data, qpos, x, start_height):
    """The pose at `x`, lowered from `start_height` until it touches something below."""
    data.qpos[:] = qpos
    data.qpos[0], data.qpos[2] = x, start_height
    while True:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if (model.geom_bodyid[data.contact.geom.max(axis=1, initial=0)] == model.body(TERRAIN).id).any():
            return data.qpos.copy()
        data.qpos[2] -= 0.002
        assert data.qpos[2] > -1


def make_target(**fields):
    """A contact descriptor with the named fields, or both sides of `feet`, `hands` or `knees`; zeros elsewhere."""
    target, slices = np.zeros(10, np.float32), dict(feet=contact.FEET, hands=contact.HANDS, knees=contact.KNEES)
    for name, value in fields.items():
        target[slices[name] if name in slices else contact.FIELDS.index(name)] = value
    return target


WALK = make_target(feet=0.6, symmetry=0.2, stride_frequency=0.5)
JUMP = make_target(feet=0.5, symmetry=1, aerial=0.5, stride_frequency=0.3)
CRAWL = make_target(feet=0.3, hands=0.6, knees=0.6, symmetry=0.2, stride_frequency=0.3)
CLIMB = make_target(feet=0.6, hands=0.3, symmetry=0.2, stride_frequency=0.3)


def make_commands(target, obstacle_count=3):
    """The same command for every obstacle; None for the agent."""
    commands = SkillCommand.make_unconditioned(obstacle_count)
    if target is None:
        return commands
    return commands.replace(target=commands.target + target, is_conditioned=~commands.is_conditioned)


def make_initial_state(robot, qpos=None):
    qpos = robot.home if qpos is None else qpos
    return InitialState(jnp.asarray(qpos, jnp.float32), jnp.zeros(robot.model.nv), jnp.array(False))


def make_readings(robot, loads=None, contact_height=0.0, **fields):
    """Three substeps with constant `loads` {part: body weights}; by default, standing on the left foot."""
    load = np.zeros((3, len(Part)), np.float32)
    for part, value in ({Part.LEFT_FOOT: 1.0} if loads is None else loads).items():
        load[:, part] = value
    heights, no = np.where(load[0] > 0, contact_height, UNLOADED).astype(np.float32), np.array(False)
    torque = np.zeros(robot.num_joints, np.float32)
    return Readings(load, heights, np.float32(0), torque, robot.home_end_effector_positions, no, no).replace(**fields)
