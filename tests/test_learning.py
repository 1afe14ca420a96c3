"""The humanoid learns to walk."""

import os
import subprocess
import sys

import pytest

# The run has 3 million steps, and is judged early too, since it usually walks by then.
SCRIPT = """
import sys, darl_jax as darl
from darl_jax.evaluation.episode_runner import EpisodeSpec

def measure_success(run):
    episodes = run.policy.make_runner(run.terrains, seed=0).run([EpisodeSpec((darl.OBSTACLES["flat"],), 1 / 3)] * 64)
    return sum(episode.success for episode in episodes) / 64

config = darl.Config(terrain="flat", method="baseline", steps=2e6)
success = measure_success(darl.train(config, sys.argv[1], evaluate=False))
print(success if success >= 0.8 else measure_success(darl.resume(sys.argv[1], 3e6, evaluate=False)))
"""


@pytest.mark.slow
def test_the_short_walking_run_succeeds_on_easy_flat(tmp_path):
    environment = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0", "XLA_FLAGS": "", "JAX_PLATFORMS": "cpu"}
    assert float(subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], env=environment)) >= 0.8
