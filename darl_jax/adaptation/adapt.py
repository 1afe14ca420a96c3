"""One adaptation: search the archive, then score the choice and its alternatives on new episodes."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from darl_jax.adaptation.damage import Damage, apply_damage
from darl_jax.adaptation.search import search_elites
from darl_jax.algorithm.skill_sources import AGENT, Skill
from darl_jax.errors import InputError
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.names import classify_strategy
from darl_jax.evaluation.policy import MIN_ELITE_DISTANCE, Policy
from darl_jax.evaluation.tables import format_table
from darl_jax.terrain.obstacles import DIFFICULTIES
from darl_jax.terrain.terrains import Terrain

EPISODE_COUNT = 64
MAX_FAILURE_SCORE = 0.5  # for a failure at the goal; proportionally less for an earlier one
ROLES = {
    "adapted": "the search's choice",
    "random_search": "the best of random elites",
    "undamaged_best": "the undamaged best elite",
    "agent": "the agent",
    "baseline": "the baseline policy",
}


class Score(NamedTuple):
    id: str
    target: list[float] | None
    success: float
    name: str | None  # the most frequent among its successes


@dataclass(frozen=True)
class Adaptation:
    damage: str
    terrain: str
    difficulty: str
    trials: list[tuple[str, float]]  # each trial's elite and score
    scores: dict[str, Score]  # by the keys of `ROLES`

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return vars(self) | {"scores": {role: score._asdict() for role, score in self.scores.items()}}

    def __str__(self) -> str:
        rows = [[ROLES[role], s.id, s.name or "", f"{s.success:.0%}"] for role, s in self.scores.items()]
        heading = f"With {self.damage}, on {self.difficulty} {self.terrain}, after {len(self.trials)} trials"
        return f"{heading}\n{format_table(['', 'id', 'name', f'success in {EPISODE_COUNT} episodes'], rows)}"


def adapt(
    policy: Policy,
    damage: Sequence[Damage],
    terrain: Terrain,
    difficulty: str,
    max_trials: int,
    seed: int,
    baseline_policy: Policy | None = None,
) -> Adaptation:
    """Search for an elite that crosses `terrain` at `difficulty` with `damage`.

    A trial is one episode of the damaged robot. The random search gets `max_trials` too. The agent of
    `baseline_policy` is scored beside the results.
    """
    robot, elites = apply_damage(policy.robot, damage), _list_elites(policy, terrain)
    runner = dataclasses.replace(policy, robot=robot).make_runner([terrain], seed)

    def run_skills(runner: EpisodeRunner, skills: Sequence[Skill]) -> list[Episode]:
        specs = [EpisodeSpec(runner.sample_layout(terrain.layouts), DIFFICULTIES[difficulty], s.target) for s in skills]
        return list(runner.run(specs))

    chosen, trials = search_elites(
        np.stack([elite.descriptor for elite in elites]),
        compute_prior(elites, DIFFICULTIES[difficulty]),
        lambda index: _score_episode(*run_skills(runner, [elites[index]])),
        max_trials,
    )
    sampled = [elites[index] for index in np.random.default_rng(seed).permutation(len(elites))[:max_trials]]
    skills = {
        "adapted": elites[chosen],
        "random_search": sampled[np.argmax([_score_episode(episode) for episode in run_skills(runner, sampled)])],
        "undamaged_best": max(elites, key=lambda elite: elite.fitness),
        "agent": AGENT,
    }
    episodes = iter(run_skills(runner, [skill for skill in skills.values() for _ in range(EPISODE_COUNT)]))
    scores = {role: _summarise(s, list(itertools.islice(episodes, EPISODE_COUNT))) for role, s in skills.items()}
    if baseline_policy:
        baseline_runner = dataclasses.replace(baseline_policy, robot=robot).make_runner([terrain], seed)
        scores["baseline"] = _summarise(AGENT, run_skills(baseline_runner, [AGENT] * EPISODE_COUNT))
    log = [(elites[index].id, score) for index, score in trials]
    return Adaptation(",".join(map(str, damage)), terrain.name, difficulty, log, scores)


def compute_prior(elites: Sequence[Skill], difficulty: float) -> np.ndarray:
    """Return the score [elites] that the archive predicts for the undamaged robot at `difficulty`."""
    max_difficulty, fitness = np.array([(elite.max_difficulty, elite.fitness) for elite in elites]).T
    # Fitness is success × max_difficulty, and success was measured at that difficulty.
    success = fitness / np.maximum(max_difficulty, 1e-9)
    return np.minimum(max_difficulty / difficulty, 1) ** 2 * (1 + success) / 2


def _list_elites(policy: Policy, terrain: Terrain) -> list[Skill]:
    """Return the elites of the terrain's obstacles, or else all, and the mirror images of the asymmetric ones."""
    by_obstacle, mirror = policy.elites, policy.space.mirror
    own = [elite for obstacle in terrain.obstacles for elite in by_obstacle.get(obstacle.name, [])]
    elites = own or list(itertools.chain(*by_obstacle.values()))
    if not elites:
        raise InputError("adapting needs an archive with elites; train with --method darl or qd, or for longer")
    # Damage is one-sided, and the equivariant network runs an elite's mirror image as well as the elite.
    return elites + [
        e._replace(id=f"{e.id}-mirrored", target=mirror(np.asarray(e.target)), descriptor=mirror(e.descriptor))
        for e in elites
        if np.linalg.norm(e.descriptor - mirror(e.descriptor)) > MIN_ELITE_DISTANCE
    ]


def _score_episode(episode: Episode) -> float:
    fraction = np.clip(episode.trace.qpos[:, 0].max() / episode.course.goal, 0, 1)
    return 1.0 if episode.success else MAX_FAILURE_SCORE * float(fraction)


def _summarise(skill: Skill, episodes: Sequence[Episode]) -> Score:
    names = [classify_strategy(episode) for episode in episodes if episode.success]
    target = None if skill.target is None else skill.target.tolist()
    return Score(skill.id, target, fmean(e.success for e in episodes), max(names, key=names.count, default=None))
