"""Scores every elite with the saved weights. Training's scores lag the weights, and include exploration noise."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TypedDict

import jax
import numpy as np

from darl_jax.algorithm.skill_sources import format_elite_id
from darl_jax.evaluation.episode_runner import PROGRESS_DELAY, EpisodeSpec
from darl_jax.evaluation.policy import Policy
from darl_jax.progress import make_progress_bar
from darl_jax.qd.archive import Archive, remove_speed_bonus
from darl_jax.terrain.terrains import Terrain

EPISODE_COUNT = 8
SEED = 2**32  # above every seed that a user can give an evaluation


class EliteScore(TypedDict):
    """An entry of `elites.json`."""

    scale: float  # the difficulty
    success: float
    descriptor: list[float]  # the mean over its successes


def score_elites(policy: Policy, terrains: Sequence[Terrain]) -> dict[str, EliteScore]:
    """Return, by ID, each elite that crosses its own difficulty, up to hard, at least once in reference physics."""
    runner, elites = policy.make_runner(terrains, SEED), policy.elites
    specs = {
        elite.id: EpisodeSpec((kind,), min(float(remove_speed_bonus(elite.max_difficulty)), 1), elite.target)
        for kind in runner.env.courses.kinds
        for elite in elites.get(kind.name, [])
    }
    episodes = runner.run([spec for spec in specs.values() for _ in range(EPISODE_COUNT)])
    scores = {}
    for name, spec in make_progress_bar(
        iterable=specs.items(), desc="Scoring elites", delay=PROGRESS_DELAY, leave=False
    ):
        if successes := [episode for episode in itertools.islice(episodes, EPISODE_COUNT) if episode.success]:
            descriptor = np.mean([episode.compute_descriptor(policy.space) for episode in successes], 0)
            scores[name] = EliteScore(
                scale=spec.difficulty, success=len(successes) / EPISODE_COUNT, descriptor=descriptor.tolist()
            )
    return scores


def apply_scores(archive: Archive, obstacle_names: Sequence[str], scores: Mapping[str, EliteScore]) -> Archive:
    """Return `archive` with `scores`, and without the elites that have none. Each keeps its cell, and so its ID."""
    archive = jax.tree.map(np.array, archive)
    descriptors, fitnesses, extra = archive.descriptors, archive.fitnesses, archive.extra_scores
    fitnesses[:] = -np.inf
    for index in np.ndindex(fitnesses.shape[:2]):
        if score := scores.get(format_elite_id(obstacle_names[index[0]], index[1])):
            descriptors[index], fitnesses[index] = score["descriptor"], score["scale"] * score["success"]
            extra["max_difficulty"][index], extra["success"][index] = score["scale"], score["success"]
    return archive
