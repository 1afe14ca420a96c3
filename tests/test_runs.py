"""Whole runs, through the command line and from Python."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import namedtuple
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import darl_jax as darl
from darl_jax.api import loop
from darl_jax.cli import main
from darl_jax.env.terms import TERMS
from darl_jax.storage import checkpoints
from darl_jax.storage.run_directory import RunDirectory

SMALL = dict(
    terrain="hurdle", num_envs=16, unroll=8, minibatches=2, epochs=1, hidden=16, checkpoint_seconds=0, terms="slip=-0.4"
)
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
BATCH, ITERATIONS = 16 * 8, 40


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run of the main job that nothing disturbed, and what it printed."""
    out = tmp_path_factory.mktemp("runs") / "finished"
    script = Path(__file__).parents[1] / "experiments/run.py"
    command = [
        sys.executable,
        script,
        *FLAGS,
        "--checkpoint-seconds=0.5",
        f"--steps={ITERATIONS * BATCH}",
        f"--out={out}",
    ]
    return out, subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.fixture
def run_copy(finished, tmp_path):
    return Path(shutil.copytree(finished[0], tmp_path / "moved"))


def test_a_finished_run(finished):
    out, printed = finished
    run = darl.Run(out)
    assert [row["env_steps"] for row in run.metrics] == [BATCH * (i + 1) for i in range(ITERATIONS)]
    assert all(row["steps_per_second"] > 0 for row in run.metrics)
    assert darl.Config.from_file(out / "config.toml").num_envs == 16
    assert all(word in printed.stderr for word in ("step/s", "success", "archive"))
    assert not any(bytes(out) in path.read_bytes() for path in out.rglob("*") if path.is_file())
    (task,) = run.tasks
    assert (task["from_env_steps"], task["version"]) == (0, run.directory.manifest.version) == (0, version("darl_jax"))
    assert task["terms"]["slip"] == dict(kind="reward", group="regularisation", weight=-0.4, params={"max_speed": 3})
    assert set(task["terms"]) == set(TERMS) and run.ancestor_env_steps == 0
    assert run.metrics[0]["qd_score"] == {"hurdle": 0} and run.metrics[0]["max_fitness"] == {"hurdle": None}
    assert sum(run.results.failures["hurdle"]["easy"].values()) == pytest.approx(1) and "Why" in printed.stdout
    assert "No strategy succeeds" in printed.stdout and run.results.success == 0


def test_a_run_is_never_overwritten_or_shortened(run_copy, capsys):
    before = {path: path.read_bytes() for path in run_copy.rglob("*") if path.is_file()}
    assert main(["train", *FLAGS, f"--out={run_copy}"]) == 2 and "darl resume" in capsys.readouterr().err
    assert main(["resume", str(run_copy), "--steps=5"]) == 2 and "new total" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_wrong_directory_lists_the_runs_beside_it(run_copy, capsys):
    assert main(["evaluate", str(run_copy.parent / "typo")]) == 2 and str(run_copy) in capsys.readouterr().err


def test_interruptions_change_nothing(finished, tmp_path, monkeypatch):
    """kill -9, SIGTERM, Ctrl-C, a full disk and a damaged checkpoint, one after another."""
    out = tmp_path / "run"
    process = subprocess.Popen(
        [sys.executable, "-m", "darl_jax", "train", *FLAGS, f"--steps={30 * BATCH}", f"--out={out}"]
    )
    try:
        while not (out / "checkpoints/000000003").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(darl.InputError, match="another process"):
            darl.resume(out)
    finally:
        process.kill()
        process.wait()

    compiled, compile_step = [], darl.Trainer.compile_step

    def compile_once(trainer, state):
        compiled[:] = compiled or [compile_step(trainer, state)]
        return compiled[0]

    monkeypatch.setattr(darl.Trainer, "compile_step", compile_once)
    for number in (signal.SIGTERM, signal.SIGINT):
        with pytest.raises(KeyboardInterrupt, match="darl resume"):
            darl.resume(out, loggers=[lambda _, number=number: os.kill(os.getpid(), number)])
        assert darl.Run(out).policy.env_steps == darl.Run(out).metrics[-1]["env_steps"]

    def disk_full(_):
        with (out / "metrics.jsonl").open("a") as log:
            log.write('{"env_steps": 12')
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        darl.resume(out, loggers=[disk_full])
    corrupt_checkpoint(max((out / "checkpoints").glob("0*")))

    resumed, straight = darl.resume(out, ITERATIONS * BATCH, evaluate=False), darl.Run(finished[0])
    np.testing.assert_equal(
        checkpoints.load_checkpoint(resumed.directory.checkpoints),
        checkpoints.load_checkpoint(straight.directory.checkpoints),
    )
    assert get_metrics_without_rate(resumed) == get_metrics_without_rate(straight)


def get_metrics_without_rate(run):
    return [row | {"steps_per_second": None} for row in run.metrics]


def corrupt_checkpoint(checkpoint):
    largest = max((path for path in checkpoint.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 0xFF
    largest.write_bytes(content)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, caplog):
    weights = np.random.default_rng(0).random((3, 5000))
    for iteration in range(3):
        checkpoints.save_checkpoint(tmp_path, {"iteration": np.array(iteration), "weights": weights[iteration]})
    older, newest = sorted(tmp_path.iterdir())
    corrupt_checkpoint(newest)
    np.testing.assert_array_equal(checkpoints.load_checkpoint(tmp_path)["weights"], weights[1])
    assert "damaged" in caplog.text
    corrupt_checkpoint(older)
    with pytest.raises(darl.InputError, match="every checkpoint"):
        checkpoints.load_checkpoint(tmp_path)


def test_a_checkpoint_that_does_not_fit_on_the_disk_loses_nothing(tmp_path):
    weights, limits = np.random.default_rng(0).random(50_000), resource.getrlimit(resource.RLIMIT_FSIZE)
    checkpoints.save_checkpoint(tmp_path, {"iteration": np.array(1), "weights": weights})
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(OSError, match="disk is full"):
            checkpoints.save_checkpoint(tmp_path, {"iteration": np.array(2), "weights": weights})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.load_checkpoint(tmp_path)["iteration"] == 1
    checkpoints.save_checkpoint(tmp_path, {"iteration": np.array(2), "weights": weights})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["000000001", "000000002"]


def test_a_newer_format_is_refused(run_copy):
    manifest = run_copy / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3, "new": True}))
    with pytest.raises(darl.InputError, match="format 3.*upgrade"):
        darl.Run(run_copy)


def test_a_zipped_run_opens(run_copy, tmp_path):
    zipped = shutil.make_archive(tmp_path / "run", "zip", run_copy.parent, run_copy.name)
    shutil.rmtree(run_copy)
    assert darl.Run(zipped).policy.env_steps == ITERATIONS * BATCH
    with pytest.raises(darl.InputError, match="unzip"):
        darl.resume(zipped)


def test_steps_are_counted_past_32_bits_and_lasting_divergence_stops_the_run(run_copy):
    class Diverging:
        config = darl.Config(**SMALL, steps=2**40)

        def compile_step(self, _):
            metrics = dict(success=0.0, archive_size=0, diverged=0.5, skipped_updates=0.0)
            return lambda state: (state._replace(iteration=state.iteration + 1), metrics)

    start = namedtuple("State", "iteration")(np.int32(2**25))
    directory = RunDirectory(run_copy)
    with pytest.raises(darl.TrainingError, match="50% of env steps"):
        loop.run_training_loop(directory, Diverging(), start, 2**32, [])
    assert directory.read_metrics()[-1]["env_steps"] == 2**32 + loop.MAX_DIVERGENT_ITERATIONS * BATCH
    assert checkpoints.load_checkpoint(directory.checkpoints)["iteration"] == 2**25 + loop.MAX_DIVERGENT_ITERATIONS


def run_on_two_devices(code):
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)


def test_two_devices_resume_a_run_made_on_one_and_stay_in_agreement(run_copy):
    code = f"""
import jax, numpy as np, darl_jax as darl
from darl_jax.storage import checkpoints
run = darl.Run({str(run_copy)!r})
trainer = darl.Trainer(run.config)
arrays = checkpoints.load_checkpoint(run.directory.checkpoints)
state = checkpoints.unflatten_tree(jax.eval_shape(trainer.init, jax.random.key(0)), arrays)
state = jax.device_put(state, trainer.sharding)
step = trainer.compile_step(state)
for _ in range(8):
    state, _ = step(state)
assert [shard.data.shape for shard in state.envs.steps.addressable_shards] == [(8,), (8,)]
for leaf in jax.tree.leaves((state.learner, state.search, state.key)):
    np.testing.assert_array_equal(*(shard.data for shard in leaf.addressable_shards))
"""
    run_on_two_devices(code)


@pytest.mark.parametrize("physics", ["mjx", "warp"])
def test_accelerator_engines_split_over_two_devices(physics):
    """MJX's whole step also lowers for a GPU and a TPU, with no call to the host."""
    code = f"""
import re, jax, darl_jax as darl
trainer = darl.Trainer(darl.Config(terrain="flat", method="baseline", physics={physics!r}, num_envs=2, hidden=(8,)))
state = jax.eval_shape(jax.jit(trainer.init, out_shardings=trainer.sharding), jax.random.key(0))
traced = jax.jit(trainer.step, in_shardings=(trainer.sharding,)).trace(state)
for platform in {("cuda", "tpu") if physics == "mjx" else ("cpu",)}:
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "mhlo.num_partitions = 2" in text and not re.search("python.*callback", text) and "lapack" not in text
"""
    run_on_two_devices(code)


def test_the_benchmark_reports_a_rate_and_where_the_time_goes(capsys):
    assert main(["benchmark", "--json", "--physics=mujoco", *FLAGS, "--steps=1e6"]) == 0
    (timing,) = json.loads(capsys.readouterr().out)["engines"]
    assert (timing["physics"], timing["num_envs"]) == ("mujoco", 16)
    assert timing["run_seconds"] * timing["steps_per_second"] == pytest.approx(1e6)
    assert sum(timing["fractions"].values()) == pytest.approx(1) and timing["fractions"]["physics"] > 0
