"""The curriculum over obstacle difficulty.

There is one level per obstacle kind and cell: success of fast gaits must not raise the difficulty sampled for slow
ones. The last column is the agent's.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from darl_jax.env.state import Crossing
from darl_jax.env.terms import LARGE_DIFFICULTY
from darl_jax.terrain.obstacles import MAX_DIFFICULTY

AGENT_LEVEL = -1
PHASE_RAMP = 0.1  # the rise of the agent's mean level over which the late phase comes in


@dataclass(frozen=True)
class Curriculum:
    """Set its fields, or subclass it. All methods are traced by JAX. `levels` is [kinds, cells + 1]."""

    min_level: float = 0.05
    frontier_range: tuple[float, float] = (0.9, 1.15)  # factors on the level
    review_range: tuple[float, float] = (0.25, 0.9)
    frontier_probability: float = 0.7
    mastered_frontier_probability: float = 0.5  # once the level is past hard
    promotion: float = 0.025  # with `demotion`, it balances just above 50% success
    demotion: float = 0.028
    # Above this difficulty, a feet-only crossing promotes only if it is within `max_gait_error` of its target.
    # Otherwise every gait would converge to the one that crosses most.
    strict_difficulty: float = LARGE_DIFFICULTY
    max_gait_error: float = 0.35

    def init(self, kind_count: int, cell_count: int) -> jax.Array:
        """Return the initial levels."""
        return jnp.full((kind_count, cell_count + 1), self.min_level, jnp.float32)

    def sample_difficulty(self, level: jax.Array, key: jax.Array) -> jax.Array:
        """Return a difficulty near the scalar `level`, or sometimes a lower one, against forgetting."""
        choice, position = jax.random.uniform(key, (2,))
        is_mastered = level > 1
        at_frontier = choice < jnp.where(is_mastered, self.mastered_frontier_probability, self.frontier_probability)
        low, high = jnp.where(at_frontier, jnp.array(self.frontier_range), jnp.array(self.review_range))
        position *= jnp.where(is_mastered & ~at_frontier, position, 1)  # the smallest differ most from the frontier
        return level * (low + position * (high - low))

    def update(self, levels: jax.Array, crossings: Crossing) -> jax.Array:
        """Return `levels` moved by the mean result of the `crossings` [n] that ended at each level's frontier.

        A failure beyond the frontier does not count, nor does an assisted start of the agent.
        """
        index, difficulty = (crossings.kind, crossings.command.level_index), crossings.difficulty
        is_off_target = (difficulty > self.strict_difficulty) & (crossings.gait_error > self.max_gait_error)
        success, (low, high) = crossings.success & ~is_off_target, self.frontier_range
        counts = crossings.ended & (difficulty >= 0.95 * low * levels[index])
        counts &= success | (difficulty <= 1.1 * high * levels[index])
        counts &= crossings.command.is_conditioned | ~crossings.is_assisted
        level_deltas = jnp.zeros_like(levels).at[index].add(counts * jnp.where(success, self.promotion, -self.demotion))
        sample_counts = jnp.zeros_like(levels).at[index].add(counts.astype(jnp.float32))
        return jnp.clip(levels + level_deltas / jnp.maximum(sample_counts, 1), self.min_level, MAX_DIFFICULTY)

    def compute_sampling_weights(self, levels: jax.Array, columns: jax.Array, phase_progress: jax.Array) -> jax.Array:
        """Return a weight [kinds] with mean 1 for sampling obstacles.

        Early, it is high where the agent's level is low. Late, it is high where the levels are low in `columns`
        [cells + 1], those that the episode can use.
        """
        early = (levels[:, AGENT_LEVEL] + 0.1) ** -1.5
        late = jnp.maximum(MAX_DIFFICULTY - levels.mean(1, where=columns), 0) + 0.1
        return (1 - phase_progress) * early / early.mean() + phase_progress * late / late.mean()


def compute_phase_progress(levels: jax.Array, start_level: float) -> jax.Array:
    """Return 0 until the agent's mean level passes `start_level`, then a value that rises to 1."""
    return jnp.clip((levels[:, AGENT_LEVEL].mean() - start_level) / PHASE_RAMP, 0, 1)
