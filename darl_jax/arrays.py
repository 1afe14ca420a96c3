"""Small helpers for arrays and pytrees."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp


def select[Tree](condition: jax.Array, if_true: Tree, if_false: Tree) -> Tree:
    """Apply `jnp.where` to every leaf. `condition` covers each leaf's leading axes."""

    def where(a: jax.Array, b: jax.Array) -> jax.Array:
        return jnp.where(condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim)), a, b)

    return jax.tree.map(where, if_true, if_false)


def take[Tree](tree: Tree, index: object) -> Tree:
    """Return `leaf[index]` for every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def put[Tree](tree: Tree, index: object, values: Tree) -> Tree:
    """Return `tree` with `leaf[index]` replaced by the matching leaf of `values`."""
    return jax.tree.map(lambda leaf, value: leaf.at[index].set(value), tree, values)


def merge_leading[Tree](tree: Tree) -> Tree:
    """Merge the first two axes of every leaf."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)


def fold_selected[Carry](
    function: Callable[[Carry, jax.Array], Carry], carry: Carry, mask: jax.Array, chunk_size: int
) -> Carry:
    """Fold `function(carry, indices)` over the true entries of `mask` [n], in order, `chunk_size` at a time.

    The cost follows the number of true entries. The last chunk is padded with the index n, which a gather clamps and a
    scatter drops.
    """
    chunk_size = min(chunk_size, len(mask))
    (indices,) = jnp.nonzero(mask, size=math.ceil(len(mask) / chunk_size) * chunk_size, fill_value=len(mask))
    chunks, chunk_count = indices.reshape(-1, chunk_size), (mask.sum() + chunk_size - 1) // chunk_size
    return jax.lax.fori_loop(0, chunk_count, lambda index, carry: function(carry, chunks[index]), carry)


def copy_uncommitted[Tree](tree: Tree) -> Tree:
    """Return a copy that is committed to no device, so that a multi-device step can close over it."""
    return jax.tree.map(jnp.asarray, jax.device_get(tree))


def all_finite(tree: object) -> jax.Array:
    """Return whether every element of every leaf is finite."""
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()


def masked_mean(values: jax.Array, mask: jax.Array) -> jax.Array:
    """Return the mean of `values` where `mask` is true, or 0 if it never is."""
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)


def update_moving_averages(averages: jax.Array, samples: jax.Array, mask: jax.Array, decay: float) -> jax.Array:
    """Move each of `averages` [m, ...] towards the mean of the `samples` [n, ...] that its row of `mask` selects.

    `mask` is [m, n]. An average keeps the weight `decay` once per selected sample.
    """
    weights = mask.astype(jnp.float32)
    count = weights.sum(1, keepdims=True)
    mean = jnp.matmul(weights, samples.reshape(len(samples), -1), precision="highest") / jnp.maximum(count, 1)
    retained = decay**count
    return (retained * averages.reshape(len(averages), -1) + (1 - retained) * mean).reshape(averages.shape)


def rotation_matrix(quaternion: jax.Array) -> jax.Array:
    """Return the [3, 3] rotation matrix of a wxyz `quaternion` [4]."""
    w, x, y, z = quaternion
    return jnp.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )
