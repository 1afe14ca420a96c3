"""rsl_rl and Stable-Baselines3 on our task: the same threaded engine, observation, reward and layer widths."""

from collections.abc import Callable
from types import SimpleNamespace

import gymnasium
import jax
import numpy as np
import stable_baselines3
import torch
from brax.envs.wrappers.training import wrap
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from tensordict import TensorDict

import darl_jax as darl
from darl_jax.config.settings import CPU_DEFAULTS

HIDDEN, MAX_STEPS = list(CPU_DEFAULTS["hidden"]), 1000


class Envs:
    def __init__(self, count: int, seed: int):
        self.env = darl.BraxEnv(darl.Config(terrain="flat", physics="mujoco"))
        wrapped = wrap(self.env, MAX_STEPS)
        self._state = jax.jit(wrapped.reset)(jax.random.split(jax.random.PRNGKey(seed), count))
        self._step = jax.jit(wrapped.step)

    def observe(self) -> np.ndarray:
        return np.array(self._state.obs)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rewards, ends and time-outs."""
        state = self._state = self._step(self._state, actions)
        return np.array(state.reward), np.array(state.done, bool), np.array(state.info["time_out"], bool)


def rsl_rl(seed: int, report: Callable) -> None:
    """Isaac Lab's settings for the G1 on flat ground, with the number of envs that we use on a CPU."""
    torch.manual_seed(seed)
    count, unroll = CPU_DEFAULTS["num_envs"], 24
    envs = Envs(count, seed)

    def grouped(seen: np.ndarray) -> TensorDict:
        return TensorDict({"policy": torch.from_numpy(seen)}, [len(seen)])

    def step(actions: torch.Tensor) -> tuple:
        reward, done, time_out = map(torch.from_numpy, envs.step(actions.numpy()))
        return (
            grouped(envs.observe()),
            envs.env.environment.control_period * reward,
            done.long(),
            {"time_outs": time_out},
        )

    network = {"class_name": "MLPModel", "hidden_dims": HIDDEN, "activation": "elu", "obs_normalization": True}
    settings = {
        "num_steps_per_env": unroll,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "algorithm": {"class_name": "PPO", "entropy_coef": 0.008},  # its defaults are Isaac Lab's otherwise
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 1.0}},
        "critic": dict(network),
    }
    env = SimpleNamespace(num_envs=count, num_actions=envs.env.action_size, device="cpu", cfg={}, step=step)
    env.get_observations = lambda: grouped(envs.observe())
    runner = OnPolicyRunner(env, settings)

    @torch.inference_mode()
    def act(seen: np.ndarray) -> np.ndarray:
        return runner.alg.get_policy()(grouped(seen)).numpy()

    runner.iteration_callbacks.append(
        lambda _, done, *__: report(envs.env.environment, act, (done + 1) * count * unroll)
    )
    runner.learn(10**6)


class _ForSB3(VecEnv):
    def __init__(self, envs: Envs):
        self._envs, (count, size) = envs, envs.observe().shape
        box = gymnasium.spaces.Box
        super().__init__(count, box(-np.inf, np.inf, (size,)), box(-5, 5, (envs.env.action_size,)))

    def reset(self) -> np.ndarray:
        return self._envs.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple:
        last = self._envs.observe()  # stands in for the final observation, which Brax's reset replaces
        reward, done, time_out = self._envs.step(self._actions)
        infos = [
            {"terminal_observation": last[i], "TimeLimit.truncated": time_out[i]} if done[i] else {}
            for i in range(self.num_envs)
        ]
        return self._envs.observe(), reward, done, infos

    def get_attr(self, *_: object) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def sb3(seed: int, report: Callable) -> None:
    """RL Baselines3 Zoo's settings for Humanoid, with 32 envs for its one, so that the engine uses every core."""
    envs = Envs(32, seed)
    normalised = VecNormalize(_ForSB3(envs), gamma=0.95)
    model = stable_baselines3.PPO(
        "MlpPolicy",
        normalised,
        learning_rate=3.56987e-05,
        n_steps=512,
        batch_size=256,
        n_epochs=5,
        gamma=0.95,
        gae_lambda=0.9,
        clip_range=0.3,
        ent_coef=0.00238306,
        vf_coef=0.431892,
        max_grad_norm=2,
        policy_kwargs=dict(log_std_init=-2, ortho_init=False, activation_fn=torch.nn.ReLU, net_arch=HIDDEN),
        seed=seed,
        device="cpu",
    )

    def act(seen: np.ndarray) -> np.ndarray:
        return model.predict(normalised.normalize_obs(seen), deterministic=True)[0]

    while True:
        model.learn(1, reset_num_timesteps=False)
        report(envs.env.environment, act, model.num_timesteps)
