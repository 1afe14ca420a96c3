"""Groups of flags that several commands share. Values stay text until the library validates them."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import tyro

from darl_jax.config.settings import DEVICE_NAMES, Config
from darl_jax.config.validation import parse_int
from darl_jax.errors import resolve_choice

SETTING_NAMES = tuple(field.name for field in dataclasses.fields(Config))
MAX_PROCESS_COUNT = 10**5


def flag(metavar: str, help: str, **options: Any) -> Any:
    """Return tyro's annotation of one argument. `help` states the default, where there is one."""
    return tyro.conf.arg(metavar=metavar, help=help, help_behavior_hint="", **options)


def make_settings_type(names: Collection[str], defaults: Mapping[str, Any] = {}) -> type:
    """Return a dataclass with `--config` and an optional flag for each of the `names` among the fields of `Config`."""
    fields: list[Any] = [("config", Annotated[str | None, flag("FILE.toml", "settings; flags override them")], None)]
    for field in dataclasses.fields(Config):
        if field.name in names:
            default = defaults.get(field.name, field.default)
            help = field.metadata["help"] + (f" (default: {default})" if default not in ("", ()) else "")
            is_list = field.default == ()  # a repeated flag extends it
            annotation: Any = Annotated[tuple[str, ...] if is_list else str | None, flag("X", help)]
            fields.append((field.name, annotation, () if is_list else None))
    return dataclasses.make_dataclass("Settings", fields, kw_only=True)


def make_config(settings: Any, defaults: Mapping[str, Any] = {}, **overrides: Any) -> Config:
    """Return the `Config` of parsed `settings`: flags override `--config`, which overrides `defaults`."""
    given = {name: ",".join(v) if isinstance(v, tuple) else v for name, v in select_given(**vars(settings)).items()}
    path = given.pop("config", None)
    return (
        Config.from_file(path, defaults, **given | overrides) if path else Config(**{**defaults, **given, **overrides})
    )


def select_given(**values: Any) -> dict[str, Any]:
    """Return the `values` that were typed. The library has the defaults of the rest."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def split_list(values: Sequence[str]) -> tuple[str, ...]:
    """Return the items of a flag that may be repeated, and may hold several separated by commas."""
    return tuple(",".join(values).replace(",", " ").split())


@dataclass(kw_only=True)
class Runtime:
    """Hardware and logging."""

    log: Annotated[tuple[str, ...], flag("TRACKER", "tensorboard, wandb, or both with a comma")] = ()
    device: Annotated[str, flag("NAME", f"one of {', '.join(DEVICE_NAMES)}; an error if it is absent")] = "auto"
    coordinator: Annotated[str | None, flag("HOST:PORT", "with several hosts: the first one's address")] = None
    num_processes: Annotated[str | None, flag("N", "with several hosts: how many")] = None
    process_id: Annotated[str | None, flag("I", "with several hosts: this one's index, from 0")] = None

    def initialise_devices(self) -> None:
        """Validate the flags, then start JAX on the devices that they name."""
        device = resolve_choice("device", self.device, DEVICE_NAMES)
        count, index = (
            None if value is None else parse_int(name, value, low, MAX_PROCESS_COUNT)
            for name, value, low in [("num_processes", self.num_processes, 1), ("process_id", self.process_id, 0)]
        )
        from darl_jax.storage import hosts

        hosts.initialise_devices(device, self.coordinator, count, index)
