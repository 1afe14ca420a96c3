"""Runs episodes in reference physics: mean actions, a standing start, no assistance."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm.auto import tqdm

from darl_jax.arrays import select, take
from darl_jax.descriptors.space import WIDTH
from darl_jax.env.environment import Environment, compute_time_limit
from darl_jax.env.initial_states import STANDING_NOISE, sample_standing_state
from darl_jax.env.state import EnvState, SkillCommand
from darl_jax.evaluation.episode import Episode, Trace
from darl_jax.evaluation.pool import EvaluationState, run_pool
from darl_jax.evaluation.success import SuccessTracker
from darl_jax.physics.interface import Engine, PhysicsState, Readings
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.physics.scene import make_reference_solver
from darl_jax.physics.sensors import read_sensors
from darl_jax.progress import make_progress_bar
from darl_jax.rl.networks import Networks, Weights
from darl_jax.terrain.obstacles import Obstacle

BATCH_SIZE, CHUNK_STEPS = 64, 10  # episodes at once; control steps per dispatch
SEED_BLOCK = 256  # seeds are drawn in whole blocks, so that they do not depend on `BATCH_SIZE`
PROGRESS_DELAY = 3.0  # s
EVALUATION_STREAM = 0x7E57  # separates these seeds from training's


class EpisodeSpec(NamedTuple):
    obstacles: tuple[Obstacle, ...]
    difficulty: float
    target: np.ndarray | None = None  # without one, the agent acts


def move_to_cpu[Tree](tree: Tree) -> Tree:
    """Return `tree` on the CPU, where reference physics runs and matrix products have full precision."""
    return jax.device_put(tree, jax.local_devices(backend="cpu")[0])


class EpisodeRunner:
    """`env` must have the terms of `make_evaluation_terms`. `engine` replaces reference physics."""

    def __init__(self, env: Environment, networks: Networks, weights: Weights, seed: int, engine: Engine | None = None):
        self.env, self.networks, self.weights = env, networks, move_to_cpu(weights)
        self.solver = make_reference_solver(env.control_period)
        self._rng, self._progress = _make_generator(seed), tqdm(disable=True)
        get_engine = functools.cache(lambda: engine or MujocoEngine(env.robot, self.solver, env.courses.boxes_in_reach))
        self._reset = jax.jit(jax.vmap(self._reset_one))
        self._run_chunk = jax.jit(lambda weights, states: self._simulate_chunk(get_engine(), weights, states))
        # The two halves of one env's control step, for a caller that runs the physics itself.
        self.compute_control, self.advance_with_sensors = (
            jax.jit(self._compute_control),
            jax.jit(self._advance_with_sensors),
        )

    def reseed(self, seed: int) -> "EpisodeRunner":
        """Return a runner with another `seed`, which shares this one's compiled functions."""
        runner = copy.copy(self)
        runner._rng = _make_generator(seed)
        return runner

    @contextlib.contextmanager
    def show_progress(self, description: str) -> Iterator[None]:
        """Count the finished episodes on standard error, once they have taken a few seconds."""
        with make_progress_bar(desc=description, unit=" episodes", delay=PROGRESS_DELAY, leave=False) as self._progress:
            yield

    def sample_layout(self, layouts: Sequence[tuple[Obstacle, ...]]) -> tuple[Obstacle, ...]:
        """Return one of `layouts`, uniformly."""
        return layouts[int(self._rng.integers(len(layouts)))]

    def run(self, specs: Sequence[EpisodeSpec]) -> Iterator[Episode]:
        """Yield one episode per spec, in order, each from a new random start."""
        seeds = self._sample_seeds(math.ceil(len(specs) / SEED_BLOCK) * SEED_BLOCK)
        run_chunk = functools.partial(self._run_chunk, self.weights)
        results = run_pool(self._generate_first_states(specs, seeds), run_chunk, BATCH_SIZE)
        for spec, (state, trace) in zip(specs, results, strict=True):
            self._progress.update()
            yield Episode(
                self.env.robot, state.env.course, spec.obstacles, trace, state.tracker, self.env.control_period
            )

    def reset(self, specs: Sequence[EpisodeSpec], seeds: np.ndarray | None = None) -> EvaluationState:
        """Return the first states [len(specs)] of new episodes. `seeds` [len(specs), 2] replaces the runner's."""
        courses = self.env.courses
        targets = np.zeros((len(specs), courses.max_obstacle_count, WIDTH), np.float32)
        is_conditioned = np.zeros(targets.shape[:2], bool)
        for row, spec in enumerate(specs):
            if spec.target is not None:
                targets[row], is_conditioned[row] = spec.target, True
        return self._reset(
            move_to_cpu(self._sample_seeds(len(specs)) if seeds is None else seeds),
            np.stack([courses.encode_layout(spec.obstacles) for spec in specs]),
            np.array([[spec.difficulty] * courses.max_obstacle_count for spec in specs], np.float32),
            SkillCommand(targets, is_conditioned, np.zeros(is_conditioned.shape, np.int32)),  # type: ignore[arg-type]
        )

    def compute_action(self, weights: Weights, state: EnvState) -> jax.Array:
        """Return the mean action [joints] in one env."""
        return self.networks.compute_mean_action(weights, self.env.observe(state))

    def advance(
        self, state: EvaluationState, action: jax.Array, body: PhysicsState, readings: Readings
    ) -> tuple[EvaluationState, Trace]:
        """Complete one env's control step, as `Environment.advance` does. A finished episode keeps its state."""
        env, output = self.env.advance(state.env, action, body, readings)
        tracker = state.tracker.update(
            env.pelvis[0], output.terminations, env.course.goal, compute_time_limit(env.course), self.env.control_period
        )
        trace = Trace(
            qpos=body.qpos,
            contact_statistics=output.contact_statistics,
            descriptor_statistics=output.descriptor_statistics,
            contact_height=readings.contact_height,
            peak_load=readings.load.max(0),
            power=jnp.abs(readings.torque * body.qvel[6:]).sum(),
            slip=readings.slip,
        )
        return select(state.tracker.done, state, EvaluationState(env, tracker)), trace

    def _compute_control(self, weights: Weights, state: EvaluationState) -> tuple[jax.Array, jax.Array]:
        action = self.compute_action(weights, state.env)
        return action, self.env.compute_physics_input(state.env, action).ctrl

    def _advance_with_sensors(
        self, state: EvaluationState, action: jax.Array, body: PhysicsState, *fields: jax.Array
    ) -> tuple[EvaluationState, Trace]:
        return self.advance(state, action, body, read_sensors(self.env.robot, *fields))

    def _sample_seeds(self, count: int) -> np.ndarray:
        return self._rng.integers(2**32, size=(count, 2), dtype=np.uint32)

    def _reset_one(
        self, seed: jax.Array, kinds: jax.Array, difficulty: jax.Array, commands: SkillCommand
    ) -> EvaluationState:
        course_key, pose_key = jax.random.split(jax.random.wrap_key_data(seed))
        course = self.env.courses.build(course_key, kinds, difficulty)
        initial = sample_standing_state(self.env.robot, pose_key, **STANDING_NOISE)
        return EvaluationState(self.env.reset(course, commands, initial), SuccessTracker.init())

    def _simulate_chunk(
        self, engine: Engine, weights: Weights, states: EvaluationState
    ) -> tuple[EvaluationState, Trace]:
        def step(states: EvaluationState, _: None) -> tuple[EvaluationState, Trace]:
            actions = jax.vmap(self.compute_action, (None, 0))(weights, states.env)
            inputs = jax.vmap(self.env.compute_physics_input)(states.env, actions).replace(active=~states.tracker.done)
            return jax.vmap(self.advance)(states, actions, *engine.step(states.env.body, inputs))

        return jax.lax.scan(step, states, length=CHUNK_STEPS)

    def _generate_first_states(self, specs: Sequence[EpisodeSpec], seeds: np.ndarray) -> Iterator[EvaluationState]:
        for first in range(0, len(specs), BATCH_SIZE):
            indices = np.minimum(first + np.arange(BATCH_SIZE), len(specs) - 1)
            states = jax.device_get(self.reset([specs[index] for index in indices.tolist()], seeds[indices]))
            yield from (take(states, row) for row in range(min(BATCH_SIZE, len(specs) - first)))


def _make_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([EVALUATION_STREAM, seed])
