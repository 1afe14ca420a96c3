"""Checks that a run's motions are physically honest, and that they do not need training's coarser physics."""

import argparse
import itertools
import json
from statistics import fmean

import darl_jax as darl
from darl_jax.algorithm.factories import make_solver, resolve_config
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.screening import run_examples
from darl_jax.physics.engines import make_engine
from darl_jax.robot.morphology import Part
from darl_jax.terrain.obstacles import DIFFICULTIES

EPISODES = 32


def measure_motion(episode: Episode) -> dict[str, float]:
    return {
        "overlap_cm": 100 * episode.deepest_overlap,
        "slip_m_per_s": float(episode.trace.slip.mean()),
        "head_load": float(episode.trace.peak_load[:, Part.HEAD].max()),
        "peak_load": float(episode.trace.peak_load.max()),
        "cost_of_transport": episode.cost_of_transport,
    }


def measure_agent_success(run: darl.Run, runner: EpisodeRunner) -> dict[str, float]:
    scenarios = {
        f"{t.name} {d}": (t.layouts, difficulty) for t in run.terrains for d, difficulty in DIFFICULTIES.items()
    }
    specs = [
        EpisodeSpec(runner.sample_layout(layouts), difficulty)
        for layouts, difficulty in scenarios.values()
        for _ in range(EPISODES)
    ]
    episodes = runner.run(specs)
    return {name: fmean(episode.success for episode in itertools.islice(episodes, EPISODES)) for name in scenarios}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", default="pretrained")
    run = darl.Run(parser.parse_args().run)
    strategies, reference = run.get_or_evaluate().strategies, run.policy.make_runner(run.terrains, seed=0)
    env, config = reference.env, resolve_config(run.config.resolve("cpu"), run.robot)
    engine = make_engine(config.physics, env.robot, make_solver(config), env.courses.boxes_in_reach)
    coarse = EpisodeRunner(env, reference.networks, reference.weights, seed=0, engine=engine)
    motions = {
        c.title: measure_motion(episode)
        for c, episode in zip(strategies, run_examples(reference, strategies), strict=True)
    }
    reference = run.policy.make_runner(run.terrains, seed=0)  # the same courses and starts as `coarse`
    success = {"reference": measure_agent_success(run, reference), "training": measure_agent_success(run, coarse)}
    print(json.dumps({"motions": motions, "agent_success": success}, indent=1))


if __name__ == "__main__":
    main()
