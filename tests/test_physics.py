"""The engines against each other, and against plain MuJoCo on a static scene."""

import copy

import jax
import jax.extend
import mujoco
import numpy as np
import pytest
from helpers import (
    EASY,
    HARD,
    REFERENCE,
    build_static_scene,
    list_terrain_contacts,
    lower_onto_terrain,
    make_pose,
    stack_trees,
)

from darl_jax.arrays import take
from darl_jax.descriptors.contact import detect_contacts
from darl_jax.env.randomisation import compute_model_fields
from darl_jax.env.state import DynamicsParameters
from darl_jax.physics.engines import make_engine, make_training_solver
from darl_jax.physics.interface import PhysicsInput, PhysicsState
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.robot.morphology import Part
from darl_jax.terrain.terrains import TERRAINS

SUBSTEPS, BOXES = 3, 5
POSES = {
    "standing": {},
    "kneeling": dict(hip_pitch=0, knee=1.65, ankle_pitch=0.8),
    "prone": dict(lean=1.57, hip_pitch=0, knee=0.1, shoulder_roll=0.05, elbow=0, shoulder_pitch=0),
}
# How far into the first obstacle the pelvis is.
SPOTS = {"gaps": -0.15, "low_steps": 0.5, "hurdle": 0.15, "high_steps": 0.25}


def make_training_engine(name, robot, substeps):
    return make_engine(name, robot, make_training_solver(name, "pgs", 0.03, substeps), BOXES)


def make_inputs(robot, course, qpos, qvel=None):
    still = np.zeros(robot.model.nv)
    body = PhysicsState(*(np.float32(x) for x in (qpos, still if qvel is None else qvel, still)))
    boxes = jax.device_get(jax.device_put(course.boxes).select_nearest(body.qpos[:3], BOXES))
    return body, PhysicsInput(body.qpos[7:][robot.actuator_joint], boxes, course.friction, np.array(True))


def step_once(engine, *scenarios):
    return jax.device_get(engine.step(*jax.device_put(stack_trees(scenarios))))


@pytest.fixture(scope="module")
def c_engine(robot):
    return make_training_engine("mujoco", robot, SUBSTEPS)


@pytest.fixture(scope="module")
def mjx_engine(robot):
    return make_training_engine("mjx", robot, SUBSTEPS)


@pytest.fixture(scope="module")
def resting(robot, make_course, c_engine):
    """Each pose on each terrain, 90 ms after it touched down: {(terrain, pose): (course, body, physics_input)}."""
    placed = {}
    for terrain in TERRAINS:
        course = make_course(*(["slopes", "gaps", "tunnel"] if terrain == "mixed" else [terrain]), difficulty=EASY)
        scene = build_static_scene(robot, course)
        for name, angles in POSES.items():
            x, height = course.extent[0, 0] + SPOTS.get(terrain, 0.8), 1.8
            if terrain == "tunnel":
                x, height = (x - 1.1, 0.75) if name == "standing" else (x, 0.39)
            placed[terrain, name] = (
                course,
                *make_inputs(robot, course, lower_onto_terrain(*scene, make_pose(robot, **angles), x, height)),
            )
    body, physics_input = stack_trees([case[1:] for case in placed.values()])
    for _ in range(3):
        body, _ = step_once(c_engine, *[take((body, physics_input), i) for i in range(len(placed))])
    return {key: (case[0], take(body, i), case[2]) for i, (key, case) in enumerate(placed.items())}


@pytest.fixture(scope="module", params=["mjx", "warp"])
def stepped(request, robot, resting):
    """Each case in the C engine and in another, with every second robot randomised."""
    body, physics_input = stack_trees([case[1:] for case in resting.values()])
    amounts = np.arange(len(resting)) % 2
    friction = np.where([terrain == "flat" for terrain, _ in resting], 0.3, 1 - 0.3 * amounts)
    physics_input = physics_input.replace(robot=make_randomised_fields(robot, amounts), friction=np.float32(friction))
    engines = [make_training_engine(name, robot, SUBSTEPS) for name in ("mujoco", request.param)]
    results = [jax.device_get(jax.jit(engine.step)(body, physics_input)) for engine in engines]
    return {key: [take(result, i) for result in results] for i, key in enumerate(resting)}


def make_randomised_fields(robot, amounts):
    """Robots that are 15% heavier and weaker at an amount of 1."""
    mass, strength = np.ones(robot.model.nbody), np.ones(robot.model.nu)
    variations = [
        DynamicsParameters(mass * (1 + 0.15 * amount), strength * (1 - 0.15 * amount), 1, 0) for amount in amounts
    ]
    return jax.tree.map(np.float32, stack_trees([compute_model_fields(robot, variation) for variation in variations]))


@pytest.mark.parametrize("name", POSES)
@pytest.mark.parametrize("terrain", TERRAINS)
def test_mjx_agrees_with_the_c_engine(stepped, terrain, name):
    (c_body, c), (mjx_body, mjx) = stepped[terrain, name]
    assert c.load.sum(1).max() > 0.1, "the pose should bear load"
    np.testing.assert_allclose(mjx_body.qpos[:7], c_body.qpos[:7], atol=1e-3)
    np.testing.assert_allclose(mjx_body.qvel[:6], c_body.qvel[:6], atol=0.1)
    # In an impact, the solvers' last 2% of force moves a light joint such as the neck this much.
    np.testing.assert_allclose(mjx_body.qpos[7:], c_body.qpos[7:], atol=5e-3)
    np.testing.assert_allclose(mjx_body.qvel[6:], c_body.qvel[6:], atol=0.5)
    np.testing.assert_allclose(mjx.load, c.load, atol=0.04, rtol=0.05)
    np.testing.assert_allclose(mjx.end_effector_positions, c.end_effector_positions, atol=2e-3)
    np.testing.assert_allclose(mjx.slip, c.slip, atol=0.02, rtol=0.1)
    clear = np.abs(c.load[:, :6] - 0.05) > 0.02
    np.testing.assert_array_equal(detect_contacts(mjx.load)[:, :6][clear], detect_contacts(c.load)[:, :6][clear])
    assert not mjx.dropped_contacts


@pytest.mark.parametrize(
    ("name", "parts"), [("standing", [Part.LEFT_FOOT]), ("kneeling", [Part.LEFT_KNEE]), ("prone", [Part.TORSO])]
)
def test_each_pose_rests_on_its_parts(stepped, name, parts):
    assert all(readings.load[:, parts].max() > 0.1 for _, readings in stepped["flat", name])


def test_moving_boxes_match_a_static_scene_in_plain_mujoco(robot, resting):
    bodies, readings = step_once(MujocoEngine(robot, REFERENCE, BOXES), *[case[1:] for case in resting.values()])
    for i, (course, body, physics_input) in enumerate(resting.values()):
        model, data = build_static_scene(robot, course)
        data.qpos[:], data.qvel[:], data.ctrl[:] = body.qpos, body.qvel, physics_input.ctrl
        mujoco.mj_step(model, data, 15)
        forces = np.zeros((model.ngeom, 3))
        for geom, _, force in list_terrain_contacts(model, data):
            forces[geom] += force
        load = np.bincount(robot.geom_part, np.linalg.norm(forces[robot.geoms], axis=1), 8) / robot.weight
        np.testing.assert_allclose(bodies.qpos[i], data.qpos, atol=1e-5)
        np.testing.assert_allclose(readings.load[i, -1], load, atol=2e-3)


@pytest.mark.parametrize(("randomised", "weight"), [(0, 1.0), (1, 1.15)])
def test_a_standing_robot_bears_its_weight(robot, make_course, randomised, weight):
    c_engine = make_training_engine("mujoco", robot, SUBSTEPS)
    body, physics_input = make_inputs(robot, make_course("flat", difficulty=EASY), robot.home)
    physics_input = physics_input.replace(robot=take(make_randomised_fields(robot, [randomised]), 0))
    for _ in range(12):
        body, readings = take(step_once(c_engine, (body, physics_input)), 0)
    np.testing.assert_allclose(readings.load[-1], [weight / 2, weight / 2, 0, 0, 0, 0, 0, 0], atol=0.03)


def test_friction_is_the_course_s(robot, make_course):
    model, data = build_static_scene(robot, make_course("flat", difficulty=HARD))
    data.qpos[:] = robot.home - 0.002 * np.eye(robot.model.nq)[2]
    mujoco.mj_forward(model, data)
    assert data.ncon and data.contact.friction[:, 0] == pytest.approx(0.3)


def test_hovering_and_self_contact_do_not_count(robot, make_course, c_engine):
    course = make_course("flat", difficulty=EASY)
    qpos = make_pose(robot, hip_roll=-0.15)  # the legs press on each other
    qpos[2] += 0.02
    model, data = build_static_scene(robot, course)
    data.qpos[:] = qpos
    mujoco.mj_forward(model, data)
    assert data.ncon and not list_terrain_contacts(model, data)
    assert not step_once(c_engine, make_inputs(robot, course, qpos))[1].load.any()


def test_a_contact_shorter_than_a_control_step_is_seen(robot, make_course, c_engine):
    qpos, qvel = robot.home.copy(), np.zeros(robot.model.nv)
    qpos[2], qvel[2] = qpos[2] + 0.001, -0.3  # about to land
    load = step_once(c_engine, make_inputs(robot, make_course("flat", difficulty=EASY), qpos, qvel))[1].load[0]
    assert detect_contacts(load)[:, :2].tolist() == [[False, False], [True, True], [True, True]]


def test_a_fast_body_does_not_pass_through_a_hurdle(robot, make_course):
    course, engine = (
        make_course("hurdle", difficulty=HARD),
        make_training_engine("mujoco", robot, 2),
    )
    face = course.extent[0, 0]
    for distance in np.linspace(0.6, 0.75, 6):
        qpos, qvel = make_pose(robot, hip_pitch=-1.2, knee=0), np.zeros(robot.model.nv)
        qpos[0], qvel[0] = face - distance - 0.2, 9.0
        body, physics_input = make_inputs(robot, course, qpos, qvel)
        for _ in range(5):
            body, readings = take(step_once(engine, (body, physics_input)), 0)
            assert (body.qpos[0] + readings.end_effector_positions[:2, 0]).max() < face + 0.3


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e12])
def test_a_diverged_env_is_flagged_and_leaves_the_others_alone(
    robot, make_course, c_engine, value, capfd, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    course = make_course("flat", difficulty=EASY)
    valid, broken = (
        make_inputs(robot, course, robot.home),
        make_inputs(robot, course, robot.home, np.full(robot.model.nv, value)),
    )
    clean = step_once(c_engine, valid, valid)
    mixed = step_once(c_engine, valid, broken)
    assert mixed[1].diverged.tolist() == [False, True]
    jax.tree.map(np.testing.assert_array_equal, take(mixed, 0), take(clean, 0))
    jax.tree.map(np.testing.assert_array_equal, step_once(c_engine, valid, valid), clean)
    assert capfd.readouterr().out == "" and not list(tmp_path.iterdir())


def test_every_mjx_matmul_is_at_full_precision(resting, mjx_engine):
    def products(jaxpr):
        for equation in jaxpr.eqns:
            if equation.primitive.name == "dot_general":
                yield equation.params["precision"]
            for inner in jax.extend.core.jaxprs_in_params(equation.params):
                yield from products(inner)

    found = set(products(jax.make_jaxpr(mjx_engine.step)(*stack_trees([next(iter(resting.values()))[1:]])).jaxpr))
    assert found == {(jax.lax.Precision.HIGHEST,) * 2}


def test_randomised_masses_give_the_constants_of_mj_set_const(robot):
    model, factors = copy.copy(robot.model), np.random.default_rng(0).uniform(0.85, 1.15, robot.model.nbody)
    fields = compute_model_fields(robot, DynamicsParameters(factors, np.ones(model.nu), 1, 0))
    model.body_mass, model.body_inertia = fields["body_mass"], fields["body_inertia"]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    for name in ("body_subtreemass", "body_invweight0", "dof_invweight0"):
        np.testing.assert_allclose(fields[name], getattr(model, name), rtol=0.01)
