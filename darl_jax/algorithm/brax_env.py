"""The agent's task as a Brax environment, for other algorithms."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from darl_jax._vendors import BraxBase, BraxState
from darl_jax.algorithm.extensions import make_task_terms
from darl_jax.algorithm.factories import make_robot, make_solver, resolve_config
from darl_jax.algorithm.rollout import get_reset_chunk_size
from darl_jax.arrays import fold_selected, merge_leading, put, take
from darl_jax.config import Config
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.env.environment import Environment
from darl_jax.env.initial_states import sample_standing_state
from darl_jax.env.observations import make_observation_mirror
from darl_jax.env.randomisation import Randomiser
from darl_jax.env.state import EnvState, SkillCommand
from darl_jax.errors import resolve_choice
from darl_jax.physics.engines import make_engine
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.obstacles import DIFFICULTIES
from darl_jax.terrain.terrain_file import load_terrains
from darl_jax.terrain.terrains import Terrain

AUTO_RESET_KEYS = ("first_pipeline_state", "first_obs")


@jax.tree_util.register_pytree_node_class
class _Info(dict):
    """`State.info`, which broadcasts each assigned scalar over the batch.

    Brax's `EpisodeWrapper` sizes its entries by `rng.shape[:-1]`, which drops the batch axis of typed keys.
    """

    def __setitem__(self, name: str, value: Any) -> None:
        shape = jnp.shape(self["time_out"])
        super().__setitem__(name, jax.tree.map(lambda x: x if jnp.ndim(x) else jnp.broadcast_to(x, shape), value))

    def tree_flatten(self) -> tuple[list[dict], None]:
        return [dict(self)], None

    @classmethod
    def tree_unflatten(cls, _: None, children: list[dict]) -> "_Info":
        return cls(*children)


class BraxEnv(BraxBase):
    """The agent's task at one difficulty, from a standing start. `pipeline_state` is the whole `EnvState`.

    Args:
        config: the robot, terrain, terms, engine and domain randomisation.
        difficulty: "easy", "medium" or "hard".
        terrain: replaces `config.terrain`.
    """

    def __init__(self, config: Config | None = None, difficulty: str = "easy", terrain: Terrain | None = None):
        config = config or Config()
        robot = make_robot(config)
        self._config = config = resolve_config(config, robot, device_count=1)
        courses = CourseGenerator([terrain] if terrain else load_terrains(config.terrain), robot.length_scale)
        self.environment = Environment(robot, courses, make_task_terms(config), CONTACT_SPACE, config.control_period)
        self._difficulty = DIFFICULTIES[resolve_choice("difficulty", difficulty, DIFFICULTIES)]
        engine = make_engine(config.physics, robot, make_solver(config), courses.boxes_in_reach)
        self._randomiser = Randomiser(robot, config.randomise, config.control_period)
        self._step_physics = _batch_under_vmap(engine.step)
        self._replace_starts = _batch_under_vmap(self._replace_starts_in_batch)

    def reset(self, rng: jax.Array) -> BraxState:
        """Return the first state of an episode. `rng` is a typed key, or its raw data."""
        key, start_key = jax.random.split(jax.random.key_data(rng))
        zero = jnp.float32(0)
        info = _Info(time_out=zero, descriptor=jnp.zeros(CONTACT_SPACE.size), key=key)
        return BraxState(*self._sample_start(start_key), zero, zero, {"progress": zero, "goal": zero}, info)

    def step(self, state: BraxState, action: jax.Array) -> BraxState:
        """Advance one env by one control period with `action` [joints]."""
        env, info = self.environment, _Info(state.info)
        key, push_key, termination_key, noise_key, start_key = jax.random.split(info["key"], 5)
        previous = self._randomiser.apply_pushes(state.pipeline_state, push_key)
        body, readings = self._step_physics(previous.body, env.compute_physics_input(previous, action))
        current, output = env.advance(previous, action, body, readings, termination_key)
        info.update(time_out=jnp.float32(output.truncated), descriptor=output.crossing.descriptor, key=key)
        if AUTO_RESET_KEYS[0] in info:
            # Brax's auto-reset restores these entries, so each episode's first step replaces them with a new start.
            start = self._replace_starts(tuple(map(info.get, AUTO_RESET_KEYS)), previous.steps == 0, start_key)
            info.update(zip(AUTO_RESET_KEYS, start, strict=True))
        return state.replace(
            pipeline_state=current,
            obs=self._randomiser.add_observation_noise(env.observe(current), noise_key),
            reward=output.reward,
            done=jnp.float32(output.done),
            metrics=state.metrics | {"progress": output.progress, "goal": jnp.float32(output.reached_goal)},
            info=info,
        )

    def _sample_start(self, key: jax.Array) -> tuple[EnvState, jax.Array]:
        """Return the first state and observation of an episode."""
        layout_key, course_key, pose_key, dynamics_key, noise_key = jax.random.split(key, 5)
        env, courses = self.environment, self.environment.courses
        kinds = courses.sample_layout(layout_key, jnp.ones(len(courses.kinds)))
        course = courses.build(course_key, kinds, jnp.full(len(kinds), self._difficulty, jnp.float32))
        initial = sample_standing_state(env.robot, pose_key, **env.terms["standing"].params)
        state = env.reset(course, SkillCommand.make_unconditioned(len(kinds)), initial)
        state = self._randomiser.randomise_dynamics(state, dynamics_key)
        return state, self._randomiser.add_observation_noise(env.observe(state), noise_key)

    def _replace_starts_in_batch(self, starts: Any, mask: jax.Array, keys: jax.Array) -> Any:
        def replace_chunk(starts: Any, rows: jax.Array) -> Any:
            return put(starts, rows, jax.vmap(self._sample_start)(keys[rows]))

        return fold_selected(replace_chunk, starts, mask, get_reset_chunk_size(len(mask)))

    @property
    def observation_size(self) -> int:
        return len(make_observation_mirror(self.environment.robot))

    @property
    def action_size(self) -> int:
        return self.environment.robot.num_joints

    @property
    def backend(self) -> str:
        return self._config.physics


def _batch_under_vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `function` of a batch into a function of one env, which `jax.vmap` turns back into a single call."""
    batched = custom_vmap(lambda *inputs: function(*inputs))

    @batched.def_vmap
    def call_merged(size: int, is_mapped: list, *inputs: Any) -> tuple[Any, Any]:
        broadcast = jax.tree.map(
            lambda x, has_axis: x if has_axis else jax.lax.broadcast(x, [size]), list(inputs), list(is_mapped)
        )
        outputs = jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), batched(*merge_leading(broadcast)))
        return outputs, jax.tree.map(lambda _: True, outputs)

    return lambda *inputs: take(batched(*take(inputs, np.newaxis)), 0)
