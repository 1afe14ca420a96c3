"""What term functions take: one env's state, and quantities that are derived from it once per step."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp

from darl_jax.arrays import rotation_matrix
from darl_jax.descriptors import contact
from darl_jax.descriptors.space import DescriptorSpace
from darl_jax.env.state import EnvState
from darl_jax.env.term_types import TermTable
from darl_jax.physics.interface import Readings
from darl_jax.robot.model import Robot
from darl_jax.terrain.boxes import Boxes
from darl_jax.terrain.course import EMPTY
from darl_jax.terrain.surfaces import compute_ground_level, view_from


@dataclass(frozen=True, eq=False)
class TermContext:
    robot: Robot
    terms: TermTable

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {}

    def evaluate(self, name: str) -> Any:
        """Return the unweighted value of the term `name`, even if its weight is 0. It is computed once."""
        if name not in self._values:
            self._values[name] = self.terms[name].function(self, **self.terms[name].params)
        return self._values[name]

    @property
    def length_scale(self) -> float:
        """The factor on every length parameter: 1 for a robot of 1.3 m."""
        return self.robot.length_scale


@dataclass(frozen=True, eq=False)
class StateContext(TermContext):
    """The quantities that follow from an `EnvState` alone."""

    state: EnvState
    space: DescriptorSpace
    tracks_targets: bool  # false if targets are latent codes

    @cached_property
    def rotation(self) -> jax.Array:
        """[3, 3], the pelvis's rotation matrix."""
        return rotation_matrix(self.state.body.qpos[3:7])

    @cached_property
    def end_effectors(self) -> jax.Array:
        """[5, 3], the world positions of the feet, the hands and the head."""
        return self.state.pelvis + self.state.end_effector_positions

    @cached_property
    def boxes(self) -> Boxes:
        """The course's boxes, as floor and ceiling from the pelvis's position."""
        return view_from(self.state.course.boxes, self.state.pelvis)

    @cached_property
    def ground_level(self) -> jax.Array:
        """The height in metres from which a pit's depth is measured: 0, or that of a lower surface within reach."""
        return compute_ground_level(self.boxes, self.state.pelvis[0], self.length_scale)

    @cached_property
    def has_command(self) -> jax.Array:
        """Whether the current obstacle has a target."""
        return self.state.command.is_conditioned

    @cached_property
    def is_conditioned(self) -> jax.Array:
        """Whether a target holds at the current position. If not, the agent acts."""
        return self.has_command & self.evaluate("command_window").contains(self.state.pelvis[0])

    @cached_property
    def constrains_contacts(self) -> jax.Array:
        """False under a latent code or a custom descriptor's target, which specify nothing about contacts."""
        return ~self.has_command | (self.tracks_targets and self.space.describes_contacts)

    @cached_property
    def contact_target(self) -> jax.Array:
        """[10], the target as a contact descriptor; zeros in another descriptor space."""
        return self.state.command.target * self.space.describes_contacts

    @cached_property
    def unused_parts(self) -> jax.Array:
        """[5], which of `contact.NON_FOOT` the current obstacle's target omits, inside its window or not."""
        return self.contact_target[contact.NON_FOOT] < contact.MIN_USED_FRACTION

    @cached_property
    def has_feet_only_command(self) -> jax.Array:
        """Whether the current obstacle's target is a contact descriptor that uses only the feet."""
        return self.has_command & self.constrains_contacts & self.unused_parts.all()

    @cached_property
    def disallowed_parts(self) -> jax.Array:
        """[5], which of `contact.NON_FOOT` should not touch at the current position."""
        return ~self.is_conditioned | self.unused_parts

    @cached_property
    def is_feet_only(self) -> jax.Array:
        """Whether only the feet should touch at the current position."""
        return self.disallowed_parts.all()

    @cached_property
    def running_contacts(self) -> jax.Array:
        """[10], the moving-average contact descriptor. It starts each segment at `contact_target`."""
        prior = contact.invert_descriptor(self.contact_target)
        return contact.compute_descriptor(self.state.contact_statistics.ema + (1 - self.state.ema_weight) * prior)

    @cached_property
    def running_descriptor(self) -> jax.Array:
        """[10], the moving-average descriptor. It starts each segment at the target, so the error starts at 0."""
        prior = self.space.invert_descriptor(self.state.command.target)
        return self.space.compute_descriptor(self.state.descriptor_statistics.ema + (1 - self.state.ema_weight) * prior)

    @cached_property
    def measured_descriptor(self) -> jax.Array:
        """[10], the moving-average descriptor of this segment's measurements alone, after at least one step."""
        return self.space.compute_descriptor(self.state.descriptor_statistics.ema / self.state.ema_weight)

    def is_near_obstacle(self, before: float, after: float, min_difficulty: float) -> jax.Array:
        """Return whether the pelvis is from `before` to `after` metres around an obstacle above `min_difficulty`."""
        course, x = self.state.course, self.state.pelvis[0]
        start, end = (course.extent + jnp.array([-before, after]) * self.length_scale).T
        is_obstacle = (course.kind != EMPTY) & ~course.open_ground & (course.difficulty > min_difficulty)
        return (is_obstacle & (x > start) & (x < end)).any()


@dataclass(frozen=True, eq=False)
class StepContext(StateContext):
    """One control step of one env. `state` is the state after the step."""

    previous_state: EnvState
    readings: Readings
    contact_statistics: jax.Array  # [11], of this step
    descriptor_statistics: jax.Array  # those of `space`, of this step
    control_period: float  # s
    rewards: dict[str, jax.Array] = dataclasses.field(default_factory=dict)  # weighted, of the preceding terms

    @cached_property
    def velocity(self) -> jax.Array:
        """[3], the pelvis's mean velocity over the step, in m/s."""
        return (self.state.pelvis - self.previous_state.pelvis) / self.control_period
