"""The state that training carries from one iteration to the next."""

from typing import Any

import jax
from flax import struct

from darl_jax.env.state import EnvState
from darl_jax.qd.archive import Archive
from darl_jax.rl.ppo import PpoState


class SearchState(struct.PyTreeNode):
    """What decides the next episodes. Every leaf has the obstacle kinds as its leading axis."""

    archive: Archive
    levels: jax.Array  # [kinds, cells + 1], the curriculum's; the last column is the agent's
    skills: Any  # the state of the `SkillSource`


class TrainState(struct.PyTreeNode):
    learner: PpoState
    search: SearchState
    envs: EnvState
    key: jax.Array
    iteration: jax.Array  # env steps would overflow 32 bits, so the host counts them
