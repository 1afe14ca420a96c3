"""An evaluation's measurements, and the figures that follow from them."""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from darl_jax.evaluation import counting, tables
from darl_jax.evaluation.candidate import Candidate
from darl_jax.evaluation.names import NAMES
from darl_jax.terrain.terrains import PAPER_TERRAINS

FIXED_THRESHOLDS = (0.4, 0.6, 0.8)
FEW_BEHAVIOURS = 8


@dataclass(frozen=True)
class Evaluation:
    env_steps: int
    seed: int
    threshold: float
    obstacles: dict[str, list[str]]  # by terrain
    scenarios: dict[str, dict[str, float]]  # the agent's success, by terrain and difficulty
    speeds: dict[str, dict[str, float | None]]  # likewise; None where it never succeeded
    candidates: list[Candidate]
    # Likewise, the fraction of the agent's episodes that failed for each cause.
    failures: dict[str, dict[str, dict[str, float]]] = dataclasses.field(default_factory=dict)
    ancestor_env_steps: int | None = 0  # of the run's `--init` ancestors; None if they were not recorded

    @property
    def _headline_terrains(self) -> Iterable[str]:
        """The paper's six if all were run; otherwise those that were."""
        return PAPER_TERRAINS if set(PAPER_TERRAINS) <= set(self.scenarios) else self.scenarios

    @property
    def _headline(self) -> list[tuple[float, float | None]]:
        terrains = self._headline_terrains
        return [(self.scenarios[t][d], self.speeds[t][d]) for t in terrains for d in self.scenarios[t]]

    @property
    def success(self) -> float:
        return fmean(success for success, _ in self._headline)

    @property
    def coverage(self) -> float:
        return fmean(success >= 0.5 for success, _ in self._headline)

    @property
    def speed(self) -> float:
        """The mean over all successful episodes; 0 if there were none."""
        passed = [(speed, success) for success, speed in self._headline if speed is not None]
        return fmean(*zip(*passed, strict=True)) if passed else 0.0

    @functools.cached_property
    def strategies(self) -> list[Candidate]:
        """Every counted strategy, obstacle by obstacle, best first."""
        obstacles = dict.fromkeys(name for names in self.obstacles.values() for name in names)
        return [
            kept for name in obstacles for kept in counting.select_distinct(self._get_candidates(name), self.threshold)
        ]

    def counts(
        self, threshold: float | None = None, with_stride: bool = True, behaviours: int | None = None
    ) -> dict[str, float]:
        """Strategies by terrain. A terrain with several obstacles gets the mean over them."""

        def count(obstacle: str) -> int:
            offered = (c for c in self._get_candidates(obstacle) if behaviours is None or c.rank < behaviours)
            return len(counting.select_distinct(offered, threshold or self.threshold, with_stride))

        return {terrain: fmean(map(count, names)) for terrain, names in self.obstacles.items()}

    def mean_count(
        self, behaviours: int | None = None, threshold: float | None = None, with_stride: bool = True
    ) -> float:
        """Return the mean of `counts` over the headline terrains."""
        counts = self.counts(threshold, with_stride, behaviours)
        return fmean(counts[terrain] for terrain in self._headline_terrains)

    def named(self) -> list[dict[str, Any]]:
        """The best success of each name, on each obstacle and difficulty where it turned up."""
        best: dict[tuple[str, str, str], dict[str, Any]] = {}
        for c in self.candidates:
            terrain = c.obstacle if c.obstacle in self.obstacles else self._find_terrain(c.obstacle)
            for name, success in c.names.items():
                key = (name, c.obstacle, c.difficulty)
                if success > best.get(key, {"success": 0})["success"]:
                    where = {"terrain": terrain, "obstacle": c.obstacle, "difficulty": c.difficulty}
                    best[key] = {"name": name, **where, "success": success, "id": c.id}
        return sorted(best.values(), key=lambda row: (row["name"], -row["success"]))

    def best_of_each_name(self) -> list[Candidate]:
        """A crossing for each name that some candidate earns in half of its episodes.

        It is the hardest one, preferring obstacles to open ground and those not yet shown to the rest.
        """
        earned = counting.sort_by_rank(c for c in self.candidates if c.names[c.name] >= 0.5)
        best: list[Candidate] = []
        for name in NAMES:
            if named := [c for c in earned if c.name == name]:
                shown = {c.obstacle for c in best}
                best.append(min(named, key=lambda c: (c.obstacle == "flat", c.obstacle in shown)))
        return best

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, with the derived figures."""
        variants = {f"threshold_{t}": self.counts(t) for t in FIXED_THRESHOLDS}
        variants["without_stride_frequency"] = self.counts(with_stride=False)
        variants[f"at_most_{FEW_BEHAVIOURS}_behaviours"] = self.counts(behaviours=FEW_BEHAVIOURS)
        return {
            "coverage": self.coverage,
            "success": self.success,
            "speed": self.speed,
            "strategies": self.counts(),
            "other_counts": variants,
            "named": self.named(),
            "counted": [{"name": c.name, **dataclasses.asdict(c)} for c in self.strategies],
            **dataclasses.asdict(self),
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Evaluation":
        """Return the evaluation that `to_dict` gave `values` for. Fields that older files lack get their defaults."""
        stored = {field.name: values[field.name] for field in dataclasses.fields(cls) if field.name in values}
        stored["candidates"] = [Candidate(**candidate) for candidate in values["candidates"]]
        return cls(**stored)

    def __str__(self) -> str:
        ancestors = "an unrecorded number" if self.ancestor_env_steps is None else f"{self.ancestor_env_steps:,}"
        inherited = "" if self.ancestor_env_steps == 0 else f", and {ancestors} in its --init ancestors"
        summary = (
            f"After {self.env_steps:,} steps{inherited}: success {self.success:.0%}, coverage {self.coverage:.0%}, "
            f"speed {self.speed:.2f} m/s, threshold {self.threshold:.2f}"
        )
        sections = [
            tables.format_strategy_table(self.strategies),
            tables.format_scenario_table(self.scenarios, self.counts()),
        ]
        return "\n\n".join(filter(None, [*sections, tables.format_failure_table(self.failures), summary]))

    def _get_candidates(self, obstacle: str) -> list[Candidate]:
        return [c for c in self.candidates if c.obstacle == obstacle]

    def _find_terrain(self, obstacle: str) -> str:
        return next(terrain for terrain, names in self.obstacles.items() if obstacle in names)
