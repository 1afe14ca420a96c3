"""Two processes train one run."""

import signal
import socket
import subprocess
import sys
import time

import numpy as np

import darl_jax as darl
from darl_jax.storage import checkpoints


def test_two_hosts_train_one_run_and_stop_together(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    out = tmp_path / "run"
    command = [sys.executable, "-m", "darl_jax", "train", "--terrain=flat", "--num-envs=16", "--unroll=4"]
    command += ["--minibatches=2", "--hidden=16", f"--out={out}", f"--coordinator={address}", "--num-processes=2"]
    hosts = [subprocess.Popen([*command, f"--process-id={index}"]) for index in range(2)]
    try:
        while not (out / "metrics.jsonl").exists() or len(darl.Run(out).metrics) < 3:
            assert all(host.poll() is None for host in hosts)
            time.sleep(0.2)
        hosts[1].send_signal(signal.SIGTERM)
        assert [host.wait(120) for host in hosts] == [128 + signal.SIGTERM] * 2
    finally:
        for host in hosts:
            host.kill()
    run = darl.Run(out)
    assert [row["env_steps"] for row in run.metrics] == list(range(64, run.policy.env_steps + 1, 64))
    arrays = checkpoints.load_checkpoint(run.directory.checkpoints)
    assert len(np.unique(arrays["envs.body.qpos"], axis=0)) == 16
    # Each host adds one time step of its 8 envs, and their mirror images.
    assert arrays["learner.weights.normaliser.count.lo"] == 2 * 2 * 8 * len(run.metrics)
