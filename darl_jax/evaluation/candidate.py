"""One behaviour's measured performance on one obstacle at one difficulty."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    id: str
    obstacle: str
    difficulty: str
    rank: int  # its index among the behaviours chosen beforehand
    target: list[float] | None  # None for the agent
    descriptor: list[float]  # the mean over its successes
    success: float
    speed: float
    names: dict[str, float]  # the fraction of episodes that succeeded and earned each name
    cost_of_transport: float
    peak_impact: float  # in body weights

    @property
    def name(self) -> str:
        return max(self.names, key=self.names.__getitem__)

    @property
    def title(self) -> str:
        return f"{self.name} on {self.difficulty} {self.obstacle} ({self.id}): {self.success:.0%} success"
