"""Every setting of a run. Each field of `Config` is also a flag of `darl train` and a key of `config.toml`."""

import dataclasses
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from darl_jax.config.validation import (
    Integer,
    LayerWidths,
    NamePairs,
    Number,
    Seed,
    TermOverrides,
    Text,
    float_range,
    int_range,
    one_of,
    read_toml,
    resolve_keys,
    validate,
)
from darl_jax.errors import InputError, resolve_choice

TERRAIN_NAMES = ("flat", "low_steps", "high_steps", "gaps", "slopes", "mixed", "tunnel", "corridor", "hurdle", "all")
METHOD_NAMES = ("darl", "baseline", "qd", "diversity")
TASK_NAMES = ("default", "minimal")
PHYSICS_NAMES = ("auto", "mjx", "warp", "mujoco")
SOLVER_NAMES = ("auto", "pgs", "newton")
DEVICE_NAMES = ("auto", "cpu", "gpu", "tpu")
ENCODER_NAMES = ("mlp", "attention")
MAX_BATCH_SIZE = 2**25  # env steps held in memory for one update
MAX_SUBSTEPS = 50
REFERENCE_TIMESTEP = 0.002  # s, the physics step of evaluation

AUTO: Any = "auto"
COMMON_DEFAULTS = {
    "encoder": "mlp",
    "learning_rate": 1e-3,
    "diversity_weight": 0.5,
    "control_period": 0.03,
    "archive_cells": 64,
}
CPU_DEFAULTS = {"steps": 30_000_000, "num_envs": 1024, "physics": "mujoco", "hidden": (256, 128)}
ACCELERATOR_DEFAULTS = {"steps": 400_000_000, "num_envs": 4096, "physics": "mjx", "hidden": (512, 256, 128)}
# Only the diversity reward separates latent codes; at a lower weight they converge to one gait.
METHOD_DEFAULTS = {"diversity": {"diversity_weight": 8.0}}
# In the long runs of `darl reproduce`, the skills need a smaller fraction of the episodes.
REPRODUCE_DEFAULTS: dict[str, Any] = {"terrain": "all", "agent_share": 0.6}


def _resolve_terrain(name: str) -> str:
    return name if name.lower().endswith(".toml") else resolve_choice("terrain", name, [*TERRAIN_NAMES, "FILE.toml"])


TerrainName = Annotated[Text, AfterValidator(_resolve_terrain)]
Fraction = Annotated[Number, float_range(0, 1)]


def _setting(default: Any, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Config:
    """The settings of a run, validated on construction.

    A value of `"auto"` depends on the device, the method, the robot or the `--init` run. A run stores the resolved
    value.
    """

    terrain: TerrainName = _setting("mixed", f"one of {', '.join(TERRAIN_NAMES)}, or FILE.toml")
    method: Annotated[str, one_of(METHOD_NAMES)] = _setting("darl", f"one of {', '.join(METHOD_NAMES)}")
    steps: Annotated[Integer, int_range(1, 10**13)] = _setting(AUTO, "env steps to train for")
    seed: Seed = _setting(0, "the random seed")
    num_envs: Annotated[Integer, int_range(1, 2**20)] = _setting(AUTO, "parallel envs, over all devices")
    physics: Annotated[str, one_of(PHYSICS_NAMES)] = _setting(AUTO, f"the engine: one of {', '.join(PHYSICS_NAMES)}")
    robot: Text = _setting("", "an MJCF or URDF file; empty for the built-in humanoid")
    parts: NamePairs = _setting((), "overrides of the robot's parts: BODY_OR_GEOM=PART,...")
    mirror: NamePairs = _setting((), "overrides of its mirror pairs: JOINT=[-]JOINT,...")
    substeps: Annotated[Integer, int_range(1, MAX_SUBSTEPS)] = _setting(AUTO, "physics steps per control step")
    hidden: LayerWidths = _setting(AUTO, "layer widths of the actor and the critic")
    encoder: Annotated[str, one_of(ENCODER_NAMES)] = _setting(AUTO, "the scan encoder: mlp, or attention")
    randomise: Annotated[Number, float_range(0, 1.5)] = _setting(0.0, "domain randomisation: 0 off, 1 nominal ranges")
    unroll: Annotated[Integer, int_range(2, 1024)] = _setting(24, "steps per env between two updates")
    epochs: Annotated[Integer, int_range(1, 64)] = _setting(4, "passes over each batch")
    minibatches: Annotated[Integer, int_range(1, 4096)] = _setting(12, "gradient steps per pass")
    learning_rate: Annotated[Number, float_range(1e-6, 1)] = _setting(
        AUTO, "the initial learning rate, 1e-3 or with --init 2e-4; it then adapts to target_kl"
    )
    target_kl: Annotated[Number, float_range(1e-4, 1)] = _setting(0.03, "the target KL divergence per update")
    discount: Fraction = _setting(0.98, "the discount per control step")
    gae_lambda: Fraction = _setting(0.92, "the lambda of generalised advantage estimation")
    entropy_weight: Fraction = _setting(0.003, "the weight of the entropy bonus")
    diversity_weight: Annotated[Number, float_range(0, 100)] = _setting(AUTO, "the weight of the diversity reward")
    imitation_weight: Annotated[Number, float_range(0, 100)] = _setting(0.2, "the weight of the distillation loss")
    mature_at: Annotated[Number, float_range(0, 2)] = _setting(
        0.68, "the agent's mean level at which the late phase starts; 2 for never"
    )
    agent_share: Fraction = _setting(0.35, "the fraction of episodes with no target")
    checkpoint_seconds: Annotated[Number, float_range(0, 10**6)] = _setting(120.0, "time between two checkpoints")
    task: Annotated[str, one_of(TASK_NAMES)] = _setting("default", "default, or minimal: no term of group `shaping`")
    terms: TermOverrides = _setting((), "overrides of `darl terms`: TERM=WEIGHT,TERM.PARAMETER=VALUE,...")
    control_period: Annotated[Number, float_range(0.004, 0.1)] = _setting(
        AUTO, "seconds between two actions; 0.03, or that of --init"
    )
    solver: Annotated[str, one_of(SOLVER_NAMES)] = _setting(AUTO, "the solver of --physics mujoco: pgs or newton")
    archive_cells: Annotated[Integer, int_range(8, 512)] = _setting(
        AUTO, "archive cells per obstacle kind; 64, or those of --init"
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not (field.default == AUTO and isinstance(value, str) and value == AUTO):
                object.__setattr__(self, field.name, validate(field.type, field.name, value))
        ratio = 1 if self.control_period == AUTO else self.control_period / REFERENCE_TIMESTEP
        if not math.isclose(ratio, round(ratio)):
            raise InputError(
                f"control_period must be a multiple of the {REFERENCE_TIMESTEP} s step of reference physics, "
                f"not {self.control_period}"
            )
        if self.num_envs != AUTO:
            self._check_batch_size(device_count=1)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], defaults: Mapping[str, Any] = {}, **overrides: Any) -> "Config":
        """Read settings from a TOML file.

        Args:
            path: the file. Relative paths in it start from its directory.
            defaults: values for the settings that the file omits.
            overrides: values that replace the file's. `terms` is merged with the file's, key by key.
        """
        stored = read_toml(Path(path))
        try:
            values = resolve_keys("setting", stored, [field.name for field in dataclasses.fields(cls)])
            for name, suffix in [("robot", ""), ("terrain", ".toml")]:
                if (value := validate(Text, name, values.get(name, ""))) and value.lower().endswith(suffix):
                    values[name] = Path(path).parent / Path(value).expanduser()
            sources = (defaults, values, overrides)
            terms = dict(pair for each in sources for pair in validate(TermOverrides, "terms", each.get("terms", ())))
            return cls(**{**defaults, **values, **overrides, "terms": terms})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @property
    def terrain_is_file(self) -> bool:
        return self.terrain not in TERRAIN_NAMES

    @property
    def batch_size(self) -> int:
        """Env steps per training iteration."""
        return self.num_envs * self.unroll

    def fill_auto(self, **values: Any) -> "Config":
        """Return a copy in which each of the given settings that is `"auto"` has the given value."""
        return dataclasses.replace(self, **{name: v for name, v in values.items() if getattr(self, name) == AUTO})

    def resolve(self, platform: str, device_count: int = 1) -> "Config":
        """Return a copy with the defaults of a JAX `platform`, such as "cpu", and of the method.

        `substeps` and `solver` depend on the robot, and are left to `algorithm.factories.resolve_config`.
        """
        defaults: dict[str, Any] = dict(CPU_DEFAULTS if platform == "cpu" else ACCELERATOR_DEFAULTS)
        if platform != "cpu":
            defaults["num_envs"] *= device_count
        config = self.fill_auto(**defaults | COMMON_DEFAULTS | METHOD_DEFAULTS.get(self.method, {}))
        config._check_batch_size(device_count)
        return config

    def _check_batch_size(self, device_count: int) -> None:
        if self.batch_size > MAX_BATCH_SIZE:
            raise InputError(f"num_envs × unroll is {self.batch_size:,}; it can be at most {MAX_BATCH_SIZE:,}")
        if self.num_envs % device_count:
            raise InputError(f"num_envs ({self.num_envs}) must be a multiple of the {device_count} devices")
        per_device = self.batch_size // device_count
        if per_device % self.minibatches:
            divisors = ", ".join(str(n) for n in range(1, 33) if per_device % n == 0)
            raise InputError(
                f"minibatches ({self.minibatches}) must divide num_envs × unroll per device "
                f"({per_device}); choose from {divisors}"
            )
