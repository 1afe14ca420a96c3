"""The parts of training that a user can replace from Python. A run stores their names, never their code."""

from collections.abc import Callable
from typing import TypedDict

import jax

from darl_jax.algorithm.curriculum import Curriculum
from darl_jax.algorithm.methods import METHODS
from darl_jax.algorithm.skill_sources import ArchiveSkills, SkillSource
from darl_jax.config import Config
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.state import EnvState
from darl_jax.env.term_types import RewardTerm, Term, TermTable
from darl_jax.env.terms import make_terms
from darl_jax.errors import InputError
from darl_jax.physics.interface import Readings
from darl_jax.qd.emitter import Emitter

type RewardFunction = Callable[[EnvState, Readings], jax.Array]


class Extensions(TypedDict, total=False):
    """Keyword arguments of `train` and `resume`."""

    extra_reward: RewardFunction | None  # a short form of one `RewardTerm`, named `extra_reward`
    extra_terms: TermTable | None  # added to the table of terms
    descriptor: DescriptorSpace | None  # replaces the contact descriptor
    emitter: Emitter | None  # replaces the archive's `MixtureEmitter`
    skill_source: type[SkillSource] | None  # replaces the method's
    curriculum: Curriculum | None


def make_task_terms(
    config: Config, extra_reward: RewardFunction | None = None, extra_terms: TermTable | None = None
) -> dict[str, Term]:
    """Return the table of terms of `config`, with a user's additions."""
    terms = dict(extra_terms or {})
    if extra_reward:
        terms["extra_reward"] = RewardTerm(lambda context: extra_reward(context.state, context.readings))
    return make_terms(config.task, config.terms, terms)


def make_skill_source(
    config: Config, space: DescriptorSpace, source_type: type[SkillSource] | None = None, emitter: Emitter | None = None
) -> SkillSource:
    """Return an instance of `source_type`, by default that of `config.method`, with `config.archive_cells` cells."""
    source_type = source_type or METHODS[config.method].skill_source
    tessellation = space.make_tessellation(config.archive_cells)
    if emitter is None:
        return source_type(space, tessellation)
    if not issubclass(source_type, ArchiveSkills):
        raise InputError(f"an `emitter` needs the archive's targets; use method darl or qd, not {config.method}")
    return source_type(space, tessellation, emitter)
