"""The devices and hosts that train together. Only the primary process writes to the run's directory."""

from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

from darl_jax.errors import InputError
from darl_jax.platforms import enable_cpu_backend


def initialise_devices(device: str, coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Connect to the other hosts, if any, and require the platform `device`. Call it before JAX is first used."""
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    requested = jax.config.jax_platforms  # type: ignore[attr-defined]
    enable_cpu_backend()
    if (coordinator, num_processes, process_id) != (None, None, None):
        if not coordinator or num_processes is None or process_id is None or process_id >= num_processes:
            raise InputError("several hosts need --coordinator HOST:PORT, --num-processes N, and --process-id below N")
        # Under Slurm or MPI, JAX's cluster detection would give each process only one of its host's GPUs.
        jax.distributed.initialize(coordinator, num_processes, process_id, cluster_detection_method="deactivate")
    try:
        platform = jax.default_backend()
        if requested and "cpu" not in requested and platform == "cpu":  # JAX skips a CUDA backend that has no GPU
            raise RuntimeError(requested)
    except (RuntimeError, AssertionError):  # the latter if none of the requested platforms is installed
        raise InputError(
            "JAX cannot start the device that was asked for; check JAX_PLATFORMS, and JAX's install"
        ) from None
    if device not in ("auto", platform):
        raise InputError(f"JAX finds no {device} here; install its {device} support, or choose from auto, {platform}")


def is_primary_process() -> bool:
    """Return whether this is process 0."""
    return jax.process_index() == 0


def run_on_primary_process(function: Callable[[], object]) -> None:
    """Call `function` on process 0, with a barrier before and after."""
    all_reduce_max(0)
    if is_primary_process():
        function()
    all_reduce_max(0)


def all_reduce_max(*values: int) -> list[int]:
    """Return each value's maximum over the processes."""
    return multihost_utils.process_allgather(np.array(values, np.int32)).max(0).tolist()


def all_gather[Tree](tree: Tree) -> Tree:
    """Return `tree` with every sharded array complete, on every process."""
    return multihost_utils.process_allgather(tree, tiled=True) if jax.process_count() > 1 else tree
