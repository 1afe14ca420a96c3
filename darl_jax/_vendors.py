"""Imports of MJX and Brax, which print about optional packages that they lack; and the JAX settings we need."""

import contextlib
import io

from darl_jax.cache import enable_compilation_cache
from darl_jax.platforms import enable_cpu_backend

enable_cpu_backend()
enable_compilation_cache()

with contextlib.redirect_stdout(io.StringIO()):
    from brax.envs.base import Env as BraxBase
    from brax.envs.base import State as BraxState
    from brax.training.acme import running_statistics
    from brax.training.agents.ppo.losses import compute_gae
    from mujoco import mjx

__all__ = ["BraxBase", "BraxState", "compute_gae", "mjx", "running_statistics"]
