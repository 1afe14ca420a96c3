"""An obstacle made of fixed boxes and ramps, and the smaller copies of it that the curriculum starts with."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from darl_jax.terrain.boxes import Boxes, box, join, ramp
from darl_jax.terrain.obstacles import FOOTING, Shape
from darl_jax.terrain.surfaces import mark_ceilings

CEILING_LIFT = 1.5  # m, at a fraction of 0
MIN_LENGTH = 1e-3  # m
type Scalar = jax.Array | float
type Interval = tuple[float, float]


class FreeBox(NamedTuple):
    x: Interval
    y: Interval
    z: Interval  # of a ramp: the height of its top at each end of `x`
    is_ramp: bool = False

    def build(self, stretch: Scalar = 1.0, z_scale: Scalar = 1.0, lift: Scalar = 0.0) -> Boxes:
        """Return this box with `x` multiplied by `stretch`, and `z` multiplied by `z_scale` and raised by `lift`."""
        x = (self.x[0] * stretch, self.x[1] * stretch + MIN_LENGTH * (1 - stretch))
        start, end = (z * z_scale + lift for z in self.z)
        if self.is_ramp:
            return ramp(x=x, y=self.y, z=(start, end))
        return box(x=x, y=self.y, z=(start + (1 - z_scale) * FOOTING, end))


@dataclass(frozen=True, eq=False)
class FreeBoxes:
    """The `build` function of an `Obstacle` whose size is a fraction of the obstacle as written."""

    boxes: list[FreeBox]
    length: float
    pit: bool

    @cached_property
    def _is_ceiling(self) -> np.ndarray:
        with jax.ensure_compile_time_eval():
            marked = jax.jit(
                lambda: mark_ceilings(join([free.build() for free in self.boxes]), self.length, self.pit)
            )()
        return np.asarray(marked.overhead)

    def __call__(self, fraction: jax.Array) -> Shape:
        """Below a `fraction` of 1, floors are lower, ceilings higher, and a pit shorter."""
        stretch, boxes = fraction if self.pit else 1.0, list(zip(self.boxes, self._is_ceiling, strict=True))
        built = [
            free.build(stretch, lift=(1 - fraction) * CEILING_LIFT) if is_ceiling else free.build(stretch, fraction)
            for free, is_ceiling in boxes
        ]
        height = max([0.0, *(max(free.z) for free, is_ceiling in boxes if not is_ceiling)])
        return Shape(self.length * stretch, built, height=height * fraction)
