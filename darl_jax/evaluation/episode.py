"""One recorded episode, and what can be measured on it."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from flax import struct

from darl_jax.descriptors import contact
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.evaluation.success import FAILURE_CAUSES, NONE, SuccessTracker
from darl_jax.physics.scene import build_course_scene, make_reference_solver
from darl_jax.robot.model import Robot
from darl_jax.terrain.course import Course
from darl_jax.terrain.obstacles import Obstacle


class Trace(struct.PyTreeNode):
    """One row per control step: its measurements, and the pose at its end."""

    qpos: Any
    contact_statistics: Any  # [11]
    descriptor_statistics: Any  # those of the run's `DescriptorSpace`
    contact_height: Any  # [parts], m
    peak_load: Any  # [parts], in body weights
    power: Any  # W, with braking counted as positive
    slip: Any  # m/s


@dataclass(frozen=True, eq=False)
class Episode:
    robot: Robot
    course: Course
    obstacles: tuple[Obstacle, ...]
    trace: Trace
    result: SuccessTracker
    control_period: float  # s

    @property
    def success(self) -> bool:
        return bool(self.result.success)

    @property
    def failure(self) -> str | None:
        """Why the episode failed, as one of `FAILURE_CAUSES`; None if it succeeded."""
        return None if self.result.failure_index == NONE else FAILURE_CAUSES[int(self.result.failure_index)]

    @property
    def speed(self) -> float:
        """Distance ÷ time to the goal, in m/s. It is defined for successes only."""
        return float(self.course.goal / (self.result.goal_step * self.control_period))

    @property
    def contacts(self) -> np.ndarray:
        """[steps, 7]: each part's fraction of each step in contact."""
        return self.trace.contact_statistics[:, : len(contact.PARTS)]

    @property
    def cost_of_transport(self) -> float:
        """Mechanical work per weight and distance."""
        return float(self.trace.power.sum() * self.control_period / (self.robot.weight * self.trace.qpos[-1, 0]))

    @property
    def deepest_overlap(self) -> float:
        """The deepest penetration of a limb into the terrain or the body at the end of a control step, in metres."""
        solver = make_reference_solver(self.control_period)
        model = build_course_scene(self.robot, self.course.boxes, 1.0, solver).compile()
        data, deepest = mujoco.MjData(model), 0.0
        for qpos in self.trace.qpos:
            data.qpos[:] = qpos
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            deepest = max(deepest, -data.contact.dist.min(initial=0))
        return deepest

    def get_interval_mask(self, start: Any, end: Any) -> np.ndarray:
        """Return [steps]: whether each step ended with the pelvis between `start` and `end` metres along the lane."""
        x = self.trace.qpos[:, 0]
        return (x >= float(start)) & (x <= float(end))

    def get_crossing_mask(self, obstacle_index: int = 0) -> np.ndarray:
        """Return [steps]: whether each step belongs to the crossing of an obstacle."""
        return self.get_interval_mask(*self.course.crossing[obstacle_index])

    def descriptor(self, obstacle_index: int = 0) -> np.ndarray:
        """Return the contact descriptor [10] of one obstacle's crossing; zeros if the robot did not reach it."""
        return contact.compute_descriptor(self._average_crossing(self.trace.contact_statistics, obstacle_index))

    def compute_descriptor(self, space: DescriptorSpace, obstacle_index: int = 0) -> np.ndarray:
        """Return a crossing's descriptor [10] in `space`, which must be the one that the run was trained with."""
        return space.compute_descriptor(self._average_crossing(self.trace.descriptor_statistics, obstacle_index))

    def _average_crossing(self, statistics: np.ndarray, obstacle_index: int) -> np.ndarray:
        mask = self.get_crossing_mask(obstacle_index)
        return statistics[mask].sum(0) / max(mask.sum(), 1)
