"""Domain randomisation: mass, friction, motor strength, delay, observation noise and pushes.

The constants are the ranges at `randomise = 1`.
"""

import copy
import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from darl_jax.env.observations import list_fields
from darl_jax.env.state import DynamicsParameters, EnvState
from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import get_subtree

MASS_RANGE, FRICTION_RANGE, STRENGTH_RANGE = 0.15, 0.3, 0.15  # relative half-widths
MAX_DELAY = 0.02  # s
PUSH_SPEED, PUSH_INTERVAL = 0.5, 4.0  # m/s along each horizontal axis; mean seconds between two pushes
OBSERVATION_STD = {
    "rotation": 0.02,
    "velocity": 0.05,
    "spin": 0.1,
    "joint_angle": 0.01,
    "joint_speed": 0.5,
    "extremities": 0.01,
    "floor": 0.015,
    "ceiling": 0.015,
    "walls": 0.01,
}
DERIVED_FIELDS = ("body_invweight0", "dof_invweight0", "tendon_invweight0")  # they set the constraints' softness
SERVO_FIELDS = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


@dataclass(frozen=True, eq=False)
class Randomiser:
    """Each method works on one env, and is the identity if `amount` is 0."""

    robot: Robot
    amount: float
    control_period: float  # s

    def randomise_dynamics(self, state: EnvState, key: jax.Array) -> EnvState:
        """Return `state`, the start of an episode, with sampled `DynamicsParameters`."""
        if not self.amount:
            return state
        model = self.robot.model
        noise = self.amount * jax.random.uniform(key, (model.nbody + model.nu + 2,), minval=-1)
        mass, strength, (friction, delay) = jnp.split(noise, [model.nbody, model.nbody + model.nu])
        # The delay is modelled within one control period.
        delay = jnp.minimum(jnp.abs(delay) * MAX_DELAY / self.control_period, 1)
        factors = (1 + MASS_RANGE * mass, 1 + STRENGTH_RANGE * strength, 1 + FRICTION_RANGE * friction)
        return state.replace(dynamics=DynamicsParameters(*factors, delay))

    def apply_pushes(self, state: EnvState, key: jax.Array) -> EnvState:
        """Return `state`, which may be a batch, with a velocity impulse on the pelvis at random times."""
        if not self.amount:
            return state
        time_key, direction_key = jax.random.split(key)
        is_pushed = jax.random.bernoulli(time_key, self.control_period / PUSH_INTERVAL, (*state.steps.shape, 1))
        impulse = self.amount * PUSH_SPEED * jax.random.uniform(direction_key, (*state.steps.shape, 2), minval=-1)
        return state.replace(body=state.body.replace(qvel=state.body.qvel.at[..., :2].add(is_pushed * impulse)))

    def add_observation_noise(self, observation: jax.Array, key: jax.Array) -> jax.Array:
        """Return `observation` [..., size] with Gaussian noise."""
        if not self.amount:
            return observation
        fields = list_fields(self.robot)
        std = np.repeat([OBSERVATION_STD.get(field.name, 0) for field in fields], [field.size for field in fields])
        return observation + self.amount * std * jax.random.normal(key, observation.shape)


def compute_model_fields(robot: Robot, dynamics: DynamicsParameters) -> dict[str, jax.Array]:
    """Return the robot's rows of the MuJoCo model fields that `dynamics` changes, for `PhysicsInput.robot`."""
    model = robot.model
    mass = model.body_mass * dynamics.mass
    in_subtree = np.stack([np.isin(np.arange(model.nbody), get_subtree(model, body)) for body in range(model.nbody)])
    return {
        **{
            name: value * jnp.exp(slope @ jnp.log(dynamics.mass))
            for name, (value, slope) in _linearise_constants(robot).items()
        },
        "body_mass": mass,
        "body_subtreemass": (in_subtree * mass).sum(1),
        "body_inertia": model.body_inertia * dynamics.mass[:, None],
        **{name: getattr(model, name) * dynamics.strength[:, None] for name in SERVO_FIELDS},
    }


@functools.lru_cache(maxsize=4)
def _linearise_constants(robot: Robot) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each non-empty one of `DERIVED_FIELDS`, and the slope [..., bodies] of its log over each log mass.

    This stands in for `mj_setConst`, which would invert a mass matrix per env and which JAX cannot trace.
    """
    model, data, step = copy.copy(robot.model), mujoco.MjData(robot.model), 0.05
    values = {name: getattr(robot.model, name) for name in DERIVED_FIELDS if getattr(robot.model, name).size}
    slopes = {name: np.zeros((*value.shape, model.nbody), np.float32) for name, value in values.items()}
    for body, factors in enumerate(np.exp(step * np.eye(model.nbody))):
        model.body_mass, model.body_inertia = (
            robot.model.body_mass * factors,
            robot.model.body_inertia * factors[:, None],
        )
        mujoco.mj_setConst(model, data)
        for name, value in values.items():
            slopes[name][..., body] = np.log((getattr(model, name) + 1e-12) / (value + 1e-12)) / step
    return {name: (value, slopes[name]) for name, value in values.items()}
