"""Chooses the substeps and solver for a robot, by simulating it under random actions in MuJoCo's C engine."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from darl_jax.physics.engines import make_training_solver
from darl_jax.physics.mujoco_c import silence_mujoco
from darl_jax.physics.scene import Solver, build_course_scene, make_reference_solver
from darl_jax.robot.model import Robot
from darl_jax.terrain.boxes import box

EPISODE_COUNT, EPISODE_DURATION, ACTION_STD = 8, 1.8, 0.4  # -, s, rad
MAX_JOINT_SPEED = 150.0  # rad/s; above it, a simulation counts as unstable
# A saturated stiff servo oscillates at a long time step before it diverges, which raises the joint speeds.
MAX_SPEED_RATIO = 1.35  # to reference physics


class ProbeResult(NamedTuple):
    unstable_body: str | None
    joint_speed: float  # rad/s, the median over control steps of the fastest joint's speed
    constraint_count: float  # the mean number of active constraint rows


class StabilityProbe:
    """Drives `robot` on level ground with random servo targets, as an untrained policy does."""

    def __init__(self, robot: Robot, control_period: float):
        silence_mujoco()
        self._robot, self._reference = robot, make_reference_solver(control_period)
        floor = box(x=(-20, 20), y=(-20, 20), z=(-1, 0))
        self._model = build_course_scene(robot, floor, 1.0, self._reference).compile()

    def simulate(self, solver: Solver) -> ProbeResult:
        """Run the same seeded episodes with `solver`, and stop at the first instability."""
        robot, model, rng = self._robot, self._model, np.random.default_rng(0)
        solver.apply(model.opt)
        speeds, constraint_counts = [], []
        for _ in range(EPISODE_COUNT):
            data = mujoco.MjData(model)
            data.qpos[:] = robot.home
            for _ in range(round(EPISODE_DURATION / solver.control_period)):
                data.ctrl[:] = (robot.home[7:] + rng.normal(0, ACTION_STD, robot.num_joints))[robot.actuator_joint]
                for _ in range(solver.substeps):
                    mujoco.mj_step(model, data)
                    speed = np.abs(data.qvel)
                    if speed.max() > MAX_JOINT_SPEED or data.warning.number.any():
                        return ProbeResult(model.body(model.dof_bodyid[speed.argmax()]).name, math.inf, math.inf)
                speeds.append(speed.max())
                constraint_counts.append(data.nefc)
        return ProbeResult(None, float(np.median(speeds)), float(np.mean(constraint_counts)))

    def select_settings(self, physics: str, solver_name: str | None, max_timestep: float) -> tuple[str, int]:
        """Return the cheapest solver name and substep count that follow reference physics.

        Args:
            physics: the engine that will train.
            solver_name: a solver to keep, or None to choose one.
            max_timestep: the longest physics step to consider, in seconds.

        Returns:
            The solver name and the substeps. If no longer step qualifies, the substeps of reference physics.
        """
        period, reference = self._reference.control_period, self.simulate(self._reference)
        # Gauss-Seidel iterates over constraint rows and Newton over degrees of freedom: the smaller problem is faster.
        solver_name = solver_name or ("pgs" if reference.constraint_count <= self._model.nv else "newton")
        for substeps in range(math.ceil(round(period / max_timestep, 6)), self._reference.substeps):
            result = self.simulate(make_training_solver(physics, solver_name, period, substeps))
            if not result.unstable_body and result.joint_speed <= MAX_SPEED_RATIO * reference.joint_speed:
                return solver_name, substeps
        return solver_name, self._reference.substeps
