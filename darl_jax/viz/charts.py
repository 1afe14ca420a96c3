"""Plots of a run as a whole. Each draws on the `ax` that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter
from scipy.ndimage import uniform_filter1d

from darl_jax.algorithm.metrics import flatten_metrics
from darl_jax.descriptors import contact
from darl_jax.errors import resolve_choice
from darl_jax.evaluation import sweep
from darl_jax.evaluation.comparison import MEASURES, METHOD_ORDER, Comparison
from darl_jax.evaluation.names import NAMES
from darl_jax.evaluation.results import Evaluation
from darl_jax.qd.archive import Archive
from darl_jax.terrain.obstacles import DIFFICULTIES, MAX_DIFFICULTY

NAME_COLOURS = dict(zip(NAMES, [*map(colormaps["tab10"], (3, 1, 5, 6, 2, 9, 0, 4, 8, 7)), "#e7c38c"], strict=True))
SMOOTHING = 0.02  # of a curve's length


def plot_curve(ax: Axes, metrics: Sequence[Mapping[str, Any]], name: str, obstacles: Sequence[str] = ()) -> Axes:
    """One key of `metrics.jsonl`, smoothed. Those with a value per obstacle need the run's `obstacle_names`."""
    name = resolve_choice("metric", name, metrics[-1]) if metrics else name
    # The lines that an earlier release wrote may lack it.
    metrics = [row for row in metrics if name in row]
    rows = [flatten_metrics({name: row[name]}, obstacles) for row in metrics]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    for key in keys:
        values = uniform_filter1d([row.get(key, np.nan) for row in rows], 1 + int(SMOOTHING * len(rows)), output=float)
        ax.plot([row["env_steps"] for row in metrics], values, linewidth=1.3)
    if len(keys) > 1:
        ax.legend(
            ax.lines[-len(keys) :], [_escape_math(key.partition("/")[2]) for key in keys], frameon=False, fontsize=8
        )
    ax.set(xlabel="env steps", title=name.replace("_", " "))
    ax.xaxis.set_major_formatter(EngFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_methods(ax: Axes, comparison: Comparison, name: str) -> Axes:
    """One of `comparison.MEASURES` against steps: a dot per seed, and a line through their means."""
    measure = MEASURES[resolve_choice("measure", name, MEASURES)]
    for method, runs in comparison.runs.items():
        steps, values = np.array([(e.env_steps, measure.compute(e)) for run in runs for e in run.evaluations]).T
        colour, marks = f"C{METHOD_ORDER.index(method)}", np.unique(steps)
        ax.plot(marks, [values[steps == mark].mean() for mark in marks], color=colour, label=method)
        ax.scatter(steps, values, s=10, color=colour, clip_on=False)
    ax.set(xlabel="env steps", title=measure.title, xlim=(0, None), ylim=(0, None))
    ax.xaxis.set_major_formatter(EngFormatter())
    ax.yaxis.set_major_formatter(f"{{x:{measure.format_spec}}}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_strategy_map(ax: Axes, evaluation: Evaluation) -> Axes:
    """The best success of each name, by obstacle and difficulty."""
    best = {(row["name"], row["obstacle"], row["difficulty"]): row["success"] for row in evaluation.named()}
    names = [name for name in NAMES if any(name == key[0] for key in best)] or ["none yet"]
    obstacles = list(dict.fromkeys(name for listed in evaluation.obstacles.values() for name in listed))
    grid = np.array([[best.get((n, o, d), np.nan) for o in obstacles for d in DIFFICULTIES] for n in names])
    ax.imshow(grid, cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    for row, column in np.argwhere(np.isfinite(grid)).tolist():
        value = grid[row, column]
        ax.text(column, row, f"{100 * value:.0f}", ha="center", va="center", size=8, color="w" if value > 0.6 else "k")
    ax.set_yticks(range(len(names)), names)
    ax.set_xticks(range(grid.shape[1]), [d[0].upper() for d in DIFFICULTIES] * len(obstacles))
    ax.secondary_xaxis("top").set_xticks(np.arange(1, grid.shape[1], 3), map(_escape_math, obstacles))
    for edge in np.arange(2.5, grid.shape[1] - 1, 3):
        ax.axvline(edge, color="#999999", linewidth=0.8)
    return ax


def plot_archive(ax: Axes, archive: Archive, x: str = "left_foot", y: str = "left_hand") -> Axes:
    """Elites, by two numbers of the descriptor that they achieved, over the cells' centres in grey."""
    across, up = (contact.FIELDS.index(resolve_choice("descriptor field", field, contact.FIELDS)) for field in (x, y))
    filled = np.isfinite(np.ravel(archive.fitnesses))
    centres, achieved = (np.reshape(a, (-1, contact.SIZE)) for a in (archive.centroids, archive.descriptors))
    max_difficulty, achieved = np.ravel(archive.extra_scores["max_difficulty"])[filled], achieved[filled]
    ax.scatter(centres[:, across], centres[:, up], s=8, color="#d5d7db")
    for contact_class, marker in zip(contact.CLASSES, "o^s", strict=True):
        here = contact.classify_contacts(achieved) == contact_class
        label = contact.CLASS_NAMES[contact_class]
        dots = ax.scatter(
            achieved[here, across],
            achieved[here, up],
            c=max_difficulty[here],
            s=22,
            marker=marker,
            vmin=0,
            vmax=MAX_DIFFICULTY,
            label=label,
        )
    ax.figure.colorbar(dots, ax=ax, label="difficulty crossed (hard = 1)")
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))
    return ax


def plot_sweep(ax: Axes, swept: sweep.Sweep) -> Axes:
    """The fraction of the agent's episodes that succeed with each strategy, against the obstacle's size."""
    below = np.zeros(len(sweep.SWEEP_DIFFICULTIES))
    for name in NAMES:
        fraction = np.array([names.count(name) for names in swept.names]) / sweep.EPISODES_PER_DIFFICULTY
        if fraction.any():
            ax.bar(
                sweep.SWEEP_DIFFICULTIES,
                fraction,
                0.92 * sweep.SWEEP_DIFFICULTIES[0],
                below,
                color=NAME_COLOURS[name],
                label=name,
            )
            below += fraction
    if below.any():
        ax.legend(frameon=False, fontsize=7, ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)
    labels = [f"{size:g}\n{name}" for name, size in zip(DIFFICULTIES, swept.obstacle.sizes[1:], strict=True)]
    ax.set_xticks(list(DIFFICULTIES.values()), labels)
    ax.set(xlim=(0, 1.06), ylim=(0, 1.35), yticks=[0, 0.5, 1], title=_escape_math(swept.obstacle.name))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _escape_math(text: str) -> str:
    """Matplotlib would read a user's `$…$` as mathematics."""
    return text.replace("$", r"\$")
