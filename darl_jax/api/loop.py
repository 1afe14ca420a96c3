"""The host's side of training: call the step, log it, save checkpoints, and stop cleanly."""

import contextlib
import json
import math
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from darl_jax.algorithm.metrics import Metrics
from darl_jax.algorithm.state import TrainState
from darl_jax.algorithm.trainer import Trainer
from darl_jax.errors import Interrupted, TrainingError
from darl_jax.progress import make_progress_bar
from darl_jax.storage import checkpoints, hosts, trackers
from darl_jax.storage.run_directory import RunDirectory
from darl_jax.storage.trackers import Logger, Row

MAX_DIVERGED_FRACTION = 0.01  # of an iteration's env steps
MAX_DIVERGENT_ITERATIONS = 10  # consecutive


def run_training_loop(
    directory: RunDirectory, trainer: Trainer, state: TrainState, env_steps: int, loggers: Sequence[Logger | str]
) -> None:
    """Train from `state`, which has had `env_steps`, until the total reaches `trainer.config.steps`."""
    config = trainer.config
    hosts.run_on_primary_process(lambda: directory.truncate_metrics(int(state.iteration)))
    if env_steps >= config.steps:
        return
    total = env_steps + math.ceil((config.steps - env_steps) / config.batch_size) * config.batch_size
    step = trainer.compile_step(state)
    sinks = _open_sinks(directory, loggers, env_steps, total) if hosts.is_primary_process() else None
    saved_at, divergent_iteration_count = time.monotonic(), 0
    with sinks or contextlib.nullcontext(()) as writers, _defer_signals() as signals:
        while env_steps < total:
            started = time.perf_counter()
            state, metrics = jax.block_until_ready(step(state))
            env_steps += config.batch_size
            rate = config.batch_size / (time.perf_counter() - started)
            row = {"env_steps": env_steps, "steps_per_second": round(rate, 1), **_to_json_values(metrics)}
            for write in writers:
                write(row)

            is_divergent = row["diverged"] > MAX_DIVERGED_FRACTION or row["skipped_updates"]
            divergent_iteration_count = divergent_iteration_count + 1 if is_divergent else 0
            has_failed = divergent_iteration_count == MAX_DIVERGENT_ITERATIONS
            stop_signal, is_checkpoint_due = hosts.all_reduce_max(
                max(signals, default=0), time.monotonic() - saved_at > config.checkpoint_seconds
            )
            if stop_signal or is_checkpoint_due or env_steps == total or has_failed:
                _save_state(directory, state, env_steps)
                saved_at = time.monotonic()
            if has_failed:
                raise TrainingError(f"{_describe_divergence(row)}. The checkpoint in {directory.name} is valid.")
            if stop_signal:
                message = f"Saved at {env_steps:,} steps. Continue with `darl resume {directory.name}`."
                raise Interrupted(message, stop_signal)


def _save_state(directory: RunDirectory, state: TrainState, env_steps: int) -> None:
    """Write a checkpoint of `state` and its `env_steps`. Every process must call this."""
    arrays = checkpoints.flatten_state(hosts.all_gather(state), env_steps)

    def write() -> None:
        with directory.metrics.open("a") as file:
            os.fsync(file.fileno())  # the log must reach at least as far as the checkpoint
        checkpoints.save_checkpoint(directory.checkpoints, arrays)

    hosts.run_on_primary_process(write)


@contextlib.contextmanager
def _open_sinks(
    directory: RunDirectory, loggers: Sequence[Logger | str], env_steps: int, total: int
) -> Iterator[list[Logger]]:
    """Yield the receivers of each line of metrics: the run's log and progress bar, then the user's loggers."""
    with (
        trackers.open_loggers(loggers, directory, env_steps) as user_loggers,
        directory.metrics.open("a") as file,
        make_progress_bar(initial=env_steps, total=total, unit="step", unit_scale=True, smoothing=0.05) as bar,
    ):

        def write_row(row: Row) -> None:
            print(json.dumps(row), file=file, flush=True)
            bar.set_postfix_str(f"success {row['success']:.0%}, archive {row['archive_size']:.0f}", refresh=False)
            bar.update(row["env_steps"] - bar.n)

        yield [write_row, *user_loggers]


def _to_json_values(metrics: Metrics) -> Row:
    """Round to four significant digits, with None for non-finite numbers."""
    round_number = np.vectorize(lambda x: float(f"{x:.4g}") if math.isfinite(x) else None, otypes=[object])
    return jax.tree.map(lambda value: round_number(value).tolist(), jax.device_get(metrics))


def _describe_divergence(row: Row) -> str:
    if row["skipped_updates"]:
        return "the gradients keep turning NaN or infinite: lower the learning rate or the size of any extra reward"
    return (
        f"{row['diverged']:.0%} of env steps keep turning NaN or infinite: check any extra reward and `terms`, "
        "or raise --substeps if the robot is stiff"
    )


@contextlib.contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM, so that the running iteration can finish and be saved."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
