"""PPO on probe envs whose true values and best actions are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from darl_jax.arrays import select, take
from darl_jax.env.observations import make_observation_mirror
from darl_jax.mirror import Mirror
from darl_jax.rl import equivariant
from darl_jax.rl.networks import MAX_INPUT, Networks
from darl_jax.rl.ppo import PPO, DistillationBatch, Transition

DISCOUNT, ENVS, STEPS = 0.8, 128, 8
# A probe's observation is (a clock, a side). Its action is (even, odd).
NETWORKS = Networks((32,), Mirror.from_signs([1, -1]), Mirror.from_signs([1, -1]))
PROBE_PPO = PPO(
    NETWORKS, epochs=4, minibatches=2, discount=DISCOUNT, gae_lambda=0.9, entropy_weight=0.0, target_kl=0.02
)


def learn(probe, iterations=150, distillation=None):
    """`probe(observation, action)` gives (reward, terminated, truncated)."""

    def start(key):
        return jnp.column_stack([jnp.zeros(ENVS), jax.random.rademacher(key, (ENVS,))])

    def iterate(carry, key):
        learner, observation = carry

        def act(observation, key):
            action_key, start_key = jax.random.split(key)
            features = NETWORKS.compute_features(learner.weights, observation)
            action, log_prob = PROBE_PPO.sample_actions(learner.weights.params, features, action_key)
            reward, terminated, truncated = jax.vmap(probe)(observation, action)
            following = observation + jnp.array([1, 0])
            final_value = NETWORKS.compute_value(
                learner.weights.params, NETWORKS.compute_features(learner.weights, following)
            )
            following = select(terminated | truncated, start(start_key), following)
            return following, Transition(
                features, action, log_prob, reward, terminated | truncated, truncated * final_value
            )

        observation, transitions = jax.lax.scan(act, observation, jax.random.split(key, STEPS))
        last = NETWORKS.compute_features(learner.weights, observation)
        learner, metrics = PROBE_PPO.update(learner, transitions, last, key, distillation)
        return (learner, observation), metrics

    key = jax.random.key(0)
    (learner, _), metrics = jax.lax.scan(
        iterate, (PROBE_PPO.init(key, 3e-3), start(key)), jax.random.split(key, iterations)
    )
    return learner, metrics


def estimate_value(learner, clock):
    return float(
        NETWORKS.compute_value(
            learner.weights.params, NETWORKS.compute_features(learner.weights, jnp.array([clock, 1.0]))
        )
    )


def test_a_termination_ends_the_return():
    learner, _ = learn(lambda o, a: (1.0, o[0] == 2, False))
    assert [estimate_value(learner, t) for t in range(3)] == pytest.approx([1 + 0.8 + 0.64, 1.8, 1], abs=0.05)


def test_a_truncated_step_keeps_its_reward_and_bootstraps_from_its_final_state():
    weights = NETWORKS.init(jax.random.key(0))
    params = jax.tree.map(jnp.zeros_like, weights.params)  # every value is 0
    features, zeros = NETWORKS.compute_features(weights, jnp.zeros((3, 1, 2))), jnp.zeros((3, 1))
    reward, done, final_value = jnp.array([[1.0, 10, 100], [0, 1, 0], [0, 5, 0]])[..., None]
    transitions = Transition(features, None, zeros, reward, done == 1, final_value)
    returns, advantages = PROBE_PPO.compute_targets(params, transitions, take(features, 0))
    np.testing.assert_allclose(returns[:, 0], [1 + 0.8 * 0.9 * 14, 10 + 0.8 * 5, 100], rtol=1e-6)
    assert advantages[1, 0] == pytest.approx(14)


def test_the_policy_learns_to_collect_a_reward_on_a_truncated_step():
    learner, _ = learn(lambda o, a: (-((a[0] - 0.5) ** 2), False, True))
    assert NETWORKS.compute_mean_action(learner.weights, jnp.array([0.0, 1.0]))[0] == pytest.approx(0.5, abs=0.05)


def test_the_policy_finds_the_best_action_for_each_observation():
    learner, metrics = learn(lambda o, a: (-((a[0] - 0.5) ** 2) - (a[1] - 0.8 * o[1]) ** 2, True, False))
    best = NETWORKS.compute_mean_action(learner.weights, jnp.array([[0.0, 1.0], [0.0, -1.0]]))
    np.testing.assert_allclose(best, [[0.5, 0.8], [0.5, -0.8]], atol=0.05)
    assert np.abs(metrics["first_kl"]).max() < 1e-6, "the ratio must be 1 on the first minibatch"


def test_distillation_sets_the_action_where_rewards_say_nothing():
    unvisited = jnp.array([[3.0, 1.0]] * 2)
    features = NETWORKS.compute_features(NETWORKS.init(jax.random.key(0)), unvisited)
    distillation = DistillationBatch(features, jnp.array([[-1.0, 0.3]] * 2), jnp.ones(2))
    learner, _ = learn(lambda o, a: (-((a[0] - 0.5) ** 2), True, False), distillation=distillation)
    np.testing.assert_allclose(NETWORKS.compute_mean_action(learner.weights, unvisited[0]), [-1, 0.3], atol=0.05)
    assert NETWORKS.compute_mean_action(learner.weights, jnp.array([0.0, 1.0]))[0] == pytest.approx(0.5, abs=0.1)


def test_credit_reaches_an_earlier_action():
    """Stopping at once pays 1; going on pays 0 now and 3 later."""
    learner, _ = learn(lambda o, a: (jnp.where(o[0] == 0, 1.0 * (a[0] < 0), 3.0), (o[0] == 1) | (a[0] < 0), False))
    assert NETWORKS.compute_mean_action(learner.weights, jnp.array([0.0, 1.0]))[0] > 0.3
    assert estimate_value(learner, 0) == pytest.approx(DISCOUNT * 3, abs=0.1)


def test_an_update_with_a_nan_is_skipped():
    learner, metrics = learn(lambda o, a: (jnp.nan, True, False), iterations=2)
    jax.tree.map(np.testing.assert_array_equal, learner, PROBE_PPO.init(jax.random.key(0), 3e-3))
    assert metrics["skipped_updates"].all()


def test_an_input_that_was_constant_stays_bounded_when_it_moves():
    weights = NETWORKS.update_normaliser(NETWORKS.init(jax.random.key(0)), jnp.zeros((1000, 2)))
    assert NETWORKS.compute_features(weights, jnp.array([1.0, 0.0])).even == pytest.approx(MAX_INPUT)
    assert NETWORKS.compute_features(weights, jnp.array([0.01, 0.0])).even < 0.1


def test_the_networks_commute_with_the_mirror(robot):
    mirror, rng = make_observation_mirror(robot), np.random.default_rng(0)
    networks = Networks((32, 16), mirror, robot.joint_mirror)
    observations = rng.normal(1, 2, (50, len(mirror))).astype(np.float32)
    weights = networks.update_normaliser(networks.init(jax.random.key(0)), observations)
    weights = weights.replace(params=jax.tree.map(lambda p: p + rng.normal(0, 0.1, p.shape), weights.params))
    actions = networks.compute_mean_action(weights, observations)
    assert np.abs(actions - robot.joint_mirror(actions)).mean() > 0.05
    np.testing.assert_allclose(
        networks.compute_mean_action(weights, mirror(observations)), robot.joint_mirror(actions), atol=1e-4
    )
    values = [
        networks.compute_value(weights.params, networks.compute_features(weights, o))
        for o in (observations, mirror(observations))
    ]
    np.testing.assert_allclose(*values, atol=1e-4)
    np.testing.assert_allclose(
        equivariant.merge_even_odd(mirror, equivariant.split_even_odd(mirror, observations)), observations, atol=1e-5
    )
