"""Proximal policy optimisation (Schulman et al. 2017), with a learning rate that adapts to the KL divergence."""

from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct

from darl_jax._vendors import compute_gae
from darl_jax.arrays import all_finite, merge_leading, select, take
from darl_jax.rl.equivariant import EvenOddFeatures
from darl_jax.rl.networks import Networks, Params, Weights

CLIP_RANGE = 0.2
MAX_ENTROPY_STD = 0.5  # the entropy bonus stops here; with more noise, the arms are too unsteady to bear load
MIN_LEARNING_RATE, MAX_LEARNING_RATE = 2e-5, 3e-3
MIN_CRITIC_LEARNING_RATE = 2.5e-4  # the KL divergence bounds only the actor's step
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class PpoState(struct.PyTreeNode):
    weights: Weights
    optimiser: optax.OptState
    learning_rate: jax.Array


class Transition(struct.PyTreeNode):
    """Arrays over [time, envs]. Features are stored normalised, so the probability ratio starts at 1."""

    features: EvenOddFeatures
    action: jax.Array
    log_prob: jax.Array
    reward: jax.Array
    done: jax.Array
    final_value: jax.Array  # of the state in which an episode was truncated; otherwise 0


class DistillationBatch(struct.PyTreeNode):
    """Actions to imitate, as arrays over rows. Each minibatch takes an equal fraction of the rows."""

    features: EvenOddFeatures
    action: jax.Array
    weight: jax.Array


def compute_log_prob(mean: jax.Array, log_std: jax.Array, action: jax.Array) -> jax.Array:
    """Return the log density [...] of `action` [..., joints] under a diagonal Gaussian, up to a constant."""
    return (-0.5 * ((action - mean) * jnp.exp(-log_std)) ** 2 - log_std).sum(-1)


@dataclass(frozen=True, eq=False)
class PPO:
    networks: Networks
    epochs: int
    minibatches: int
    discount: float
    gae_lambda: float
    entropy_weight: float
    target_kl: float
    axis: str | None = None  # the mesh axis that envs are sharded over

    def init(self, key: jax.Array, learning_rate: float) -> PpoState:
        """Return new weights and optimiser state."""
        weights = self.networks.init(key)
        return PpoState(weights, OPTIMISER.init(weights.params), jnp.float32(learning_rate))

    def sample_actions(self, params: Params, features: EvenOddFeatures, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return sampled actions [..., joints] and their log probabilities [...]."""
        mean, log_std = self.networks.compute_policy(params, features)
        action = mean + jnp.exp(log_std) * jax.random.normal(key, mean.shape)
        return action, compute_log_prob(mean, log_std, action)

    def compute_targets(
        self, params: Params, transitions: Transition, last_features: EvenOddFeatures
    ) -> tuple[jax.Array, jax.Array]:
        """Return the value targets and the advantages, each [time, envs], by generalised advantage estimation."""
        # Brax discards a truncated step, so it is passed as a terminal one whose reward includes the bootstrap.
        return compute_gae(
            truncation=jnp.zeros_like(transitions.reward),
            termination=transitions.done.astype(jnp.float32),
            rewards=transitions.reward + self.discount * transitions.final_value,
            values=self.networks.compute_value(params, transitions.features),
            bootstrap_value=self.networks.compute_value(params, last_features),
            lambda_=self.gae_lambda,
            discount=self.discount,
        )

    def update(
        self,
        state: PpoState,
        transitions: Transition,
        last_features: EvenOddFeatures,
        key: jax.Array,
        distillation: DistillationBatch | None = None,
    ) -> tuple[PpoState, dict[str, jax.Array]]:
        """Run `epochs × minibatches` gradient steps on one rollout.

        Args:
            state: the state whose weights collected the rollout.
            transitions: arrays over [time, envs].
            last_features: [envs, ...], of the observations that follow the last transition.
            key: a random key for shuffling.
            distillation: rows for an additional imitation loss.

        Returns:
            The new state, or `state` if the update is not finite, and scalar metrics of the last epoch.
        """
        chex.assert_equal_shape(
            [transitions.reward, transitions.done, transitions.final_value, transitions.log_prob],
        )
        returns, advantage = self.compute_targets(state.weights.params, transitions, last_features)
        advantage -= self._average_across_devices(advantage.mean())
        advantage /= jnp.sqrt(self._average_across_devices((advantage**2).mean())) + 1e-8
        samples = merge_leading((transitions.features, transitions.action, transitions.log_prob, advantage, returns))
        distillation = jax.tree.map(lambda x: x.reshape(self.minibatches, -1, *x.shape[1:]), distillation)
        rates = {"actor": state.learning_rate, "critic": jnp.maximum(state.learning_rate, MIN_CRITIC_LEARNING_RATE)}

        def apply_gradient_step(carry: tuple, inputs: tuple) -> tuple[tuple, dict[str, jax.Array]]:
            (params, optimiser), (rows, step_index) = carry, inputs
            minibatch = (take(distillation, step_index % self.minibatches), *take(samples, rows))
            gradients, metrics = self._average_across_devices(
                jax.grad(self._compute_loss, has_aux=True)(params, *minibatch)
            )
            direction, optimiser = OPTIMISER.update(gradients, optimiser)
            params = {name: optax.tree.add_scale(params[name], -rate, direction[name]) for name, rate in rates.items()}
            return (params, optimiser), metrics

        epoch_keys = jax.random.split(key, self.epochs)
        rows = merge_leading(jax.vmap(lambda key: self._make_minibatch_indices(key, *advantage.shape))(epoch_keys))
        (params, optimiser), metrics = jax.lax.scan(
            apply_gradient_step, (state.weights.params, state.optimiser), (rows, jnp.arange(len(rows)))
        )
        last_epoch = {name: values[-self.minibatches :].mean() for name, values in metrics.items()}
        kl_ratio = last_epoch["kl"] / self.target_kl
        rate = state.learning_rate * jnp.select([kl_ratio > 1.4, kl_ratio < 0.8], [0.85, 1.1], 1.0)
        rate = jnp.clip(rate, MIN_LEARNING_RATE, MAX_LEARNING_RATE)
        updated = PpoState(state.weights.replace(params=params), optimiser, rate)
        is_finite = all_finite(updated)
        last_epoch |= {"first_kl": metrics["kl"][0], "skipped_updates": 1.0 - is_finite, "learning_rate": rate}
        return select(is_finite, updated, state), last_epoch

    def _make_minibatch_indices(self, key: jax.Array, step_count: int, env_count: int) -> jax.Array:
        """Return [minibatches, rows]. Permuting the envs and assigning round-robin avoids sorting every sample."""
        rows = jnp.arange(step_count)[:, None] * env_count + jax.random.permutation(key, env_count)
        return rows.reshape(-1, self.minibatches).T

    def _compute_loss(
        self,
        params: Params,
        distillation: DistillationBatch | None,
        features: EvenOddFeatures,
        action: jax.Array,
        old_log_prob: jax.Array,
        advantage: jax.Array,
        returns: jax.Array,
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        mean, log_std = self.networks.compute_policy(params, features)
        log_ratio = compute_log_prob(mean, log_std, action) - old_log_prob
        ratio = jnp.exp(jnp.minimum(log_ratio, 10))
        surrogate = jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantage).mean()
        value_loss = ((self.networks.compute_value(params, features) - returns) ** 2).mean()
        imitation_loss = self._compute_imitation_loss(params, distillation) if distillation else jnp.float32(0)
        metrics = {
            "imitation_loss": imitation_loss,
            "kl": (ratio - 1 - log_ratio).mean(),
            "value_loss": value_loss,
            "action_std": jnp.exp(log_std).mean(),
        }
        entropy = jnp.minimum(log_std, jnp.log(MAX_ENTROPY_STD)).sum()
        return value_loss + imitation_loss - surrogate - self.entropy_weight * entropy, metrics

    def _compute_imitation_loss(self, params: Params, batch: DistillationBatch) -> jax.Array:
        mean, _ = self.networks.compute_policy(params, batch.features)
        return (batch.weight * optax.huber_loss(mean, batch.action, delta=0.5).sum(-1)).mean()

    def _average_across_devices[Tree](self, tree: Tree) -> Tree:
        return jax.lax.pmean(tree, self.axis) if self.axis else tree
