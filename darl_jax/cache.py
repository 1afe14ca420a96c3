"""The user's cache directory: compiled programs, and arrays that are slow to compute. It can be deleted at any time."""

import contextlib
import functools
import hashlib
import os
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import platformdirs

MAX_COMPILED_BYTES, MAX_ARRAY_FILES = 2**31, 32
MIN_COMPILE_TIME = 0.1  # s; a shorter compilation is not stored
type Arrays = dict[str, np.ndarray]


def find_cache_directory(name: str) -> Path | None:
    """Return the subdirectory `name` of `DARL_CACHE_DIR` or of the user's cache; None if it cannot be written."""
    path = Path(os.environ.get("DARL_CACHE_DIR") or platformdirs.user_cache_dir("darl_jax"), name)
    with contextlib.suppress(OSError):
        path.mkdir(
            mode=0o700, parents=True, exist_ok=True
        )  # a compiled program is code, so only its owner may write it
    return path if os.access(path, os.W_OK) else None


def enable_compilation_cache() -> None:
    """Turn on JAX's persistent compilation cache, unless the user has configured it."""
    if not jax.config.jax_compilation_cache_dir and (directory := find_cache_directory("compiled")):  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(directory))
        jax.config.update("jax_compilation_cache_max_size", MAX_COMPILED_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", MIN_COMPILE_TIME)


def load_or_compute(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return the stored result of `compute`, which `key` and this package's source must determine, or store it."""
    if not (directory := find_cache_directory("arrays")):
        return compute()
    path = directory / f"{hashlib.sha256(_hash_source() + key.encode()).hexdigest()}.npz"
    with contextlib.suppress(OSError, EOFError, ValueError, zipfile.BadZipFile), np.load(path) as stored:
        return dict(stored)
    arrays, partial = compute(), directory / f"{uuid.uuid4().hex * 2}.npz"
    with contextlib.suppress(OSError):
        np.savez(partial, allow_pickle=False, **arrays)
        partial.replace(path)
        for old in sorted(directory.glob("[0-9a-f]" * 64 + ".npz"), key=os.path.getmtime)[:-MAX_ARRAY_FILES]:
            old.unlink()
    return arrays


@functools.cache
def _hash_source() -> bytes:
    """Users edit this package, so its version does not identify its behaviour."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()
