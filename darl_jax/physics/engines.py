"""Constructs an engine by name."""

import jax

from darl_jax.errors import InputError, require_extra
from darl_jax.physics import mjx, mujoco_c, warp
from darl_jax.physics.interface import Engine
from darl_jax.physics.scene import Solver
from darl_jax.robot.model import Robot

# A detailed mesh's hull has hundreds of vertices, which makes collision detection most of a step.
MAX_HULL_VERTICES = 32


def make_training_solver(physics: str, solver_name: str, control_period: float, substeps: int) -> Solver:
    """Return the solver options for training on the engine `physics`. Only the C engine has a choice of solver."""
    if physics == "mujoco" and solver_name == "pgs":
        # Ten sweeps follow reference physics as closely as Newton does.
        return Solver(control_period, substeps, "pgs", iterations=10, max_hull_vertices=MAX_HULL_VERTICES)
    # With four iterations, a hard landing on a slippery floor can gain energy.
    return Solver(
        control_period, substeps, "newton", iterations=6, line_searches=8, max_hull_vertices=MAX_HULL_VERTICES
    )


def make_engine(physics: str, robot: Robot, solver: Solver, box_count: int) -> Engine:
    """Return the engine `physics` ("mujoco", "mjx" or "warp") for `robot` and `box_count` terrain boxes per env."""
    if physics == "mujoco":
        return mujoco_c.MujocoEngine(robot, solver, box_count)
    if physics == "mjx":
        return mjx.MjxEngine(robot, solver, box_count)
    require_extra("warp", "--physics warp")
    if jax.default_backend() == "tpu":
        raise InputError("--physics warp does not run on a TPU; use --physics mjx")
    return warp.WarpEngine(robot, solver, box_count)
