"""The built-in robot, and robots as people have them."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from helpers import REFERENCE

from darl_jax import Config, InputError, check_robot
from darl_jax.physics.engines import make_training_solver
from darl_jax.physics.scene import Solver, build_scene
from darl_jax.robot.model import BUILT_IN_ROBOT, load_robot
from darl_jax.robot.morphology import Part

SOURCE = BUILT_IN_ROBOT.read_text()
TORQUE_HUMANOID = Path(mujoco.__file__).parent / "mjx/test_data/humanoid/humanoid.xml"
TORQUE_LIMITS = {"knee": 139, "hip_roll": 139, "hip": 90, "waist": 88, "ankle": 50}


def get_part(robot, name):
    return Part(robot.geom_part[list(robot.geoms).index(robot.model.geom(name).id)])


def write_variant(tmp_path, *replacements):
    text = SOURCE
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "robot.xml").write_text(text)
    return str(tmp_path / "robot.xml")


def test_size(robot):
    model = robot.model
    assert (robot.num_joints, model.nu, robot.height, robot.weight / 9.81) == pytest.approx((26, 26, 1.3, 35))
    assert (robot.joint_in_leg.sum(), robot.joint_in_arm.sum()) == (12, 10)
    assert 2 * (model.body("left_upper_arm").pos[1] + model.geom("left_upper_arm").size[0]) >= 0.40
    assert 2 * model.geom("chest").size[0] >= 0.20 and robot.notes == []


def test_motors_are_no_stronger_or_faster_than_a_real_robot_s(robot):
    model = mujoco.MjModel.from_xml_path(str(BUILT_IN_ROBOT))
    data = mujoco.MjData(model)
    data.ctrl[:], data.qvel[6:] = 100, 32
    mujoco.mj_forward(model, data)
    assert ((data.qfrc_actuator + data.qfrc_passive)[6:] <= 0).all()
    for index in range(model.nu):
        limit = next((limit for name, limit in TORQUE_LIMITS.items() if name in model.actuator(index).name), 30)
        assert 0 < data.actuator_force[index] <= limit


def test_every_limb_collides_and_is_in_its_part(robot):
    assert set(robot.model.geom_bodyid[robot.geoms]) == set(range(1, robot.model.nbody))
    expected = dict(
        left_foot_inner=Part.LEFT_FOOT, right_shin=Part.RIGHT_KNEE, left_thigh=Part.LEFT_KNEE, head=Part.HEAD
    )
    expected |= dict(
        right_forearm=Part.RIGHT_HAND, left_hand=Part.LEFT_HAND, left_upper_arm=Part.TORSO, pelvis=Part.TORSO
    )
    assert {name: get_part(robot, name) for name in expected} == expected


def test_a_stored_robot_loads_as_the_same_robot(tmp_path):
    for source in (BUILT_IN_ROBOT, TORQUE_HUMANOID):
        first = load_robot(source)
        (tmp_path / "stored.xml").write_text(first.xml)
        second = load_robot(tmp_path / "stored.xml")
        assert second.notes == []
        for field in ("home", "geoms", "geom_part", "joint_torque"):
            np.testing.assert_allclose(getattr(second, field), getattr(first, field), atol=1e-5)


def test_a_feet_only_torque_humanoid_with_its_own_floor():
    check = check_robot(Config(robot=TORQUE_HUMANOID))
    robot = check.robot
    assert check.problems == [] and robot.num_joints == 21
    assert [get_part(robot, name) for name in ("hand_left", "shin_right", "head")] == [
        Part.LEFT_HAND,
        Part.RIGHT_KNEE,
        Part.HEAD,
    ]
    assert "'hand_left'" in str(check) and "left out 'floor'" in str(check)
    original = mujoco.MjModel.from_xml_path(str(TORQUE_HUMANOID))
    np.testing.assert_allclose(robot.joint_torque[robot.actuator_joint], original.actuator_gear[:, 0])


def test_actuators_in_another_order(tmp_path, robot):
    lines = re.findall(r" *<position name=.*\n", SOURCE)
    other = load_robot(write_variant(tmp_path, ("".join(lines), "".join(reversed(lines)))))
    np.testing.assert_array_equal(other.actuator_joint, robot.actuator_joint[::-1])
    np.testing.assert_array_equal(other.joint_torque, robot.joint_torque)


def test_includes_and_meshes_end_up_in_one_file(tmp_path):
    (tmp_path / "tip.obj").write_text("v 0 0 0\nv 2 0 0\nv 0 1 0\nv 0 0 3\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    (tmp_path / "assets.xml").write_text(
        '<mujoco><asset><mesh name="tip" file="tip.obj" scale=".03 .03 .03"/></asset></mujoco>'
    )
    visor = '<geom class="trim" fromto="0.052'
    path = write_variant(
        tmp_path,
        ("<worldbody>", '<include file="assets.xml"/><worldbody>'),
        (visor, f'<geom name="tip" type="mesh" mesh="tip"/>{visor}'),
    )
    corners = []
    for model in (mujoco.MjModel.from_xml_path(path), mujoco.MjModel.from_xml_string(load_robot(path).xml)):
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        corners.append(data.geom("tip").xpos + model.mesh_vert @ data.geom("tip").xmat.reshape(3, 3).T)
    np.testing.assert_allclose(*corners, atol=1e-5)


def test_overrides():
    robot = load_robot(parts=[("left_forearm", "torso")], mirror=[("neck", "-neck")])
    assert get_part(robot, "left_forearm") == Part.TORSO and robot.joint_mirror.sign[-1] == -1
    with pytest.raises(InputError, match="did you mean 'left_forearm'"):
        load_robot(parts=[("left_forarm", "torso")])


def test_the_built_in_robot_trains_at_the_longest_step():
    assert check_robot(Config()).solver == Solver(0.03, 2, "pgs", iterations=10, max_hull_vertices=32)
    assert check_robot(Config(control_period=0.05)).solver.substeps == 4


def test_a_stiff_robot_gets_more_substeps_unless_they_are_given(tmp_path):
    path = write_variant(
        tmp_path,
        ('damping="0.6" armature="0.01"', 'damping="0" armature="0.01"'),
        ('kp="20" forcerange="-12 12"', 'kp="500" kv="5" forcerange="-90 90"'),
    )
    check = check_robot(Config(robot=path))
    assert check.problems == [] and 2 < check.solver.substeps <= 15
    (problem,) = check_robot(Config(robot=path, substeps=2)).problems
    assert re.search("body '(left_hand|right_hand|head)' is unstable at a 15 ms step.*armature", problem)


def test_a_robot_with_a_constraint_on_every_joint_gets_the_newton_solver(tmp_path):
    path = write_variant(tmp_path, ("<joint damping=", '<joint frictionloss="0.3" damping='))
    assert [check_robot(Config(robot=path, solver=s)).solver.algorithm for s in ("auto", "pgs")] == ["newton", "pgs"]


def test_only_training_simplifies_a_mesh_s_hull(tmp_path):
    points = np.random.default_rng(0).normal(size=(200, 3))
    vertices = " ".join(map(str, (0.05 * points / np.linalg.norm(points, axis=1, keepdims=True)).ravel()))
    visor, asset = '<geom class="trim" fromto="0.052', f'<asset><mesh name="ball" vertex="{vertices}"/></asset>'
    geom = '<geom name="ball" type="mesh" mesh="ball" mass="0"/>'
    path = write_variant(tmp_path, ("<worldbody>", f"{asset}<worldbody>"), (visor, geom + visor))
    robot, solvers = load_robot(path), (REFERENCE, make_training_solver("mujoco", "pgs", 0.03, 2))
    assert [build_scene(robot, solver, 1).compile().mesh_graph[0] for solver in solvers] == [200, 32]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '<joint name="neck" class="small" axis="0 1 0"',
            '<joint name="neck" class="small" axis="1 1 0"',
            "'neck' has no mirror",
        ),
        ('<position kp="20" forcerange="-12 12"/>', '<position kp="20"/>', "'left_wrist' has no torque limit"),
        ('<position name="neck"', '<velocity name="neck"', "'neck' is neither"),
        ("</mujoco>", "", "XML"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_robot(write_variant(tmp_path, (old, new)))


def test_a_name_that_mujoco_would_not_read(tmp_path):
    (path := tmp_path / "ROBOT.XML").write_text("<mujoco/>")
    with pytest.raises(InputError, match="lower case; rename"):
        load_robot(path)
