"""One learner's wall time to 90% success on easy `flat`: `race.py darl|rsl_rl|sb3 SEED TIME_LIMIT`.

The clock starts with the process, and stops only while the policy is judged in reference physics.
"""

import dataclasses
import json
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

STARTED = time.perf_counter()
CHECK_EVERY, EPISODES, MIN_SUCCESS_RATE = 10.0, 64, 0.9  # s


class Evaluator:
    def __init__(self, time_limit: float):
        self._limit, self._paused, self._checked, self._runner = time_limit, 0.0, 0.0, None

    def __call__(self, env: Any, networks: Any, weights: Any, env_steps: int) -> None:
        """Ends the process once the policy passes, or time is up."""
        from darl_jax.env.terms import make_evaluation_terms
        from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec

        entered = time.perf_counter()
        seconds = entered - STARTED - self._paused
        if seconds < self._checked + max(CHECK_EVERY, self._checked / 20):
            return
        runner = self._runner = self._runner or EpisodeRunner(
            dataclasses.replace(env, terms=make_evaluation_terms()), networks, weights, seed=0
        )
        runner.weights, self._checked = weights, seconds
        success = sum(e.success for e in runner.run([EpisodeSpec(env.courses.kinds, 1 / 3)] * EPISODES)) / EPISODES
        result = {
            "seconds": seconds,
            "env_steps": env_steps,
            "success": success,
            "finished": success >= MIN_SUCCESS_RATE,
        }
        print(result, file=sys.stderr)
        if result["finished"] or seconds > self._limit:
            print(json.dumps(result), flush=True)
            sys.exit()
        self._paused += time.perf_counter() - entered


def darl(seed: int, evaluator: Evaluator) -> None:
    import jax

    from darl_jax import Config, Trainer

    trainer = Trainer(Config(terrain="flat", method="baseline", physics="mujoco"))
    state = jax.device_put(jax.jit(trainer.init)(jax.random.key(seed)), trainer.sharding)
    step = trainer.compile_step(state)
    while True:
        state, _ = step(state)
        evaluator(
            trainer.env, trainer.networks, state.learner.weights, int(state.iteration) * trainer.config.batch_size
        )


def peer(name: str, seed: int, evaluator: Evaluator) -> None:
    import jax
    import numpy as np
    import torch_peers

    def report(env: Any, act: Callable[[np.ndarray], np.ndarray], env_steps: int) -> None:
        action = jax.ShapeDtypeStruct((env.robot.num_joints,), np.float32)
        networks = SimpleNamespace(
            compute_mean_action=lambda _, seen: jax.pure_callback(
                lambda x: act(np.array(x)), action, seen, vmap_method="expand_dims"
            )
        )
        evaluator(env, networks, None, env_steps)

    getattr(torch_peers, name)(seed, report)


if __name__ == "__main__":
    name, seed, evaluator = sys.argv[1], int(sys.argv[2]), Evaluator(float(sys.argv[3]))
    darl(seed, evaluator) if name == "darl" else peer(name, seed, evaluator)
