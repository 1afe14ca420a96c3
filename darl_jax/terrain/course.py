"""Lays obstacles out along a lane. A course is plain data, so a new one never recompiles."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from darl_jax.arrays import merge_leading, select, take
from darl_jax.errors import InputError
from darl_jax.terrain.boxes import HALF_WIDTH, Boxes, box, join
from darl_jax.terrain.obstacles import Obstacle
from darl_jax.terrain.surfaces import mark_ceilings
from darl_jax.terrain.terrains import Terrain

# Metres, for a 1.3 m robot.
SPACING = 1.5  # before the first obstacle, between two, and from the last to the goal
START_JITTER = 0.25
CROSSING_MARGIN = 0.6
WARM_UP = 1.0  # on open ground, the crossing starts here
LANE_HALF_WIDTH = 1.0
RUN_OUT = 6.0  # ground before the start and past the goal
PIT_DEPTH = 3.0
EMPTY = -1  # the kind of a padding entry


class Course(struct.PyTreeNode):
    """The robot starts at x = 0. Lengths are in metres. Arrays over obstacles are in lane order, and padded."""

    boxes: Boxes
    friction: jax.Array
    goal: jax.Array
    kind: jax.Array  # [obstacles], an index into `CourseGenerator.kinds`, or `EMPTY`
    difficulty: jax.Array  # [obstacles]
    height: jax.Array  # [obstacles]
    extent: jax.Array  # [obstacles, 2], where the obstacle starts and ends
    crossing: jax.Array  # [obstacles, 2], where the descriptor is taken
    pit: jax.Array  # [obstacles]
    open_ground: jax.Array  # [obstacles]

    @property
    def last_obstacle_index(self) -> jax.Array:
        return (self.kind != EMPTY).sum(-1) - 1

    def get_segment_end(self, obstacle_index: jax.Array | int, length_scale: float) -> jax.Array:
        """Return the x at which an obstacle's segment ends: halfway to the next obstacle, or at the goal."""
        return jnp.where(
            obstacle_index == self.last_obstacle_index,
            self.goal,
            self.extent[obstacle_index, 1] + SPACING / 2 * length_scale,
        )


class CourseGenerator:
    """Samples and builds the courses of `terrains`, all with the same array shapes. Lengths are scaled."""

    def __init__(self, terrains: Sequence[Terrain], length_scale: float = 1.0):
        self.terrains = tuple(terrains)
        self.length_scale = length_scale
        self.kinds: tuple[Obstacle, ...] = tuple(dict.fromkeys(o for t in terrains for o in t.obstacles))
        layouts = [layout for terrain in terrains for layout in terrain.layouts]
        self.max_obstacle_count = max(map(len, layouts))
        self._layouts = np.stack([self.encode_layout(layout) for layout in layouts])
        self._probability = np.concatenate([np.full(len(t.layouts), 1 / len(t.layouts)) for t in terrains])
        self._num_pits = max(sum(obstacle.pit for obstacle in layout) for layout in layouts)
        self._boxes_per_obstacle = max(len(jax.eval_shape(partial(self._build_shape, k), 1.0)[0]) for k in self.kinds)
        for kind in self.kinds:
            self._require_exposed_boxes(kind)
        # No limb reaches further than the ground under the robot and one obstacle, or the near
        # ends of two.
        num_boxes = 1 + self._num_pits + self.max_obstacle_count * self._boxes_per_obstacle
        self.boxes_in_reach = min(num_boxes, 1 + max(4, self._boxes_per_obstacle + self._num_pits - 1))

    def encode_layout(self, layout: Sequence[Obstacle]) -> np.ndarray:
        """Return the kinds [obstacles] of `layout`, padded with `EMPTY`."""
        kinds = [self.kinds.index(obstacle) for obstacle in layout]
        return np.array(kinds + [EMPTY] * (self.max_obstacle_count - len(kinds)), np.int32)

    def sample_layout(self, key: jax.Array, weight: jax.Array, sequence_weight: jax.Array | float = 1.0) -> jax.Array:
        """Sample the kinds [obstacles] of one course. With all weights at 1, the terrains are equally likely.

        Args:
            key: a random key.
            weight: [kinds], a factor on the probability of a layout for each obstacle in it.
            sequence_weight: a factor on the probability of layouts with several obstacles.
        """
        probability = self._probability * jnp.where(self._layouts == EMPTY, 1, weight[self._layouts]).prod(1)
        probability *= jnp.where((self._layouts != EMPTY).sum(1) > 1, sequence_weight, 1)
        return jax.random.choice(key, self._layouts, p=probability / probability.sum())

    def build(self, key: jax.Array, kind: jax.Array, difficulty: jax.Array) -> Course:
        """Return the course with obstacles of `kind` [obstacles] at `difficulty` [obstacles]. `key` shifts them."""
        boxes, length, height, friction = jax.vmap(self._build_obstacle)(kind, difficulty)
        used = kind != EMPTY
        pit = used & jnp.array([k.pit for k in self.kinds])[kind]
        boxes = jax.vmap(mark_ceilings)(boxes, length, pit)
        open_ground = used & jnp.array([k.open_ground for k in self.kinds])[kind]
        jitter = jax.random.uniform(key, minval=-START_JITTER, maxval=START_JITTER)
        stride = jnp.where(used, length + SPACING, 0)
        start = jnp.where(open_ground[0], 0, SPACING + jitter) + jnp.cumsum(stride) - stride
        extent = jnp.stack([start, start + length], -1)
        goal = jnp.where(used, extent[:, 1] + SPACING * ~open_ground, 0).max()
        margin = jnp.where(
            open_ground[:, None], jnp.array([WARM_UP, 0]), jnp.array([-CROSSING_MARGIN, CROSSING_MARGIN])
        )
        boxes = boxes.replace(centre=boxes.centre.at[..., 0].add(start[:, None]))
        boxes = join([self._build_ground(extent, pit, goal), merge_leading(boxes)])
        return Course(
            boxes=boxes.replace(centre=boxes.centre * self.length_scale, half=boxes.half * self.length_scale),
            friction=friction[0],
            goal=goal * self.length_scale,
            kind=kind,
            difficulty=difficulty,
            height=height * self.length_scale,
            extent=extent * self.length_scale,
            crossing=(extent + margin) * self.length_scale,
            pit=pit,
            open_ground=open_ground,
        )

    def _build_obstacle(self, kind: jax.Array, difficulty: jax.Array) -> tuple[Boxes, jax.Array, jax.Array, jax.Array]:
        options = []
        for obstacle in self.kinds:
            boxes, *numbers = self._build_shape(obstacle, difficulty)
            options.append((boxes.pad(self._boxes_per_obstacle), *numbers))
        boxes, length, height, friction = take(jax.tree.map(lambda *x: jnp.stack(x), *options), kind)
        return select(kind == EMPTY, join([]).pad(self._boxes_per_obstacle), boxes), length, height, friction

    def _build_shape(self, kind: Obstacle, difficulty: ArrayLike) -> tuple[Boxes, jax.Array, jax.Array, jax.Array]:
        """Return the boxes, length, height and friction of one obstacle, in lengths for a 1.3 m robot."""
        shape = kind.build(kind.compute_size(difficulty))
        boxes, scale = join(shape.boxes), 1 if kind.scales_with_robot else self.length_scale
        if scale != 1:
            # A box that spans the lane still does so in the wider lane of a taller robot.
            edges = boxes.centre[:, 1] + jnp.array([[-1], [1]]) * boxes.half[:, 1]
            low, high = jnp.where(jnp.abs(edges) > HALF_WIDTH - 1e-3, edges * max(scale, 1), edges)
            centre, half = boxes.centre.at[:, 1].set((low + high) / 2), boxes.half.at[:, 1].set((high - low) / 2)
            boxes = boxes.replace(centre=centre / scale, half=half / scale)
        return boxes, jnp.float32(shape.length) / scale, jnp.float32(shape.height) / scale, jnp.float32(shape.friction)

    def _require_exposed_boxes(self, kind: Obstacle) -> None:
        if kind.built_in or kind.pit:
            return
        with jax.ensure_compile_time_eval():
            boxes = jax.device_get(jax.jit(lambda: self._build_shape(kind, 1.0)[0])())
        reach = boxes.half[:, 0] * np.abs(np.sin(boxes.incline)) + boxes.half[:, 2] * np.cos(boxes.incline)
        for index in np.flatnonzero((boxes.centre[:, 2] + reach < 1e-6) & ~boxes.is_padding(1)):
            raise InputError(
                f"box {index + 1} of obstacle {kind.name!r} is buried in the ground, so it has no effect; "
                "set `pit = true` to remove the ground along this obstacle, or raise the box above z = 0"
            )

    def _build_ground(self, extent: jax.Array, pit: jax.Array, goal: jax.Array) -> Boxes:
        end = goal + RUN_OUT
        # Pits that this course lacks become cracks of no width, past the end of the run-out.
        cuts = jnp.sort(jnp.where(pit[:, None], extent, end), axis=0)[: self._num_pits]
        edges = jnp.concatenate([jnp.array([-RUN_OUT]), cuts.ravel(), end[None] + 1]).reshape(-1, 2)
        return join([box(x=(near, far), z=(-PIT_DEPTH, 0)) for near, far in edges])
