"""Memory limits, the choice of backend and engine, and the cache."""

import itertools
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import darl_jax as darl
from darl_jax import cache
from darl_jax.algorithm import factories, memory
from darl_jax.physics.scene import Solver
from darl_jax.storage import hosts


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_a_batch_that_cannot_fit_is_refused_with_a_size_that_does(tmp_path):
    command = f"ulimit -v 8000000; {sys.executable} -m darl_jax train --num-envs 1048576 --out run"
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and not list(tmp_path.iterdir())
    assert 1024 <= int(re.fullmatch(r"darl: num_envs 1048576 needs .* --num-envs (\d+)\n", done.stderr)[1]) <= 32768


def test_the_estimate_covers_a_rollout_and_its_copies(robot):
    trainer, key = darl.Trainer(darl.Config(terrain="flat", num_envs=8, unroll=240)), jax.random.key(0)
    state = jax.eval_shape(trainer.init, key)
    shapes = jax.eval_shape(trainer.collector.collect, state.learner.weights, state.search, state.envs, key)
    rollout_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    assert 2 < 8 * memory.estimate_bytes_per_env(trainer.config, robot) / rollout_bytes < 5


@pytest.mark.parametrize(("available", "expected"), [(12e9, 4096), (2e9, 2048)])
def test_an_accelerator_s_default_batch_fits_its_memory(monkeypatch, robot, available, expected):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    monkeypatch.setattr(memory, "measure_available_bytes", lambda: available)
    assert factories.resolve_config(darl.Config(), robot).num_envs == expected


@pytest.mark.parametrize(
    ("platform", "result", "expected", "reason"),
    [
        ("cuda 13000", None, "warp", "passed"),
        ("rocm 7", None, "mjx", "NVIDIA"),
        ("cuda 13000", "they differ", "mjx", "they differ"),
        ("cuda 13000", RuntimeError("no driver"), "mjx", "no driver"),
    ],
)
def test_a_gpu_gets_warp_only_if_it_passes_its_check(monkeypatch, caplog, robot, platform, result, expected, reason):
    def find_step_mismatch(*_):
        if isinstance(result, Exception):
            raise result
        return result

    monkeypatch.setattr(
        jax, "local_devices", lambda: [SimpleNamespace(client=SimpleNamespace(platform_version=platform))]
    )
    monkeypatch.setattr(factories, "find_step_mismatch", find_step_mismatch)
    with caplog.at_level("INFO", "darl_jax"):
        assert factories.select_gpu_engine.__wrapped__(robot, Solver(0.03, 3)) == expected
    assert reason in caplog.messages[-1]


def test_jax_platforms_keeps_a_cpu_backend():
    code = "import jax, darl_jax._vendors; assert jax.config.jax_platforms == 'cuda,cpu'"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"JAX_PLATFORMS": "cuda"}, check=True)


def test_a_cluster_does_not_hide_a_host_s_gpus(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: calls.append(options))
    hosts.initialise_devices("auto", "127.0.0.1:1", 2, 0)
    assert calls == [{"cluster_detection_method": "deactivate"}]


def test_cached_arrays_are_computed_once_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("DARL_CACHE_DIR", str(tmp_path))
    counter = itertools.count()

    def get_value(key):
        return cache.load_or_compute(key, lambda: {"value": np.array(next(counter))})["value"]

    assert [get_value("a"), get_value("a"), get_value("b")] == [0, 0, 1]
    for path in tmp_path.glob("arrays/*"):
        path.write_bytes(path.read_bytes()[:40])
    assert [get_value("a"), get_value("a")] == [2, 2]
    (tmp_path / "file").touch()
    monkeypatch.setenv("DARL_CACHE_DIR", str(tmp_path / "file"))
    assert [get_value("a"), get_value("a")] == [3, 4], "it works without a cache"
