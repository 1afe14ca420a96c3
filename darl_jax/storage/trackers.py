"""TensorBoard and Weights & Biases, as loggers."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from darl_jax.algorithm.metrics import flatten_metrics
from darl_jax.errors import require_extra, resolve_choice
from darl_jax.storage.run_directory import RunDirectory

type Row = dict[str, Any]
type Logger = Callable[[Row], None]


@contextlib.contextmanager
def _open_tensorboard(directory: RunDirectory, env_steps: int) -> Iterator[Logger]:
    from tensorboardX import SummaryWriter

    # Purging hides what an earlier process logged after its last checkpoint.
    with SummaryWriter(str(directory.path / "tensorboard"), purge_step=env_steps + 1) as writer:

        def log_row(row: Row) -> None:
            for name, value in flatten_metrics(row, directory.manifest.obstacles).items():
                writer.add_scalar(name, value, row["env_steps"])

        yield log_row


@contextlib.contextmanager
def _open_wandb(directory: RunDirectory, _: int) -> Iterator[Logger]:
    import wandb

    name, config = directory.path.resolve().name, dataclasses.asdict(directory.config)
    # Its step counter cannot go back to a checkpoint, so each launch is a separate run in one group.
    with wandb.init(project="darl_jax", group=name, name=name, dir=directory.path, config=config) as run:
        yield lambda row: run.log(flatten_metrics(row, directory.manifest.obstacles), step=row["env_steps"])


TRACKERS = {"tensorboard": _open_tensorboard, "wandb": _open_wandb}


def check_loggers(loggers: Sequence[Logger | str]) -> None:
    """Raise an `InputError` if a name in `loggers` is unknown, or its package is not installed."""
    for name in (resolve_choice("tracker", logger, TRACKERS) for logger in loggers if isinstance(logger, str)):
        require_extra(name, f"logging to {name}")


@contextlib.contextmanager
def open_loggers(loggers: Sequence[Logger | str], directory: RunDirectory, env_steps: int) -> Iterator[list[Logger]]:
    """Yield `loggers` as functions. `env_steps` is the count that training starts from."""
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(TRACKERS[resolve_choice("tracker", logger, TRACKERS)](directory, env_steps))
            if isinstance(logger, str)
            else logger
            for logger in loggers
        ]
