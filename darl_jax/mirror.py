"""Left-right reflection of a vector, as a signed permutation."""

from dataclasses import dataclass
from typing import TypeVar

import jax
import numpy as np
from numpy.typing import ArrayLike

Vector = TypeVar("Vector", jax.Array, np.ndarray)


@dataclass(frozen=True, eq=False)
class Mirror:
    """The involution `mirrored[..., i] = sign[i] * vector[..., permutation[i]]`."""

    permutation: np.ndarray
    sign: np.ndarray

    def __call__(self, vector: Vector) -> Vector:
        return vector[..., self.permutation] * self.sign

    def __len__(self) -> int:
        return len(self.permutation)

    @staticmethod
    def from_signs(sign: ArrayLike) -> "Mirror":
        """Return the mirror that multiplies by `sign` and permutes nothing."""
        sign = np.asarray(sign, np.float32).ravel()
        return Mirror(np.arange(len(sign)), sign)

    @staticmethod
    def identity(size: int) -> "Mirror":
        """Return the mirror that leaves all `size` entries unchanged."""
        return Mirror.from_signs(np.ones(size))

    @staticmethod
    def swap(half_size: int) -> "Mirror":
        """Return the mirror that exchanges the first `half_size` entries with the last `half_size`."""
        return Mirror(np.roll(np.arange(2 * half_size), half_size), np.ones(2 * half_size, np.float32))

    @staticmethod
    def concatenate(*mirrors: "Mirror") -> "Mirror":
        """Return the mirror of the concatenated vectors."""
        offsets = np.cumsum([0, *map(len, mirrors[:-1])])
        permutations = [mirror.permutation + offset for mirror, offset in zip(mirrors, offsets, strict=True)]
        return Mirror(np.concatenate(permutations), np.concatenate([mirror.sign for mirror in mirrors]))
