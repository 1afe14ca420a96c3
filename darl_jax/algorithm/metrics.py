"""The metrics of one training iteration."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from darl_jax.algorithm.curriculum import AGENT_LEVEL
from darl_jax.algorithm.state import SearchState
from darl_jax.arrays import masked_mean
from darl_jax.descriptors import contact
from darl_jax.env.environment import Environment
from darl_jax.env.state import Crossing, StepOutput
from darl_jax.qd.archive import compute_qd_metrics, get_occupied_mask

type Metrics = dict[str, Any]  # arrays, and dictionaries of scalars


def compute_metrics(
    env: Environment, search: SearchState, outputs: StepOutput, crossings: Crossing, axis: str
) -> Metrics:
    """Return the metrics of the task and the search, over all devices.

    Args:
        env: the environment.
        search: the state after this iteration's update.
        outputs: this device's rollout, [time, envs].
        crossings: all devices' crossings, [n].
        axis: the mesh axis that envs are sharded over.
    """

    def average(values: jax.Array) -> jax.Array:
        return jax.lax.pmean(values.mean(dtype=jnp.float32), axis)

    def average_where(values: jax.Array, mask: jax.Array) -> jax.Array:
        return average(values * mask) / jnp.maximum(average(mask), 1e-12)

    is_conditioned, classes = crossings.command.is_conditioned, env.space.classify(crossings.command.target)
    causes = outputs.terminations | {"goal": outputs.reached_goal, "timeout": outputs.timed_out}
    occupied, obstacle_names = get_occupied_mask(search.archive), [kind.name for kind in env.courses.kinds]
    return {
        "reward": average(outputs.reward),
        "reward_terms": jax.tree.map(average, outputs.reward_terms),
        "terminations": {name: average_where(fired, outputs.done) for name, fired in causes.items()},
        "match": average_where(outputs.descriptor_match, outputs.is_conditioned),
        "episode_seconds": env.control_period / jnp.maximum(average(outputs.done), 1 / outputs.done.size),
        "success": masked_mean(crossings.success, crossings.ended & ~is_conditioned),
        "speed": masked_mean(crossings.speed, crossings.ended & crossings.success & ~is_conditioned),
        "family_success": jnp.stack(
            [masked_mean(crossings.success, crossings.ended & is_conditioned & (classes == c)) for c in contact.CLASSES]
        ),
        "archive_size": occupied.sum(),
        "agent_level": search.levels[:, AGENT_LEVEL],
        "elite_reach": jax.vmap(masked_mean)(search.archive.extra_scores["max_difficulty"], occupied),
        "diverged": average(outputs.terminations["divergence"]),
        "dropped_contacts": average(outputs.dropped_contacts),
        **{
            name: dict(zip(obstacle_names, values, strict=True))
            for name, values in compute_qd_metrics(search.archive).items()
        },
    }


def flatten_metrics(row: Mapping[str, Any], obstacle_names: Sequence[str]) -> dict[str, float]:
    """Return a line of `metrics.jsonl` with one key per number, such as `agent_level/gaps`, and without nulls."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, list):
            value = dict(zip(contact.CLASS_NAMES if name == "family_success" else obstacle_names, value, strict=True))
        flat |= {f"{name}/{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
    return {name: value for name, value in flat.items() if value is not None}
