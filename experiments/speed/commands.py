"""Times commands in this checkout and in another, side by side. Run nothing else meanwhile.

git worktree add ../released 419dcb0
python experiments/speed/commands.py ../released
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = {
    "launch": "train --terrain mixed --out out",  # until its first line of metrics
    "rollout": "rollout pretrained --terrain gaps --out out",
    "evaluate": "evaluate pretrained --terrain hurdle",
}


def time_command(checkout: Path, command: str, cache_directory: str) -> float:
    """Return the seconds until `darl COMMAND` of `checkout` exits, or has logged one training iteration."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "DARL_CACHE_DIR": cache_directory}
    with tempfile.TemporaryDirectory() as directory:
        metrics, started = Path(directory, "out/metrics.jsonl"), time.perf_counter()
        arguments = [sys.executable, "-m", "darl_jax", *command.split()]
        with subprocess.Popen(arguments, cwd=directory, env=environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (metrics.exists() and metrics.stat().st_size):
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, arguments)
            process.kill()
    return round(seconds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="the other checkout")
    baseline = parser.parse_args().baseline
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as cache_directory:
            checkouts = {"baseline": baseline, "first": ROOT, "second": ROOT}
            seconds = {label: time_command(checkout, command, cache_directory) for label, checkout in checkouts.items()}
        print(json.dumps({"command": name, **seconds}), flush=True)


if __name__ == "__main__":
    main()
