"""What the agent does as an obstacle grows."""

import itertools
from typing import NamedTuple

import numpy as np

from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.names import classify_strategy
from darl_jax.terrain.obstacles import Obstacle

SWEEP_DIFFICULTIES, EPISODES_PER_DIFFICULTY = np.arange(1, 13) / 12, 4


class Sweep(NamedTuple):
    obstacle: Obstacle
    names: list[list[str]]  # at each of `SWEEP_DIFFICULTIES`, the name of each success


def run_sweeps(runner: EpisodeRunner) -> list[Sweep]:
    """Run the agent at each of `SWEEP_DIFFICULTIES` on each of the runner's obstacles."""
    kinds = runner.env.courses.kinds
    episodes = runner.run(
        [
            EpisodeSpec((kind,), difficulty)
            for kind in kinds
            for difficulty in SWEEP_DIFFICULTIES
            for _ in range(EPISODES_PER_DIFFICULTY)
        ]
    )
    return [
        Sweep(
            kind,
            [
                [classify_strategy(e) for e in itertools.islice(episodes, EPISODES_PER_DIFFICULTY) if e.success]
                for _ in SWEEP_DIFFICULTIES
            ],
        )
        for kind in kinds
    ]
