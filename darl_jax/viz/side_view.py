"""The robot and its course from the side, as polygons. No OpenGL is needed."""

from typing import NamedTuple

import mujoco
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from darl_jax.evaluation.episode import Episode
from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import Part
from darl_jax.viz.gait import PART_COLOURS

EDGE, TRUNK, SOLID, BESIDE = "#33353a", "#c9cbd1", "#b9c4bd", "#e4eae6"
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False) + 0.01
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ROUND = [mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_CAPSULE.value]


class Polygons(NamedTuple):
    """From back to front."""

    corners: np.ndarray  # [polygons, corners, 2], as x and z
    colours: list[str]


def project_course(episode: Episode) -> Polygons:
    """Return the course's boxes, projected on the xz plane."""
    boxes = episode.course.boxes
    centre, half, incline = map(np.asarray, (boxes.centre, boxes.half, boxes.incline))
    rotation = np.array([[np.cos(incline), np.sin(incline)], [-np.sin(incline), np.cos(incline)]]).transpose(2, 0, 1)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half[:, None, ::2] @ rotation + centre[:, None, ::2]
    beside = np.abs(centre[:, 1]) > half[:, 1]  # the robot passes in front of it, or behind it
    order = np.argsort(~beside)
    return Polygons(corners[order], [BESIDE if beside[index] else SOLID for index in order])


def project_poses(robot: Robot, poses: np.ndarray) -> list[Polygons]:
    """The collision shapes, which are what the physics sees. Any that is not round is drawn as its bounding box."""
    model, data, geoms = robot.model, mujoco.MjData(robot.model), robot.geoms
    size, is_round = model.geom_size[geoms], np.isin(model.geom_type[geoms], _ROUND)[:, None]
    radius = is_round * size[:, :1]
    half = np.where(is_round, size[:, 1:2] * [0, 0, 1], model.geom_aabb[geoms, 3:])
    drawn = []
    for qpos in poses:
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        rotation = data.geom_xmat[geoms].reshape(-1, 3, 3)[:, ::2]
        centre = data.geom_xpos[geoms, ::2] + np.einsum("gij,gj->gi", rotation, model.geom_aabb[geoms, :3])
        axes = rotation * half[:, None]
        # A convex shape's outline is its furthest point in each direction.
        corners = np.sign(_DIRECTIONS @ axes) @ axes.mT + radius[:, None] * _DIRECTIONS + centre[:, None]
        order = np.argsort(-data.geom_xpos[geoms, 1])
        colours = [TRUNK if part >= Part.TORSO else PART_COLOURS[part] for part in robot.geom_part[order]]
        drawn.append(Polygons(corners[order], colours))
    return drawn


def compute_vertical_range(episode: Episode) -> tuple[float, float]:
    """Return the lowest and the highest z to draw, in metres."""
    scale, contact_height = episode.robot.length_scale, episode.trace.contact_height
    return min(contact_height.min(), 0) - 0.3 * scale, episode.trace.qpos[:, 2].max() + 0.85 * scale


def plot_filmstrip(ax: Axes, episode: Episode, spacing: float = 0.55) -> Axes:
    """A pose every `spacing` metres along the course."""
    length_scale, goal = episode.robot.length_scale, float(episode.course.goal)
    furthest = np.maximum.accumulate(episode.trace.qpos[:, 0])
    marks = np.arange(0, min(furthest[-1], goal + 0.3), spacing * length_scale)
    poses = episode.trace.qpos[np.unique([0, *np.searchsorted(furthest, marks[1:])])]
    course = project_course(episode)
    ax.add_collection(PolyCollection(list(course.corners), facecolors=course.colours, linewidths=0))
    for pose in project_poses(episode.robot, poses):
        ax.add_collection(PolyCollection(list(pose.corners), facecolors=pose.colours, edgecolors=EDGE, linewidths=0.4))
    ax.set(xlim=(-0.6 * length_scale, goal + 0.8 * length_scale), ylim=compute_vertical_range(episode), aspect="equal")
    ax.set_axis_off()
    return ax
