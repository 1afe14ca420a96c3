"""What the robot sees of the terrain: floor, ceiling and walls, along the lane.

Each entry is the surface at one sample point. A box or a hole that lies between the points is reported at the nearest
one. Only a slot that runs along the lane between the two rows is missed.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from darl_jax.terrain.boxes import Boxes
from darl_jax.terrain.course import LANE_HALF_WIDTH
from darl_jax.terrain.surfaces import view_from

# Offsets from the pelvis in the lane's axes, in metres for a 1.3 m robot.
FLOOR_AHEAD = np.array(
    [-0.45, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.62, 0.75, 0.9, 1.1, 1.35, 1.65], np.float32
)
FLOOR_ASIDE = np.array([0.1, -0.1], np.float32)
CEILING_AHEAD = np.array([-0.4, -0.1, 0.15, 0.35, 0.55, 0.8, 1.1], np.float32)
WALLS_AHEAD = np.array([-0.3, 0, 0.25, 0.55, 0.9], np.float32)
FLOOR_RANGE = (-1.3, 0.6)
CEILING_RANGE = 0.9
WALL_RANGE = 0.6
ROBOT_HALF_WIDTH = 0.25
MIN_HOLE_SIZE = 0.02  # along the lane, and in depth
MAX_HOLE_BOXES = 96  # holes are sought among this many nearest boxes, since the cost is quadratic


def _select_samples(excess: jax.Array, in_range: jax.Array) -> jax.Array:
    """Return [box, samples]: those that a box covers, or else its nearest if it is `in_range` [box].

    `excess` is each sample's distance from the box, and 0 if it is covered.
    """
    return (excess <= excess.min(1, keepdims=True)) & in_range[:, None]


def _sample_face(boxes: Boxes, x: jax.Array, face: float) -> tuple[jax.Array, jax.Array]:
    """Return the heights [box, x] of the top (+1) or bottom (-1) faces, and which samples report them."""
    height, offset = boxes.compute_face(x, face)
    return height, _select_samples(jnp.abs(offset), (offset.min(1) <= 0) & (offset.max(1) >= 0))


def _select_rows(boxes: Boxes, y: jax.Array, half_width: ArrayLike) -> jax.Array:
    """Return [box, y]: the rows that report each box within `half_width` of their middle."""
    centre, half = boxes.centre[:, 1], boxes.half[:, 1]
    excess = jnp.maximum(jnp.abs(y - centre[:, None]) - half[:, None], 0)
    return _select_samples(excess, (excess == 0).any(1) | (jnp.abs(y.mean() - centre) <= half + half_width))


def compute_floor_height(boxes: Boxes, x: jax.Array, y: jax.Array, half_width: ArrayLike = 0.0) -> jax.Array:
    """The floor's height [y, x] on a grid; minus infinity where there is none."""
    height, columns = _sample_face(boxes, x, 1.0)
    rows = _select_rows(boxes, y, half_width) & ~boxes.overhead[:, None]
    return jnp.where(rows[:, :, None] & columns[:, None], height[:, None], -jnp.inf).max(0)


def compute_ceiling_height(boxes: Boxes, x: jax.Array, y: jax.Array, half_width: ArrayLike = 0.0) -> jax.Array:
    """The ceiling's height [y, x] on a grid; infinity where there is none."""
    height, columns = _sample_face(boxes, x, -1.0)
    rows = _select_rows(boxes, y, half_width) & boxes.overhead[:, None]
    return jnp.where(rows[:, :, None] & columns[:, None], height[:, None], jnp.inf).min(0)


def _add_holes(floor: jax.Array, boxes: Boxes, x: jax.Array, y: jax.Array, length_scale: float) -> jax.Array:
    """Return `floor` [y, x] with each hole that lies between two samples at the nearer one."""
    margin = MIN_HOLE_SIZE * length_scale
    probes = boxes.get_far_edge() + margin  # every hole begins where some box ends
    height, offset = boxes.compute_face(probes, 1.0)
    rows = _select_rows(boxes, y, 0.0) & ~boxes.overhead[:, None]
    depth = jnp.where(rows[:, :, None] & (offset == 0)[:, None], height[:, None], -jnp.inf).max(0)  # [y, probes]
    after = (probes[:, None] > x).sum(1)
    is_inside = ~boxes.overhead & ~boxes.is_padding(length_scale) & (after > 0) & (after < len(x))
    before, after = jnp.maximum(after - 1, 0), jnp.minimum(after, len(x) - 1)
    is_hole = is_inside & (depth < jnp.minimum(floor[:, before], floor[:, after]) - margin)
    nearest = jnp.where(probes < (x[before] + x[after]) / 2, before, after)
    return floor.at[:, nearest].min(jnp.where(is_hole, depth, jnp.inf))


def scan_floor(boxes: Boxes, pelvis: jax.Array, length_scale: float) -> jax.Array:
    """The floor's height relative to the pelvis: a left row, then a right row."""
    boxes = view_from(boxes, pelvis)
    x, y = pelvis[0] + FLOOR_AHEAD * length_scale, pelvis[1] + FLOOR_ASIDE * length_scale
    # `scan_walls` reports the sides of a corridor.
    reaches_lane_edge = jnp.abs(boxes.centre[:, 1]) + boxes.half[:, 1] >= LANE_HALF_WIDTH * length_scale
    is_wall = reaches_lane_edge & (jnp.abs(boxes.centre[:, 2] - pelvis[2]) <= boxes.half[:, 2])
    floor = compute_floor_height(boxes, x, y, ~is_wall * ROBOT_HALF_WIDTH * length_scale)
    nearby = boxes.select_nearest(pelvis, MAX_HOLE_BOXES) if len(boxes) > MAX_HOLE_BOXES else boxes
    floor = _add_holes(floor, nearby, x, y, length_scale)
    return jnp.clip((floor.ravel() - pelvis[2]) / length_scale, *FLOOR_RANGE)


def scan_ceiling(boxes: Boxes, pelvis: jax.Array, length_scale: float) -> jax.Array:
    """The ceiling's height relative to the pelvis."""
    x = pelvis[0] + CEILING_AHEAD * length_scale
    height = compute_ceiling_height(view_from(boxes, pelvis), x, pelvis[1:2], ROBOT_HALF_WIDTH * length_scale)
    return jnp.clip((height.ravel() - pelvis[2]) / length_scale, -CEILING_RANGE, CEILING_RANGE)


def scan_walls(boxes: Boxes, pelvis: jax.Array, length_scale: float) -> jax.Array:
    """Clearance to the left, then to the right, at pelvis height; negative if a wall is in the way."""
    top, columns = _sample_face(boxes, pelvis[0] + WALLS_AHEAD * length_scale, 1.0)
    thickness = 2 * boxes.half[:, 2:] / jnp.cos(boxes.incline)[:, None]
    beside = columns & (top >= pelvis[2]) & (top - thickness <= pelvis[2])
    clearances = []
    for side in (1, -1):
        # A box that spans the lane is floor or ceiling, not a wall.
        near_face = side * boxes.centre[:, 1:2] - boxes.half[:, 1:2]
        is_wall = (side * boxes.centre[:, 1:2] > 0) & (near_face > -LANE_HALF_WIDTH * length_scale)
        clearances.append(jnp.where(beside & is_wall, near_face - side * pelvis[1], jnp.inf).min(0))
    return jnp.clip(jnp.concatenate(clearances) / length_scale, -WALL_RANGE, WALL_RANGE)
