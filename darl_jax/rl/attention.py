"""AME-2's attention map encoder (Zhang, Klemm, Yang and Hutter 2026, arXiv 2601.08485).

Every map point gets a local feature, from a CNN and from its position. Max-pooling an MLP of those
gives a global feature. The body's state and the global feature form one query, which attends over
the local features.
"""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.mirror import Mirror
from darl_jax.rl.equivariant import SQRT_HALF, EvenOddFeatures, merge_even_odd, split_even_odd

CNN_WIDTH, POSITION_WIDTH, WIDTH, HEADS = 16, 8, 32, 4


@dataclass(frozen=True, eq=False)
class MapLayout:
    """Where the map lies in an observation."""

    entries: np.ndarray  # [rows, columns, channels], indices
    position: np.ndarray  # [rows, columns, 2], in metres from the pelvis


class AttentionEncoder(nn.Module):
    @nn.compact
    def __call__(self, body: jax.Array, grid: jax.Array, position: np.ndarray) -> jax.Array:
        """`body` is [..., n], and `grid` [..., rows, columns, channels]."""
        texture = grid
        for _ in range(2):
            texture = nn.hard_swish(nn.Conv(CNN_WIDTH, (3, 3), conv_general_dilated=_convolve)(texture))
        points = jnp.concatenate([jnp.broadcast_to(position, (*grid.shape[:-1], 2)), grid], -1)
        local = _apply_layer(jnp.concatenate([texture, _apply_layer(points, POSITION_WIDTH)], -1), WIDTH)
        local = local.reshape(*local.shape[:-3], -1, WIDTH)
        overall = _apply_layer(local, WIDTH).max(-2)
        query = _apply_layer(jnp.concatenate([_apply_layer(body, WIDTH), overall], -1), WIDTH)
        attended = nn.MultiHeadDotProductAttention(HEADS)(query[..., None, :], local)[..., 0, :]
        return jnp.concatenate([overall, attended], -1)


class EquivariantEncoder(nn.Module):
    """Swaps the map in `features` for its encoding. Encoding the mirror image too keeps the symmetry."""

    mirror: Mirror
    layout: MapLayout

    @nn.compact
    def __call__(self, features: EvenOddFeatures) -> EvenOddFeatures:
        observation = merge_even_odd(self.mirror, features)
        both = jnp.stack([observation, self.mirror(observation)])
        body = both * ~np.isin(np.arange(len(self.mirror)), self.layout.entries)
        plain, mirrored = AttentionEncoder()(body, both[..., self.layout.entries], self.layout.position)
        even, odd = split_even_odd(self.mirror, body[0])
        return EvenOddFeatures(
            jnp.concatenate([even, (plain + mirrored) * SQRT_HALF], -1),
            jnp.concatenate([odd, (plain - mirrored) * SQRT_HALF], -1),
        )


def _apply_layer(x: jax.Array, width: int) -> jax.Array:
    return nn.hard_swish(nn.Dense(width)(x))


def _convolve(grid: jax.Array, kernel: jax.Array, *_: object, **__: object) -> jax.Array:
    """Flax's zero-padded 3 × 3 convolution, as one matrix product. Inside a loop, XLA's own is very slow on a CPU."""
    batch, rows, columns, _channels = grid.shape
    by_column = grid.swapaxes(1, 2).reshape(batch, columns, -1)
    edge = jnp.zeros_like(by_column[:, :1])
    padded = jnp.concatenate([edge, by_column, edge], 1)
    patches = jnp.concatenate([padded[:, shift : shift + columns] for shift in range(3)], -1)
    neighbours = np.stack([np.eye(rows, k=1 - shift, dtype=np.float32) for shift in range(3)])
    matrix = jnp.einsum("dio,dsxy->sixoy", neighbours, kernel).reshape(patches.shape[-1], -1)
    return (patches @ matrix).reshape(batch, columns, rows, -1).swapaxes(1, 2)
