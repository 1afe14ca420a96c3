"""Samples a training episode: a course, a command per obstacle, and an initial state."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from darl_jax.algorithm.curriculum import AGENT_LEVEL, Curriculum, compute_phase_progress
from darl_jax.algorithm.distillation import DistillationSampler
from darl_jax.algorithm.skill_sources import SkillSource
from darl_jax.algorithm.state import SearchState
from darl_jax.arrays import select
from darl_jax.env.environment import Environment
from darl_jax.env.initial_states import ResetContext, sample_initial_state
from darl_jax.env.pose_banks import PoseBanks
from darl_jax.env.randomisation import Randomiser
from darl_jax.env.state import EnvState, SkillCommand
from darl_jax.terrain.course import Course
from darl_jax.terrain.obstacles import MAX_DIFFICULTY

# The agent's late weight on courses of several obstacles: only there does it meet one at speed and out of stride.
LATE_SEQUENCE_WEIGHT = 12
RETRY_DURATION = 4.5  # s


@dataclass(frozen=True, eq=False)
class EpisodeSampler:
    env: Environment
    skills: SkillSource
    curriculum: Curriculum
    distillation: DistillationSampler
    randomiser: Randomiser
    banks: PoseBanks
    agent_fraction: float
    late_phase_level: float

    def sample_episode(self, search: SearchState, key: jax.Array) -> EnvState:
        """Return the first state of a new episode."""
        course, commands = self.sample_scenario(search, key)
        return self.start_episode(course, commands, jax.random.split(key, 6)[5])

    def sample_next_episode(self, search: SearchState, ended: EnvState, failed: jax.Array, key: jax.Array) -> EnvState:
        """Return the first state of the episode that follows the final state `ended`.

        If it `failed` early, it is likely to repeat the course and commands, so that each scenario lasts about
        `RETRY_DURATION`. Otherwise a target that fails at once, and so needs the most samples, would get the fewest.
        """
        scenario_key, retry_key, start_key = jax.random.split(key, 3)
        retries = failed & (jax.random.uniform(retry_key) * RETRY_DURATION > ended.steps * self.env.control_period)
        scenario = select(retries, (ended.course, ended.commands), self.sample_scenario(search, scenario_key))
        return self.start_episode(*scenario, start_key)

    def sample_scenario(self, search: SearchState, key: jax.Array) -> tuple[Course, SkillCommand]:
        """Return a course, and a command [obstacles] for each of its obstacles."""
        agent_key, class_key, layout_key, command_key, course_key = jax.random.split(key, 5)
        courses, phase_progress = self.env.courses, compute_phase_progress(search.levels, self.late_phase_level)
        # One class per episode: the distance between two obstacles is too short to change it.
        contact_class = self._sample_contact_class(class_key, phase_progress)
        is_conditioned = self.skills.has_skills & (jax.random.uniform(agent_key) >= self.agent_fraction)
        columns = jnp.append(is_conditioned & self.skills.get_level_mask(contact_class), ~is_conditioned)
        weights = self.curriculum.compute_sampling_weights(search.levels, columns, phase_progress)
        sequence_weight = 1 + (LATE_SEQUENCE_WEIGHT - 1) * phase_progress * ~is_conditioned
        kinds = courses.sample_layout(layout_key, weights, sequence_weight)

        def sample_obstacle(kind: jax.Array, key: jax.Array) -> tuple[SkillCommand, jax.Array]:
            target_key, difficulty_key, teacher_key = jax.random.split(key, 3)
            proposal = self.skills.sample_command(search, kind, contact_class, target_key)
            level_index = jnp.where(is_conditioned, proposal.level_index, AGENT_LEVEL).astype(jnp.int32)
            difficulty = self.distillation.sample_difficulty(search, kind, level_index, difficulty_key, teacher_key)
            difficulty = jnp.where(is_conditioned & ~jnp.isnan(proposal.difficulty), proposal.difficulty, difficulty)
            command = SkillCommand(proposal.target * is_conditioned, is_conditioned, level_index)
            return command, jnp.clip(difficulty, 0, MAX_DIFFICULTY)

        commands, difficulties = jax.vmap(sample_obstacle)(kinds, jax.random.split(command_key, len(kinds)))
        return courses.build(course_key, kinds, difficulties), commands

    def start_episode(self, course: Course, commands: SkillCommand, key: jax.Array) -> EnvState:
        """Return the first state of an episode on `course`, with a new initial state and new dynamics."""
        pose_key, choice_key, class_key, motion_key, dynamics_key = jax.random.split(key, 5)
        env, is_conditioned = self.env, commands.is_conditioned[0]
        # A latent code has no contact class, so it gets the same mixture of starts as the targets do.
        contact_class = (
            env.space.classify(commands.target[0]) if env.tracks_targets else self._sample_contact_class(class_key)
        )
        context = ResetContext(
            env.robot, env.terms, self.banks, course, is_conditioned, contact_class, pose_key, motion_key
        )
        state = env.reset(course, commands, sample_initial_state(context, choice_key))
        return self.randomiser.randomise_dynamics(state, dynamics_key)

    def _sample_contact_class(self, key: jax.Array, phase_progress: jax.Array | float = 0.0) -> jax.Array:
        early, late = self.env.space.class_fractions
        return jax.random.choice(key, len(early), p=early + phase_progress * (late - early))
