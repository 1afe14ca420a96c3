"""Settings and input validation. This package does not import JAX."""

from darl_jax.config.settings import Config

__all__ = ["Config"]
