"""Observations, rewards, terminations and resets against values that release 0.4.4 computed.

The transitions are of the pretrained policy with action noise, on `all`. Half of them end a crossing.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import darl_jax as darl
from darl_jax.physics.interface import PhysicsState, Readings
from darl_jax.storage.checkpoints import unflatten_tree
from darl_jax.storage.migrations import migrate_checkpoint
from darl_jax.terrain.scan import FLOOR_RANGE

GOLDEN = np.load(Path(__file__).parent / "data/golden_task.npz")
CASES = {
    "darl": ("darl", None),
    "diversity": ("diversity", None),
    "custom": ("darl", darl.Descriptor(lambda state, _: jnp.array([state.pelvis[2], state.pace / 2]), size=2)),
}


def load_arrays(prefix):
    return {key.removeprefix(prefix): GOLDEN[key] for key in GOLDEN if key.startswith(prefix)}


def assert_observations_match(actual, expected, course, atol):
    """The scan of 0.4.4 could miss a gap narrower than its widest spacing, 0.3 m. That is the only difference."""
    has_narrow_gap = np.any(course.pit & (np.diff(course.extent)[..., 0] < 0.3), axis=1)
    is_new_hole = has_narrow_gap[:, None] & (actual == np.float32(FLOOR_RANGE[0]))
    np.testing.assert_allclose(np.where(is_new_hole, expected, actual), expected, atol=atol)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A case's name, its trainer, and a batch of episodes sampled from the pretrained archive and levels."""
    method, descriptor = CASES[request.param]
    trainer = darl.Trainer(darl.Config(terrain="all", method=method), descriptor=descriptor)
    stored = darl.Run("pretrained").search
    search = jax.device_put(trainer.init_search().replace(archive=stored.archive, levels=stored.levels))
    keys = jax.random.split(jax.random.key(7), len(GOLDEN[f"resets/{request.param}/kind"]))
    return request.param, trainer, jax.jit(jax.vmap(trainer.sampler.sample_episode, (None, 0)))(search, keys)


def test_resets(case):
    name, trainer, states = case
    expected = load_arrays(f"resets/{name}/")
    np.testing.assert_array_equal(states.course.kind, expected["kind"])
    np.testing.assert_array_equal(states.is_assisted, expected["assisted"])
    np.testing.assert_allclose(states.course.difficulty, expected["difficulty"], atol=1e-6)
    observations = jax.jit(jax.vmap(trainer.env.observe))(states)
    assert_observations_match(observations, expected["observation"], states.course, atol=1e-3)


def test_transitions(case):
    name, trainer, template = case
    expected, env = load_arrays(f"transitions/{name}/"), trainer.env
    arrays = migrate_checkpoint({key.replace("state.", "envs."): value for key, value in expected.items()}, 1)
    template = jax.tree.map(lambda x: np.empty((len(expected["reward"]), *x.shape[1:])), template)
    body = PhysicsState(*(expected[f"physics.{field}"] for field in ("qpos", "qvel", "warmstart")))
    fields = ("load", "contact_height", "slip", "torque", "extremities", "diverged", "dropped_contacts")
    readings = Readings(*(expected[f"readings.{field}"] for field in fields))

    @jax.jit
    @jax.vmap
    def advance(*inputs):
        state, output = env.advance(*inputs)
        return env.observe(state), output

    states = unflatten_tree(template, arrays, "envs.")
    observation, output = advance(states, expected["action"], body, readings)
    assert expected["terminated"].sum() > 20
    assert_observations_match(observation, expected["observation"], states.course, atol=1e-5)
    np.testing.assert_allclose(output.reward, expected["reward"], atol=1e-5)
    np.testing.assert_allclose(output.crossing.descriptor, expected["crossing_descriptor"], atol=1e-5)
    np.testing.assert_array_equal(output.terminated, expected["terminated"])
    np.testing.assert_array_equal(output.truncated, expected["truncated"])
    np.testing.assert_array_equal(output.crossing.ended, expected["crossing_ended"])
    np.testing.assert_array_equal(output.crossing.success, expected["crossing_success"])
