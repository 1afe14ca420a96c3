"""Whole figures, made of the plots that take an `ax`."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from darl_jax.evaluation.comparison import MEASURES, Comparison
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.results import Evaluation
from darl_jax.evaluation.sweep import Sweep
from darl_jax.qd.archive import Archive
from darl_jax.viz import charts
from darl_jax.viz.gait import plot_gait
from darl_jax.viz.side_view import plot_filmstrip

CURVES = ("reward", "success", "family_success", "archive_size", "agent_level", "elite_reach")


def make_gait_figure(episode: Episode, title: str) -> Figure:
    """A filmstrip above the gait diagram."""
    figure = Figure(figsize=(9, 5), layout="constrained")
    strip, gait = figure.subplots(2, height_ratios=[3, 2])
    plot_filmstrip(strip, episode).set_title(title, parse_math=False)
    plot_gait(gait, episode)
    return figure


def make_timeline_figure(episode: Episode) -> Figure:
    """Return a small gait diagram of `episode`."""
    figure = Figure(figsize=(4.4, 1.9))
    plot_gait(figure.add_axes((0.19, 0.23, 0.79, 0.75)), episode).tick_params(labelsize=9)
    return figure


def make_filmstrips_figure(episodes: Sequence[Episode], titles: Sequence[str]) -> Figure:
    """Return a grid with one titled filmstrip per episode."""
    figure, axes = _grid(len(episodes), columns=2, size=(5.5, 2.3))
    for ax, episode, title in zip(axes, episodes, titles, strict=True):
        plot_filmstrip(ax, episode).set_title(title, parse_math=False, size=10)
    return figure


def make_strategy_map_figure(evaluation: Evaluation) -> Figure:
    """Return each name's best success, by obstacle and difficulty."""
    figure, (ax,) = _grid(1, columns=1, size=(11, 3.4))
    charts.plot_strategy_map(ax, evaluation)
    return figure


def make_sweeps_figure(sweeps: Sequence[Sweep]) -> Figure:
    """Return a grid with one `plot_sweep` per obstacle."""
    figure, axes = _grid(len(sweeps), columns=4, size=(2.75, 2.5))
    for ax, swept in zip(axes, sweeps, strict=True):
        charts.plot_sweep(ax, swept)
    return figure


def make_archive_figure(archive: Archive) -> Figure:
    """Return two projections of the elites' contact descriptors."""
    figure, (left, right) = _grid(2, columns=2, size=(5.5, 4))
    charts.plot_archive(left, archive, "left_foot", "left_hand")
    charts.plot_archive(right, archive, "symmetry", "aerial")
    return figure


def make_curves_figure(metrics: Sequence[Mapping[str, Any]], obstacles: Sequence[str]) -> Figure:
    """Return the learning curves of `CURVES`, from the lines of `metrics.jsonl`."""
    figure, axes = _grid(len(CURVES), columns=3, size=(3.67, 2.8))
    for ax, name in zip(axes, CURVES, strict=True):
        charts.plot_curve(ax, metrics, name, obstacles)
    return figure


def make_comparison_figure(comparison: Comparison) -> Figure:
    """Return each measure of `comparison` against env steps."""
    figure, axes = _grid(len(MEASURES), columns=3, size=(3.67, 2.8))
    for ax, name in zip(axes, MEASURES, strict=True):
        charts.plot_methods(ax, comparison, name)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="center", bbox_to_anchor=(0.84, 0.27), frameon=False)
    return figure


def _grid(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
