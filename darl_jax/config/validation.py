"""Pydantic types that accept values as they are typed in a flag, in TOML or in Python."""

import functools
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, ValidationInfo
from pydantic.fields import FieldInfo

from darl_jax.errors import InputError, normalise_name, resolve_choice

MAX_SEED = 2**31 - 1
MAX_LAYER_WIDTH, MAX_LAYER_COUNT = 8192, 16


def validate(annotation: Any, parameter_name: str, value: Any) -> Any:
    """Return `value` converted to the type `annotation`.

    Raises:
        InputError: one line with `parameter_name`, the `Field` description of `annotation`, and `value`.
    """
    try:
        return _get_adapter(annotation).validate_python(value, context=parameter_name)
    except ValidationError as error:
        if isinstance(cause := error.errors()[0].get("ctx", {}).get("error"), InputError):
            raise cause from None
        expected = next(item.description for item in annotation.__metadata__[::-1] if isinstance(item, FieldInfo))
        raise InputError(f"{parameter_name} must be {expected}, not {value!r}") from None


_get_adapter: Any = functools.cache(TypeAdapter)


@functools.cache
def int_range(low: int, high: int) -> FieldInfo:
    """Return the bounds of an `Integer`, both inclusive."""
    return Field(ge=low, le=high, description=f"a whole number from {low:_} to {high:_}")


@functools.cache
def float_range(low: float, high: float) -> FieldInfo:
    """Return the bounds of a `Number`, both inclusive."""
    return Field(ge=low, le=high, description=f"a number from {low:g} to {high:g}")


def one_of(choices: Iterable[str]) -> BeforeValidator:
    """Return a validator that maps any spelling of one of `choices` to that choice."""
    return BeforeValidator(lambda value, info: resolve_choice(str(info.context), str(value), choices))


def _parse_number(value: Any) -> Any:
    """Pydantic would accept `True` as 1, and reject "2e7" as an integer."""
    if isinstance(value, bool):
        raise ValueError("a boolean is not a number")
    return float(value) if isinstance(value, str) else value


def _split_pairs(value: Any) -> Any:
    if isinstance(value, str):
        return [item.split("=") for item in value.split(",") if item.strip()]
    return list(value.items()) if isinstance(value, Mapping) else value


def _split_widths(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else re.split(r"[,\s]+", str(value).strip(" []()"))


def _flatten_overrides(value: Any, info: ValidationInfo) -> tuple[tuple[str, float], ...]:
    def flatten(pairs: Iterable[tuple[str, Any]], prefix: str = "") -> Iterator[tuple[str, float]]:
        for name, item in pairs:
            key = prefix + normalise_name(name)
            if isinstance(item, Mapping):
                yield from flatten(item.items(), f"{key}.")
            else:
                yield key if "." in key else f"{key}.weight", validate(Number, f"{info.context}: {key}", item)

    overrides: dict[str, float] = {}
    for key, number in flatten(value):
        if overrides.setdefault(key, number) != number:
            raise InputError(f"{info.context}: {key} is given twice; remove one")
    return tuple(sorted(overrides.items()))


Number = Annotated[float, Field(allow_inf_nan=False, description="a finite number"), BeforeValidator(_parse_number)]
Integer = Annotated[int, BeforeValidator(_parse_number)]
Seed = Annotated[Integer, int_range(0, MAX_SEED)]
Text = Annotated[
    str,
    Field(description="text in quotes"),
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
]
_Name = Annotated[str, AfterValidator(str.strip)]
NamePairs = Annotated[
    tuple[tuple[_Name, _Name], ...], BeforeValidator(_split_pairs), Field(description="pairs of names, such as a=b,c=d")
]
LayerWidths = Annotated[
    tuple[Annotated[Integer, Field(ge=2, le=MAX_LAYER_WIDTH, multiple_of=2)], ...],
    Field(
        min_length=1,
        max_length=MAX_LAYER_COUNT,
        description=f"1 to {MAX_LAYER_COUNT} even widths up to {MAX_LAYER_WIDTH}, such as 256,128",
    ),
    BeforeValidator(_split_widths),
]
# Validated to sorted ("TERM.weight" or "TERM.PARAMETER", value) pairs.
TermOverrides = Annotated[
    tuple[tuple[str, Any], ...],
    BeforeValidator(_split_pairs),
    AfterValidator(_flatten_overrides),
    Field(description="TERM=WEIGHT or TERM.PARAMETER=VALUE pairs, such as slip=-0.4,stall.min_pace=0.1"),
]


def parse_int(parameter_name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an integer in [low, high], or raise an `InputError`."""
    return validate(Annotated[Integer, int_range(low, high)], parameter_name, value)


def parse_float(parameter_name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float in [low, high], or raise an `InputError`."""
    return validate(Annotated[Number, float_range(low, high)], parameter_name, value)


def resolve_keys(key_kind: str, values: Mapping[str, Any], known_keys: Iterable[str]) -> dict[str, Any]:
    """Return `values` with each key spelled as in `known_keys`. Unknown and duplicate keys raise an `InputError`."""
    resolved: dict[str, Any] = {}
    for key, value in values.items():
        known_key = resolve_choice(key_kind, key, known_keys)
        if known_key in resolved:
            raise InputError(f"{key_kind} {known_key!r} is given twice; remove one")
        resolved[known_key] = value
    return resolved


def read_toml(path: str | Path) -> dict[str, Any]:
    """Return the contents of a UTF-8 TOML file, or raise an `InputError` that names `path`."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}; look for missing quotes, curly quotes or no-break spaces"
        ) from None
