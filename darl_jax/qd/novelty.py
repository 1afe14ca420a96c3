"""Novelty: the distance from a descriptor to the nearest known one."""

import jax
import jax.numpy as jnp

MAX_NOVELTY = 0.5


def compute_nearest_distance(descriptors: jax.Array, kinds: jax.Array, known: jax.Array, mask: jax.Array) -> jax.Array:
    """Return [n]: min ‖descriptors[n] − known[kinds[n], i]‖ over the i where `mask[n, i]`, up to `MAX_NOVELTY`.

    Args:
        descriptors: [n, width].
        kinds: [n], indices into the leading axis of `known`.
        known: [kinds, entries, width].
        mask: [n, entries].
    """
    # Expanding the square makes the search one matrix product, with no [n, entries, width] array.
    one_hot = jax.nn.one_hot(kinds, len(known))
    left = one_hot[:, :, None] * jnp.column_stack([-2 * descriptors, jnp.ones(len(kinds))])[:, None]
    right = jnp.concatenate([known, (known**2).sum(-1, keepdims=True)], -1)
    squared = jnp.einsum("nkd,kid->ni", left, right, precision="highest") + (descriptors**2).sum(-1, keepdims=True)
    return jnp.sqrt(jnp.where(mask, squared, jnp.inf).min(1).clip(0, MAX_NOVELTY**2))
