"""Reads stored data of earlier formats as the current format. Files change only when a run is resumed."""

from pathlib import Path
from typing import Any

import numpy as np

from darl_jax.errors import InputError

FORMAT = 2
type Arrays = dict[str, np.ndarray]

# The values that format 1 had for the settings that its `config.toml` lacks.
FORMAT_1_SETTINGS: dict[str, Any] = {"task": "default", "control_period": 0.03, "solver": "pgs", "archive_cells": 64}
# Substrings of checkpoint keys, replaced in order.
FORMAT_1_KEYS = {
    "envs.requests.targeted": "envs.commands.is_conditioned",
    "envs.requests.cell": "envs.commands.level_index",
    "envs.requests.": "envs.commands.",
    "envs.course.scale": "envs.course.difficulty",
    "envs.extremities": "envs.end_effector_positions",
    "envs.recent": "envs.contact_statistics.ema",
    "envs.crossing_sum": "envs.contact_statistics.crossing_sum",
    "envs.custom.recent": "envs.descriptor_statistics.ema",
    "envs.stage": "envs.obstacle_index",
    "envs.assisted": "envs.is_assisted",
    "envs.variation.": "envs.dynamics.",
    ".SymmetricDense_": ".layer_",
    "search.latent_descriptors": "search.skills",
    "search.archive.extra_scores.reach": "search.archive.extra_scores.max_difficulty",
}


def check_format(version: Any, path: Path) -> None:
    """Raise an `InputError` that names `path` unless this release reads the format `version`."""
    if version not in range(1, FORMAT + 1):
        raise InputError(f"{path} has format {version}, and this release reads up to {FORMAT}; upgrade darl_jax")


def migrate_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of `run.json` with the current keys. `format` keeps its stored value."""
    if stored["format"] == 1:
        stored = stored | {"version": None, "tasks": []}
        stored["ancestor_env_steps"] = [None] if stored.pop("warm_start") else []
    return stored


def migrate_checkpoint(arrays: Arrays, version: int) -> Arrays:
    """Return the `arrays` of a checkpoint of format `version` under the current keys."""
    if version == FORMAT:
        return arrays
    arrays = {_rename_key(key): value for key, value in arrays.items()}
    # Format 1's moving averages already include their initial value, so none remains to be added.
    arrays["envs.ema_weight"] = np.ones_like(arrays["envs.pace"])
    if (crossing_mean := arrays.pop("envs.custom.crossing", None)) is not None:
        step_count = arrays["envs.crossing_steps"][:, None].astype(np.float32)
        arrays["envs.descriptor_statistics.crossing_sum"] = crossing_mean * step_count
    for field in ("ema", "crossing_sum"):
        arrays.setdefault(f"envs.descriptor_statistics.{field}", arrays[f"envs.contact_statistics.{field}"].copy())
    return arrays


def _rename_key(key: str) -> str:
    for old, new in FORMAT_1_KEYS.items():
        key = key.replace(old, new)
    return key
