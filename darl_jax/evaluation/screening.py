"""Finds the candidates: skills that cross an obstacle in at least half of 32 episodes."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from darl_jax.algorithm.skill_sources import Skill
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.evaluation.candidate import Candidate
from darl_jax.evaluation.counting import MIN_THRESHOLD
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.names import classify_strategy
from darl_jax.evaluation.results import FEW_BEHAVIOURS
from darl_jax.terrain.obstacles import DIFFICULTIES, Obstacle, list_difficulties

EPISODE_COUNT, SCREENING_EPISODE_COUNT, EXAMPLE_EPISODE_COUNT = 32, 3, 6
MIN_SUCCESS_RATE = 0.5
MAX_DIFFICULTY_EXCESS = 0.3  # over what a skill crossed in training


class Entry(NamedTuple):
    obstacle: Obstacle
    skill: Skill
    rank: int
    difficulty: str


class ScreenedCandidate(NamedTuple):
    """An entry that passed screening, with its descriptor and name there."""

    entry: Entry
    descriptor: np.ndarray
    name: str

    def duplicates(self, other: "ScreenedCandidate") -> bool:
        """Return whether measuring `other` makes it needless to measure this one."""
        return (
            self.entry.skill.target is not None  # the agent is always measured
            and (other.entry.rank < FEW_BEHAVIOURS or self.entry.rank >= FEW_BEHAVIOURS)  # those have their own count
            and (self.entry.obstacle, self.name) == (other.entry.obstacle, other.name)
            and DIFFICULTIES[self.entry.difficulty] <= DIFFICULTIES[other.entry.difficulty]
            and bool(CONTACT_SPACE.compute_distance(self.descriptor, other.descriptor) < MIN_THRESHOLD)
        )


@dataclass(frozen=True, eq=False)
class CandidateResult:
    candidate: Candidate
    example: Episode
    pairwise_distances: np.ndarray  # between the descriptors of its successes


def find_candidates(
    runner: EpisodeRunner, skills: Mapping[Obstacle, Sequence[Skill]], keep_duplicates: bool
) -> list[CandidateResult]:
    """Screen each obstacle's `skills` at each difficulty, and measure those that pass.

    Unless `keep_duplicates`, an elite is skipped if it duplicates a candidate that is at least as hard.
    """
    entries = [
        Entry(obstacle, skill, rank, name)
        for obstacle, ranked in skills.items()
        for rank, skill in enumerate(ranked)
        for name, difficulty in reversed(list_difficulties([obstacle]).items())
        if difficulty <= skill.max_difficulty + MAX_DIFFICULTY_EXCESS
    ]
    pending = []
    for entry, episodes in _run_entries(runner, entries, SCREENING_EPISODE_COUNT):
        if _has_passed(episodes):
            successes = [episode for episode in episodes if episode.success]
            descriptor = np.mean([episode.descriptor() for episode in successes], axis=0)
            pending.append(ScreenedCandidate(entry, descriptor, classify_strategy(successes[0])))
    pending.sort(key=lambda screened: (-DIFFICULTIES[screened.entry.difficulty], screened.entry.rank))
    results, passed = [], list[ScreenedCandidate]()
    while pending:
        selected, deferred = list[ScreenedCandidate](), list[ScreenedCandidate]()
        for screened in pending:
            is_duplicate = not keep_duplicates and any(screened.duplicates(other) for other in passed + selected)
            (deferred if is_duplicate else selected).append(screened)
        measured = _run_entries(runner, [screened.entry for screened in selected], EPISODE_COUNT)
        for screened, (entry, episodes) in zip(selected, measured, strict=True):
            if _has_passed(episodes):
                results.append(_summarise_episodes(entry, episodes))
                passed.append(screened)
        # The duplicates of a candidate that failed are measured in the next round.
        pending = [screened for screened in deferred if not any(screened.duplicates(other) for other in passed)]
    return results


def run_examples(runner: EpisodeRunner, candidates: Sequence[Candidate]) -> list[Episode]:
    """Return a new, typical episode of each of `candidates`."""
    obstacles = {kind.name: kind for kind in runner.env.courses.kinds}
    entries = [
        Entry(
            obstacles[c.obstacle], Skill(c.id, None if c.target is None else np.array(c.target)), c.rank, c.difficulty
        )
        for c in candidates
    ]
    measured = _run_entries(runner, entries, EXAMPLE_EPISODE_COUNT)
    return [_select_typical(c, episodes) for c, (_, episodes) in zip(candidates, measured, strict=True)]


def _has_passed(episodes: Sequence[Episode]) -> bool:
    return sum(episode.success for episode in episodes) >= MIN_SUCCESS_RATE * len(episodes)


def _run_entries(runner: EpisodeRunner, entries: Sequence[Entry], count: int) -> Iterator[tuple[Entry, list[Episode]]]:
    specs = [EpisodeSpec((e.obstacle,), DIFFICULTIES[e.difficulty], e.skill.target) for e in entries]
    episodes = runner.run([spec for spec in specs for _ in range(count)])
    return ((entry, list(itertools.islice(episodes, count))) for entry in entries)


def _summarise_episodes(entry: Entry, episodes: Sequence[Episode]) -> CandidateResult:
    successes = [episode for episode in episodes if episode.success]
    descriptors = np.stack([episode.descriptor() for episode in successes])
    names, target = Counter(map(classify_strategy, successes)), entry.skill.target
    candidate = Candidate(
        id=entry.skill.id,
        obstacle=entry.obstacle.name,
        difficulty=entry.difficulty,
        rank=entry.rank,
        target=None if target is None else target.tolist(),
        descriptor=descriptors.mean(0).tolist(),
        success=len(successes) / len(episodes),
        speed=float(np.mean([episode.speed for episode in successes])),
        names={name: count / len(episodes) for name, count in names.most_common()},
        cost_of_transport=float(np.mean([episode.cost_of_transport for episode in successes])),
        peak_impact=float(np.mean([episode.trace.peak_load.max() for episode in successes])),
    )
    return CandidateResult(candidate, _select_typical(candidate, successes), pdist(descriptors))


def _select_typical(candidate: Candidate, episodes: Sequence[Episode]) -> Episode:
    """Return the episode nearest the candidate's descriptor, preferring those that succeed and earn its name."""

    def get_sort_key(episode: Episode) -> tuple:
        distance = np.linalg.norm(episode.descriptor() - candidate.descriptor)
        return not episode.success, classify_strategy(episode) != candidate.name, distance

    return min(episodes, key=get_sort_key)
