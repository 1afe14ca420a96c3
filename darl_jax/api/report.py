"""`darl report`: one HTML page that needs no other file."""

import io
import os
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from darl_jax.api.run import Run
from darl_jax.descriptors import contact
from darl_jax.errors import InputError
from darl_jax.evaluation.screening import run_examples
from darl_jax.evaluation.sweep import EPISODES_PER_DIFFICULTY, run_sweeps
from darl_jax.progress import make_progress_bar
from darl_jax.storage.files import require_replaceable, write_atomically
from darl_jax.viz import clips, figures

REPORT = "report.html"
SIGNATURE = " · darl_jax</title>"  # in every report, of every release
PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("darl_jax", "viz"), autoescape=True, undefined=jinja2.StrictUndefined
)


def report(run: Run, out: str | os.PathLike[str] | None = None) -> Path:
    """Write the page to `out`, by default in the run's folder, and return its path."""
    path = Path(
        out or (run.path / REPORT if run.directory.writable else f"{Path(run.name).stem}-{REPORT}")
    ).expanduser()
    path = path / REPORT if path.is_dir() else path
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must be a folder that exists or a FILE.html, not {path}")
    require_replaceable(path, SIGNATURE)
    evaluation, runner = run.get_or_evaluate(), run.policy.make_runner(run.terrains, seed=0)
    with runner.show_progress("Running examples"):
        examples, sweeps = run_examples(runner, evaluation.strategies), run_sweeps(runner)
    pairs = zip(evaluation.strategies, examples, strict=True)
    strategies = [
        {
            "candidate": candidate,
            "episode": episode,
            "clip": clips.as_data_url(clips.frames(episode)),
            "timeline": _encode_figure(figures.make_timeline_figure(episode)),
        }
        for candidate, episode in make_progress_bar(iterable=pairs, total=len(examples), desc="Drawing", leave=False)
    ]
    page = PAGES.get_template("report.html.jinja").render(
        name=Path(run.name).resolve().name,
        run=run,
        evaluation=evaluation,
        strategies=strategies,
        fields=contact.FIELDS,
        repeats=EPISODES_PER_DIFFICULTY,
        strategy_map=_encode_figure(figures.make_strategy_map_figure(evaluation)),
        sweeps=_encode_figure(figures.make_sweeps_figure(sweeps)),
        # The plot's axes are those of the contact descriptor.
        archive=run.policy.elites
        and run.policy.space.describes_contacts
        and _encode_figure(figures.make_archive_figure(run.archive)),
        curves=_encode_figure(figures.make_curves_figure(run.metrics, run.obstacle_names)),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)
    return path


def _encode_figure(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return clips.encode_data_url(file.getvalue(), "png")
