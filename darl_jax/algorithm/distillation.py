"""Distillation from the skills into the agent (DAgger, Ross et al. 2011).

PPO only makes small changes to a behaviour, and none turns a stoop into a crawl. So while an obstacle's best skill is
well ahead of the agent, some of the agent's episodes are at difficulties that only this teacher crosses. There the
agent imitates what the same network does in the same state under the teacher's target.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from darl_jax.algorithm.curriculum import AGENT_LEVEL, Curriculum, compute_phase_progress
from darl_jax.algorithm.skill_sources import SkillSource
from darl_jax.algorithm.state import SearchState
from darl_jax.arrays import merge_leading, take
from darl_jax.env.observations import replace_target
from darl_jax.env.state import StepOutput
from darl_jax.rl.networks import Networks, Weights
from darl_jax.rl.ppo import DistillationBatch
from darl_jax.robot.model import Robot
from darl_jax.terrain.obstacles import MAX_DIFFICULTY

MIN_STUDENT_LEVEL = 0.52  # in the early phase; below it, the agent dives where it should stoop
MIN_TEACHER_LEAD = 0.2  # difficulty
TEACHER_RANGE_PROBABILITY = 0.4
LATE_STUDENT_LEVEL = 0.6  # lower, `illegal_contact` would terminate what the student has just learned
MAX_ACTION_CHANGE, TEACHER_ANCHOR_WEIGHT = 0.1, 2.0


@dataclass(frozen=True, eq=False)
class DistillationSampler:
    robot: Robot
    networks: Networks
    skills: SkillSource
    curriculum: Curriculum
    late_phase_level: float
    loss_weight: float
    row_count: int

    def select_teachers(self, search: SearchState) -> tuple[jax.Array, jax.Array]:
        """Return each kind's teacher target [kinds, 10], and its difficulty [kinds]: 0 until the agent is ready."""
        target, difficulty = self.skills.select_teachers(search)
        is_ready = (search.levels[:, AGENT_LEVEL] > MIN_STUDENT_LEVEL) | self._is_late(search)
        return target, jnp.where(is_ready, jnp.minimum(difficulty, MAX_DIFFICULTY), 0)

    def sample_difficulty(
        self, search: SearchState, kind: jax.Array, level_index: jax.Array, key: jax.Array, teacher_key: jax.Array
    ) -> jax.Array:
        """Return the curriculum's difficulty, or sometimes, for the agent, one between its level and its teacher's."""
        level = search.levels[kind, level_index]
        teacher_level = self.select_teachers(search)[1][kind] * (level_index == AGENT_LEVEL)
        is_late_student = (teacher_level > level + MIN_TEACHER_LEAD) & self._is_late(search)
        level = jnp.maximum(level, is_late_student * LATE_STUDENT_LEVEL)
        choice, position = jax.random.uniform(teacher_key, (2,))
        in_teacher_range = (teacher_level > level + MIN_TEACHER_LEAD) & (choice < TEACHER_RANGE_PROBABILITY)
        difficulty = self.curriculum.sample_difficulty(level, key)
        return jnp.where(in_teacher_range, level + position * (teacher_level - level), difficulty)

    def get_student_mask(self, search: SearchState, outputs: StepOutput) -> jax.Array:
        """Return which steps are the agent's, at an obstacle beyond its frontier that a teacher crosses."""
        crossing = outputs.crossing
        level, teacher_level = search.levels[crossing.kind, AGENT_LEVEL], self.select_teachers(search)[1][crossing.kind]
        is_beyond = crossing.difficulty > jnp.maximum(self.curriculum.frontier_range[1] * level, MIN_STUDENT_LEVEL)
        has_teacher = teacher_level > level + MIN_TEACHER_LEAD
        return has_teacher & is_beyond & outputs.at_obstacle & ~crossing.command.is_conditioned

    def sample_batch(
        self, weights: Weights, search: SearchState, observations: jax.Array, outputs: StepOutput, key: jax.Array
    ) -> DistillationBatch:
        """Return 2 × `row_count` rows from a rollout's `observations` and `outputs` [time, envs].

        Student and teacher are one network. So each sampled step gives a second row that anchors the teacher, which
        would otherwise move away as fast as the student follows. With fewer student steps than `row_count`, the
        weights shrink.
        """
        mask = self.get_student_mask(search, outputs).ravel()
        rows = jax.random.choice(key, len(mask), (self.row_count,), p=mask + 1e-12)
        observation, output = take(merge_leading((observations, outputs)), rows)
        target = self.select_teachers(search)[0][output.crossing.kind]
        pairs = jnp.stack([observation, replace_target(self.robot, observation, target, output.running_descriptor)], 1)
        student, teacher = jnp.unstack(self.networks.compute_mean_action(weights, pairs), axis=1)
        action = jnp.stack([student + jnp.clip(teacher - student, -MAX_ACTION_CHANGE, MAX_ACTION_CHANGE), teacher], 1)
        weight = 2 * self.loss_weight * jnp.minimum(mask.sum() / self.row_count, 1)
        row_weights = jnp.tile(weight * jnp.array([1, TEACHER_ANCHOR_WEIGHT]), (self.row_count, 1))
        return merge_leading(DistillationBatch(self.networks.compute_features(weights, pairs), action, row_weights))

    def _is_late(self, search: SearchState) -> jax.Array:
        return compute_phase_progress(search.levels, self.late_phase_level) == 1
