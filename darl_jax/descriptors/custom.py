"""A descriptor from one user-defined function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from darl_jax.config.validation import parse_int
from darl_jax.descriptors.space import WIDTH, DescriptorSpace
from darl_jax.errors import InputError
from darl_jax.physics.interface import Readings


@dataclass(frozen=True)
class Descriptor(DescriptorSpace):
    """The time average of `measure(state, readings)`, which returns `size` numbers in [0, 1] for one env.

    The network is mirror-equivariant, so each number must be equal for a motion and for its mirror image.
    """

    measure: Callable[[Any, Readings], jax.Array]
    size: int

    def __post_init__(self) -> None:
        parse_int("a descriptor's size", self.size, 1, WIDTH)

    def compute_statistics(self, state: Any, readings: Readings, contact_statistics: jax.Array) -> jax.Array:
        values = jnp.ravel(jnp.asarray(self.measure(state, readings), jnp.float32))
        if len(values) != self.size:
            raise InputError(f"the descriptor's size is {self.size}, but its measure gives {len(values)} numbers")
        return jnp.pad(jnp.clip(values, 0, 1), (0, WIDTH - self.size))
