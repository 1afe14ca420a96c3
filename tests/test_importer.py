"""The imported robot against the file that it came from, for traits that real files have."""

import copy
import re

import jax
import mujoco
import numpy as np
import pytest

from darl_jax import Config, InputError, check_robot
from darl_jax.algorithm.factories import make_robot
from darl_jax.env.initial_states import STANDING_NOISE, sample_standing_state
from darl_jax.env.pose_banks import make_pose_banks
from darl_jax.physics.collision import replace_shapes
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.robot.model import BUILT_IN_ROBOT, load_robot


def write_variant(directory, edit):
    spec = mujoco.MjSpec.from_file(str(BUILT_IN_ROBOT))
    edit(spec)
    spec.compile()
    (path := directory / "robot.xml").write_text(spec.to_xml())
    return path


def turn_root(spec):
    spec.body("pelvis").quat = [0.3, 0, 0, 0.95]


def tie_to_world(spec):
    spec.add_equality(type=mujoco.mjtEq.mjEQ_CONNECT, objtype=mujoco.mjtObj.mjOBJ_BODY, name1="left_foot")


def lower_root_origin(spec):
    root, offset = spec.body("pelvis"), np.array([0, 0, 0.5])
    root.pos -= offset
    spec.key("home").qpos[2] -= offset[2]
    spec.geom("pelvis").fromto += np.tile(offset, 2)
    for child in root.bodies:
        child.pos += offset


def add_earlier_keyframe(spec):
    qpos = np.array(spec.key("home").qpos)
    spec.key("home").name, spec.keys[0].qpos = "standing", np.where(np.arange(33) < 7, qpos, 0)
    spec.add_key(name="home", qpos=qpos)


def add_heavier_prop(spec):
    prop = spec.worldbody.add_body(name="barrel", pos=[3, 0, 1])
    prop.add_freejoint()
    prop.add_geom(size=[0.4, 0.4, 0], mass=200)
    spec.key("home").qpos = [*spec.key("home").qpos, 3, 0, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("edit", [turn_root, tie_to_world, lower_root_origin, add_earlier_keyframe, add_heavier_prop])
def test_what_is_not_part_of_the_robot_does_not_change_it(tmp_path, robot, edit):
    imported = load_robot(write_variant(tmp_path, edit))
    for field in ("home", "geom_part", "home_end_effector_positions", "height", "weight"):
        np.testing.assert_allclose(getattr(imported, field), getattr(robot, field), atol=1e-5, err_msg=field)
    assert imported.model.neq == 0 and bool(imported.notes) == (edit not in (turn_root, add_earlier_keyframe))


@pytest.mark.parametrize("seed", range(5))
def test_servos_give_the_file_s_torques_and_accelerations(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def randomise_actuators(spec):
        for actuator in spec.actuators:
            gear = actuator.gear[0] = rng.choice([-1, 1]) * rng.uniform(1, 20)
            actuator.armature, actuator.damping[0] = rng.uniform(0, [0.05, 2]) / gear**2
            stiffness, damping = rng.uniform([20, 0], [200, 5]) / gear**2
            actuator.gainprm[0], actuator.biasprm[:3] = stiffness, [rng.normal() / gear, -stiffness, -damping]
            actuator.forcerange = rng.uniform([-100, 5], [-5, 100]) / abs(gear)

    path = write_variant(tmp_path, randomise_actuators)
    source, imported = mujoco.MjModel.from_xml_path(str(path)), load_robot(path).model
    angles, targets, velocities, results = *rng.normal(0, 0.3, (2, 26)), rng.normal(0, 2, 32), []
    for model in (source, imported):
        model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        data = mujoco.MjData(model)
        data.qpos[7:], data.qvel[:], data.ctrl[:] = angles, velocities, targets * model.actuator_gear[:, 0]
        mujoco.mj_forward(model, data)
        results.append(np.concatenate([data.qfrc_actuator, data.qacc]))
    np.testing.assert_allclose(*results, rtol=1e-3, atol=0.02)
    assert not imported.actuator_armature.any() and not imported.actuator_damping.any(), "MJX would ignore them"


def test_an_actuator_delay_is_refused(tmp_path):
    def add_delay(spec):
        spec.actuator("neck").delay, spec.actuator("neck").nsample = 0.01, 8

    with pytest.raises(InputError, match="'neck' has a `delay`"):
        load_robot(write_variant(tmp_path, add_delay))


def test_what_mjx_does_not_implement_is_named(tmp_path):
    def add_fluid_and_servo_damping(spec):
        spec.option.viscosity, spec.actuator("neck").biasprm[2] = 1e-5, -0.1

    (problem,) = check_robot(Config(robot=write_variant(tmp_path, add_fluid_and_servo_damping), physics="mjx")).problems
    assert "mjx cannot simulate" in problem and "fluid" in problem


def test_an_unnamed_geom_is_listed_by_its_body(tmp_path):
    path = write_variant(tmp_path, lambda spec: setattr(spec.geom("left_shin"), "name", ""))
    assert "left_knee   left_thigh, left_shin\n" in str(check_robot(Config(robot=path)))


def test_a_run_s_stored_robot_is_not_imported_again(tmp_path, robot):
    spec = mujoco.MjSpec.from_string(robot.xml)
    tie_to_world(spec)
    spec.compile()
    (tmp_path / "robot.xml").write_text(spec.to_xml())
    assert make_robot(Config(robot=tmp_path / "robot.xml")).model.neq == 0
    (tmp_path / "run.json").touch()
    assert make_robot(Config(robot=tmp_path / "robot.xml")).model.neq == 1


def randomise_robot(spec, rng):
    """Give the robot traits that real files have, with random values."""
    for index, actuator in enumerate(spec.actuators):
        gear = actuator.gear[0] = rng.choice([-1, 1]) * rng.uniform(1, 10)
        actuator.armature, actuator.damping[0] = rng.uniform(0, [0.03, 1]) / gear**2
        stiffness, damping = rng.uniform([40, 0], [200, 8]) / gear**2
        actuator.gainprm[0], actuator.biasprm[:3] = stiffness, [0, -stiffness, -damping]
        actuator.forcerange = rng.uniform([-60, 5], [-5, 60]) / abs(gear)
        if index % 5 == 0:
            actuator.set_to_motor()
    for joint in spec.joints[1:]:
        joint.frictionloss, joint.stiffness[0] = rng.uniform(0, [0.3, 5])
    for geom in spec.geoms:
        geom.condim = 3
    spec.geom("left_shin").type = spec.geom("right_shin").type = mujoco.mjtGeom.mjGEOM_CYLINDER
    spec.geom("head").type, spec.geom("head").size = mujoco.mjtGeom.mjGEOM_ELLIPSOID, [0.08, 0.07, 0.09]
    spec.add_mesh(name="plate", uservert=rng.uniform(-1, 1, (60, 3)).ravel() * np.tile([0.03, 0.06, 0.1], 60))
    spec.body("pelvis").add_geom(name="plate", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="plate", pos=[-0.1, 0, 0])


@pytest.mark.parametrize("seed", range(5))
def test_a_random_robot_imports_without_a_mismatch(tmp_path, seed):
    assert (
        load_robot(
            write_variant(tmp_path, lambda spec: randomise_robot(spec, np.random.default_rng(seed)))
        ).import_problems
        == []
    )


@pytest.mark.parametrize("physics", ["mjx", "warp"])
def test_a_random_robot_takes_the_same_step_on_every_engine(tmp_path, physics):
    path = write_variant(tmp_path, lambda spec: randomise_robot(spec, np.random.default_rng(0)))
    check = check_robot(Config(robot=path, physics=physics, substeps=5))
    assert check.problems == [] and "with itself have no friction" in str(check)
    for shape, bodies in [("cylinder", "left_shin, right_shin"), ("ellipsoid", "head"), ("mesh", "pelvis")]:
        assert re.search(rf"each {shape} collides as a capsule, within [\d.]+ cm: {bodies}\n", str(check))


def test_an_engine_that_departs_from_the_c_engine_is_reported(tmp_path, monkeypatch):
    def make_engine(name, robot, solver, box_count):
        engine = MujocoEngine(robot, solver, box_count)
        engine.model.joint("neck").armature *= 5
        return engine

    monkeypatch.setattr("darl_jax.physics.parity.make_engine", make_engine)
    path = write_variant(tmp_path, lambda spec: setattr(spec, "modelname", "uncached"))
    (problem,) = check_robot(Config(robot=path, physics="mjx")).problems
    assert re.match("mjx and the C engine differ .* joint 'neck'", problem)


def disable_damping(spec):
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_DAMPER


def suspend_from_gantry(spec):
    spec.worldbody.add_site(name="gantry", pos=[0, 0, 2])
    spec.body("head").add_site(name="hook")
    tendon = spec.add_tendon(stiffness=300, springlength=[0, 0])
    tendon.wrap_site("gantry"), tendon.wrap_site("hook")


def test_what_the_import_would_lose_is_reported(tmp_path):
    (problem,) = check_robot(Config(robot=write_variant(tmp_path, disable_damping))).problems
    assert "differs from the file's" in problem


def test_a_tendon_to_the_world_is_left_out(tmp_path):
    imported = load_robot(write_variant(tmp_path, suspend_from_gantry))
    assert imported.model.ntendon == 0 and imported.import_problems == [] and "tendon" in " ".join(imported.notes)


def test_a_capsule_is_fitted_along_the_long_axis(tmp_path):
    def add_rod(spec):
        ends = np.repeat([[0.2, 0, 0], [-0.2, 0, 0]], 200, axis=0)
        directions = np.random.default_rng(0).normal(size=(400, 3))
        spec.add_mesh(
            name="rod", uservert=(ends + 0.03 * directions / np.linalg.norm(directions, axis=1)[:, None]).ravel()
        )
        spec.body("pelvis").add_geom(name="rod", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="rod", pos=[0, 0, 0.01])

    robot = load_robot(write_variant(tmp_path, add_rod))
    replace_shapes(model := copy.copy(robot.model), robot)
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    np.testing.assert_allclose(model.geom("rod").size, [0.03, 0.2, 0], atol=2e-3)
    np.testing.assert_allclose(np.abs(data.geom("rod").xmat[2::3]), [1, 0, 0], atol=0.02)


def add_ankle_linkages(spec):
    """A passive crank and rod on each shin, which form a four-bar loop with the ankle's pitch."""
    home = dict(zip([joint.name for joint in spec.joints[1:]], list(spec.key("home").qpos)[7:], strict=True))
    for side in ("left", "right"):
        ankle = spec.joint(f"{side}_ankle_pitch").parent
        crank = ankle.parent.add_body(name=f"{side}_crank", pos=ankle.pos + [0, 0, 0.2])
        rod = crank.add_body(name=f"{side}_rod", pos=[-0.06, 0, 0])
        for body in (crank, rod):
            body.add_joint(name=body.name, axis=[0, 1, 0], armature=0.002, damping=0.01)
            body.add_geom(size=[0.01, 0.01, 0], contype=0, conaffinity=0, mass=0.05)
        rod.add_site(name=f"{side}_rod_end", pos=[0, 0, -0.2])
        ankle.add_site(name=f"{side}_heel", pos=[-0.06, 0, 0])
        names = dict(name1=f"{side}_rod_end", name2=f"{side}_heel")
        spec.add_equality(type=mujoco.mjtEq.mjEQ_CONNECT, objtype=mujoco.mjtObj.mjOBJ_SITE, **names)
    base = list(spec.key("home").qpos)[:7]
    spec.delete(spec.key("home"))
    model = spec.compile()
    spec.add_key(name="home", qpos=base + [home.get(model.joint(joint).name, 0) for joint in range(1, model.njnt)])


def test_every_initial_pose_closes_the_robot_s_loops(tmp_path):
    robot = load_robot(write_variant(tmp_path, add_ankle_linkages))
    banks, keys = make_pose_banks(robot, timestep=0.01), jax.random.split(jax.random.key(0), 100)
    standing = jax.vmap(lambda key: sample_standing_state(robot, key, **STANDING_NOISE).qpos)(keys)
    data, gaps = mujoco.MjData(robot.model), []
    for data.qpos[:] in np.concatenate([standing, banks.low, *banks.floor]):
        mujoco.mj_kinematics(robot.model, data)
        gaps += [data.site(f"{side}_rod_end").xpos - data.site(f"{side}_heel").xpos for side in ("left", "right")]
    assert np.linalg.norm(gaps, axis=1).max() < 3e-4
    assert np.ptp(banks.low[:, robot.model.joint("left_ankle_pitch").qposadr]) > 0.5, "the ankles still vary"


def write_urdf(path, effort=80):
    """A biped with a massless base link, as ROS models have."""

    def make_link(name, mass, z, size):
        origin, inertia = f'<origin xyz="0 0 {z}"/>', '<inertia ixx=".02" iyy=".02" izz=".01" ixy="0" ixz="0" iyz="0"/>'
        shape = f'<collision>{origin}<geometry><box size="{size}"/></geometry></collision>'
        return f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/>{inertia}</inertial>{shape}</link>'

    def make_joint(name, kind, parent, position):
        limits = f'<axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="{effort}" velocity="20"/>'
        links = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{position}"/>'
        return f'<joint name="{name}" type="{kind}">{links}{limits}</joint>'

    text = (
        '<link name="base"/>' + make_link("trunk", 10, 0.2, ".2 .3 .4") + make_joint("trunk", "fixed", "base", "0 0 0")
    )
    for side, y in [("left", 0.1), ("right", -0.1)]:
        text += make_link(f"{side}_hip", 2, -0.15, ".08 .08 .26") + make_joint(
            f"{side}_hip", "revolute", "trunk", f"0 {y} 0"
        )
        text += make_link(f"{side}_knee", 2, -0.15, ".07 .07 .26")
        text += make_joint(f"{side}_knee", "revolute", f"{side}_hip", "0 0 -.3")
        text += make_link(f"{side}_ankle", 1, -0.03, ".2 .08 .04")
        text += make_joint(f"{side}_ankle", "revolute", f"{side}_knee", "0 0 -.3")
    path.write_text(f'<?xml version="1.0"?><!-- <mujoco> --><robot name="biped">{text}</robot>')
    return path


@pytest.mark.parametrize("name", ["biped.urdf", "biped.xml"])
def test_a_urdf_gets_a_free_base_and_motors(tmp_path, name):
    check = check_robot(Config(robot=write_urdf(tmp_path / name)))
    assert check.problems == [] and check.robot.joint_torque.tolist() == [80] * 6
    assert (check.robot.height, check.robot.weight / 9.81, check.robot.home[2]) == pytest.approx((1.05, 20, 0.65))
    with pytest.raises(InputError, match="joint 'left_hip' has no torque limit.*effort"):
        load_robot(write_urdf(tmp_path / name, effort=0))
