"""`darl demo`: the pretrained agent's strategies, as a table and pictures."""

import dataclasses
import os
from pathlib import Path

from darl_jax.api.run import Run
from darl_jax.evaluation import tables
from darl_jax.evaluation.results import Evaluation
from darl_jax.evaluation.screening import run_examples
from darl_jax.storage.files import make_default_path, require_output_directory
from darl_jax.viz import clips, figures

FILMSTRIPS, ANIMATION = "strategies.png", "strategies.webp"
COLUMNS = 3


@dataclasses.dataclass(frozen=True)
class Demo:
    evaluation: Evaluation  # stored with the weights
    filmstrips: Path
    animation: Path

    def __str__(self) -> str:
        return (
            f"{tables.format_strategy_table(self.evaluation.best_of_each_name())}\n\n"
            f"{tables.format_scenario_table(self.evaluation.scenarios, self.evaluation.counts())}\n\n"
            "These figures were stored with the weights; `darl evaluate pretrained` measures them anew.\n"
            f"Pictures of new episodes are in {self.filmstrips} and {self.animation}."
        )


def demo(out: str | os.PathLike[str] | None = None) -> Demo:
    """Run the best strategy of each name, and save pictures of them in the directory `out`."""
    directory = require_output_directory(out or make_default_path("demo"), [FILMSTRIPS, ANIMATION])
    run = Run("pretrained")
    evaluation = run.get_or_evaluate()
    shown = evaluation.best_of_each_name()
    episodes = run_examples(run.policy.make_runner(run.terrains, seed=0), shown)
    captions = [f"{c.name}: {c.difficulty} {c.obstacle}" for c in shown]
    directory.mkdir(parents=True, exist_ok=True)
    figures.make_filmstrips_figure(episodes, captions).savefig(directory / FILMSTRIPS)
    (directory / ANIMATION).write_bytes(
        clips.as_webp(clips.tile_clips(list(map(clips.frames, episodes, captions)), COLUMNS))
    )
    return Demo(evaluation, directory / FILMSTRIPS, directory / ANIMATION)
