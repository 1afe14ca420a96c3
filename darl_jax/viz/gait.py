"""Gait diagrams: which part touches the terrain when."""

from matplotlib.axes import Axes

from darl_jax.descriptors.contact import PARTS
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.names import find_intervals

LEFT, RIGHT, CENTRE = "#2978d6", "#ed7829", "#6b6e76"
PART_COLOURS = (LEFT, RIGHT) * 3 + (CENTRE,)


def plot_gait(ax: Axes, episode: Episode) -> Axes:
    """A bar for each contact. Crossings, where the descriptor is taken, are shaded."""
    for obstacle_index in range(len(episode.obstacles)):
        for start, end in find_intervals(episode.get_crossing_mask(obstacle_index)) * episode.control_period:
            ax.axvspan(start, end, color="#f0f1f3", linewidth=0)
    for row, (contact, colour) in enumerate(zip(episode.contacts.T, PART_COLOURS, strict=True)):
        spans = [(start, contact[start:end].sum()) for start, end in find_intervals(contact > 0)]
        ax.broken_barh(
            [(a * episode.control_period, b * episode.control_period) for a, b in spans],
            (row - 0.35, 0.7),
            color=colour,
        )
    ax.set_yticks(range(len(PARTS)), [part.replace("_", " ") for part in PARTS])
    ax.set(xlim=(0, len(episode.contacts) * episode.control_period), ylim=(len(PARTS) - 0.5, -0.5), xlabel="time (s)")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
