"""Collects one iteration's transitions from a batch of envs, and resets those that finish."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from darl_jax.algorithm.episode_sampler import EpisodeSampler
from darl_jax.algorithm.state import SearchState
from darl_jax.arrays import fold_selected, put, take
from darl_jax.env.state import EnvState, StepOutput
from darl_jax.physics.interface import Engine
from darl_jax.rl.networks import Weights
from darl_jax.rl.ppo import PPO, Transition


class Rollout(NamedTuple):
    """Arrays over [time, envs]."""

    observations: jax.Array
    transitions: Transition
    outputs: StepOutput


@dataclass(frozen=True, eq=False)
class RolloutCollector:
    sampler: EpisodeSampler
    engine: Engine
    ppo: PPO
    step_count: int

    def collect(
        self, weights: Weights, search: SearchState, states: EnvState, key: jax.Array
    ) -> tuple[EnvState, Rollout]:
        """Run `step_count` control steps from `states` [envs]. Return the final states and the rollout."""
        env, randomiser, networks = self.sampler.env, self.sampler.randomiser, self.ppo.networks

        def step(states: EnvState, key: jax.Array) -> tuple[EnvState, Rollout]:
            action_key, reset_key, noise_key, push_key, termination_key = jax.random.split(key, 5)
            observation = randomiser.add_observation_noise(jax.vmap(env.observe)(states), noise_key)
            features = networks.compute_features(weights, observation)
            action, log_prob = self.ppo.sample_actions(weights.params, features, action_key)
            states, output = env.step(self.engine, randomiser.apply_pushes(states, push_key), action, termination_key)
            states, final_value = self._reset_finished(weights, search, states, output, reset_key)
            transition = Transition(
                features, action, log_prob, output.reward, output.done, output.truncated * final_value
            )
            return states, Rollout(observation, transition, output)

        return jax.lax.scan(step, states, jax.random.split(key, self.step_count))

    def _reset_finished(
        self, weights: Weights, search: SearchState, states: EnvState, output: StepOutput, key: jax.Array
    ) -> tuple[EnvState, jax.Array]:
        """Return `states` with the finished envs reset, and the value [envs] of their final states.

        Doing this for every env would cost more than the rest of the task, so only the finished ones are gathered.
        """
        networks = self.ppo.networks

        def reset_chunk(carry: tuple[EnvState, jax.Array], rows: jax.Array) -> tuple[EnvState, jax.Array]:
            ended, keys = take(carry[0], rows), jax.vmap(jax.random.fold_in, (None, 0))(key, rows)
            features = networks.compute_features(weights, jax.vmap(self.sampler.env.observe)(ended))
            sample = jax.vmap(self.sampler.sample_next_episode, (None, 0, 0, 0))
            first_states = sample(search, ended, output.terminated[rows], keys)
            return put(carry, rows, (first_states, networks.compute_value(weights.params, features)))

        carry = states, jnp.zeros_like(output.reward)
        return fold_selected(reset_chunk, carry, output.done, get_reset_chunk_size(len(states.steps)))


def get_reset_chunk_size(env_count: int) -> int:
    """Return how many of `env_count` envs to reset at once: about as many as finish per step, early in training."""
    return max(8, env_count // 32)
