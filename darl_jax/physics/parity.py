"""Compares an engine's step with that of MuJoCo's C engine, for one robot on this machine."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from darl_jax.physics.engines import make_engine
from darl_jax.physics.interface import PhysicsInput, PhysicsState
from darl_jax.physics.mujoco_c import MujocoEngine
from darl_jax.physics.scene import Solver
from darl_jax.robot.model import Robot
from darl_jax.terrain.boxes import box

ENV_COUNT, STEP_COUNT = 8, 12
TARGET_STD = 0.1  # rad from the home pose
MAX_VELOCITY_ERROR = 0.1  # as a fraction of the change in velocity over one step
MAX_LOAD_ERROR = 0.1  # body weights


@functools.lru_cache(maxsize=4)
def find_step_mismatch(robot: Robot, physics: str, solver: Solver) -> str | None:
    """Return how the engine `physics` departs from the C engine, or None if it does not.

    Half of the envs stand on level ground and half fall, each with random servo targets. Single physics steps are
    compared, each from the C engine's state, since saturated servos amplify a rounding error within a few steps. The
    median error counts, since engines can disagree on the step in which a contact begins.
    """
    solver = dataclasses.replace(solver, control_period=solver.timestep, substeps=1)
    qpos, zeros = jnp.tile(robot.home, (ENV_COUNT, 1)), jnp.zeros((ENV_COUNT, robot.model.nv))
    body, floor = PhysicsState(qpos.at[::2, 2].add(robot.height), zeros, zeros), box(x=(-5, 5), y=(-5, 5), z=(-1, 0))
    targets = np.random.default_rng(0).normal(robot.home[7:], TARGET_STD, (ENV_COUNT, robot.num_joints))
    make_input = jax.vmap(lambda angles: PhysicsInput(angles, floor, jnp.float32(1), jnp.array(True)))
    inputs = make_input(jnp.asarray(targets[:, robot.actuator_joint]))
    engines = (
        make_engine(physics, robot, solver, 1),
        MujocoEngine(robot, solver, 1, simplifies_collisions=physics == "mjx"),
    )
    steps = [jax.jit(engine.step) for engine in engines]
    velocity_errors, load_errors = [], []
    for _ in range(STEP_COUNT):
        (actual, readings), (expected, expected_readings) = jax.device_get([step(body, inputs) for step in steps])
        change = np.linalg.norm(expected.qvel - np.asarray(body.qvel), axis=1, keepdims=True)
        velocity_errors.append(np.abs(actual.qvel - expected.qvel) / change)
        load_errors.append(np.abs(readings.load - expected_readings.load).max((1, 2)))
        body = expected
    errors, load_error = np.median(velocity_errors, 0).max(0), np.median(load_errors, 0).max()
    if not errors.max() < MAX_VELOCITY_ERROR:
        joint = robot.model.joint(robot.model.dof_jntid[errors.argmax()]).name
        return f"{physics} and the C engine differ by {errors.max():.0%} in the acceleration of joint {joint!r}"
    if not load_error < MAX_LOAD_ERROR:
        return f"{physics} and the C engine differ by {load_error:.2g} body weights in a contact load"
    return None
