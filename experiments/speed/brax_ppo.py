"""The rate of Brax's PPO on a plain MJX scene, with MJX's `jax` or `warp` engine. It imports nothing of darl_jax.

The task is the least that a user would write: no scan, descriptor or curriculum to pay for.
"""

import functools
import json
import statistics
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from brax.envs.base import Env, State
from brax.training.agents.ppo import networks, train
from mujoco import mjx

EPOCHS = 4  # the first one compiles
CPU_ENVS_PER_DEVICE = 8


class Course(Env):
    def __init__(self, scene: Path, task: dict, impl: str):
        model = mujoco.MjModel.from_xml_path(str(scene))
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        if impl == "warp":
            model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_ISLAND.value  # it has no mid phase to switch off
        room = {"naconmax": task["contacts_per_env"] * task["num_envs"], "njmax": task["constraints_per_env"]}
        on_one_device = mjx.put_model(model, impl=impl), mjx.make_data(model, impl=impl, **room)
        self._model, self._data = jax.tree.map(jnp.asarray, jax.device_get(on_one_device))
        if impl == "warp":  # or it would print each time that the solver reaches its cap
            self._model = self._model.tree_replace({"opt._impl.warn_overflow": 0})
        self._task, self._home = task, jnp.array(task["home"])

    def reset(self, rng: jax.Array) -> State:
        qpos = self._home.at[7:].add(jax.random.uniform(rng, (self.action_size,), minval=-0.03, maxval=0.03))
        body = (qpos, self._data.qvel, self._data.qacc_warmstart)
        return State(body, self._observe(body), jnp.float32(0), jnp.float32(0))

    def step(self, state: State, action: jax.Array) -> State:
        def substep(body: tuple, _: None) -> tuple[tuple, None]:
            qpos, qvel, warmstart = body
            data = self._data.replace(qpos=qpos, qvel=qvel, qacc_warmstart=warmstart, ctrl=self._home[7:] + action / 2)
            data = mjx.step(self._model, data)
            return (data.qpos, data.qvel, data.qacc_warmstart), None

        with jax.default_matmul_precision("highest"):
            body, _ = jax.lax.scan(substep, state.pipeline_state, length=self._task["substeps"])
        qpos, qvel, _ = body
        fell = jnp.float32(qpos[2] < 0.3)
        return state.replace(pipeline_state=body, obs=self._observe(body), reward=1 + qvel[0], done=fell)

    def _observe(self, body: tuple) -> jax.Array:
        return jnp.resize(jnp.concatenate([body[0][2:], body[1]]), self.observation_size)

    @property
    def observation_size(self) -> int:
        return self._task["observation_size"]

    @property
    def action_size(self) -> int:
        return self._model.nu

    @property
    def backend(self) -> str:
        return "mjx"


def replicate(tree: object, devices: list) -> object:
    """Brax's trainer calls `jax.device_put_replicated`, which JAX 0.10 removed."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), ("i",)), jax.sharding.PartitionSpec("i"))
    return jax.tree.map(lambda x: jax.device_put(jnp.stack([x] * len(devices)), sharding), tree)


def rate(folder: Path, impl: str) -> float:
    task, rates = json.loads((folder / "task.json").read_text()), []
    jax.config.update("jax_platforms", task["platform"])
    jax.device_put_replicated = replicate
    # Large batches of MJX can deadlock a CPU's small thread pool, and fit its caches worse.
    envs = task["num_envs"] if jax.default_backend() != "cpu" else CPU_ENVS_PER_DEVICE * jax.device_count()
    trajectories = task["num_envs"] // 16
    train.train(
        Course(folder / "scene.xml", task, impl),
        num_timesteps=EPOCHS * task["num_envs"] * task["unroll"],
        num_evals=EPOCHS + 1,
        run_evals=False,
        episode_length=1000,
        num_envs=envs,
        unroll_length=task["unroll"],
        batch_size=trajectories,
        num_minibatches=16,
        num_updates_per_batch=task["epochs"],
        normalize_observations=True,
        network_factory=functools.partial(
            networks.make_ppo_networks,
            policy_hidden_layer_sizes=task["hidden"],
            value_hidden_layer_sizes=task["hidden"],
        ),
        progress_fn=lambda _, metrics: rates.extend([metrics["training/sps"]] if "training/sps" in metrics else []),
    )
    return float(statistics.median(rates[1:]))


if __name__ == "__main__":
    print(json.dumps(rate(Path(sys.argv[1]), sys.argv[2])))
