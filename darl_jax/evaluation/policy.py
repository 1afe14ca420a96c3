"""The result of training: one network, and the skills that condition it."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from darl_jax.algorithm.skill_sources import AGENT, Skill, SkillSource
from darl_jax.descriptors import contact
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.environment import Environment
from darl_jax.env.term_types import TermTable
from darl_jax.evaluation.episode_runner import EpisodeRunner
from darl_jax.rl.networks import Networks, Weights
from darl_jax.robot.model import Robot
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.obstacles import Obstacle
from darl_jax.terrain.terrains import Terrain

CLASS_ORDER = (contact.FEET_ONLY, contact.WITH_HANDS, contact.FEET_ONLY, contact.WITH_KNEES_OR_TORSO)
MAX_CACHED_RUNNERS = 16
MIN_ELITE_DISTANCE = 0.15  # a nearer elite would duplicate a selected one


@dataclass(frozen=True, eq=False)
class Policy:
    robot: Robot
    networks: Networks
    weights: Weights
    source: SkillSource
    skills: list[Skill]  # without the agent
    terms: TermTable  # of evaluation
    control_period: float  # s
    env_steps: int
    ancestor_env_steps: int | None  # of the runs that it was initialised from; None if they were not recorded

    @property
    def space(self) -> DescriptorSpace:
        return self.source.space

    @property
    def elites(self) -> dict[str, list[Skill]]:
        """The skills that belong to an obstacle, by its name."""
        elites: dict[str, list[Skill]] = {}
        for skill in self.skills:
            if skill.obstacle is not None:
                elites.setdefault(skill.obstacle, []).append(skill)
        return elites

    def make_runner(self, terrains: Sequence[Terrain], seed: int) -> EpisodeRunner:
        """Return a runner of episodes on `terrains`. Runners on the same terrains share compiled functions."""
        return self._get_runner(tuple(terrains)).reseed(seed)

    @functools.cached_property
    def _get_runner(self) -> Callable[[tuple[Terrain, ...]], EpisodeRunner]:
        return functools.lru_cache(MAX_CACHED_RUNNERS)(self._build_runner)

    def _build_runner(self, terrains: Sequence[Terrain]) -> EpisodeRunner:
        courses = CourseGenerator(terrains, self.robot.length_scale)
        env = Environment(self.robot, courses, self.terms, self.space, self.control_period, self.source.tracks_targets)
        return EpisodeRunner(env, self.networks, self.weights, seed=0)

    def list_candidates(self, obstacle: Obstacle, elite_count: int, is_trained_on: bool) -> list[Skill]:
        """Return the agent, the skills that belong to no obstacle, and up to `elite_count` elites, best first."""
        general = [AGENT, *(skill for skill in self.skills if skill.obstacle is None)]
        if is_trained_on:
            return general + select_diverse_elites(self.space, self.elites.get(obstacle.name, []), elite_count)
        # On a new obstacle any elite may work, whatever difficulty it crossed elsewhere.
        selected = select_diverse_elites(self.space, list(itertools.chain(*self.elites.values())), elite_count)
        return general + [Skill(elite.id, elite.target, elite.obstacle) for elite in selected]


def select_diverse_elites(space: DescriptorSpace, elites: Sequence[Skill], count: int) -> list[Skill]:
    """Return up to `count` of `elites`, each fit and far from those before it. The contact classes alternate."""
    remaining, selected = list(elites), list[Skill]()

    def compute_distance(a: Skill, b: Skill) -> float:
        return float(space.compute_distance(a.descriptor, b.descriptor))

    def compute_score(elite: Skill) -> float:
        return min((compute_distance(elite, other) for other in selected), default=1.0) * elite.fitness**0.5

    for contact_class in itertools.cycle(CLASS_ORDER):
        if not remaining or len(selected) == count:
            break
        if members := [elite for elite in remaining if space.classify(elite.descriptor) == contact_class]:
            selected.append(max(members, key=compute_score))
            remaining = [elite for elite in remaining if compute_distance(elite, selected[-1]) > MIN_ELITE_DISTANCE]
    return selected
