"""Runs any number of episodes in a batch of fixed size. A row starts the next episode when its own ends."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
from flax import struct

from darl_jax.arrays import take
from darl_jax.env.state import EnvState
from darl_jax.evaluation.episode import Trace
from darl_jax.evaluation.success import SuccessTracker


class EvaluationState(struct.PyTreeNode):
    env: EnvState
    tracker: SuccessTracker


def run_pool(
    first_states: Iterable[EvaluationState],
    run_chunk: Callable[[EvaluationState], tuple[EvaluationState, Trace]],
    batch_size: int,
) -> Iterator[tuple[EvaluationState, Trace]]:
    """Yield each episode's final state and whole trace, as NumPy arrays, in the order of `first_states`.

    `run_chunk` advances states [batch_size] by some steps, and also returns their trace [steps, batch_size].
    """
    pending, next_index = enumerate(first_states), 0
    running: dict[int, tuple[int, list[Trace]]] = {}  # by row: the episode's index, and its chunks so far
    finished: dict[int, tuple[EvaluationState, Trace]] = {}
    states: Any = None
    while True:
        for row, (index, state) in zip(sorted(set(range(batch_size)) - running.keys()), pending, strict=False):
            states = states or jax.tree.map(lambda leaf: np.stack([leaf] * batch_size), state)
            for leaf, value in zip(jax.tree.leaves(states), jax.tree.leaves(state), strict=True):
                leaf[row] = value
            running[row] = index, []
        if not running:
            return
        states.tracker.done[:] = [row not in running for row in range(batch_size)]
        states, chunk = jax.tree.map(np.array, run_chunk(states))
        for row, (index, chunks) in list(running.items()):
            chunks.append(take(chunk, np.s_[:, row]))
            if states.tracker.done[row]:
                del running[row]
                trace = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
                finished[index] = (
                    jax.tree.map(np.copy, take(states, row)),
                    take(trace, slice(states.tracker.steps[row])),
                )
        while next_index in finished:
            yield finished.pop(next_index)
            next_index += 1
