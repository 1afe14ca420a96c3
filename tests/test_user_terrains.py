"""Terrains as users write them: what is floor, ceiling or a pit follows from the geometry."""

import json
import runpy
from pathlib import Path

import jax
import mujoco
import numpy as np
import pytest
from helpers import EASY, build_static_scene, cast_ray, measure_floor_height

import darl_jax as darl
from darl_jax.evaluation.replay import build_episode_scene
from darl_jax.export.policy import describe_export
from darl_jax.terrain import scan
from darl_jax.terrain.boxes import box, join
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.obstacles import list_difficulties
from darl_jax.terrain.surfaces import compute_ground_level, mark_ceilings
from darl_jax.terrain.terrain_file import load_terrains

GROUND = box(x=(-9, 9), z=(-1, 0))
LEGS = [dict(x=(0, 1.2), y=side, z=(0, 0.3)) for side in [(0.8, 0.9), (-0.9, -0.8)]]
POST = dict(x=(0.4, 0.5), y=(-0.05, 0.05), z=(0, 1.5))
TREADS = [dict(x=(i * 0.3, i * 0.3 + 0.3), z=(i * 0.2 + 0.17, i * 0.2 + 0.2)) for i in range(8)]
DIP = ", ".join(f"{{x = [{i / 2}, {i / 2 + 0.5}], z = [-9, {-0.09 * min(i + 1, 7 - i)}]}}" for i in range(7))


def write_terrain(directory, *obstacles):
    (path := directory / "terrain.toml").write_text("".join(f"[[obstacle]]\n{text}\n" for text in obstacles))
    return path


def build_course(terrain, length_scale=1.0, difficulty=EASY):
    courses = CourseGenerator([terrain], length_scale)
    kinds = courses.encode_layout(terrain.obstacles)
    return jax.device_get(jax.jit(courses.build)(jax.random.key(0), kinds, np.full(len(kinds), difficulty)))


def scan_along_lane(function, boxes, positions, y=0.0, z=0.68):
    """Return the scan [positions, entries] as heights above the ground."""
    pelvis = np.float32([[x, y, z] for x in positions])
    return np.asarray(jax.jit(jax.vmap(lambda p: function(boxes, p, 1.0)))(pelvis)) + z


@pytest.mark.parametrize(
    ("boxes", "pit", "expected"),
    [
        pytest.param([dict(x=(0, 1.2), z=(0.3, 0.34)), *LEGS], False, [0, 0, 0], id="deck"),
        pytest.param([dict(x=(0, 1.2), z=(0.6, 0.64))], False, [0], id="deck below the pelvis"),
        pytest.param([dict(x=(0, 1.2), z=(0.7, 0.74))], False, [1], id="table"),
        pytest.param([dict(x=(0, 1.2), z=(0.38, 2.5))], False, [1], id="low tunnel"),
        pytest.param([dict(x=(0, 1.2), z=(0.2, 2.5))], False, [0], id="no passage"),
        pytest.param([dict(x=(0, 1), z=(1.5, 1.6)), POST], False, [1, 0], id="roof"),
        pytest.param(TREADS, False, [0] * 8, id="treads"),
        pytest.param([dict(x=(0, 4), z=(-2, -0.6)), dict(x=(1, 3), z=(0.2, 1))], True, [0, 1], id="underpass"),
    ],
)
def test_ceilings_follow_from_the_geometry(boxes, pit, expected):
    marked = mark_ceilings(join([box(**spans) for spans in boxes]), 4.0, pit)
    assert marked.overhead.tolist() == expected


def test_a_table_is_the_same_from_python_and_toml_and_is_floor_from_above(tmp_path):
    obstacle = darl.Obstacle("table", lambda _: darl.Shape(1.2, [darl.box(x=(0, 1.2), z=(0.7, 0.74))]), (1, 1, 1, 1))
    (from_file,) = load_terrains(write_terrain(tmp_path, "boxes = [{x = [0, 1.2], z = [0.7, 0.74]}]"))
    for course in map(build_course, [darl.Terrain("table", (obstacle,)), from_file]):
        for z, floor, ceiling in [(0.4, 0, 0.7), (1.3, 0.74, 1.3 + scan.CEILING_RANGE)]:
            position = [course.extent[0].mean()]
            assert scan_along_lane(scan.scan_floor, course.boxes, position, z=z)[0, 4] == pytest.approx(floor, abs=1e-5)
            assert scan_along_lane(scan.scan_ceiling, course.boxes, position, z=z)[0, 1] == pytest.approx(ceiling)


@pytest.mark.parametrize("y", [(-1.5, 1.5), (-0.03, 0.03), (0.15, 0.2), (-1.5, -0.2)])
def test_a_thin_or_off_centre_box_is_in_every_scan_at_the_nearest_sample(y):
    low, high = box(x=(0, 0.01), y=y, z=(0, 0.3)), box(x=(0, 0.01), y=y, z=(1.1, 1.2))
    boxes = join([GROUND, mark_ceilings(join([low, high]), 0.01, False)])
    for function, offsets, height, row_count in [
        (scan.scan_floor, scan.FLOOR_AHEAD, 0.3, 2),
        (scan.scan_ceiling, scan.CEILING_AHEAD, 1.1, 1),
    ]:
        positions = np.random.default_rng(0).uniform(-offsets[-1], -offsets[0], 200)
        seen = np.isclose(scan_along_lane(function, boxes, positions), height).reshape(200, row_count, -1).any(1)
        nearest = np.abs(positions[:, None] + offsets - 0.005).argmin(1)
        np.testing.assert_array_equal(seen, np.eye(len(offsets))[nearest])
        outside = [-offsets[-1] - 0.02, -offsets[0] + 0.02]
        assert not np.isclose(scan_along_lane(function, boxes, outside), height).any()


def test_a_box_beyond_the_robot_s_width_is_not_floor():
    boxes = join([GROUND, box(x=(0, 1), y=(0.26, 0.5), z=(0, 0.3))])
    np.testing.assert_allclose(scan_along_lane(scan.scan_floor, boxes, [0]), 0, atol=1e-6)


def test_a_thin_post_is_in_every_wall_scan():
    boxes, positions = box(x=(0, 0.02), y=(0.3, 0.32), z=(0, 2)), np.linspace(-0.89, 0.29, 50)
    np.testing.assert_allclose(scan_along_lane(scan.scan_walls, boxes, positions)[:, :5].min(1) - 0.68, 0.3, atol=1e-6)


def test_a_narrow_gap_is_in_every_scan():
    boxes = join([box(x=(-9, 0), z=(-1, 0)), box(x=(0.05, 9), z=(-1, 0))])
    floor = scan_along_lane(scan.scan_floor, boxes, np.random.default_rng(0).uniform(-1.6, 0.45, 200))
    assert ((floor < -0.6).sum(1) == 2).all(), "one sample in each row"


def test_the_onnx_example_scans_as_training_does(tmp_path):
    """`drive_onnx.py` has its own implementation of the scan, in NumPy."""
    path = write_terrain(
        tmp_path,
        "boxes = [{x = [0, 0.04], z = [0, 0.3]}, {x = [1, 1.05], y = [0.16, 0.22], z = [0, 1]}]",
        "boxes = [{x = [0, 0.03], y = [-0.05, 0.05], z = [1, 1.1]}, {x = [1, 2], z = [0.7, 0.75]}]",
        "kind = 'gaps'\nsize = 0.07",
        "kind = 'corridor'",
        "ramps = [{x = [0, 2], y = [0.2, 0.9], z = [0, 1.1]}, {x = [2, 3], z = [0.3, 0]}]",
    )
    strategy = darl.Run("pretrained").strategy(terrain=path)
    runner, spec = strategy.make_episode()
    state, xml = build_episode_scene(runner, spec)
    about = json.loads(json.dumps(describe_export(runner.env, strategy.skill, state.env)))
    scan_with_numpy = runpy.run_path(Path(__file__).parents[1] / "experiments/drive_onnx.py")["scan"]
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(xml))
    functions = dict(floor=scan.scan_floor, ceiling=scan.scan_ceiling, walls=scan.scan_walls)
    scan_with_jax = jax.jit(lambda p: {name: f(state.env.course.boxes, p, 1.0) for name, f in functions.items()})
    for data.qpos[:3] in np.random.default_rng(0).uniform([0, -0.2, 0.4], [about["scene"]["goal"], 0.2, 1.2], (300, 3)):
        mujoco.mj_kinematics(model, data)
        for name, actual in scan_with_jax(data.qpos[:3]).items():
            np.testing.assert_allclose(actual, scan_with_numpy(model, data, about)[name].ravel(), atol=1e-3)


def test_a_pit_s_depth_counts_from_the_lowest_surface_within_reach(tmp_path, make_course):
    (terrain,) = load_terrains(write_terrain(tmp_path, f"pit = true\nboxes = [{DIP}]"))
    course, gaps = build_course(terrain), make_course("gaps", "slopes", difficulty=1.0)
    levels = [compute_ground_level(course.boxes, x, 1.0) for x in (-1, course.extent[0].mean())]
    assert levels == pytest.approx([0, -0.36], abs=1e-5)
    assert [compute_ground_level(gaps.boxes, x, 1.0) for x in gaps.extent[:2].mean(1)] == pytest.approx(
        [0, 0], abs=1e-6
    )


def test_the_pretrained_agent_crosses_a_dip_a_deep_bridge_and_a_floating_deck(tmp_path):
    pits = [f"pit = true\nboxes = [{boxes}]" for boxes in (DIP, "{x = [0, 1.5], z = [-50, 0]}")]
    path = write_terrain(tmp_path, *pits, "boxes = [{x = [0, 1.2], z = [0.3, 0.34]}]")
    assert darl.Run("pretrained").strategy(terrain=path).rollout().episode.success


def test_a_ramp_in_a_file(tmp_path, robot):
    text = "boxes = [{x = [1, 2], z = [0, 0.4]}]\n"
    text += "ramps = [{x = [0, 1], z = [0, 0.4]}, {x = [2, 4], y = [0, 1], z = [0.4, 0]}]"
    course = build_course(*load_terrains(write_terrain(tmp_path, text)))
    scene, points = build_static_scene(robot, course), [(0.25, 0), (1.5, 0), (3, 0.5), (3, -0.5), (4.1, 0.5)]
    heights = [measure_floor_height(scene, course.extent[0, 0] + x, y) for x, y in points]
    assert heights == pytest.approx([0.1, 0.4, 0.2, 0, 0], abs=1e-5) and not course.boxes.overhead.any()


def test_a_user_s_metres_stay_metres_for_a_taller_robot(tmp_path, robot):
    texts = ["boxes = [{x = [0, 1], z = [0, 0.35]}]", "kind = 'gaps'\nsize = 0.5", "kind = 'hurdle'"]
    course = build_course(*load_terrains(write_terrain(tmp_path, *texts)), length_scale=1.4)
    scene, x = build_static_scene(robot, course), course.extent[0, 0] + 0.5
    assert np.diff(course.extent).ravel() == pytest.approx([1, 0.5, 1.4 * 0.3], abs=1e-5)
    assert course.height == pytest.approx([0.35, 0, 1.4 * 0.35]) and measure_floor_height(scene, x) == pytest.approx(
        0.35
    )
    assert 3 - cast_ray(scene, [x, 3, 0.2], [0, -1, 0]) == pytest.approx(1.4 * 1.5), "it still spans the lane"


def test_a_buried_box_is_refused_except_in_a_stored_run(tmp_path):
    path = write_terrain(tmp_path, "name = 'trench'\nboxes = [{x = [0, 1], z = [0, 0.1]}, {x = [1, 2], z = [-2, -1]}]")
    with pytest.raises(darl.InputError, match="box 2 of obstacle 'trench' is buried.*pit = true"):
        darl.train(darl.Config(terrain=path), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    (tmp_path / "run.json").touch()
    assert len(build_course(*load_terrains(path)).boxes) == 3


def test_many_overlapping_boxes(tmp_path):
    boxes = ", ".join(f"{{x = [{i / 100}, 1], z = [{1.5 + i / 500}, 2]}}" for i in range(64))
    assert build_course(*load_terrains(write_terrain(tmp_path, f"boxes = [{boxes}]"))).boxes.overhead.sum() == 64


def test_a_terrain_of_one_size_has_one_result(tmp_path, small_evaluation):
    evaluation = darl.Run("pretrained").evaluate(write_terrain(tmp_path, "kind = 'hurdle'\nsize = 0.2"), elites=0)
    assert evaluation.scenarios == {"custom": {"easy": 1.0}} and len(evaluation.candidates) == 1
    (terrain,) = load_terrains(write_terrain(tmp_path, "kind = 'hurdle'\nsize = [0.2, 0.2, 0.4]"))
    assert list(list_difficulties(terrain.obstacles)) == ["easy", "hard"]
