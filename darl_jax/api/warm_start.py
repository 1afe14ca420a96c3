"""`--init`: a new run that starts from what another has learned."""

import dataclasses

import jax
import numpy as np

from darl_jax.algorithm.factories import make_robot
from darl_jax.algorithm.state import SearchState, TrainState
from darl_jax.algorithm.trainer import Trainer
from darl_jax.api.run import Run
from darl_jax.config.settings import Config
from darl_jax.errors import InputError
from darl_jax.rl.ppo import MAX_ENTROPY_STD
from darl_jax.storage.checkpoints import flatten_tree, unflatten_tree

FINE_TUNING_LEARNING_RATE = 2e-4  # a new optimiser at the usual initial rate would destroy the weights


def inherit_config(config: Config, parent: Run) -> Config:
    """Return `config` with the network, archive size and robot of `parent`, where it leaves them open.

    Raises:
        InputError: an explicit setting does not fit the parent's weights or archive.
    """
    inherited = {name: getattr(parent.config, name) for name in ("encoder", "archive_cells", "control_period")}
    config = config.fill_auto(hidden=parent.config.hidden, learning_rate=FINE_TUNING_LEARNING_RATE, **inherited)
    for name in ("encoder", "archive_cells"):
        if getattr(config, name) != inherited[name]:
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"--init needs the {name} of {parent.name}, {inherited[name]}; leave out {flag} or --init")
    widths = parent.config.hidden
    if len(config.hidden) != len(widths) or any(np.less(config.hidden, widths)):
        raise InputError(
            f"--init needs hidden layers as many and as wide as {parent.name}'s, {widths}; leave out --hidden"
        )
    if not config.robot:
        # Overrides apply in order, so the explicit ones win.
        parts, pairs = parent.config.parts + config.parts, parent.config.mirror + config.mirror
        config = dataclasses.replace(config, robot=parent.config.robot, parts=parts, mirror=pairs)
    mirror, parent_mirror = make_robot(config).joint_mirror, parent.robot.joint_mirror
    if not np.array_equal([mirror.permutation, mirror.sign], [parent_mirror.permutation, parent_mirror.sign]):
        raise InputError(
            f"--init needs a robot with the joints and mirror pairs of {parent.name}'s; "
            "leave out --robot and --mirror, or --init"
        )
    return config


def inherit_state(trainer: Trainer, parent: Run) -> TrainState:
    """Return the trainer's first state, with the weights, archive and levels of `parent`, as NumPy arrays."""
    state = jax.jit(trainer.init)(jax.random.key(trainer.config.seed), inherit_search(trainer, parent))
    return inherit_weights(jax.device_get(state), parent)


def inherit_search(trainer: Trainer, parent: Run) -> SearchState:
    """Return the trainer's initial search state, with the parent's rows for the built-in obstacles that both have."""
    search = jax.jit(trainer.init_search)()
    arrays = {key: value.copy() for key, value in flatten_tree(search).items()}
    if (
        type(trainer.skills) is type(parent.skill_source)
        and "skill_source" not in parent.directory.manifest.from_python
    ):
        inherited = flatten_tree(parent.search)
        for index, kind in enumerate(trainer.env.courses.kinds):
            if kind.built_in and kind.name in parent.obstacle_names:
                for key in arrays.keys() & inherited.keys():
                    arrays[key][index] = inherited[key][parent.obstacle_names.index(kind.name)]
    return unflatten_tree(search, arrays)


def inherit_weights(state: TrainState, parent: Run) -> TrainState:
    """Return `state` with the weights of `parent`, widened to its own layers."""
    weights = jax.tree.map(_widen_layer, parent.weights, state.learner.weights)
    actor = weights.params["actor"]["params"]
    actor["log_std"] = np.minimum(actor["log_std"], np.log(np.float32(MAX_ENTROPY_STD)))
    return state.replace(learner=state.learner.replace(weights=weights))


def _widen_layer(learned: jax.Array, initial: jax.Array) -> np.ndarray:
    """Embed `learned` in `initial`. Weights from new units to old ones are zero, so the policy is unchanged."""
    old_block, widened = tuple(slice(size) for size in np.shape(learned)), np.array(initial)
    widened.T[old_block[-1:]] = 0
    widened[old_block] = learned
    return widened
