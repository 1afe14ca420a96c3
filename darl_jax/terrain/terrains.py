"""A terrain says which obstacles a course holds, and in what order."""

import itertools
from dataclasses import dataclass

from darl_jax.errors import InputError
from darl_jax.terrain.obstacles import OBSTACLES, Obstacle


@dataclass(frozen=True)
class Terrain:
    name: str
    obstacles: tuple[Obstacle, ...]
    draw: int | None = None  # this many different obstacles in random order; None: all, in order

    def __post_init__(self) -> None:
        if not self.obstacles or not 1 <= (self.draw or 1) <= len(self.obstacles):
            raise InputError(f"terrain {self.name!r} needs at least one obstacle, and as many as it draws")
        if len(self.obstacles) > 1 and any(obstacle.open_ground for obstacle in self.obstacles):
            raise InputError("`flat` is a whole course, not an obstacle; remove it, or use it alone")
        if len({obstacle.name for obstacle in self.obstacles}) < len(set(self.obstacles)):
            raise InputError(f"two different obstacles of terrain {self.name!r} share a name; rename one")

    @property
    def layouts(self) -> list[tuple[Obstacle, ...]]:
        """Every sequence of obstacles that a course can have."""
        if self.draw is None:
            return [self.obstacles]
        return list(itertools.permutations(self.obstacles, self.draw))


TERRAINS = {name: Terrain(name, (obstacle,)) for name, obstacle in OBSTACLES.items()}
TERRAINS["mixed"] = Terrain("mixed", tuple(o for o in OBSTACLES.values() if not o.open_ground), draw=3)

PAPER_TERRAINS = ("flat", "low_steps", "high_steps", "gaps", "slopes", "mixed")
