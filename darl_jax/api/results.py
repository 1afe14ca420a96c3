"""What a run saves when training ends: its elites' scores, the evaluation, and a gait diagram per strategy."""

import json
import re

from darl_jax.api.run import Run
from darl_jax.evaluation.candidate import Candidate
from darl_jax.evaluation.evaluate import evaluate
from darl_jax.evaluation.rescoring import score_elites
from darl_jax.storage.files import read_recomputable, write_atomically
from darl_jax.storage.migrations import FORMAT
from darl_jax.viz.figures import make_gait_figure


def save_elite_scores(run: Run) -> None:
    """Write `elites.json`, unless it is current. A `Run` that is opened afterwards uses these scores."""
    stored = read_recomputable(run.directory.elites, dict) or {}
    if stored.get("env_steps") != run.env_steps and run.training_policy.elites:
        elites = score_elites(run.training_policy, run.terrains)
        scores = {"format": FORMAT, "env_steps": run.env_steps, "elites": elites}
        write_atomically(run.directory.elites, json.dumps(scores))


def save_evaluation(run: Run) -> None:
    """Evaluate `run`, and write `evaluation.json` and `gaits/`."""
    evaluation, results = evaluate(run.policy, run.terrains, run.obstacle_names)
    gaits, previous = run.path / "gaits", run.read_stored_evaluation()
    gaits.mkdir(exist_ok=True)
    # `evaluation.json` lists the pictures that are ours, so it is replaced after the old ones and before the new ones.
    for strategy in previous.strategies if previous else []:
        (gaits / _make_file_name(strategy)).unlink(missing_ok=True)
    write_atomically(run.directory.evaluation, json.dumps(evaluation.to_dict(), indent=1))
    for result in results:
        if (
            result.candidate in evaluation.strategies
            and not (path := gaits / _make_file_name(result.candidate)).exists()
        ):
            make_gait_figure(result.example, result.candidate.title).savefig(path)


def _make_file_name(candidate: Candidate) -> str:
    stem = f"{candidate.obstacle}-{candidate.difficulty}-{candidate.name}-{candidate.id}"
    return re.sub(r"[^\w-]+", "_", stem) + ".png"
