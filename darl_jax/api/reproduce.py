"""`reproduce`: trains every method with every seed on one budget, and compares them."""

import dataclasses
import json
import logging
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from darl_jax.algorithm.factories import make_robot, resolve_config
from darl_jax.algorithm.methods import METHODS
from darl_jax.api.training import resume, train
from darl_jax.config.settings import REPRODUCE_DEFAULTS, Config
from darl_jax.config.validation import Seed, parse_int, read_toml, validate
from darl_jax.errors import InputError, resolve_choice
from darl_jax.evaluation.comparison import METHOD_ORDER, Comparison, RunResult
from darl_jax.evaluation.results import Evaluation
from darl_jax.storage.files import require_replaceable, write_atomically
from darl_jax.storage.migrations import FORMAT_1_SETTINGS
from darl_jax.storage.run_directory import MANIFEST, RunDirectory
from darl_jax.viz.figures import make_comparison_figure

log = logging.getLogger(__name__)
DEFAULT_OUT = "runs/reproduce"
CPU_STEPS, SEEDS, EVALUATIONS = 60_000_000, (0, 1, 2), 3
# Settings in which runs may differ and still be compared.
FREE_SETTINGS = ("method", "seed", "checkpoint_seconds", "robot", "terrain")


def reproduce(
    config: Config | None = None,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    methods: Sequence[str] = METHOD_ORDER,
    seeds: Sequence[int] = SEEDS,
    evaluations: int = EVALUATIONS,
) -> Comparison:
    """Train each run that has no result file in `out` yet, then `compare`.

    Args:
        config: the settings of every run; by default those of `darl reproduce`.
        out: the directory for the result files, the tables and the runs.
        methods: the methods to train.
        seeds: the seeds of each method.
        evaluations: how many times to evaluate each run, at even intervals.
    """
    config, out = config or Config(**REPRODUCE_DEFAULTS), Path(out).expanduser()
    methods = [resolve_choice("method", method, METHOD_ORDER) for method in methods]
    seeds = [validate(Seed, "each seed", seed) for seed in seeds]
    evaluations = parse_int("evaluations", evaluations, 1, 100)
    if not (methods and seeds):
        raise InputError("give at least one method and one seed")
    if jax.default_backend() == "cpu":
        config = config.fill_auto(steps=CPU_STEPS)
    robot = make_robot(config)
    configs = [resolve_config(dataclasses.replace(config, method=method), robot) for method in methods]
    expected = {
        name: value
        for each in configs
        for name, value in _select_shared_settings(each.method, _serialise_settings(each)).items()
    }
    _require_own_tables(out)
    for path in _list_result_files(out):
        _require_same_settings(path, _read_result(path)[0], expected)
    for seed in seeds:
        for each in configs:
            if not (result := out / f"{each.method}-seed{seed}.json").exists():
                _complete_run(dataclasses.replace(each, seed=seed), out / "runs" / result.stem, evaluations, result)
    return compare(out)


def compare(out: str | os.PathLike[str] = DEFAULT_OUT) -> Comparison:
    """Write `tables.md`, `summary.json` and `curves.png` from the result files in `out`."""
    out = Path(out).expanduser()
    comparison = read_comparison(out)
    _require_own_tables(out)
    write_atomically(out / "tables.md", str(comparison))
    write_atomically(out / "summary.json", json.dumps(_round_floats(comparison.to_dict()), indent=1) + "\n")
    make_comparison_figure(comparison).savefig(out / "curves.png")
    return comparison


def read_comparison(out: Path) -> Comparison:
    """Return the comparison of the result files in `out`, without writing anything."""
    results = {path: _read_result(path) for path in _list_result_files(out)}
    if not results:
        raise InputError(f"{out} holds no METHOD-seedN.json; make some with `darl reproduce --out {out}`")
    shared: dict[str, Any] = {}
    for path, (settings, _) in results.items():
        _require_same_settings(path, settings, shared)
        shared |= settings
    # A file manager's copy of a result is the same run, not another seed.
    return Comparison.from_results(list({result[:2]: result for _, result in results.values()}.values()))


def _require_own_tables(out: Path) -> None:
    """`compare` writes its three files together, so the other two are ours if `tables.md` is."""
    require_replaceable(out / "tables.md", "**Table 1: strategies per terrain**")
    if not (out / "tables.md").exists():
        require_replaceable(out / "summary.json")
        require_replaceable(out / "curves.png")


def _complete_run(config: Config, directory: Path, evaluations: int, result: Path) -> None:
    """Evaluations wait in the run's directory until the last is done, so that a result file means a finished run."""
    iterations = math.ceil(config.steps / config.batch_size)
    milestones = sorted({math.ceil(iterations * (n + 1) / evaluations) * config.batch_size for n in range(evaluations)})
    is_started = (directory / MANIFEST).exists()
    if is_started:
        stored = RunDirectory(directory).config
        actual = _serialise_settings(dataclasses.replace(stored, steps=config.steps))
        _require_same_settings(
            directory,
            _select_shared_settings(config.method, actual),
            _select_shared_settings(config.method, _serialise_settings(config)),
        )
        if stored.steps > milestones[-1]:
            raise InputError(f"{directory} was begun with more steps; remove it, or choose another --out")
        milestones = [steps for steps in milestones if steps >= stored.steps]
    for steps in milestones:
        if not (saved := directory / f"evaluation-{steps:013d}.json").exists():
            part, last = dataclasses.replace(config, steps=steps), steps == milestones[-1]
            run = resume(directory, steps, evaluate=last) if is_started else train(part, directory, evaluate=last)
            is_started = True
            log.info("Measuring %s at %s steps…", directory.name, f"{steps:,}")
            write_atomically(saved, json.dumps(_round_floats(dataclasses.asdict(run.get_or_evaluate()))))
    measured = [json.loads(path.read_bytes()) for path in sorted(directory.glob("evaluation-*.json"))]
    heading = {"method": config.method, "seed": config.seed, "device": jax.devices()[0].device_kind}
    write_atomically(
        result, json.dumps(heading | {"settings": _serialise_settings(config), "evaluations": measured}) + "\n"
    )


def _list_result_files(out: Path) -> list[Path]:
    if out.is_file():
        raise InputError(f"{out} is a file; --out must be a folder")
    return sorted(path for method in METHOD_ORDER for path in out.glob(f"{method}-seed*.json"))


def _read_result(path: Path) -> tuple[dict[str, Any], RunResult]:
    try:
        stored = json.loads(path.read_bytes())
        evaluations = [Evaluation.from_dict(values) for values in stored["evaluations"]]
        settings = FORMAT_1_SETTINGS | {"terms": []} | stored["settings"]
        return _select_shared_settings(stored["method"], settings), RunResult(
            stored["method"], stored["seed"], evaluations
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged; copy it again, or remove it to have it made anew") from None


def _serialise_settings(config: Config) -> dict[str, Any]:
    """As JSON would give them back. Files are known by their content, because paths differ between machines."""
    settings = {name: value for name, value in dataclasses.asdict(config).items() if name not in FREE_SETTINGS}
    terrain = read_toml(config.terrain) if config.terrain_is_file else config.terrain
    robot = make_robot(config)
    files = {"terrain": terrain, "robot": robot.name, "robot_checksum": zlib.crc32(robot.xml.encode())}
    return json.loads(json.dumps(settings | files))


def _select_shared_settings(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    """One baseline serves for any tuning of the other methods, and each diversity reward has its own weight."""
    return {
        f"{method}'s {name}" if name == "diversity_weight" else name: value
        for name, value in settings.items()
        if name not in METHODS[method].unused_settings
    }


def _require_same_settings(path: Path, actual: dict[str, Any], expected: dict[str, Any]) -> None:
    for name in actual.keys() & expected.keys():
        if actual[name] != expected[name]:
            raise InputError(
                f"{path} has {name} {actual[name]}, not {expected[name]}, and runs that are compared must agree; "
                "use the same settings, or choose another --out"
            )


def _round_floats(value: Any) -> Any:
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 6))
