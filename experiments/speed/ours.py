"""darl_jax's side of the throughput benchmark. Each function is one measurement."""

import dataclasses
import json
import resource
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np
from mujoco.batch import Batch

import darl_jax as darl
from darl_jax.algorithm.factories import make_solver
from darl_jax.algorithm.state import TrainState
from darl_jax.api.warm_start import inherit_search, inherit_weights
from darl_jax.config.settings import CPU_DEFAULTS
from darl_jax.physics import mjx, mujoco_c, warp
from darl_jax.physics.scene import build_course_scene, build_scene

HIDDEN = CPU_DEFAULTS["hidden"]
COURSE = ("high_steps", "slopes", "corridor")  # six boxes, the mean of `mixed`


def warm_up(directory: str, steps: str) -> str:
    return darl.train(darl.Config(terrain="mixed", hidden=HIDDEN, steps=steps), directory, evaluate=False).name


def start(
    run: str, config: darl.Config, level: float | None = None
) -> tuple[darl.Trainer, jax.stages.Compiled, TrainState]:
    """From trained weights, so that robots move as they do through most of a run."""
    trainer = darl.Trainer(dataclasses.replace(config, hidden=HIDDEN, learning_rate=1e-4))
    parent = darl.Run(run)
    search = inherit_search(trainer, parent)
    if level:
        search = search.replace(levels=np.full_like(search.levels, level))
    state = inherit_weights(jax.jit(trainer.init)(jax.random.key(0), search), parent)
    state = jax.device_put(state, trainer.sharding)
    return trainer, trainer.compile_step(state), state


def timed(step: jax.stages.Compiled, state: TrainState, count: int) -> tuple[TrainState, float]:
    """The state after `count` steps, and their median time."""
    seconds = []
    for _ in range(count):
        started = time.perf_counter()
        state, _ = jax.block_until_ready(step(state))
        seconds.append(time.perf_counter() - started)
    return state, statistics.median(seconds)


def cpu(run: str) -> dict[str, float]:
    """Default training, in turns with the bare engine on the same states: no sensors, and no copies timed."""
    jax.config.update("jax_platforms", "cpu")
    trainer, step, state = start(run, darl.Config(terrain="mixed"))
    config, env = trainer.config, trainer.env
    boxes, command_of = env.courses.boxes_in_reach, jax.jit(jax.vmap(env.compute_physics_input))
    model = build_scene(env.robot, make_solver(config), boxes).compile()
    model.geom_sameframe[-boxes:] = 0
    batch, training, bare = Batch(model, config.num_envs), [], []
    state, _ = timed(step, state, 12)
    for _ in range(12):
        state, seconds = timed(step, state, 1)
        training.append(config.batch_size / seconds)
        command = command_of(state.envs, state.envs.action)
        inputs = jax.device_get((state.envs.body, command, command.boxes.quaternion))
        for _ in range(4):
            mujoco_c.load_batch(batch, *inputs)
            started = time.perf_counter()
            batch.step(nstep=config.substeps)
            bare.append(config.num_envs / (time.perf_counter() - started))
    return {"cpu_training": statistics.median(training), "bare_engine": statistics.median(bare)}


def training(run: str, physics: str, terrain: str) -> float:
    trainer, step, state = start(run, darl.Config(terrain=terrain, physics=physics), level=1.0)
    state, _ = timed(step, state, 2)
    return trainer.config.batch_size / timed(step, state, 3)[1]


def scaling(run: str, num_envs: str) -> dict[str, float]:
    trainer, step, state = start(run, darl.Config(terrain="mixed", num_envs=int(num_envs)))
    rate = trainer.config.batch_size / timed(step, state, 3)[1]
    return {"env_steps_per_second": rate, "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def describe(directory: str, platform: str = "") -> tuple[str, str]:
    """Save our task for Brax: a plain scene of a hard course, with our solver, sizes and PPO schedule."""
    jax.config.update("jax_platforms", platform)
    trainer = darl.Trainer(darl.Config(terrain="mixed", hidden=HIDDEN))
    config, robot, courses = trainer.config, trainer.env.robot, trainer.env.courses
    course = courses.build(
        jax.random.key(0), courses.encode_layout([darl.OBSTACLES[name] for name in COURSE]), np.ones(3)
    )
    spec = build_course_scene(robot, course.boxes, 1.0, make_solver(dataclasses.replace(config, physics="mjx")))
    spec.add_numeric(name="max_contact_points", data=[mjx.CONTACT_SLOTS], size=1)
    spec.compile()
    task = {"home": robot.home.tolist(), "observation_size": len(trainer.networks.observation_mirror)}
    task |= {"contacts_per_env": warp.CONTACTS_PER_ENV, "constraints_per_env": warp.CONSTRAINTS_PER_ENV}
    Path(directory, "scene.xml").write_text(spec.to_xml())
    Path(directory, "task.json").write_text(json.dumps(dataclasses.asdict(config) | task | {"platform": platform}))
    return jax.default_backend(), jax.devices()[0].device_kind


if __name__ == "__main__":
    measurements = {"warm_up": warm_up, "cpu": cpu, "training": training, "scaling": scaling, "describe": describe}
    print(json.dumps(measurements[sys.argv[1]](*sys.argv[2:])))
