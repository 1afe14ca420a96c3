"""File helpers that all writers share."""

import itertools
import json
import logging
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from darl_jax.errors import InputError

DEFAULT_PARENT = Path("runs")
log = logging.getLogger(__name__)


def write_atomically(path: Path, text: str) -> None:
    """Write `text` as UTF-8, so that `path` holds either its old or its new contents at every moment."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_replaceable(path: Path, signature: str | None = None) -> None:
    """Raise an `InputError` unless `path` can be written, and is absent or contains our own `signature`."""
    if path.exists() and not (signature and path.is_file() and signature.encode() in path.read_bytes()):
        raise InputError(f"{path} exists; remove it, or choose another --out")
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"cannot write in {parent}; choose another --out")


def read_recomputable[Value](path: Path, parse: Callable[[Any], Value]) -> Value | None:
    """Return `parse` of a JSON file whose contents can be computed again; None if it is absent or damaged."""
    try:
        return parse(json.loads(path.read_bytes())) if path.exists() else None
    except (ValueError, KeyError, TypeError):
        log.warning("%s is damaged, so its contents are computed again.", path)
        return None


def make_default_path(name: str) -> Path:
    """Return `runs/NAME`, or `runs/NAME-2` and so on: the first that does not exist."""
    paths = (DEFAULT_PARENT / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def require_output_directory(out: str | os.PathLike[str], file_names: Sequence[str]) -> Path:
    """Return `out` as a path, or raise an `InputError` if writing `file_names` there would replace a file."""
    directory = Path(out).expanduser()
    if directory.is_file():
        raise InputError(f"{directory} is a file; --out must be a folder")
    for name in file_names:
        require_replaceable(directory / name)
    return directory
