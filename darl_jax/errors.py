"""Errors that users can fix, and name lookup that raises them."""

import difflib
import importlib.util
from collections.abc import Iterable

EXTRA_MODULES = {
    "warp": "warp",
    "onnx": "onnx",
    "video": "imageio_ffmpeg",
    "tensorboard": "tensorboardX",
    "wandb": "wandb",
}


class InputError(ValueError):
    """Invalid input. The message is one line that names the cause and the fix."""


class TrainingError(RuntimeError):
    """Training cannot continue. The last checkpoint is valid."""


class Interrupted(KeyboardInterrupt):
    """SIGINT or SIGTERM stopped training, after a checkpoint was saved."""

    def __init__(self, message: str, signal: int):
        super().__init__(message)
        self.signal = signal


def normalise_name(name: str) -> str:
    """Return `name` in lower snake case, so that `High-Steps` equals `high_steps`."""
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def resolve_choice(parameter_name: str, name: str, choices: Iterable[str]) -> str:
    """Return the element of `choices` that `name` spells, or raise an `InputError` that lists them all."""
    choices = list(choices)
    if name in choices:
        return name
    spellings = {normalise_name(choice): choice for choice in choices}
    if normalise_name(name) in spellings:
        return spellings[normalise_name(name)]
    nearest = difflib.get_close_matches(normalise_name(name), spellings, n=1)
    hint = f" (did you mean {spellings[nearest[0]]!r}?)" if nearest else ""
    raise InputError(f"unknown {parameter_name} {name!r}{hint}; choose from {', '.join(spellings.values())}")


def has_extra(extra: str) -> bool:
    """Return whether the optional dependency group `extra` is installed."""
    return importlib.util.find_spec(EXTRA_MODULES[extra]) is not None


def require_extra(extra: str, purpose: str) -> None:
    """Raise an `InputError` that names `purpose` unless the optional dependency group `extra` is installed."""
    if not has_extra(extra):
        raise InputError(f"{purpose} needs the {extra} extra; in a clone of darl_jax, run: pip install '.[{extra}]'")
