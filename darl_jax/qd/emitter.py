"""Emitters: they propose the target for an obstacle from that obstacle's repertoire."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from darl_jax.qd.archive import Archive, Candidates, get_occupied_mask, remove_speed_bonus
from darl_jax.qd.tessellation import Tessellation


class Emission(NamedTuple):
    target: jax.Array  # [width]
    difficulty: ArrayLike = jnp.nan  # at which to evaluate the target; NaN leaves it to the curriculum


class Emitter(ABC):
    """All methods are traced by JAX, and work on the repertoire of one obstacle kind."""

    def init(self) -> Any:
        """Return the emitter's state for one repertoire: a pytree of arrays, which checkpoints include."""
        return None

    @abstractmethod
    def emit(
        self, state: Any, repertoire: Archive, tessellation: Tessellation, descriptor_class: jax.Array, key: jax.Array
    ) -> Emission:
        """Propose one target.

        Args:
            state: this repertoire's emitter state.
            repertoire: a QDax `MapElitesRepertoire`, with targets as genotypes.
            tessellation: its cells.
            descriptor_class: the class that the episode was sampled for, which the target should have.
            key: a random key.
        """

    def update(self, state: Any, repertoire: Archive, candidates: Candidates) -> Any:
        """Return the state after an iteration. `repertoire` already includes the valid `candidates`."""
        return state


@dataclass(frozen=True)
class MixtureEmitter(Emitter):
    """Re-evaluates an elite, mutates one by Iso+LineDD (Vassiliades and Mouret 2018), or samples a random cell."""

    reevaluation_probability: float = 0.25
    mutation_probability: float = 0.2
    isotropic_std: float = 0.06
    line_std: float = 0.2
    empty_cell_weight: float = 3.0  # relative to an occupied cell

    def emit(
        self, state: None, repertoire: Archive, tessellation: Tessellation, descriptor_class: jax.Array, key: jax.Array
    ) -> Emission:
        mode_key, elite_key, noise_key, cell_key, sample_key = jax.random.split(key, 5)
        occupied = get_occupied_mask(repertoire)
        eligible = occupied & (tessellation.classify(repertoire.genotypes) == descriptor_class)
        parent, mate = jax.random.choice(elite_key, len(eligible), (2,), p=eligible + 1e-9)
        genotype, achieved = repertoire.genotypes[parent], repertoire.descriptors[parent]

        noise, line = jax.random.normal(noise_key, (len(achieved) + 1,)), repertoire.descriptors[mate] - achieved
        mutant = jnp.clip(achieved + self.isotropic_std * noise[1:] + self.line_std * noise[0] * line, 0, 1)
        mutant = tessellation.project(mutant, genotype)

        weights = (tessellation.cell_classes == descriptor_class) * jnp.where(occupied, 1, self.empty_cell_weight)
        cell = jax.random.choice(cell_key, len(weights), p=weights)
        sample_index = jax.random.randint(sample_key, (), 0, tessellation.samples.shape[1])
        sample = jnp.asarray(tessellation.samples)[cell, sample_index]

        mode = jnp.where(eligible[parent], jax.random.uniform(mode_key), 1)
        reevaluates = mode < self.reevaluation_probability
        mutates = mode < self.reevaluation_probability + self.mutation_probability
        # At its cell's curriculum level, an elite that crosses only small obstacles would be evicted.
        difficulty = remove_speed_bonus(repertoire.extra_scores["max_difficulty"][parent])
        target = jnp.select([reevaluates, mutates], [genotype, mutant], sample)
        return Emission(target, jnp.where(reevaluates, difficulty, jnp.nan))
