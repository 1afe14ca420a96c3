"""Where commands come from: nowhere, a set of latent codes, or the archive."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from darl_jax.algorithm.state import SearchState
from darl_jax.arrays import take, update_moving_averages
from darl_jax.descriptors.space import WIDTH, DescriptorSpace
from darl_jax.env.state import SkillCommand
from darl_jax.qd.archive import Archive, Candidates, find_cells, get_occupied_mask
from darl_jax.qd.emitter import Emitter, MixtureEmitter
from darl_jax.qd.novelty import compute_nearest_distance
from darl_jax.qd.tessellation import Tessellation

# Each code is its own mirror image; otherwise the equivariant network would make two codes one behaviour.
LATENT_CODES = np.repeat(np.eye(8, 7, dtype=np.float32), [2, 2, 2, 1, 1, 1, 1], axis=1)
LATENT_DESCRIPTOR_DECAY = 0.9  # per successful crossing


class Skill(NamedTuple):
    """One behaviour of a trained network. The fields after `target` are set for elites only."""

    id: str
    target: np.ndarray | None  # [10]; None for the agent
    obstacle: str | None = None  # the kind that it was found on
    max_difficulty: float = np.inf  # that it crossed there
    descriptor: np.ndarray = np.zeros(WIDTH, np.float32)  # as achieved
    fitness: float = 0.0


AGENT = Skill("agent", None)


class Proposal(NamedTuple):
    target: jax.Array  # [10]
    level_index: ArrayLike  # the curriculum column, below the number of cells
    difficulty: ArrayLike = jnp.nan  # NaN leaves it to the curriculum


class SkillSource:
    """The interface of a source of commands. These defaults provide no skills, as `--method baseline` needs.

    All methods but `list_skills` are traced by JAX.
    """

    has_skills: ClassVar[bool] = False  # if false, every episode is the agent's
    tracks_targets: ClassVar[bool] = True  # if false, targets are arbitrary codes, which no term tracks or enforces

    def __init__(self, space: DescriptorSpace, tessellation: Tessellation):
        self.space, self.tessellation = space, tessellation

    def init(self) -> Any:
        """Return the source's state for one obstacle kind: a pytree of arrays."""
        return None

    def sample_command(
        self, search: SearchState, kind: jax.Array, contact_class: jax.Array, key: jax.Array
    ) -> Proposal:
        """Propose a target for an obstacle of `kind`, in an episode that was sampled for `contact_class`."""
        return Proposal(jnp.zeros(WIDTH), 0)

    def update(self, state: Any, repertoire: Archive, candidates: Candidates) -> Any:
        """Return one kind's `state` after an iteration. The valid `candidates` are that kind's finished crossings."""
        return state

    def compute_novelty(
        self, search: SearchState, descriptors: jax.Array, kinds: jax.Array, commands: SkillCommand
    ) -> jax.Array:
        """Return [n]: the distance from `descriptors` [n, 10] to the skills known on `kinds` [n]."""
        return jnp.zeros(len(kinds))

    def select_teachers(self, search: SearchState) -> tuple[jax.Array, jax.Array]:
        """Return each kind's best target [kinds, 10], and the difficulty [kinds] that it crosses."""
        return jnp.zeros((len(search.levels), WIDTH)), jnp.zeros(len(search.levels))

    def get_level_mask(self, contact_class: jax.Array) -> ArrayLike:
        """Return [cells]: the curriculum columns that `sample_command` can propose for `contact_class`."""
        return self.tessellation.cell_classes == contact_class

    def list_skills(self, archive: Archive, obstacle_names: Sequence[str]) -> list[Skill]:
        """Return the skills to evaluate besides the agent. `archive` holds NumPy arrays."""
        return []


class ArchiveSkills(SkillSource):
    """Targets are descriptors, which an `Emitter` proposes from the obstacle's repertoire."""

    has_skills = True

    def __init__(self, space: DescriptorSpace, tessellation: Tessellation, emitter: Emitter | None = None):
        super().__init__(space, tessellation)
        self.emitter = emitter or MixtureEmitter()

    def init(self) -> Any:
        return self.emitter.init()

    def sample_command(
        self, search: SearchState, kind: jax.Array, contact_class: jax.Array, key: jax.Array
    ) -> Proposal:
        state, repertoire = take((search.skills, search.archive), kind)
        target, difficulty = self.emitter.emit(state, repertoire, self.tessellation, contact_class, key)
        return Proposal(target, find_cells(search.archive, target[None])[0], difficulty)

    def update(self, state: Any, repertoire: Archive, candidates: Candidates) -> Any:
        return self.emitter.update(state, repertoire, candidates)

    def compute_novelty(
        self, search: SearchState, descriptors: jax.Array, kinds: jax.Array, commands: SkillCommand
    ) -> jax.Array:
        """Return the distance to the nearest elite or mirror image of one."""
        known, occupied = search.archive.descriptors, get_occupied_mask(search.archive)
        known = jnp.concatenate([known, self.space.mirror(known)], 1)
        return compute_nearest_distance(descriptors, kinds, known, jnp.tile(occupied, (1, 2))[kinds])

    def select_teachers(self, search: SearchState) -> tuple[jax.Array, jax.Array]:
        archive = search.archive
        best = jnp.arange(len(search.levels)), archive.fitnesses[..., 0].argmax(1)
        return archive.genotypes[best], archive.extra_scores["max_difficulty"][best] * get_occupied_mask(archive)[best]

    def list_skills(self, archive: Archive, obstacle_names: Sequence[str]) -> list[Skill]:
        return [
            Skill(
                format_elite_id(obstacle_names[kind], cell),
                archive.genotypes[kind, cell],
                obstacle_names[kind],
                archive.extra_scores["max_difficulty"][kind, cell],
                archive.descriptors[kind, cell],
                archive.fitnesses[kind, cell, 0],
            )
            for kind, cell in np.argwhere(get_occupied_mask(archive)).tolist()
        ]


class LatentSkills(SkillSource):
    """Targets are `LATENT_CODES`. The state [codes, 10] is a moving average of what each code achieved."""

    has_skills, tracks_targets = True, False

    def init(self) -> jax.Array:
        return jnp.zeros((len(LATENT_CODES), WIDTH))

    def sample_command(
        self, search: SearchState, kind: jax.Array, contact_class: jax.Array, key: jax.Array
    ) -> Proposal:
        index = jax.random.randint(key, (), 0, len(LATENT_CODES))
        return Proposal(jnp.asarray(LATENT_CODES)[index], index)

    def update(self, state: jax.Array, repertoire: Archive, candidates: Candidates) -> jax.Array:
        has_code = (LATENT_CODES[:, None] == candidates.target).all(-1)
        mask = has_code & candidates.valid & candidates.success
        return update_moving_averages(state, candidates.descriptor, mask, LATENT_DESCRIPTOR_DECAY)

    def compute_novelty(
        self, search: SearchState, descriptors: jax.Array, kinds: jax.Array, commands: SkillCommand
    ) -> jax.Array:
        """Return the distance to the other codes' descriptors, with left and right averaged.

        A code's episodes favour either side at random, so its mean is symmetric. Without the averaging, one asymmetric
        gait would be far from every code's mean, and all codes would be rewarded for sharing it.
        """
        symmetric, known = ((x + self.space.mirror(x)) / 2 for x in (descriptors, search.skills))
        is_other = jnp.arange(len(LATENT_CODES)) != commands.level_index[:, None]
        return compute_nearest_distance(symmetric, kinds, known, is_other)

    def select_teachers(self, search: SearchState) -> tuple[jax.Array, jax.Array]:
        levels = search.levels[:, : len(LATENT_CODES)]
        return jnp.asarray(LATENT_CODES)[levels.argmax(1)], levels.max(1)

    def get_level_mask(self, contact_class: jax.Array) -> ArrayLike:
        return np.arange(len(self.tessellation.centroids)) < len(LATENT_CODES)

    def list_skills(self, archive: Archive, obstacle_names: Sequence[str]) -> list[Skill]:
        return [Skill(f"latent-{index}", code) for index, code in enumerate(LATENT_CODES)]


def format_elite_id(obstacle: str, cell: int) -> str:
    """Return the ID by which `evaluate` lists the elite in `cell` of an obstacle's repertoire."""
    return f"{obstacle}-{cell}"
