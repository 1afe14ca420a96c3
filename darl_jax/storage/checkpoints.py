"""Checkpoints: named arrays, written atomically by Orbax, with a format version and a checksum."""

import hashlib
import logging
import re
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorstore

from darl_jax.errors import InputError
from darl_jax.storage.migrations import FORMAT, Arrays, check_format, migrate_checkpoint

RETAINED_COUNT = 2
# Only these directories are ours: a user may keep copies beside them, under other names.
CHECKPOINT_NAME, UNFINISHED_NAME = r"\d{9}", r"\d{9}\.orbax-checkpoint-tmp[-\d]*"
log = logging.getLogger(__name__)


def flatten_tree(tree: Any) -> Arrays:
    """Return the leaves of `tree` as NumPy arrays, by dotted path."""
    return {_format_key(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(jax.device_get(tree))}


def flatten_state(state: Any, env_steps: int) -> Arrays:
    """Return the arrays of a checkpoint of the training `state`, which has had `env_steps`."""
    return flatten_tree(state) | {"env_steps": np.array(env_steps, np.int64)}


def unflatten_tree[Tree](template: Tree, arrays: Arrays, prefix: str = "") -> Tree:
    """Return the `arrays` whose keys start with `prefix`, in the structure and shapes of `template`."""

    def get_array(path: Any, leaf: Any) -> np.ndarray:
        key = prefix + _format_key(path)
        if key not in arrays or arrays[key].shape != np.shape(leaf):
            raise InputError(f"the checkpoint's {key} does not fit config.toml; undo the edits to that file")
        return arrays[key]

    return jax.tree.map_with_path(get_array, template)


def save_checkpoint(directory: Path, arrays: Arrays) -> None:
    """Write `arrays` to `directory`, under their `iteration`, and delete all but the newest checkpoints."""
    iteration = int(arrays["iteration"])
    path = directory.absolute() / f"{iteration:09d}"
    stored = arrays | {"format": np.array(FORMAT), "checksum": _compute_checksum(arrays)}
    try:
        _write_arrays(path, stored)
    except ValueError as error:  # how TensorStore reports a failed write
        raise OSError(f"cannot write a checkpoint in {directory}; if the disk is full, free some and resume") from error
    (path / "commit_success.txt").write_text("")  # Orbax writes the absolute path there, and runs get shared
    # Later checkpoints were found damaged.
    retained = [path for path in _list_checkpoints(directory) if int(path.name) <= iteration][:RETAINED_COUNT]
    for path in {*_list_checkpoints(directory), *_list_checkpoints(directory, UNFINISHED_NAME)} - set(retained):
        shutil.rmtree(path)


def load_checkpoint(directory: Path) -> Arrays | None:
    """Return the newest valid checkpoint in `directory`, migrated to the current keys; None if there is none."""
    paths = _list_checkpoints(directory)
    for path in paths:
        try:
            arrays = _read_arrays(path)
            version, checksum = int(arrays.pop("format")), arrays.pop("checksum")
        except (ValueError, KeyError):
            arrays = None
        if arrays is not None:
            check_format(version, path)
            if np.array_equal(checksum, _compute_checksum(arrays)):
                return migrate_checkpoint(arrays, version)
        log.warning("Checkpoint %s is damaged; trying the one before it.", path)
    if paths:
        raise InputError(f"every checkpoint in {directory} is damaged; restore one from a copy")
    return None


def _write_arrays(path: Path, arrays: Arrays) -> None:
    import orbax.checkpoint as ocp  # slow, and only training needs it

    # The arrays are complete on this host, so it waits for no other.
    host = jax.process_index()
    options = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=True, use_zarr3=False, multiprocessing_options=options)
    with ocp.Checkpointer(handler, multiprocessing_options=options) as checkpointer:
        checkpointer.save(path, arrays, force=True)


def _read_arrays(path: Path) -> Arrays:
    """Read what Orbax wrote. Its own reader abandons pending reads at an error, and each then prints a traceback."""
    store = tensorstore.KvStore.open(
        {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path.absolute()}/"}}
    ).result()
    names = [key.decode().removesuffix("/.zarray") for key in store.list().result() if key.endswith(b"/.zarray")]
    return {
        name: tensorstore.open({"driver": "zarr"}, kvstore=store / f"{name}/", read=True).result().read().result()
        for name in names
    }


def _list_checkpoints(directory: Path, pattern: str = CHECKPOINT_NAME) -> list[Path]:
    """Newest first."""
    return sorted((path for path in directory.glob("*/") if re.fullmatch(pattern, path.name)), reverse=True)


def _format_key(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _compute_checksum(arrays: Arrays) -> np.ndarray:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
