"""CourseGenerator and the scan, measured with MuJoCo's own rays."""

import jax
import numpy as np
import pytest
from helpers import EASY, HARD, MEDIUM, build_static_scene, cast_ray, measure_floor_height

from darl_jax.config.settings import TERRAIN_NAMES
from darl_jax.terrain import scan
from darl_jax.terrain.course import EMPTY, CourseGenerator
from darl_jax.terrain.terrains import TERRAINS

SIZES = {
    "flat": (1.0, 0.6, 0.3),
    "low_steps": (0.10, 0.18, 0.27),
    "high_steps": (0.35, 0.65, 0.95),
    "gaps": (0.4, 0.9, 1.4),
    "slopes": (15, 25, 35),
    "tunnel": (1.0, 0.7, 0.5),
    "corridor": (0.60, 0.42, 0.34),
    "hurdle": (0.35, 0.65, 0.95),
}
CASES = [
    (name, difficulty, size)
    for name in SIZES
    for difficulty, size in zip((EASY, MEDIUM, HARD), SIZES[name], strict=True)
]


def test_the_command_line_knows_every_terrain():
    assert set(TERRAIN_NAMES) == {*TERRAINS, "all"} and len(TERRAINS) == 9


@pytest.mark.parametrize(("name", "difficulty", "size"), CASES)
def test_sizes(robot, make_course, name, difficulty, size):
    course = make_course(name, difficulty=difficulty)
    scene, (start, end) = build_static_scene(robot, course), course.extent[0]
    if name == "flat":
        assert (course.friction, course.goal, *course.crossing[0]) == pytest.approx((size, 6, 1, 6))
        return
    length = {"low_steps": 2.45, "high_steps": 1.3, "gaps": size, "slopes": 4, "hurdle": 0.3}.get(name, 1.5)
    assert 1.25 <= start <= 1.75 and course.friction == 1
    assert (end, course.goal, *course.crossing[0]) == pytest.approx(
        start + np.array([length, length + 1.5, -0.6, length + 0.6])
    )
    for side in (-0.99, 0.99):
        assert [measure_floor_height(scene, x, side) for x in (start - 0.01, end + 0.01)] == pytest.approx(
            [0, 0], abs=1e-5
        )
        along = np.linspace(0.01, length - 0.01, 23)
        expected = {
            "low_steps": size * (1 + np.minimum(along, length - along) // 0.35),
            "slopes": np.tan(np.radians(size)) * np.minimum(along, length - along),
            "gaps": -np.inf,
            "tunnel": 2.5,
            "corridor": 2.5,
        }.get(name, size)
        np.testing.assert_allclose([measure_floor_height(scene, start + x, side) for x in along], expected, atol=1e-4)
    if name == "tunnel":
        assert 0.1 + cast_ray(scene, [start + 0.7, 0, 0.1], [0, 0, 1]) == pytest.approx(size)
    if name == "corridor":
        assert sum(cast_ray(scene, [start + 0.7, 0, 1], [0, side, 0]) for side in (-1, 1)) == pytest.approx(size)


def test_mixed_draws_three_different_obstacles_in_every_order_and_never_recompiles():
    courses, traces = CourseGenerator([TERRAINS["mixed"]]), []

    @jax.jit
    def sample_courses(keys, difficulty):
        traces.append(1)
        return jax.vmap(
            lambda key: courses.build(key, courses.sample_layout(key, np.ones(7) + 0 * difficulty[0]), difficulty)
        )(keys)

    for seed, difficulty in enumerate([0.1, 0.77]):
        course = jax.device_get(sample_courses(jax.random.split(jax.random.key(seed), 3000), np.full(3, difficulty)))
        assert {len(set(kinds)) for kinds in course.kind} == {3}
        assert len(np.unique(course.kind, axis=0)) == 7 * 6 * 5
        np.testing.assert_allclose(course.extent[:, 1:, 0] - course.extent[:, :-1, 1], 1.5, atol=1e-5)
    assert len(traces) == 1


def test_obstacles_in_a_row_can_be_drawn_more_often():
    courses, keys = CourseGenerator(list(TERRAINS.values())), jax.random.split(jax.random.key(0), 4000)
    for sequence_weight, fraction in [(1, 1 / 9), (12, 12 / 20)]:
        kinds = jax.vmap(courses.sample_layout, (0, None, None))(keys, np.ones(8), sequence_weight)
        assert (kinds[:, 1] != EMPTY).mean() == pytest.approx(fraction, abs=0.03)


def test_a_taller_robot_gets_a_larger_course():
    kinds, difficulty = np.array([0]), np.array([EASY])
    small, large = (
        CourseGenerator([TERRAINS["hurdle"]], length_scale).build(jax.random.key(0), kinds, difficulty)
        for length_scale in (1, 1.5)
    )
    np.testing.assert_allclose([large.goal, large.height[0]], [1.5 * small.goal, 1.5 * 0.35], rtol=1e-6)


@pytest.mark.parametrize("names", [("gaps", "slopes", "low_steps"), ("tunnel", "corridor", "hurdle")])
def test_the_scan_agrees_with_mj_ray(robot, make_course, names):
    course = make_course(*names, difficulty=MEDIUM)
    scene, rng = build_static_scene(robot, course), np.random.default_rng(0)
    look = jax.jit(lambda p: [f(course.boxes, p, 1.0) for f in (scan.scan_floor, scan.scan_ceiling, scan.scan_walls)])

    def within(name, x):
        return name in names and np.diff(np.sign(course.extent[names.index(name)] - x))[0] > 0

    for x in rng.uniform(-8, course.goal + 9, 150):  # off both ends of the course too
        y, z = (
            rng.uniform(-0.1, 0.1),
            0.6 + max(0, measure_floor_height(scene, x, start=0.6 if "tunnel" in names else 9)),
        )
        floor, ceiling, walls = look(np.array([x, y, z], np.float32))
        points = [(x + ahead, y + aside) for aside in scan.FLOOR_ASIDE for ahead in scan.FLOOR_AHEAD]
        heights = [
            measure_floor_height(scene, *point, start=0.6 if within("tunnel", point[0]) else 9) for point in points
        ]
        np.testing.assert_allclose(floor, np.clip(np.array(heights) - z, *scan.FLOOR_RANGE), atol=1e-4)
        if z < 0.7 and "tunnel" in names:
            above = [cast_ray(scene, [x + ahead, y, 0.66], [0, 0, 1]) + 0.66 - z for ahead in scan.CEILING_AHEAD]
            np.testing.assert_allclose(ceiling, np.minimum(above, scan.CEILING_RANGE), atol=1e-4)
        beside = [cast_ray(scene, [x + ahead, y, z], [0, side, 0]) for side in (1, -1) for ahead in scan.WALLS_AHEAD]
        np.testing.assert_allclose(walls, np.minimum(beside, scan.WALL_RANGE), atol=1e-4)


def test_the_nearest_boxes_are_all_that_a_limb_can_reach(courses, make_course):
    """On the busiest courses, each box left out is out of reach, or buried under one that is kept."""
    for names in [("low_steps", "gaps", "corridor"), ("corridor", "low_steps", "slopes")]:
        course = make_course(*names, difficulty=EASY)
        points = np.array([[x, 0, 0.5] for x in np.arange(0, course.goal, 0.05)], np.float32)
        distances = np.sort(jax.vmap(course.boxes.compute_distance)(points), axis=1)
        assert distances[:, courses.boxes_in_reach].min() > 0.95
