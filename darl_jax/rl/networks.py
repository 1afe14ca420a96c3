"""The actor and the critic, with the normaliser in front of them."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from darl_jax._vendors import running_statistics
from darl_jax.mirror import Mirror
from darl_jax.rl.attention import EquivariantEncoder, MapLayout
from darl_jax.rl.equivariant import (
    EquivariantDense,
    EquivariantTrunk,
    EvenOddFeatures,
    get_even_odd_sizes,
    merge_even_odd,
    split_even_odd,
)

type Params = dict[str, Any]
INITIAL_STD = 0.7
# An input that was constant and starts to move (the first hand contact) stays bounded.
MIN_INPUT_STD, MAX_INPUT = 0.15, 5.0


class Actor(nn.Module):
    widths: tuple[int, ...]
    action_mirror: Mirror
    encoder: EquivariantEncoder | None = None

    @nn.compact
    def __call__(self, features: EvenOddFeatures) -> tuple[jax.Array, jax.Array]:
        """The mean and the log standard deviation of a Gaussian over actions."""
        mirror, features = self.action_mirror, self.encoder(features) if self.encoder else features
        head = EquivariantDense(*get_even_odd_sizes(mirror), gain=0.01, name="head")
        log_std = self.param("log_std", nn.initializers.constant(jnp.log(INITIAL_STD)), (len(mirror),))
        mean = merge_even_odd(mirror, head(EquivariantTrunk(self.widths, name="trunk")(features)))
        return mean, (log_std + log_std[mirror.permutation]) / 2


class Critic(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: EvenOddFeatures) -> jax.Array:
        return nn.Dense(1, name="head")(EquivariantTrunk(self.widths, name="trunk")(features).even)[..., 0]


class Weights(struct.PyTreeNode):
    """The trainable parameters, and the observation normaliser's statistics."""

    params: Params
    normaliser: running_statistics.RunningStatisticsState


@dataclass(frozen=True, eq=False)
class Networks:
    widths: tuple[int, ...]
    observation_mirror: Mirror
    action_mirror: Mirror
    map_layout: MapLayout | None = None  # with one, the actor reads the map through attention

    @property
    def _actor(self) -> Actor:
        encoder = EquivariantEncoder(self.observation_mirror, self.map_layout) if self.map_layout else None
        return Actor(self.widths, self.action_mirror, encoder)

    def init(self, key: jax.Array) -> Weights:
        """Return freshly initialised weights."""
        features = split_even_odd(self.observation_mirror, jnp.zeros(len(self.observation_mirror)))
        actor_key, critic_key = jax.random.split(key)
        params = {
            "actor": self._actor.init(actor_key, features),
            "critic": Critic(self.widths).init(critic_key, features),
        }
        return Weights(params, running_statistics.init_state(jnp.zeros(len(self.observation_mirror))))

    def compute_features(self, weights: Weights, observation: jax.Array) -> EvenOddFeatures:
        """Return the normalised `observation` [..., size], split into even and odd parts."""
        normalised = running_statistics.normalize(observation, weights.normaliser, MAX_INPUT)
        return split_even_odd(self.observation_mirror, normalised)

    def compute_policy(self, params: Params, features: EvenOddFeatures) -> Any:
        """Return the action mean [..., joints] and log standard deviation [joints]."""
        return self._actor.apply(params["actor"], features)

    def compute_value(self, params: Params, features: EvenOddFeatures) -> Any:
        """Return the state value [...]."""
        return Critic(self.widths).apply(params["critic"], features)

    def compute_mean_action(self, weights: Weights, observation: jax.Array) -> jax.Array:
        """Return the deterministic action [..., joints] for `observation` [..., size]."""
        return self.compute_policy(weights.params, self.compute_features(weights, observation))[0]

    def update_normaliser(self, weights: Weights, observations: jax.Array, axis: str | None = None) -> Weights:
        """Add `observations` [n, size] and their mirror images, so that normalisation commutes with the mirror."""
        both = jnp.concatenate([observations, self.observation_mirror(observations)])
        statistics = running_statistics.update(
            weights.normaliser, both, std_min_value=MIN_INPUT_STD, pmap_axis_name=axis
        )
        return weights.replace(normaliser=statistics)
