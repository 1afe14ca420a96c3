"""`train` and `resume`."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import jax

from darl_jax.algorithm.extensions import Extensions
from darl_jax.algorithm.factories import make_robot, make_solver, resolve_config
from darl_jax.algorithm.memory import require_memory
from darl_jax.algorithm.state import TrainState
from darl_jax.algorithm.trainer import Trainer
from darl_jax.api.loop import run_training_loop
from darl_jax.api.results import save_elite_scores, save_evaluation
from darl_jax.api.run import Run
from darl_jax.api.warm_start import inherit_config, inherit_state
from darl_jax.config.settings import Config
from darl_jax.env.term_types import serialise_terms
from darl_jax.errors import InputError
from darl_jax.physics.checks import find_engine_problems, find_problems
from darl_jax.storage import checkpoints, hosts, trackers
from darl_jax.storage.files import make_default_path
from darl_jax.storage.migrations import Arrays
from darl_jax.storage.run_directory import Manifest, RunDirectory, require_empty_directory
from darl_jax.storage.trackers import Logger
from darl_jax.terrain.terrain_file import load_terrains
from darl_jax.terrain.terrains import Terrain

log = logging.getLogger(__name__)
type RunName = str | os.PathLike[str]


def train(
    config: Config | None = None,
    out: RunName | None = None,
    *,
    init: RunName | None = None,
    terrain: Terrain | None = None,
    loggers: Sequence[Logger | str] = (),
    evaluate: bool = True,
    **extensions: Unpack[Extensions],
) -> Run:
    """Train a new run.

    Args:
        config: the settings; by default `Config()`.
        out: the run's directory, which must be absent or empty; by default a new one in `runs/`.
        init: a run whose weights, archive and levels to start from.
        terrain: replaces `config.terrain`.
        loggers: "tensorboard", "wandb", or functions that are called with each line of `metrics.jsonl`.
        evaluate: whether to end with an evaluation in reference physics.
        extensions: `extra_reward`, `extra_terms`, `descriptor`, `emitter`, `skill_source` and `curriculum`.

    Returns:
        The trained run.
    """
    config, code = config or Config(), _collect_code(terrain, extensions)
    terrains = [terrain] if terrain else load_terrains(config.terrain)
    name = "all" if len(terrains) > 1 else "custom" if terrain else Path(config.terrain).stem
    path = make_default_path(f"{name}-{config.method}") if out is None else Path(out).expanduser()
    require_empty_directory(path)
    trackers.check_loggers(loggers)
    parent = None if init is None else Run(init, descriptor=code.get("descriptor"))
    if parent:
        config = inherit_config(config, parent)
    # The robot is checked first: building a trainer simulates it, and assumes that it has every part.
    robot = make_robot(config)
    resolved = resolve_config(config, robot)
    require_memory(resolved, robot)
    for note in robot.notes:
        log.info("The robot: %s.", note)
    solver = make_solver(resolved)
    # The tests compare the engines' steps for the built-in robot.
    if problems := find_problems(robot, solver) or find_engine_problems(
        robot, resolved.physics, solver, bool(config.robot)
    ):
        raise InputError(f"robot {config.robot}: {problems[0]}; `darl check-robot` lists every problem")
    trainer = _make_trainer(resolved, code)
    if code.keys() - {"terrain"}:  # tracing reveals errors in a user's code before anything is written
        jax.eval_shape(lambda key: trainer.step(trainer.init(key)), jax.random.key(0))
    ancestors = [*parent.directory.manifest.ancestor_env_steps, parent.env_steps] if parent else []
    manifest = Manifest([kind.name for kind in trainer.env.courses.kinds], list(code), ancestors)
    # The engine stays "auto" in the stored config, so that a run can move to another device.
    stored = dataclasses.replace(resolved, physics=config.physics)
    # The inherited state is written with the directory, so that a run is resumable from the moment it exists.
    first = checkpoints.flatten_state(inherit_state(trainer, parent), env_steps=0) if parent else None
    hosts.run_on_primary_process(lambda: RunDirectory.create(path, stored, manifest, robot.xml, first))
    return _continue_run(RunDirectory(path), None, code, loggers, evaluate, trainer)


def resume(
    run: RunName,
    steps: int | None = None,
    *,
    terrain: Terrain | None = None,
    loggers: Sequence[Logger | str] = (),
    evaluate: bool = True,
    **extensions: Unpack[Extensions],
) -> Run:
    """Continue `run` from its last checkpoint, up to a new total of `steps` env steps if given.

    The other arguments are those of `train`. A run stores no code, so `terrain` and `extensions` must be passed again.
    """
    directory, code = RunDirectory(run), _collect_code(terrain, extensions)
    for argument in sorted(set(directory.manifest.from_python) ^ set(code)):
        verb = "was trained without a" if argument in code else "needs its"
        raise InputError(f"{directory.name} {verb} Python `{argument}`; call darl_jax.resume as you called train")
    trackers.check_loggers(loggers)
    return _continue_run(directory, steps, code, loggers, evaluate)


def _collect_code(terrain: Terrain | None, extensions: Extensions) -> dict[str, Any]:
    """Return the arguments that a run cannot store, without those that are None or empty."""
    for name in extensions.keys() - Extensions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    return {name: value for name, value in {"terrain": terrain, **extensions}.items() if value}


def _make_trainer(config: Config, code: dict[str, Any]) -> Trainer:
    extensions = {name: value for name, value in code.items() if name != "terrain"}
    return Trainer(config, [code["terrain"]] if "terrain" in code else None, **extensions)


def _continue_run(
    directory: RunDirectory,
    steps: int | None,
    code: dict[str, Any],
    loggers: Sequence[Logger | str],
    evaluate: bool,
    trainer: Trainer | None = None,
) -> Run:
    config = directory.config if steps is None else dataclasses.replace(directory.config, steps=steps)
    with directory.lock() if hosts.is_primary_process() else contextlib.nullcontext():
        arrays, env_steps = directory.load_checkpoint()
        if config.steps <= env_steps - config.batch_size:
            raise InputError(f"steps is the new total, and {directory.name} already has {env_steps:,}; ask for more")
        if arrays is None and directory.manifest.ancestor_env_steps:
            raise InputError(f"{directory.name} has no checkpoint of its --init run; delete it, and train it again")
        trainer = trainer or _make_trainer(config, code)
        log.info(
            "Training %s with %s physics (%s, %d substeps) on %s. Compiling…",
            *(directory.name, trainer.config.physics, make_solver(trainer.config).algorithm, trainer.config.substeps),
            jax.default_backend(),
        )
        state = _make_first_state(trainer, arrays)
        if steps is not None:
            hosts.run_on_primary_process(lambda: directory.update_config(steps=config.steps))
        if env_steps < config.steps:
            hosts.run_on_primary_process(lambda: _record_task(directory, trainer, env_steps))
        run_training_loop(directory, trainer, state, env_steps, loggers)
        open_run = functools.partial(Run, directory.name, *map(code.get, ("terrain", "descriptor", "skill_source")))
        # Other hosts would time out while the first one evaluates.
        if evaluate and jax.process_count() == 1:
            log.info("Evaluating in reference physics…")
            save_elite_scores(open_run())
            save_evaluation(open_run())
        return open_run()


def _record_task(directory: RunDirectory, trainer: Trainer, env_steps: int) -> None:
    terms, tasks = serialise_terms(trainer.env.terms), directory.manifest.tasks
    if env_steps and not tasks:
        log.info("This run did not record its task. From %s steps, it has this release's.", f"{env_steps:,}")
    elif env_steps and (previous := tasks[-1]["terms"]) != terms:
        changed = ", ".join(name for name in previous | terms if previous.get(name) != terms.get(name))
        log.info("The task changes at %s steps, in the terms %s.", f"{env_steps:,}", changed)
    directory.record_task(terms, env_steps)


def _make_first_state(trainer: Trainer, arrays: Arrays | None) -> TrainState:
    key = jax.random.key(trainer.config.seed)
    if arrays is not None:
        state = checkpoints.unflatten_tree(jax.eval_shape(trainer.init, key), arrays)
    else:
        state = jax.device_get(jax.jit(trainer.init)(key))
    return jax.device_put(state, trainer.sharding)
