"""The whole evaluation of one policy."""

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

from darl_jax.evaluation.counting import learn_threshold
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.policy import Policy
from darl_jax.evaluation.results import Evaluation
from darl_jax.evaluation.screening import CandidateResult, find_candidates
from darl_jax.terrain.obstacles import list_difficulties
from darl_jax.terrain.terrains import Terrain

AGENT_EPISODE_COUNT = 64
ELITE_COUNT = 20  # per obstacle


def evaluate(
    policy: Policy,
    terrains: Sequence[Terrain],
    trained_obstacles: Collection[str],
    seed: int = 0,
    elite_count: int | None = None,
) -> tuple[Evaluation, list[CandidateResult]]:
    """Measure the agent in every scenario, and find the candidates on every obstacle.

    Args:
        policy: the trained network and its skills.
        terrains: where to evaluate.
        trained_obstacles: the names of the obstacles that have a repertoire.
        seed: for the courses and starts.
        elite_count: elites per obstacle. If given, none is skipped as a duplicate.
    """
    runner = policy.make_runner(terrains, seed)
    kinds, count = runner.env.courses.kinds, ELITE_COUNT if elite_count is None else elite_count
    skills = {kind: policy.list_candidates(kind, count, kind.name in trained_obstacles) for kind in kinds}
    with runner.show_progress("Evaluating"):
        scenarios, speeds, failures = _evaluate_agent(runner, terrains)
        results = find_candidates(runner, skills, keep_duplicates=elite_count is not None or len(kinds) == 1)
    evaluation = Evaluation(
        env_steps=policy.env_steps,
        seed=seed,
        threshold=learn_threshold([result.pairwise_distances for result in results]),
        obstacles={t.name: list(dict.fromkeys(o.name for o in t.obstacles)) for t in terrains},
        scenarios=scenarios,
        speeds=speeds,
        candidates=[result.candidate for result in results],
        failures=failures,
        ancestor_env_steps=policy.ancestor_env_steps,
    )
    return evaluation, results


def _evaluate_agent(runner: EpisodeRunner, terrains: Sequence[Terrain]) -> tuple[dict[str, dict[str, Any]], ...]:
    """Return `Evaluation.scenarios`, `speeds` and `failures`."""
    scenarios, speeds, failures = (dict[str, dict[str, Any]]({t.name: {} for t in terrains}) for _ in range(3))
    for terrain in terrains:
        layouts = terrain.layouts
        for name, difficulty in list_difficulties(terrain.obstacles).items():
            specs = [EpisodeSpec(runner.sample_layout(layouts), difficulty) for _ in range(AGENT_EPISODE_COUNT)]
            episodes = list(runner.run(specs))
            successes = [episode.speed for episode in episodes if episode.success]
            causes = Counter(episode.failure for episode in episodes if not episode.success)
            scenarios[terrain.name][name] = len(successes) / len(episodes)
            speeds[terrain.name][name] = fmean(successes) if successes else None
            failures[terrain.name][name] = {cause: count / len(episodes) for cause, count in causes.most_common()}
    return scenarios, speeds, failures
