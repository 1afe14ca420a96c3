"""The pure training step, under `jit` and `scan`."""

import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from darl_jax import Config, Trainer
from darl_jax.algorithm.curriculum import AGENT_LEVEL
from darl_jax.algorithm.skill_sources import LATENT_CODES
from darl_jax.arrays import all_finite, take
from darl_jax.env.terms import TERMS
from darl_jax.qd.archive import get_occupied_mask

SMALL = dict(terrain="flat", num_envs=32, unroll=4, minibatches=2, epochs=1, hidden=(16,))
GOLDEN_PATH = Path(__file__).parent / "data/golden_training.npz"


def move_to_goal(state):
    """Every robot is 5 cm before the goal, at 1 m/s."""
    body = state.envs.body
    body = body.replace(qpos=body.qpos.at[:, 0].set(5.95), qvel=body.qvel.at[:, 0].set(1.0))
    return state.replace(envs=state.envs.replace(body=body))


@pytest.fixture(scope="module", params=["darl", "baseline", "qd", "diversity"])
def method_case(request):
    """A method, its first state, and a function that runs three iterations and is traced once."""
    trainer, traces = Trainer(Config(method=request.param, **SMALL)), []

    @jax.jit
    def run_iterations(state):
        traces.append(1)
        return jax.lax.scan(trainer.step, state, length=3)

    state = jax.device_put(jax.jit(trainer.init)(jax.random.key(0)), trainer.sharding)
    yield request.param, state, lambda state: run_iterations(jax.device_put(state, trainer.sharding))
    assert len(traces) == 1


def test_three_iterations_match_the_golden_values(method_case):
    """After an intended change of behaviour, record them again with `DARL_RECORD_GOLDEN=1 pytest THIS_FILE`."""
    method, first, run = method_case
    state, metrics = run(move_to_goal(first))
    names = ("reward", "diversity_reward", "match", "kl", "value_loss", "action_std", "archive_size")
    values = {name: metrics[name] for name in names} | {
        "qpos": state.envs.body.qpos,
        "levels": state.search.levels,
        "fitnesses": state.search.archive.fitnesses,
        "actor_head": state.learner.weights.params["actor"]["params"]["head"]["even"]["kernel"],
    }
    golden = dict(np.load(GOLDEN_PATH))
    if os.environ.get("DARL_RECORD_GOLDEN"):
        np.savez_compressed(GOLDEN_PATH, **golden | {f"{method}/{name}": value for name, value in values.items()})
        pytest.skip("recorded")
    for name, value in values.items():
        np.testing.assert_allclose(value, golden[f"{method}/{name}"], rtol=1e-3, atol=2e-4, err_msg=name)


def test_each_method_updates_the_weights_and_samples_its_commands(method_case):
    method, first, run = method_case
    last, metrics = run(move_to_goal(first))
    max_fitness = metrics.pop("max_fitness")["flat"]
    assert last.iteration == 3 and all_finite((last.learner, last.envs, metrics))
    assert np.abs(metrics["first_kl"]).max() < 1e-5
    has_changed = jax.tree.map(lambda a, b: (a != b).any(), first.learner.weights.params, last.learner.weights.params)
    assert all(jax.tree.leaves(has_changed))
    assert last.search.levels[0, AGENT_LEVEL] > first.search.levels[0, AGENT_LEVEL]

    commands = take(first.envs.commands, np.s_[:, 0])
    is_latent = (commands.target[commands.is_conditioned][:, None] == LATENT_CODES).all(-1).any(-1)
    assert commands.is_conditioned.any() == (method != "baseline") and not commands.is_conditioned.all()
    assert is_latent.all() if method == "diversity" else not is_latent.any()
    assert (metrics["diversity_reward"].max() > 0) == (method in ("darl", "diversity"))
    assert last.search.skills.any() if method == "diversity" else last.search.skills is None

    fitnesses = np.asarray(last.search.archive.fitnesses).ravel()
    elites = fitnesses[np.isfinite(fitnesses)]
    assert bool(len(elites)) == (method != "baseline") and max_fitness[-1] == fitnesses.max()
    assert metrics["qd_score"]["flat"][-1] == pytest.approx(elites.sum())
    assert metrics["qd_coverage"]["flat"][-1] == pytest.approx(100 * len(elites) / 64)


def test_every_term_is_logged(method_case):
    _, first, run = method_case
    _, metrics = run(move_to_goal(first))
    names = {kind: {name for name, term in TERMS.items() if term.kind == kind} for kind in ("reward", "termination")}
    assert set(metrics["reward_terms"]) == names["reward"]
    assert set(metrics["terminations"]) == names["termination"] | {"goal", "timeout"}
    np.testing.assert_allclose(sum(metrics["reward_terms"].values()), metrics["reward"], rtol=1e-5)
    np.testing.assert_allclose(metrics["reward_terms"]["alive"], 0.7, rtol=1e-5)
    assert metrics["terminations"]["goal"][0] > 0.9


def test_the_step_is_pure(method_case):
    _, first, run = method_case
    jax.tree.map(np.testing.assert_array_equal, run(first), run(first))


def test_without_success_no_level_rises_and_the_archive_stays_empty(method_case):
    _, state, run = method_case
    for _ in range(10):
        state, _ = run(state)
    assert (state.search.levels == np.float32(0.05)).all() and not get_occupied_mask(state.search.archive).any()


@pytest.mark.parametrize("value", [jnp.nan, jnp.inf, 1e30])
def test_a_diverged_env_is_counted_and_reset(method_case, value):
    _, first, run = method_case
    body = first.envs.body
    body = body.replace(warmstart=body.warmstart.at[5].set(value), qvel=body.qvel.at[5].set(value))
    last, metrics = run(first.replace(envs=first.envs.replace(body=body)))
    assert metrics["diverged"].tolist() == [1 / (32 * 4), 0, 0] and not metrics["skipped_updates"].any()
    assert all_finite((last.learner, last.envs, last.search.levels, last.search.archive.descriptors))
    assert last.envs.steps[5] < 12 and last.learner.weights.normaliser.std.max() < 50
