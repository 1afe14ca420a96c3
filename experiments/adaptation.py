"""Runs `darl adapt` on a fixed list of damages and courses, and prints the scores. See docs/adapting.md."""

import argparse
import json
import sys
from statistics import fmean

import darl_jax as darl

DAMAGES = (
    "left_knee=locked",
    "left_knee=powerless",
    "left_hip_pitch=locked",
    "left_hip_pitch=powerless",
    "left_hip_roll=powerless",
    "left_ankle_pitch=locked",
    "left_ankle_pitch=powerless",
    "waist_pitch=powerless",
    "left_knee=locked,right_knee=locked",
    "left_ankle_pitch=powerless,right_ankle_pitch=powerless",
    "left_shoulder_pitch=powerless,right_knee=powerless",
)
COURSES = ("flat", "slopes")  # at easy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", default="pretrained")
    parser.add_argument("--baseline", help="a run of --method baseline")
    args = parser.parse_args()
    run, baseline = darl.Run(args.run), args.baseline and darl.Run(args.baseline)
    cases = []
    for terrain in COURSES:
        for damage in DAMAGES:
            adaptation = run.adapt(damage, terrain, baseline=baseline)
            print(adaptation, end="\n\n", file=sys.stderr)
            scores = {role: score.success for role, score in adaptation.scores.items()}
            choice = {"trials": len(adaptation.trials), "name": adaptation.scores["adapted"].name}
            cases.append({"terrain": terrain, "damage": damage, **choice, "success": scores})
    means = {role: fmean(case["success"][role] for case in cases) for role in cases[0]["success"]}
    print(json.dumps({"mean_success": means, "cases": cases}, indent=1))


if __name__ == "__main__":
    main()
