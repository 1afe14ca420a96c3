"""The state of one env, and the output of one control step."""

import jax
import jax.numpy as jnp
from flax import struct

from darl_jax.arrays import take
from darl_jax.descriptors.space import WIDTH
from darl_jax.physics.interface import PhysicsState
from darl_jax.terrain.course import Course


class SkillCommand(struct.PyTreeNode):
    """How an obstacle is to be crossed."""

    target: jax.Array  # [10], a descriptor or a latent code; zeros if not conditioned
    is_conditioned: jax.Array  # if false, the agent chooses
    level_index: jax.Array  # the curriculum column that set the obstacle's difficulty

    @staticmethod
    def make_unconditioned(obstacle_count: int) -> "SkillCommand":
        """Return commands [obstacle_count] that leave every obstacle to the agent."""
        shape = (obstacle_count,)
        return SkillCommand(jnp.zeros((*shape, WIDTH)), jnp.zeros(shape, bool), jnp.zeros(shape, jnp.int32))


class InitialState(struct.PyTreeNode):
    qpos: jax.Array
    qvel: jax.Array
    is_assisted: jax.Array  # the crossing of an assisted start does not enter the archive


class DynamicsParameters(struct.PyTreeNode):
    """One episode's domain randomisation."""

    mass: jax.Array  # [bodies], factors
    strength: jax.Array  # [actuators], factors
    friction: jax.Array  # a factor
    delay: jax.Array  # a fraction of the control period


class Averages(struct.PyTreeNode):
    """Measured statistics, accumulated since the start of the current segment."""

    ema: jax.Array  # an exponential moving average that starts at zero: see `EnvState.ema_weight`
    crossing_sum: jax.Array  # the sum over the steps inside the crossing


class EnvState(struct.PyTreeNode):
    """An episode has one segment per obstacle. Each ends halfway to the next obstacle, and the last at the goal."""

    course: Course
    commands: SkillCommand  # [obstacles]
    body: PhysicsState
    end_effector_positions: jax.Array  # [5, 3], m from the pelvis: the feet, the hands and the head
    action: jax.Array  # [joints], after the low-pass filter
    contacts: jax.Array  # [7], each part's fraction of the last control period in contact
    swing_time: jax.Array  # [2], s since each foot was last in contact
    contact_statistics: Averages
    descriptor_statistics: Averages  # those of the `DescriptorSpace`
    ema_weight: jax.Array  # the total weight of the measurements in each `ema`; it rises from 0 towards 1
    crossing_steps: jax.Array
    pace: jax.Array  # m/s, a moving average of the forward speed
    obstacle_index: jax.Array
    steps: jax.Array
    is_assisted: jax.Array  # the current segment began with an assisted start
    dynamics: DynamicsParameters | None = None

    @property
    def command(self) -> SkillCommand:
        """The command for the current obstacle."""
        return take(self.commands, self.obstacle_index)

    @property
    def pelvis(self) -> jax.Array:
        """[3], the pelvis position in metres."""
        return self.body.qpos[..., :3]

    @property
    def in_crossing(self) -> jax.Array:
        """Whether the pelvis is in the interval over which the current obstacle's descriptor is measured."""
        start, end = self.course.crossing[self.obstacle_index]
        return (self.pelvis[0] >= start) & (self.pelvis[0] <= end)


class Crossing(struct.PyTreeNode):
    """The current segment. `success`, `descriptor`, `gait_error` and `speed` are final only if `ended`."""

    ended: jax.Array
    success: jax.Array
    kind: jax.Array
    difficulty: jax.Array
    command: SkillCommand
    descriptor: jax.Array  # [10]
    gait_error: jax.Array  # the distance from `descriptor` to a feet-only target; 0 for any other command
    speed: jax.Array  # m/s
    is_assisted: jax.Array


class StepOutput(struct.PyTreeNode):
    """The result of one control step. All values are finite."""

    reward: jax.Array
    reward_terms: dict[str, jax.Array]  # weighted; they sum to `reward`
    terminations: dict[str, jax.Array]  # whether each termination term fired
    terminated: jax.Array
    reached_goal: jax.Array
    timed_out: jax.Array
    dropped_contacts: jax.Array
    at_obstacle: jax.Array  # the step began on an obstacle, or in the last metre before it
    is_conditioned: jax.Array  # there is a target, and the pelvis is inside its command window
    progress: jax.Array  # the unweighted `progress` term
    descriptor_match: jax.Array
    contact_statistics: jax.Array  # [11], of this step
    descriptor_statistics: jax.Array  # those of the `DescriptorSpace`, of this step
    running_descriptor: jax.Array  # [10], as the policy observes it
    measured_descriptor: jax.Array  # [10], the same without its initial value, the target
    ema_weight: jax.Array  # in (0, 1]: how much of the moving average's window has been measured
    crossing: Crossing

    @property
    def truncated(self) -> jax.Array:
        """Whether the episode ended in a state that still has value."""
        return self.reached_goal | self.timed_out

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated
