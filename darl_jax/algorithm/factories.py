"""Builds the robot, the physics settings and the networks that a `Config` describes."""

import dataclasses
import functools
import logging
from pathlib import Path

import jax

from darl_jax.algorithm.memory import fit_env_count
from darl_jax.config.settings import AUTO, Config
from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.observations import make_map_grid, make_observation_mirror
from darl_jax.errors import has_extra
from darl_jax.physics.engines import make_training_solver
from darl_jax.physics.parity import find_step_mismatch
from darl_jax.physics.scene import Solver
from darl_jax.physics.stability import StabilityProbe
from darl_jax.rl.attention import MapLayout
from darl_jax.rl.networks import Networks
from darl_jax.robot.model import Robot, load_robot

CPU_MAX_TIMESTEP, ACCELERATOR_MAX_TIMESTEP = 0.015, 0.01  # s
log = logging.getLogger(__name__)


def make_robot(config: Config) -> Robot:
    """Return the robot of `config`, with its overrides. A run's own robot is not imported again."""
    path = Path(config.robot)
    is_stored = path.name == "robot.xml" and path.with_name("run.json").is_file()
    return load_robot(config.robot, config.parts, config.mirror, is_imported=is_stored)


def resolve_config(config: Config, robot: Robot, device_count: int | None = None) -> Config:
    """Return `config` with every `"auto"` resolved for `robot` and JAX's default backend.

    `device_count` defaults to the number of devices on all hosts.
    """
    platform, requested = jax.default_backend(), config
    config = config.resolve(platform, device_count or jax.device_count())
    if AUTO in (config.substeps, config.solver):
        solver, substeps = StabilityProbe(robot, config.control_period).select_settings(
            config.physics,
            None if config.solver == AUTO else config.solver,
            CPU_MAX_TIMESTEP if platform == "cpu" else ACCELERATOR_MAX_TIMESTEP,
        )
        config = config.fill_auto(solver=solver, substeps=substeps)
    if requested.physics == AUTO and platform == "gpu":
        config = dataclasses.replace(config, physics=select_gpu_engine(robot, make_solver(config)))
    if requested.num_envs == AUTO and platform != "cpu":
        config = dataclasses.replace(config, num_envs=fit_env_count(config, robot))
    return config


@functools.lru_cache(maxsize=4)
def select_gpu_engine(robot: Robot, solver: Solver) -> str:
    """Return "warp" if it is installed and follows the C engine on this GPU, or else "mjx". Log the reason."""
    if "cuda" not in jax.local_devices()[0].client.platform_version.lower():
        reason = "Warp needs an NVIDIA GPU"
    elif not has_extra("warp"):
        reason = "Warp is not installed (pip install '.[cuda]')"
    else:
        log.info("Checking Warp against MuJoCo's C engine. The first time, this compiles its kernels…")
        try:
            reason = find_step_mismatch(robot, "warp", solver) or ""
        except Exception as error:  # Warp and its driver raise many types
            reason = f"Warp failed ({' '.join(str(error).split())[:300]})"
    log.info("The engine is %s, because %s.", *(("MJX", reason) if reason else ("Warp", "it passed that check")))
    return "mjx" if reason else "warp"


def make_solver(config: Config) -> Solver:
    """Return the training solver of a resolved `config`."""
    return make_training_solver(config.physics, config.solver, config.control_period, config.substeps)


def make_networks(config: Config, robot: Robot, space: DescriptorSpace = CONTACT_SPACE) -> Networks:
    """Return the actor and critic of a resolved `config`, sized for `robot`."""
    layout = MapLayout(*make_map_grid(robot)) if config.encoder == "attention" else None
    return Networks(config.hidden, make_observation_mirror(robot, space), robot.joint_mirror, layout)
