"""`darl benchmark`: the training rate of each engine on this machine, and where its time goes."""

import dataclasses
import logging
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from darl_jax.algorithm.state import TrainState
from darl_jax.algorithm.trainer import Trainer
from darl_jax.arrays import take
from darl_jax.config.settings import AUTO, Config
from darl_jax.errors import has_extra
from darl_jax.evaluation.tables import format_table

WARM_UP_ITERATIONS, SAMPLE_COUNT = 1, 3
log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class EngineTiming:
    physics: str
    num_envs: int
    steps_per_second: float
    run_steps: int  # of a whole run with these settings
    run_seconds: float  # without compilation and evaluation
    fractions: dict[str, float]  # of an iteration's time: physics, task and learner


@dataclasses.dataclass(frozen=True)
class Benchmark:
    device: str
    engines: list[EngineTiming]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        rows = [
            [
                timing.physics,
                f"{timing.num_envs:,}",
                f"{timing.steps_per_second:,.0f}",
                f"{timing.run_seconds / 60:,.0f} min for {timing.run_steps:,} steps",
                *(f"{fraction:.0%}" for fraction in timing.fractions.values()),
            ]
            for timing in self.engines
        ]
        header = ["engine", "envs", "steps/s", "a run takes", "physics", "task", "learner"]
        return f"Training on {self.device}\n{format_table(header, rows)}"


def benchmark(config: Config | None = None) -> Benchmark:
    """Time a few training iterations with `config`. If its `physics` is "auto", time each usable engine."""
    config, has_warp = config or Config(), jax.default_backend() == "gpu" and has_extra("warp")
    engines = ["mujoco", "mjx", *["warp"] * has_warp] if config.physics == AUTO else [config.physics]
    timings = [_time_engine(dataclasses.replace(config, physics=physics)) for physics in engines]
    return Benchmark(f"{jax.device_count()} × {jax.local_devices()[0].device_kind}", timings)


def _time_engine(config: Config) -> EngineTiming:
    log.info("Compiling and timing %s…", config.physics)
    trainer = Trainer(config)
    config, state = trainer.config, jax.device_put(jax.jit(trainer.init)(jax.random.key(config.seed)), trainer.sharding)
    step = trainer.compile_step(state)

    def advance() -> TrainState:
        nonlocal state
        state, _ = step(state)
        return state

    iteration_seconds = _measure_seconds(advance)
    physics, learner = (seconds / iteration_seconds for seconds in _time_stages(trainer, state))
    total, rate = max(physics + learner, 1), config.batch_size / iteration_seconds
    fractions = {"physics": physics / total, "task": 1 - (physics + learner) / total, "learner": learner / total}
    return EngineTiming(config.physics, config.num_envs, rate, config.steps, config.steps / rate, fractions)


def _time_stages(trainer: Trainer, state: TrainState) -> tuple[float, float]:
    """Return the seconds per iteration of the physics alone and of the PPO update alone, on one device's envs."""
    config, state, key = trainer.config, jax.device_get(state), jax.random.key(0)
    envs = jax.device_put(take(state.envs, slice(config.num_envs // jax.device_count())))
    inputs = jax.jit(jax.vmap(trainer.env.compute_physics_input))(envs, envs.action)
    step_physics, update = jax.jit(trainer.engine.step), jax.jit(dataclasses.replace(trainer.ppo, axis=None).update)
    _, rollout = jax.eval_shape(trainer.collector.collect, state.learner.weights, state.search, envs, key)
    transitions = jax.tree.map(jnp.zeros_like, rollout.transitions)
    last_features, learner = take(transitions.features, 0), jax.device_put(state.learner)
    return (
        config.unroll * _measure_seconds(lambda: step_physics(envs.body, inputs)),
        _measure_seconds(lambda: update(learner, transitions, last_features, key)),
    )


def _measure_seconds(function: Callable[[], Any]) -> float:
    """Return the median duration of a call, after the warm-up."""
    seconds = []
    for _ in range(WARM_UP_ITERATIONS + SAMPLE_COUNT):
        started = time.perf_counter()
        jax.block_until_ready(function())
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[WARM_UP_ITERATIONS:])
