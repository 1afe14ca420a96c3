"""Estimates the memory that training needs, so that a batch that cannot fit is refused before it is compiled."""

import sys
from pathlib import Path

import jax
import psutil

from darl_jax.config import Config
from darl_jax.env.observations import make_observation_mirror
from darl_jax.errors import InputError
from darl_jax.robot.model import Robot

FLOAT_BYTES = 4
OBSERVATION_COPIES, OUTPUT_FLOATS = 4, 400  # per stored env step
ACTIVATION_COPIES, ATTENTION_FLOATS = 12, 40_000  # per row of a minibatch, for the actor and the critic together
ENGINE_BYTES = {"mujoco": 20_000, "mjx": 500_000, "warp": 500_000}  # per env, for 32 degrees of freedom
COMPILER_BYTES = 1.5e9  # on the host
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def estimate_bytes_per_env(config: Config, robot: Robot) -> float:
    """Return an upper estimate of the peak memory per env of one training step, for a resolved `config`."""
    stored = OBSERVATION_COPIES * len(make_observation_mirror(robot)) + OUTPUT_FLOATS
    activations = ACTIVATION_COPIES * sum(config.hidden) + ATTENTION_FLOATS * (config.encoder == "attention")
    learner = FLOAT_BYTES * config.unroll * (stored + activations / config.minibatches)
    return learner + ENGINE_BYTES[config.physics] * (robot.model.nv / 32) ** 2


def measure_available_bytes() -> float:
    """Return the memory that the envs can use, summed over all devices. All hosts are assumed to be alike."""
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        return limit * jax.device_count()
    limits, process = [psutil.virtual_memory().available], psutil.Process()
    if sys.platform == "linux":
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
        if CGROUP_LIMIT.exists() and (text := CGROUP_LIMIT.read_text().strip()).isdigit():
            limits.append(int(text) - process.memory_info().rss)
    return max(min(limits) - COMPILER_BYTES, 0) * jax.process_count()


def fit_env_count(config: Config, robot: Robot) -> int:
    """Return `config.num_envs` if it fits in memory, or else the largest power of two per device that does."""
    per_device = int(measure_available_bytes() / estimate_bytes_per_env(config, robot)) // jax.device_count()
    if config.num_envs <= per_device * jax.device_count():
        return config.num_envs
    # Small batches are left to try, since the estimate errs high and the operating system may swap.
    return min(config.num_envs, 2 ** (max(per_device, 1024).bit_length() - 1) * jax.device_count())


def require_memory(config: Config, robot: Robot) -> None:
    """Raise an `InputError` that names a size that fits, unless the resolved `config` does."""
    if (count := fit_env_count(config, robot)) < config.num_envs:
        needed = config.num_envs * estimate_bytes_per_env(config, robot)
        raise InputError(
            f"num_envs {config.num_envs} needs about {needed / 1e9:.3g} GB, and the {jax.default_backend()} has "
            f"{measure_available_bytes() / 1e9:.3g} GB available; use --num-envs {count}"
        )
