"""Layers that commute with the left-right mirror.

A vector is split into an even part, which the mirror keeps, and an odd part, which it negates. An equivariant linear
layer never mixes the two, so it costs half of a plain layer of its width, and both sides of the body share weights.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.mirror import Mirror

SQRT_HALF = 0.5**0.5


class EvenOddFeatures(NamedTuple):
    even: jax.Array
    odd: jax.Array


def _get_basis_indices(mirror: Mirror) -> tuple[np.ndarray, np.ndarray]:
    """Which entries stand for the even part, and which for the odd part."""
    index = np.arange(len(mirror))
    first, is_fixed = mirror.permutation > index, mirror.permutation == index
    return index[first | is_fixed & (mirror.sign > 0)], index[first | is_fixed & (mirror.sign < 0)]


def get_even_odd_sizes(mirror: Mirror) -> tuple[int, int]:
    """Return the sizes of the even and the odd part of a vector."""
    even, odd = _get_basis_indices(mirror)
    return len(even), len(odd)


def split_even_odd(mirror: Mirror, vector: jax.Array) -> EvenOddFeatures:
    """Return the even and odd parts of `vector` [..., n]: an orthogonal change of basis."""
    even, odd = _get_basis_indices(mirror)
    scale = np.where(mirror.permutation == np.arange(len(mirror)), 0.5, SQRT_HALF).astype(np.float32)
    mirrored = mirror(vector)
    return EvenOddFeatures(((vector + mirrored) * scale)[..., even], ((vector - mirrored) * scale)[..., odd])


def merge_even_odd(mirror: Mirror, features: EvenOddFeatures) -> jax.Array:
    """Return the vector [..., n] whose parts are `features`: the inverse of `split_even_odd`."""
    with jax.ensure_compile_time_eval():
        basis = split_even_odd(mirror, jnp.eye(len(mirror)))
    return features.even @ basis.even.T + features.odd @ basis.odd.T


class EquivariantDense(nn.Module):
    even: int
    odd: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: EvenOddFeatures) -> EvenOddFeatures:
        init = nn.initializers.variance_scaling(self.gain**2, "fan_in", "uniform")
        return EvenOddFeatures(
            nn.Dense(self.even, kernel_init=init, name="even")(x.even),
            nn.Dense(self.odd, kernel_init=init, use_bias=False, name="odd")(x.odd),
        )


def activate(x: EvenOddFeatures) -> EvenOddFeatures:
    """The activation acts on the left and right units, which the mirror swaps."""
    left, right = nn.hard_swish((x.even + x.odd) * SQRT_HALF), nn.hard_swish((x.even - x.odd) * SQRT_HALF)
    return EvenOddFeatures((left + right) * SQRT_HALF, (left - right) * SQRT_HALF)


class EquivariantTrunk(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: EvenOddFeatures) -> EvenOddFeatures:
        for index, width in enumerate(self.widths):
            x = activate(EquivariantDense(width // 2, width // 2, gain=1.3, name=f"layer_{index}")(x))
        return x
