"""Trains the baseline with each map encoder for the same steps, and scores it on seen and unseen obstacles."""

import argparse
import json
from pathlib import Path

import darl_jax as darl
from darl_jax.config.settings import ENCODER_NAMES

UNSEEN = sorted((Path(__file__).parent / "unseen").glob("*.toml"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", default="6e6")
    parser.add_argument("--seed", default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/encoders"), help="a run in it is resumed")
    args = parser.parse_args()
    results = {}
    for encoder in ENCODER_NAMES:
        config = darl.Config(terrain="mixed", method="baseline", encoder=encoder, steps=args.steps, seed=args.seed)
        directory = args.out / f"{encoder}-seed{config.seed}"
        if directory.exists():
            run = darl.resume(directory, config.steps, evaluate=False)
        else:
            run = darl.train(config, directory, evaluate=False)
        scenarios = [run.evaluate(terrain).scenarios for terrain in ("all", *UNSEEN)]
        results[encoder] = {
            "env_steps": run.policy.env_steps,
            "success": {name: row for table in scenarios for name, row in table.items()},
        }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
