"""Reset and step, as pure functions on either side of the physics. The task itself is the table `terms`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from darl_jax.arrays import rotation_matrix, select
from darl_jax.descriptors import contact
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.context import StateContext, StepContext
from darl_jax.env.observations import compute_observation
from darl_jax.env.randomisation import compute_model_fields
from darl_jax.env.state import Averages, Crossing, EnvState, InitialState, SkillCommand, StepOutput
from darl_jax.env.term_types import RewardTerm, TerminationTerm, TermTable, select_terms
from darl_jax.errors import InputError
from darl_jax.physics.interface import Engine, PhysicsInput, PhysicsState, Readings
from darl_jax.robot.model import Robot
from darl_jax.terrain.course import Course, CourseGenerator

ACTION_SCALE = 0.5  # rad from the home pose per unit of action
ACTION_SMOOTHING = 0.5  # the fraction of the previous action that the low-pass filter keeps
JOINT_LIMIT_MARGIN = 0.3  # rad by which a servo target may exceed the joint's range
DESCRIPTOR_TIME_CONSTANT, PACE_TIME_CONSTANT = 0.7, 1.0  # s
INITIAL_PACE = 0.5  # m/s, which leaves about two seconds before `stall` can fire
TIME_LIMIT_OFFSET, MIN_MEAN_SPEED = 2.0, 0.35  # s, m/s
AT_OBSTACLE = {"before": 1.0, "after": 0.0, "min_difficulty": 0.12}


@dataclass(frozen=True, eq=False)
class Environment:
    """Every method but `step` works on one env."""

    robot: Robot
    courses: CourseGenerator
    terms: TermTable
    space: DescriptorSpace
    control_period: float  # s
    tracks_targets: bool = True  # false if targets are latent codes

    def make_context(self, state: EnvState) -> StateContext:
        """Return the quantities that follow from `state`."""
        return StateContext(self.robot, self.terms, state, self.space, self.tracks_targets)

    def observe(self, state: EnvState) -> jax.Array:
        """Return the policy's observation [size] of `state`."""
        return compute_observation(self.make_context(state))

    def reset(self, course: Course, commands: SkillCommand, initial: InitialState) -> EnvState:
        """Return the first state of an episode on `course`, with one of `commands` per obstacle."""
        qpos, zero = initial.qpos, jnp.int32(0)
        statistics = jnp.zeros_like(self.space.invert_descriptor(commands.target[0]))
        return EnvState(
            course=course,
            commands=commands,
            body=PhysicsState(qpos, initial.qvel, jnp.zeros(self.robot.model.nv)),
            end_effector_positions=self.robot.home_end_effector_positions @ rotation_matrix(qpos[3:7]).T,
            action=(qpos[7:] - self.robot.home[7:]) / ACTION_SCALE,
            contacts=jnp.zeros(len(contact.PARTS)),
            swing_time=jnp.zeros(2),
            contact_statistics=Averages(*jnp.zeros((2, contact.STATISTICS_SIZE))),
            descriptor_statistics=Averages(statistics, statistics),
            ema_weight=jnp.float32(0),
            crossing_steps=zero,
            pace=jnp.float32(INITIAL_PACE),
            obstacle_index=zero,
            steps=zero,
            is_assisted=initial.is_assisted,
        )

    def step(self, engine: Engine, states: EnvState, actions: jax.Array, key: jax.Array) -> tuple[EnvState, StepOutput]:
        """Advance a batch of envs by one control period with `actions` [envs, joints]. No env is reset."""
        bodies, readings = engine.step(states.body, jax.vmap(self.compute_physics_input)(states, actions))
        return jax.vmap(self.advance)(states, actions, bodies, readings, jax.random.split(key, len(actions)))

    def compute_physics_input(self, state: EnvState, action: jax.Array) -> PhysicsInput:
        """Return the engine's input for one control period of the unfiltered `action` [joints]."""
        action, friction, fields = filter_action(state.action, action), state.course.friction, {}
        if dynamics := state.dynamics:
            # A control is held for a whole period, so a delayed one is approximated by a blend with the previous one.
            action += dynamics.delay * (state.action - action)
            friction, fields = friction * dynamics.friction, compute_model_fields(self.robot, dynamics)
        boxes = state.course.boxes.select_nearest(state.pelvis, self.courses.boxes_in_reach, self.robot.height)
        return PhysicsInput(compute_servo_targets(self.robot, action), boxes, friction, jnp.array(True), fields)

    def advance(
        self, state: EnvState, action: jax.Array, body: PhysicsState, readings: Readings, key: jax.Array | None = None
    ) -> tuple[EnvState, StepOutput]:
        """Complete a control step whose physics has run.

        Args:
            state: the state before the step.
            action: [joints], as passed to `compute_physics_input`.
            body: the engine's state after the step.
            readings: the engine's measurements.
            key: a random key, needed only if a termination's weight is below 1.

        Returns:
            The next state and the step's output.
        """
        context = self.make_step_context(state, action, body, readings)
        state, course, index = context.state, state.course, state.obstacle_index
        for name, term in select_terms(self.terms, RewardTerm).items():
            context.rewards[name] = term.weight * _evaluate_scalar(context, name, jnp.float32)
        terminations = self._sample_terminations(context, key)
        terminated = jnp.stack(list(terminations.values())).any()
        reward_terms = {name: jnp.where(terminations["divergence"], 0, r) for name, r in context.rewards.items()}

        is_last = index == course.last_obstacle_index
        passed = state.pelvis[0] >= course.get_segment_end(index, self.robot.length_scale)
        timed_out = state.steps * self.control_period >= compute_time_limit(course)
        output = StepOutput(
            reward=sum(reward_terms.values(), jnp.float32(0)),
            reward_terms=reward_terms,
            terminations=terminations,
            terminated=terminated,
            reached_goal=~terminated & passed & is_last,
            timed_out=~terminated & timed_out & ~(passed & is_last),
            dropped_contacts=readings.dropped_contacts,
            at_obstacle=self.make_context(context.previous_state).is_near_obstacle(**AT_OBSTACLE),
            is_conditioned=context.is_conditioned,
            progress=context.evaluate("progress"),
            descriptor_match=context.evaluate("descriptor_match"),
            contact_statistics=context.contact_statistics,
            descriptor_statistics=context.descriptor_statistics,
            running_descriptor=context.running_descriptor,
            measured_descriptor=context.measured_descriptor,
            ema_weight=state.ema_weight,
            crossing=_summarise_crossing(context, ended=terminated | timed_out | passed, success=passed & ~terminated),
        )
        output = jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, jnp.zeros_like(x)), output)
        return select(passed & ~is_last, _start_next_segment(state), state), output

    def make_step_context(
        self, previous: EnvState, action: jax.Array, body: PhysicsState, readings: Readings
    ) -> StepContext:
        """Return the context of one step, whose `state` includes the step's measurements. See `advance`."""
        period = self.control_period
        statistics, swing_time = contact.compute_statistics(
            contact.detect_contacts(readings.load), previous.swing_time, period / len(readings.load)
        )
        speed, decay = (body.qpos[0] - previous.pelvis[0]) / period, period / DESCRIPTOR_TIME_CONSTANT
        state = previous.replace(body=body)

        def accumulate(averages: Averages, values: jax.Array) -> Averages:
            ema = averages.ema + (values - averages.ema) * decay
            return Averages(ema, averages.crossing_sum + values * state.in_crossing)

        state = state.replace(
            end_effector_positions=readings.end_effector_positions,
            action=filter_action(previous.action, action),
            contacts=statistics[: len(contact.PARTS)],
            swing_time=swing_time,
            contact_statistics=accumulate(state.contact_statistics, statistics),
            ema_weight=state.ema_weight + (1 - state.ema_weight) * decay,
            crossing_steps=state.crossing_steps + state.in_crossing,
            pace=state.pace + (speed - state.pace) * period / PACE_TIME_CONSTANT,
            steps=state.steps + 1,
        )
        values = self.space.compute_statistics(state, readings, statistics)
        state = state.replace(descriptor_statistics=accumulate(state.descriptor_statistics, values))
        return StepContext(
            self.robot,
            self.terms,
            state,
            self.space,
            self.tracks_targets,
            previous,
            readings,
            statistics,
            values,
            period,
        )

    def _sample_terminations(self, context: StepContext, key: jax.Array | None) -> dict[str, jax.Array]:
        fired = {}
        for index, (name, term) in enumerate(select_terms(self.terms, TerminationTerm).items()):
            fired[name] = _evaluate_scalar(context, name, jnp.bool_)
            if term.weight < 1:
                assert key is not None, "a stochastic termination needs a random key"
                fired[name] &= jax.random.bernoulli(jax.random.fold_in(key, index), term.weight)
        return fired


def compute_time_limit(course: Course) -> jax.Array:
    """Return the seconds within which the pelvis must reach the goal."""
    return TIME_LIMIT_OFFSET + course.goal / MIN_MEAN_SPEED


def filter_action(previous: jax.Array, action: jax.Array) -> jax.Array:
    """Return the low-pass filtered `action` [joints], given the `previous` filtered action."""
    return ACTION_SMOOTHING * previous + (1 - ACTION_SMOOTHING) * action


def compute_servo_targets(robot: Robot, action: jax.Array) -> jax.Array:
    """Return MuJoCo's `ctrl` [actuators], in radians, for a filtered `action` [joints]."""
    low, high = robot.joint_range.T
    angles = jnp.clip(robot.home[7:] + ACTION_SCALE * action, low - JOINT_LIMIT_MARGIN, high + JOINT_LIMIT_MARGIN)
    return angles[robot.actuator_joint]


def _evaluate_scalar(context: StepContext, name: str, dtype: DTypeLike) -> jax.Array:
    value = jnp.asarray(context.evaluate(name), dtype)
    if value.size != 1:
        raise InputError(f"term {name!r} must return one number per env, not an array of shape {value.shape}")
    return value.reshape(())


def _summarise_crossing(context: StepContext, ended: jax.Array, success: jax.Array) -> Crossing:
    state = context.state
    course, index, step_count = state.course, state.obstacle_index, jnp.maximum(state.crossing_steps, 1)
    descriptor = context.space.compute_descriptor(state.descriptor_statistics.crossing_sum / step_count)
    start, end = course.crossing[index]
    return Crossing(
        ended=ended,
        success=success,
        kind=course.kind[index],
        difficulty=course.difficulty[index],
        command=state.command,
        descriptor=descriptor,
        gait_error=context.has_feet_only_command * jnp.linalg.norm(descriptor - state.command.target),
        speed=(end - start) / (step_count * context.control_period),
        is_assisted=state.is_assisted,
    )


def _start_next_segment(state: EnvState) -> EnvState:
    cleared = ("contact_statistics", "descriptor_statistics", "ema_weight", "crossing_steps", "is_assisted")
    zeros = {name: jax.tree.map(jnp.zeros_like, getattr(state, name)) for name in cleared}
    return state.replace(obstacle_index=state.obstacle_index + 1, **zeros)
