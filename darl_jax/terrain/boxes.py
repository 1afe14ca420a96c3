"""Boxes, the only shape that terrain is made of. The lane runs along +x, and z is up."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from darl_jax.arrays import select, take

HALF_WIDTH = 1.5  # wider than the lane, so no limb reaches round an obstacle
PADDING_DEPTH = -50.0
LANE_SPAN = (-HALF_WIDTH, HALF_WIDTH)
type Span = tuple[jax.Array | float, jax.Array | float]


class Boxes(struct.PyTreeNode):
    centre: jax.Array  # [n, 3]
    half: jax.Array  # [n, 3]
    incline: jax.Array  # [n], radians by which the top rises along +x
    overhead: jax.Array  # [n], whether it is ceiling; a course derives this with `surfaces.mark_ceilings`

    def __len__(self) -> int:
        return self.incline.shape[-1]

    @property
    def quaternion(self) -> jax.Array:
        zero = jnp.zeros_like(self.incline)
        return jnp.stack([jnp.cos(self.incline / 2), zero, -jnp.sin(self.incline / 2), zero], -1)

    def compute_distance(self, point: jax.Array) -> jax.Array:
        """Return the distance [n] in metres from `point` [3] to each box; 0 inside it."""
        x, y, z = (point - self.centre).T
        cos, sin = jnp.cos(self.incline), jnp.sin(self.incline)
        local = jnp.stack([cos * x + sin * z, y, cos * z - sin * x], -1)
        return jnp.linalg.norm(jnp.maximum(jnp.abs(local) - self.half, 0), axis=-1)

    def compute_face(self, x: jax.Array, face: float) -> tuple[jax.Array, jax.Array]:
        """Return the top (`face` +1) or bottom (-1) faces at the positions `x` [m] along the lane.

        Returns:
            [n, m], the height of the face's nearest point; and [n, m], how far `x` is past the face, negative if it is
            before it, and 0 if the face covers it.
        """
        # Without the barrier, XLA evaluates both again for every sample.
        cos, sin = jax.lax.optimization_barrier((jnp.cos(self.incline)[:, None], jnp.sin(self.incline)[:, None]))
        centre, half = self.centre[..., None], self.half[..., None]
        along = (x - centre[:, 0] + face * half[:, 2] * sin) / cos
        clamped = jnp.clip(along, -half[:, 0], half[:, 0])
        return centre[:, 2] + face * half[:, 2] * cos + clamped * sin, along - clamped

    def get_lowest_height(self, face: float) -> jax.Array:
        """Return [n]: the height of the lowest point of the top (`face` +1) or bottom (-1) faces."""
        rise = self.half[:, 0] * jnp.abs(jnp.sin(self.incline))
        return self.centre[:, 2] + face * self.half[:, 2] * jnp.cos(self.incline) - rise

    def get_far_edge(self) -> jax.Array:
        """Return [n]: the x at which each top face ends."""
        return self.centre[:, 0] + self.half[:, 0] * jnp.cos(self.incline) - self.half[:, 2] * jnp.sin(self.incline)

    def is_padding(self, length_scale: float) -> jax.Array:
        """Return [n]: whether each box is one that `pad` added."""
        return self.centre[:, 2] + self.half[:, 2] < 0.9 * PADDING_DEPTH * length_scale

    def select_nearest(self, point: jax.Array, count: int, max_distance: float = np.inf) -> "Boxes":
        """Return the `count` boxes nearest to `point` [3]. Those beyond `max_distance` become padding."""
        closeness, index = jax.lax.top_k(-self.compute_distance(point), count)
        return select(-closeness < max_distance, take(self, index), join([]).pad(count))

    def get_used_indices(self, length_scale: float) -> np.ndarray:
        """The indices of the boxes that are not padding."""
        return np.flatnonzero(~self.is_padding(length_scale))

    def pad(self, count: int) -> "Boxes":
        """These boxes, then enough unreachable ones to make `count`."""
        padding = box(x=(0, 0.1), z=(PADDING_DEPTH, PADDING_DEPTH + 0.1))
        return join([self] + [padding] * (count - len(self)))


def box(x: Span, z: Span, y: Span = LANE_SPAN) -> Boxes:
    """Return one level box, from its (start, end) in metres along each axis."""
    low, high = (jnp.array([x[end], y[end], z[end]], jnp.float32) for end in (0, 1))
    return Boxes(((low + high) / 2)[None], ((high - low) / 2)[None], jnp.zeros(1), jnp.array([False]))


def ramp(x: Span, z: Span, thickness: float = 0.5, y: Span = LANE_SPAN) -> Boxes:
    """Return one box whose top runs from height `z[0]` at `x[0]` to `z[1]` at `x[1]`."""
    start, end = (jnp.array([x[i], (y[0] + y[1]) / 2, z[i]], jnp.float32) for i in (0, 1))
    run, _, rise = end - start
    incline = jnp.arctan2(rise, run)
    normal = jnp.array([-jnp.sin(incline), 0, jnp.cos(incline)])
    half = jnp.array([jnp.hypot(run, rise) / 2, (y[1] - y[0]) / 2, thickness / 2])
    centre = (start + end) / 2 - normal * thickness / 2
    return Boxes(centre[None], half[None], incline[None], jnp.array([False]))


def join(groups: Sequence[Boxes]) -> Boxes:
    """Return the boxes of all `groups`, concatenated."""
    empty = Boxes(jnp.zeros((0, 3)), jnp.zeros((0, 3)), jnp.zeros(0), jnp.zeros(0, bool))
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), empty, *groups)
