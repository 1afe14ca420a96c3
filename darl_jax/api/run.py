"""A trained run, opened for use."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from darl_jax.adaptation.adapt import Adaptation, adapt
from darl_jax.adaptation.damage import parse_damage
from darl_jax.algorithm.extensions import make_skill_source
from darl_jax.algorithm.factories import make_networks, make_robot
from darl_jax.algorithm.skill_sources import AGENT, Skill, SkillSource
from darl_jax.algorithm.state import SearchState
from darl_jax.api.strategy import Strategy, TerrainSource, resolve_single_terrain, resolve_terrains
from darl_jax.arrays import take
from darl_jax.config.validation import Seed, parse_float, parse_int, validate
from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.descriptors.space import WIDTH, DescriptorSpace
from darl_jax.env.terms import make_evaluation_terms
from darl_jax.errors import InputError, normalise_name, resolve_choice
from darl_jax.evaluation.counting import sort_by_rank
from darl_jax.evaluation.evaluate import evaluate
from darl_jax.evaluation.names import NAMES
from darl_jax.evaluation.policy import Policy
from darl_jax.evaluation.rescoring import apply_scores, score_elites
from darl_jax.evaluation.results import Evaluation
from darl_jax.qd.archive import Archive, make_empty_archive
from darl_jax.rl.networks import Weights
from darl_jax.robot.model import Robot
from darl_jax.storage.checkpoints import unflatten_tree
from darl_jax.storage.files import read_recomputable
from darl_jax.storage.migrations import FORMAT, Arrays
from darl_jax.storage.run_directory import RunDirectory
from darl_jax.terrain.obstacles import DIFFICULTIES
from darl_jax.terrain.terrains import Terrain


class Run:
    """A stored run. Opening it executes nothing in it.

    Args:
        run: a run's directory, a zip of one, or "pretrained".
        terrain, descriptor, skill_source: needed only if they were passed to `train`.
    """

    def __init__(
        self,
        run: str | os.PathLike[str],
        terrain: Terrain | None = None,
        descriptor: DescriptorSpace | None = None,
        skill_source: type[SkillSource] | None = None,
    ):
        self.directory = RunDirectory(run)
        self.name, self.path, self.config = self.directory.name, self.directory.path, self.directory.config
        self.obstacle_names = self.directory.manifest.obstacles
        self._terrain, self._descriptor, self._source_type = terrain, descriptor, skill_source

    def __repr__(self) -> str:
        return f"Run({self.name!r})"

    @property
    def terrains(self) -> Sequence[Terrain]:
        """The terrains that it was trained on."""
        if self._terrain is None and "terrain" in self.directory.manifest.from_python:
            raise InputError(f"{self.name} was trained on a terrain made in Python; say which terrain to use")
        return resolve_terrains(self._terrain or self.config.terrain)

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`."""
        return self.directory.read_metrics()

    @property
    def tasks(self) -> list[dict[str, Any]]:
        """Each task that it was trained with, in order: `from_env_steps`, the package `version`, and all `terms`."""
        return self.directory.manifest.tasks

    @property
    def env_steps(self) -> int:
        """The env steps of this run's last checkpoint."""
        return self._checkpoint[1]

    @property
    def ancestor_env_steps(self) -> int | None:
        """The total env steps of its `--init` ancestors; None if one was not recorded."""
        steps = self.directory.manifest.ancestor_env_steps
        return None if None in steps else sum(filter(None, steps))

    @functools.cached_property
    def robot(self) -> Robot:
        return make_robot(self.config)

    @functools.cached_property
    def skill_source(self) -> SkillSource:
        return make_skill_source(self.config, self._descriptor or CONTACT_SPACE, self._source_type)

    @functools.cached_property
    def search(self) -> SearchState:
        """The archive, levels and skill state of the last checkpoint, as NumPy arrays."""
        kind_count, cell_count = len(self.obstacle_names), self.config.archive_cells

        def make_template() -> SearchState:
            archive = make_empty_archive(np.zeros((cell_count, WIDTH), np.float32), kind_count)
            skills = jax.tree.map(lambda x: x[None].repeat(kind_count, 0), self.skill_source.init())
            return SearchState(archive, jax.numpy.zeros((kind_count, cell_count + 1)), skills)

        return unflatten_tree(jax.eval_shape(make_template), self._checkpoint[0], "search.")

    @functools.cached_property
    def archive(self) -> Archive:
        """The archive, with the scores measured when training ended. An unfinished run has training's scores."""
        if not self.directory.elites.exists():
            return self.search.archive
        stored = read_recomputable(self.directory.elites, dict)
        if stored is None:
            stored = {"format": FORMAT, "elites": score_elites(self.training_policy, self.terrains)}
        elif stored.get("env_steps") != self.env_steps:
            return self.search.archive
        archive = apply_scores(self.search.archive, self.obstacle_names, stored["elites"])
        if "format" not in stored and "descriptor" in self.directory.manifest.from_python:
            # Format 1 stored contact descriptors there, whatever the run's descriptor was.
            return archive.replace(descriptors=self.search.archive.descriptors)
        return archive

    def read_stored_evaluation(self) -> Evaluation | None:
        """Return the contents of `evaluation.json`, of whichever checkpoint; None if it is absent or damaged."""
        return read_recomputable(self.directory.evaluation, Evaluation.from_dict)

    @functools.cached_property
    def weights(self) -> Weights:
        self._require_code("descriptor", self._descriptor)
        networks = make_networks(self.config, self.robot, self.skill_source.space)
        return unflatten_tree(jax.eval_shape(networks.init, jax.random.key(0)), self._checkpoint[0], "learner.weights.")

    @functools.cached_property
    def policy(self) -> Policy:
        """The network, with the skills of `archive`."""
        skills = self.skill_source.list_skills(self.archive, self.obstacle_names)
        return dataclasses.replace(self.training_policy, skills=skills)

    @functools.cached_property
    def training_policy(self) -> Policy:
        """The network, with the skills as training scored them."""
        self._require_code("skill_source", self._source_type)
        return Policy(
            robot=self.robot,
            networks=make_networks(self.config, self.robot, self.skill_source.space),
            weights=self.weights,
            source=self.skill_source,
            skills=self.skill_source.list_skills(self.search.archive, self.obstacle_names),
            terms=make_evaluation_terms(self.config.terms),
            control_period=self.config.control_period,
            env_steps=self.env_steps,
            ancestor_env_steps=self.ancestor_env_steps,
        )

    def repertoire(self, obstacle: str) -> Archive:
        """Return the archive of the obstacle with this name, as a QDax `MapElitesRepertoire`."""
        index = self.obstacle_names.index(resolve_choice("obstacle", obstacle, self.obstacle_names))
        return jax.device_put(take(self.archive, index))

    @property
    def results(self) -> Evaluation | None:
        """The evaluation that training ended with; None if there is none, or the run has been trained since."""
        stored = self.read_stored_evaluation()
        if stored is None or stored.env_steps != self.env_steps:
            return None
        return dataclasses.replace(stored, ancestor_env_steps=self.ancestor_env_steps)

    def get_or_evaluate(self) -> Evaluation:
        """Return `results`, or a new evaluation if there are none."""
        return self.results or self.evaluate()

    def evaluate(self, terrain: TerrainSource | None = None, seed: int = 0, elites: int | None = None) -> Evaluation:
        """Measure the agent and count strategies, in reference physics.

        Args:
            terrain: a name, `all`, a TOML file or a `Terrain`; by default those trained on.
            seed: for the courses and starts.
            elites: how many to try per obstacle. If given, none is skipped as a duplicate.
        """
        seed = validate(Seed, "seed", seed)
        elite_count = None if elites is None else parse_int("elites", elites, 0, 1000)
        terrains = self.terrains if terrain is None else resolve_terrains(terrain)
        return evaluate(self.policy, terrains, self.obstacle_names, seed, elite_count)[0]

    def adapt(
        self,
        damage: str | Sequence[str],
        terrain: TerrainSource | None = None,
        difficulty: str = "easy",
        trials: int = 20,
        seed: int = 0,
        baseline: "Run | str | os.PathLike[str] | None" = None,
    ) -> Adaptation:
        """Search the archive for a strategy that works on a damaged robot.

        Args:
            damage: joints, such as "left_knee,neck=powerless".
            terrain: by default the first one trained on.
            difficulty: "easy", "medium" or "hard".
            trials: the episodes that the search may use.
            seed: for the courses and starts.
            baseline: another run, whose agent is scored too.
        """
        baseline_run = baseline if isinstance(baseline, Run | None) else Run(baseline)
        if baseline_run and baseline_run.robot.xml != self.robot.xml:
            raise InputError(
                f"{baseline_run.name} has another robot than {self.name}; choose a baseline with the same one"
            )
        return adapt(
            self.policy,
            parse_damage(self.robot, damage),
            self.terrains[0] if terrain is None else resolve_single_terrain(terrain),
            resolve_choice("difficulty", difficulty, DIFFICULTIES),
            parse_int("trials", trials, 1, 1000),
            validate(Seed, "seed", seed),
            baseline_run.policy if baseline_run else None,
        )

    def strategy(
        self, which: str | ArrayLike | None = None, terrain: TerrainSource | None = None, difficulty: str | None = None
    ) -> Strategy:
        """Return one behaviour in one scenario.

        Args:
            which: None for the agent, an ID from `evaluate`, a name such as "crawling", or a target descriptor.
            terrain: where it runs, and where a name must have been earned; by default where it was found.
            difficulty: "easy", "medium" or "hard"; by default easy, or where the name was earned.
        """
        resolved = None if terrain is None else resolve_single_terrain(terrain)
        difficulty = None if difficulty is None else resolve_choice("difficulty", difficulty, DIFFICULTIES)
        if isinstance(which, str) and normalise_name(which) in NAMES:
            return self._find_named_strategy(normalise_name(which), resolved, difficulty)
        if which is None:
            skill = AGENT
        elif isinstance(which, str):
            skill = self._find_skill(which)
        else:
            skill = Skill("target", self._validate_target(which))
        return Strategy(self.policy, skill, resolved or self._get_default_terrain(skill.obstacle), difficulty or "easy")

    @functools.cached_property
    def _checkpoint(self) -> tuple[Arrays, int]:
        arrays, env_steps = self.directory.load_checkpoint()
        if arrays is None:
            raise InputError(f"{self.name} has no checkpoint yet; train it with `darl resume {self.name}`")
        return arrays, env_steps

    def _require_code(self, argument: str, value: object) -> None:
        if (value is None) == (argument in self.directory.manifest.from_python):
            how = "without a" if value else "with a"
            raise InputError(f"{self.name} was trained {how} Python `{argument}`; open it likewise with darl_jax.Run")

    def _find_skill(self, skill_id: str) -> Skill:
        skills = [AGENT, *self.policy.skills]
        by_id = {normalise_name(skill.id): skill for skill in skills}
        if normalise_name(skill_id) not in by_id:
            listed = self.results.strategies if self.results else skills[:20]
            resolve_choice("strategy", skill_id, dict.fromkeys([*NAMES, AGENT.id, *(item.id for item in listed)]))
        return by_id[normalise_name(skill_id)]

    def _find_named_strategy(self, name: str, terrain: Terrain | None, difficulty: str | None) -> Strategy:
        results = self.results
        is_covered = terrain is None or all(o.built_in and o.name in self.obstacle_names for o in terrain.obstacles)
        if results is None or not is_covered:
            results = self.evaluate(terrain)
        candidates = [
            c for c in results.candidates if terrain is None or c.obstacle in {o.name for o in terrain.obstacles}
        ]
        named = [c for c in sort_by_rank(candidates) if c.name == name]
        if not named:
            choices = ", ".join(dict.fromkeys([AGENT.id, *(c.name for c in candidates)]))
            location = f" on {terrain.name}" if terrain else ""
            raise InputError(f"{self.name} has no {name} strategy{location}; choose from {choices}")
        best = max(named, key=lambda c: (c.difficulty == difficulty, c.names[name]))
        skill = self._find_skill(best.id)._replace(obstacle=best.obstacle)
        terrain = terrain or self._get_default_terrain(best.obstacle)
        return Strategy(self.policy, skill, terrain, difficulty or best.difficulty)

    def _get_default_terrain(self, obstacle: str | None) -> Terrain:
        """Return a terrain of that obstacle alone; without one, the last terrain trained on."""
        matches = (o for terrain in self.terrains for o in terrain.obstacles if o.name == obstacle)
        return next((Terrain(o.name, (o,)) for o in matches), self.terrains[-1])

    def _validate_target(self, target: ArrayLike) -> np.ndarray:
        source, space = self.policy.source, self.policy.space
        if not (source.has_skills and source.tracks_targets):
            raise InputError(f"a {self.config.method} run takes no target descriptor; train with darl or qd")
        values = [parse_float("each number of a target", x, 0, 1) for x in np.ravel(target).tolist()]
        if len(values) != space.size:
            fields = ", ".join(contact.FIELDS) if space.describes_contacts else "those of your descriptor"
            raise InputError(f"a target is {space.size} numbers: {fields}")
        return np.pad(np.array(values, np.float32), (0, WIDTH - space.size))
