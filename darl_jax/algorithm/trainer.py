"""DARL as one pure step: rollout, diversity reward, PPO update, archive insertion and curriculum update."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from darl_jax.algorithm.curriculum import Curriculum
from darl_jax.algorithm.distillation import DistillationSampler
from darl_jax.algorithm.episode_sampler import EpisodeSampler
from darl_jax.algorithm.extensions import RewardFunction, make_skill_source, make_task_terms
from darl_jax.algorithm.factories import make_networks, make_robot, make_solver, resolve_config
from darl_jax.algorithm.methods import METHODS
from darl_jax.algorithm.metrics import Metrics, compute_metrics
from darl_jax.algorithm.rollout import RolloutCollector
from darl_jax.algorithm.skill_sources import SkillSource
from darl_jax.algorithm.state import SearchState, TrainState
from darl_jax.arrays import merge_leading
from darl_jax.config import Config
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.environment import Environment
from darl_jax.env.pose_banks import make_pose_banks
from darl_jax.env.randomisation import Randomiser
from darl_jax.env.state import Crossing, StepOutput
from darl_jax.env.term_types import TermTable
from darl_jax.physics.engines import make_engine
from darl_jax.qd.archive import Candidates, make_empty_archive, update_archive
from darl_jax.qd.emitter import Emitter
from darl_jax.rl.ppo import PPO
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.obstacles import MAX_DIFFICULTY
from darl_jax.terrain.terrain_file import load_terrains
from darl_jax.terrain.terrains import Terrain

AXIS = "envs"
REWARD_SCALE = 0.05  # keeps returns within a few units
DISTILLATION_ROWS = 64  # per minibatch
NORMALISER_STRIDE = 6  # adjacent time steps are highly correlated


class Trainer:
    """`init` and `step` are pure: jit them, scan them, or call them in your own loop.

    `terrains` replaces `config.terrain`. The other arguments are described in `algorithm.extensions.Extensions`.
    """

    def __init__(
        self,
        config: Config,
        terrains: Sequence[Terrain] | None = None,
        extra_reward: RewardFunction | None = None,
        descriptor: DescriptorSpace | None = None,
        *,
        extra_terms: TermTable | None = None,
        emitter: Emitter | None = None,
        skill_source: type[SkillSource] | None = None,
        curriculum: Curriculum | None = None,
    ):
        terms = make_task_terms(config, extra_reward, extra_terms)
        robot, space = make_robot(config), descriptor or CONTACT_SPACE
        self.config = config = resolve_config(config, robot)
        self.skills = make_skill_source(config, space, skill_source, emitter)
        self.curriculum = curriculum or Curriculum()
        courses = CourseGenerator(terrains or load_terrains(config.terrain), robot.length_scale)
        self.env = Environment(robot, courses, terms, space, config.control_period, self.skills.tracks_targets)
        self.networks = make_networks(config, robot, space)
        self.ppo = PPO(
            self.networks,
            config.epochs,
            config.minibatches,
            config.discount,
            config.gae_lambda,
            config.entropy_weight,
            config.target_kl,
            AXIS,
        )
        self.distillation = DistillationSampler(
            robot,
            self.networks,
            self.skills,
            self.curriculum,
            config.mature_at,
            config.imitation_weight,
            DISTILLATION_ROWS * config.minibatches,
        )
        solver = make_solver(config)
        self.engine = make_engine(config.physics, robot, solver, courses.boxes_in_reach)
        self.sampler = EpisodeSampler(
            self.env,
            self.skills,
            self.curriculum,
            self.distillation,
            Randomiser(robot, config.randomise, config.control_period),
            make_pose_banks(robot, solver.timestep),
            config.agent_share,
            config.mature_at,
        )
        self.collector = RolloutCollector(self.sampler, self.engine, self.ppo, config.unroll)
        self.mesh = Mesh(jax.devices(), (AXIS,))
        replicated: Any = PartitionSpec()
        sharded: Any = PartitionSpec(AXIS)
        self._specs = TrainState(replicated, replicated, envs=sharded, key=replicated, iteration=replicated)

    @property
    def sharding(self) -> TrainState:
        """The envs are sharded over the devices, and everything else is replicated."""
        return jax.tree.map(lambda spec: NamedSharding(self.mesh, spec), self._specs)

    def init_search(self) -> SearchState:
        """Return an empty archive and the initial levels."""
        centroids, kind_count = self.skills.tessellation.centroids, len(self.env.courses.kinds)
        skills = jax.tree.map(lambda x: jnp.stack([x] * kind_count), self.skills.init())
        levels = self.curriculum.init(kind_count, len(centroids))
        return SearchState(make_empty_archive(centroids, kind_count), levels, skills)

    def init(self, key: jax.Array, search: SearchState | None = None) -> TrainState:
        """Return the first state. Its episodes are sampled from `search`, by default `init_search()`."""
        key, learner_key, env_key = jax.random.split(key, 3)
        # The barrier stops XLA from spending seconds on constant-folding the empty archive into every sample.
        search = jax.lax.optimization_barrier(self.init_search() if search is None else search)
        envs = jax.vmap(self.sampler.sample_episode, (None, 0))(search, jax.random.split(env_key, self.config.num_envs))
        learner = self.ppo.init(learner_key, self.config.learning_rate)
        return TrainState(learner, search, envs, jax.random.key_data(key), jnp.int32(0))

    def step(self, state: TrainState, _: None = None) -> tuple[TrainState, Metrics]:
        """Run one iteration of `num_envs × unroll` env steps. The signature is the one that `lax.scan` takes."""
        specs = {"in_specs": (self._specs,), "out_specs": (self._specs, PartitionSpec())}
        return jax.shard_map(self._step, mesh=self.mesh, check_vma=False, **specs)(state)  # type: ignore[call-overload]

    def compile_step(self, state: TrainState) -> jax.stages.Compiled:
        """Return `step`, compiled for the shapes of `state`. A call donates the buffers of its argument."""
        return jax.jit(self.step, donate_argnums=0).lower(state).compile()

    def _step(self, state: TrainState) -> tuple[TrainState, Metrics]:
        key, step_key = jax.random.split(jax.random.wrap_key_data(state.key))
        device_key = jax.random.fold_in(step_key, jax.lax.axis_index(AXIS))
        rollout_key, distillation_key, update_key = jax.random.split(device_key, 3)
        weights, search = state.learner.weights, state.search

        envs, (observations, transitions, outputs) = self.collector.collect(weights, search, state.envs, rollout_key)
        bonus = self.compute_diversity_reward(search, outputs)
        learner, ppo_metrics = self.ppo.update(
            state.learner,
            transitions.replace(reward=REWARD_SCALE * (transitions.reward + bonus)),
            self.networks.compute_features(weights, jax.vmap(self.env.observe)(envs)),
            update_key,
            self.distillation.sample_batch(weights, search, observations, outputs, distillation_key)
            if self.skills.has_skills
            else None,
        )
        observations = merge_leading(observations[::NORMALISER_STRIDE])
        learner = learner.replace(weights=self.networks.update_normaliser(learner.weights, observations, AXIS))

        crossings = jax.lax.all_gather(merge_leading(outputs.crossing), AXIS, tiled=True)
        search = self.update_search(search, crossings)
        metrics = compute_metrics(self.env, search, outputs, crossings, AXIS) | ppo_metrics
        metrics["diversity_reward"] = jax.lax.pmean(bonus.mean(), AXIS)
        return TrainState(learner, search, envs, jax.random.key_data(key), state.iteration + 1), metrics

    def compute_diversity_reward(self, search: SearchState, outputs: StepOutput) -> jax.Array:
        """Return [time, envs]: `diversity_weight` × novelty × progress, so that standing still earns nothing."""
        if not METHODS[self.config.method].rewards_novelty:
            return jnp.zeros_like(outputs.reward)
        steps = merge_leading(outputs)
        novelty = self.skills.compute_novelty(
            search, steps.measured_descriptor, steps.crossing.kind, steps.crossing.command
        )
        # A segment's first few samples are far from any average, whatever the gait.
        novelty *= steps.ema_weight
        reward = novelty * jnp.maximum(steps.progress, 0) * (steps.is_conditioned & ~steps.terminations["divergence"])
        return self.config.diversity_weight * reward.reshape(outputs.reward.shape)

    def update_search(self, search: SearchState, crossings: Crossing) -> SearchState:
        """Return `search` after inserting `crossings` [n] into the archive, and updating the skills and levels."""
        candidates = Candidates(
            crossings.ended & crossings.command.is_conditioned,
            crossings.kind,
            crossings.command.target,
            crossings.descriptor,
            crossings.success,
            crossings.difficulty,
            crossings.speed,
        )
        unassisted = candidates.replace(valid=candidates.valid & ~crossings.is_assisted)
        archive = update_archive(search.archive, unassisted, MAX_DIFFICULTY)

        def update_skills(state: Any, repertoire: Any, kind: jax.Array) -> Any:
            of_kind = candidates.replace(valid=candidates.valid & (candidates.kind == kind))
            return self.skills.update(state, repertoire, of_kind)

        skills = jax.vmap(update_skills)(search.skills, archive, jnp.arange(len(search.levels)))
        return SearchState(archive, self.curriculum.update(search.levels, crossings), skills)
