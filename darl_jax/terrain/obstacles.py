"""The built-in obstacles. Each is a function of one size, in metres for a 1.3 m robot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from darl_jax.terrain.boxes import HALF_WIDTH, Boxes, Span, box, ramp

DIFFICULTIES = {"easy": 1 / 3, "medium": 2 / 3, "hard": 1.0}  # as values of the continuous difficulty
MAX_DIFFICULTY = 1.1  # training goes a little past hard
BLOCK_HEIGHT = 2.5
FOOTING = -0.5  # boxes start underground, so even the lowest is thick


@dataclass(frozen=True)
class Shape:
    """An obstacle at one size. It starts at x = 0, and the ground is at z = 0."""

    length: ArrayLike
    boxes: Sequence[Boxes] = ()
    height: ArrayLike = 0.0  # of what must be climbed
    friction: ArrayLike = 1.0


@dataclass(frozen=True)
class Obstacle:
    """A kind of obstacle. `build` is traced by JAX, so it must not branch on the size."""

    name: str
    build: Callable[[jax.Array], Shape]
    sizes: tuple[float, float, float, float]  # trivial, easy, medium, hard
    pit: bool = False  # there is no ground along its length
    open_ground: bool = False  # nothing to approach: the course is this stretch alone
    # Only the naming of strategies, after training, reads these two.
    ledge: bool = False  # a wall to get up: a platform or a hurdle
    narrow: bool = False
    scales_with_robot: bool = False  # its lengths are for a 1.3 m robot; otherwise they are metres for any robot

    @property
    def built_in(self) -> bool:
        return OBSTACLES.get(self.name) == self

    def compute_size(self, difficulty: ArrayLike) -> jax.Array:
        """Return the argument of `build` at `difficulty`, which runs from 0 to `MAX_DIFFICULTY`."""
        medium, hard = self.sizes[2:]
        beyond = hard + (hard - medium) * 3 * (MAX_DIFFICULTY - 1)
        return jnp.interp(
            difficulty, jnp.array([0, *DIFFICULTIES.values(), MAX_DIFFICULTY]), jnp.array([*self.sizes, beyond])
        )


def list_difficulties(obstacles: Sequence[Obstacle]) -> dict[str, float]:
    """Return the entries of `DIFFICULTIES` for `obstacles`, without those at which all have an easier one's size."""
    sizes = [[obstacle.sizes[index + 1] for obstacle in obstacles] for index in range(len(DIFFICULTIES))]
    return {
        name: value for index, (name, value) in enumerate(DIFFICULTIES.items()) if sizes[index] not in sizes[:index]
    }


def _flat(friction: jax.Array) -> Shape:
    return Shape(6.0, friction=friction)


def _stairs(rise: jax.Array) -> Shape:
    tread, length = 0.35, 7 * 0.35
    layers = [box(x=(i * tread, length - i * tread), z=(FOOTING, (i + 1) * rise)) for i in range(4)]
    return Shape(length, layers, height=4 * rise)


def _block(length: float) -> Callable[[jax.Array], Shape]:
    return lambda height: Shape(length, [box(x=(0, length), z=(FOOTING, height))], height=height)


def _gap(width: jax.Array) -> Shape:
    return Shape(width)


def _slopes(degrees: jax.Array) -> Shape:
    peak = 2 * jnp.tan(jnp.radians(degrees))
    return Shape(4.0, [ramp(x=(0, 2), z=(0, peak)), ramp(x=(2, 4), z=(peak, 0))], height=peak)


def _tunnel(clearance: jax.Array) -> Shape:
    return Shape(1.5, [box(x=(0, 1.5), z=(clearance, BLOCK_HEIGHT))])


def _corridor(width: jax.Array) -> Shape:
    sides: list[Span] = [(width / 2, HALF_WIDTH), (-HALF_WIDTH, -width / 2)]
    return Shape(1.5, [box(x=(0, 1.5), y=side, z=(FOOTING, BLOCK_HEIGHT)) for side in sides])


OBSTACLES = {
    obstacle.name: replace(obstacle, scales_with_robot=True)
    for obstacle in [
        Obstacle("flat", _flat, (1.0, 1.0, 0.6, 0.3), open_ground=True),
        Obstacle("low_steps", _stairs, (0.0, 0.10, 0.18, 0.27)),
        Obstacle("high_steps", _block(1.3), (0.0, 0.35, 0.65, 0.95), ledge=True),
        Obstacle("gaps", _gap, (0.0, 0.4, 0.9, 1.4), pit=True),
        Obstacle("slopes", _slopes, (0.0, 15.0, 25.0, 35.0)),
        Obstacle("tunnel", _tunnel, (1.5, 1.0, 0.7, 0.5)),
        Obstacle("corridor", _corridor, (1.6, 0.60, 0.42, 0.34), narrow=True),
        Obstacle("hurdle", _block(0.3), (0.0, 0.35, 0.65, 0.95), ledge=True),
    ]
}
