"""Measures darl_jax and its peers side by side. Run nothing else meanwhile. See docs/performance.md."""

import argparse
import functools
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).parent / "speed"
WARM_UP_STEPS = 5_000_000  # enough to walk
PEER_TIME_LIMIT = 4  # times our own time in the race
RATIOS = {
    "engine_share": ("cpu_training", "bare_engine"),
    "vs_brax_cpu": ("cpu_training", "brax_mixed_on_cpu"),
    "vs_brax_mjx": ("mjx_mixed", "brax_mixed"),
    "mixed_over_flat": ("mjx_mixed", "mjx_flat"),
    "vs_brax_warp": ("warp_mixed", "brax_warp_mixed"),
}


def measure(script: str, *arguments: object, python: str = sys.executable, devices: int = 1) -> Any:
    """Each measurement has a process of its own, and prints its result as its last line."""
    print("Measuring", script, *arguments, file=sys.stderr)
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    command = [python, SCRIPTS / script, *map(str, arguments)]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def throughput(run: str, brax_python: str) -> dict[str, Any]:
    # On a CPU, MJX uses one core per JAX device, both in our trainer and in Brax's.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    devices = 2 ** (min(cores, 64).bit_length() - 1)
    with tempfile.TemporaryDirectory() as task:
        ours = functools.partial(measure, "ours.py", devices=devices)
        brax = functools.partial(measure, "brax_ppo.py", task, python=brax_python, devices=devices)
        rates = measure("ours.py", "cpu", run)
        rates |= {f"mjx_{terrain}": ours("training", run, "mjx", terrain) for terrain in ("flat", "mixed")}
        platform_name, device = ours("describe", task)
        rates["brax_mixed"] = rates["brax_mixed_on_cpu"] = brax("jax")
        if platform_name == "gpu" and find_spec("warp"):
            rates |= {"warp_mixed": ours("training", run, "warp", "mixed"), "brax_warp_mixed": brax("warp")}
        if platform_name != "cpu":
            ours("describe", task, "cpu")
            rates["brax_mixed_on_cpu"] = brax("jax")
    return {
        "machine": {"device": device, "cores": cores, "platform": platform.machine()},
        "versions": {name: version(name) for name in ("jax", "mujoco", "brax")},
        "env_steps_per_second": rates,
        "ratios": {name: rates[top] / rates[bottom] for name, (top, bottom) in RATIOS.items() if top in rates},
    }


def scaling(run: str) -> dict[str, Any]:
    return {f"{envs} envs": measure("ours.py", "scaling", run, envs) for envs in (256, 1024, 4096, 16384)}


def race(seed: int) -> dict[str, Any]:
    ours = measure("race.py", "darl", seed, 3600)
    limit = PEER_TIME_LIMIT * ours["seconds"]
    peers = {name: measure("race.py", name, seed, limit) for name in ("rsl_rl", "sb3")}
    fastest = min(peers.values(), key=lambda result: result["seconds"])
    name = "time_to_success" if fastest["finished"] else "time_to_success_at_least"
    return {"race": {"darl": ours, **peers}, "ratios": {name: fastest["seconds"] / ours["seconds"]}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--race", action="store_true", help="instead, race rsl_rl and Stable-Baselines3 to 90%% success"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the race")
    parser.add_argument("--scaling", action="store_true", help="instead, time and memory from 256 to 16,384 envs")
    parser.add_argument("--brax-python", default=sys.executable, help="a Python in which to run Brax's trainer")
    parser.add_argument("--run", help="a run with a CPU's default layers to start from; or one is trained")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.race:
            results = race(args.seed)
        else:
            run = args.run or measure("ours.py", "warm_up", scratch, WARM_UP_STEPS)
            results = scaling(run) if args.scaling else throughput(run, args.brax_python)
    if args.json:
        print(json.dumps(results, indent=1))
        return
    for section, values in results.items():
        print(section)
        for name, value in values.items():
            print(f"  {name:<26}{round(value, 2) if isinstance(value, float) else value}")


if __name__ == "__main__":
    main()
