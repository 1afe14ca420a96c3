"""Decides, step by step, whether an episode succeeds, and if not, why."""

import math

import jax
import jax.numpy as jnp
from flax import struct

from darl_jax.env.terms import SAFETY_TERMS

FOLLOW_THROUGH_TIME = 1.0  # s past the goal; over its second half, the robot must still advance
MIN_FINAL_SPEED = 0.15  # m/s
STALL_TIMEOUT, MIN_STALL_PROGRESS = 5.0, 0.05  # s, m
FAILURE_CAUSES = (*SAFETY_TERMS, "timeout", "stall", "stopped_after_goal")  # the first that applies is reported
NONE = -1


class SuccessTracker(struct.PyTreeNode):
    done: jax.Array
    failure_index: jax.Array  # into `FAILURE_CAUSES`, or `NONE`
    steps: jax.Array
    goal_step: jax.Array  # or `NONE`
    final_interval_x: jax.Array  # the pelvis's x halfway through the follow-through
    furthest_x: jax.Array
    furthest_step: jax.Array

    @staticmethod
    def init() -> "SuccessTracker":
        """Return the tracker of an episode that has not begun."""
        none, zero, origin = jnp.int32(NONE), jnp.int32(0), jnp.float32(0)
        return SuccessTracker(jnp.array(False), none, zero, none, origin, origin, zero)

    @property
    def success(self) -> jax.Array:
        return self.done & (self.failure_index == NONE)

    def update(
        self, x: jax.Array, violations: dict[str, jax.Array], goal: jax.Array, time_limit: jax.Array, period: float
    ) -> "SuccessTracker":
        """Return the tracker after one more control step.

        Args:
            x: the pelvis's position along the lane after the step, in metres.
            violations: whether each of `SAFETY_TERMS` fired.
            goal: the goal's x.
            time_limit: the seconds within which the goal must be reached.
            period: the control period, in seconds.
        """
        follow_through_steps = math.ceil(FOLLOW_THROUGH_TIME / period)
        steps, final_steps = self.steps + 1, follow_through_steps // 2
        is_late = (self.goal_step == NONE) & (steps * period > time_limit)
        goal_step = jnp.where((self.goal_step == NONE) & (x >= goal) & ~is_late, steps, self.goal_step)
        steps_since_goal = jnp.where(goal_step == NONE, NONE, steps - goal_step)
        final_interval_x = jnp.where(steps_since_goal == follow_through_steps - final_steps, x, self.final_interval_x)
        is_finished = steps_since_goal == follow_through_steps
        has_progressed = x > self.furthest_x + MIN_STALL_PROGRESS
        furthest_step = jnp.where(has_progressed, steps, self.furthest_step)
        causes = violations | {
            "timeout": is_late,
            "stall": steps - furthest_step > round(STALL_TIMEOUT / period),
            "stopped_after_goal": is_finished & ~(x - final_interval_x > MIN_FINAL_SPEED * final_steps * period),
        }
        failures = jnp.stack([causes[name] for name in FAILURE_CAUSES])
        return SuccessTracker(
            done=is_finished | failures.any(),
            failure_index=jnp.where(failures.any(), failures.argmax(), NONE).astype(jnp.int32),
            steps=steps,
            goal_step=goal_step,
            final_interval_x=final_interval_x,
            furthest_x=jnp.where(has_progressed, x, self.furthest_x),
            furthest_step=furthest_step,
        )
