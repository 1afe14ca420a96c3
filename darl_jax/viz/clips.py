"""Animated side views, drawn by Pillow, which is fast enough for dozens on a page."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darl_jax.evaluation.episode import Episode
from darl_jax.viz.side_view import EDGE, compute_vertical_range, project_course, project_poses

WIDTH, HEIGHT, OVERSAMPLING = 320, 220, 2  # pixels
FRAME_PERIOD = 0.06  # s
MARK = "#98a59d"


def frames(episode: Episode, caption: str = "") -> list[Image.Image]:
    """The camera follows the pelvis. Marks on the ground, half a metre apart, show the speed."""
    size, qpos = (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), episode.trace.qpos
    poses = qpos[np.arange(1e-6, len(qpos), FRAME_PERIOD / episode.control_period).astype(int)]
    bottom, top = compute_vertical_range(episode)
    top = max(top, 1.2 * episode.robot.height)
    zoom, course = size[1] / (top - bottom) * np.array([1, -1]), project_course(episode)
    marks = np.arange(-4, float(episode.course.goal) + 6, 0.5)
    for near, far in episode.course.extent[episode.course.pit]:
        marks = marks[(marks < near) | (marks > far)]
    ticks = np.stack([marks[:, None] + [0, 0], np.tile([-0.04, -0.14], (len(marks), 1))], -1)
    font, drawn = ImageFont.load_default(14 * OVERSAMPLING), []
    for qpos, pose in zip(poses, project_poses(episode.robot, poses), strict=True):
        image = Image.new("RGB", size, "white")
        pen, corner = ImageDraw.Draw(image), np.array([qpos[0] - size[0] / zoom[0] / 2, top])
        for polygons, edge in [(course, None), (pose, EDGE)]:
            for corners, colour in zip((polygons.corners - corner) * zoom, polygons.colours, strict=True):
                pen.polygon(corners.ravel().tolist(), colour, edge)
        for tick in (ticks - corner) * zoom:
            pen.line(tick.ravel().tolist(), MARK, OVERSAMPLING)
        pen.text((12, 8), caption, EDGE, font)
        drawn.append(image.reduce(OVERSAMPLING))
    return drawn


def tile_clips(clips: Sequence[Sequence[Image.Image]], columns: int) -> list[Image.Image]:
    """Clips side by side. Shorter ones start over."""
    drawn = []
    for index in range(max(map(len, clips))):
        drawn.append(Image.new("RGB", (columns * WIDTH, -(-len(clips) // columns) * HEIGHT), "white"))
        for position, clip in enumerate(clips):
            drawn[-1].paste(clip[index % len(clip)], (position % columns * WIDTH, position // columns * HEIGHT))
    return drawn


def as_webp(clip: Sequence[Image.Image]) -> bytes:
    """An animation in real time, which any browser plays."""
    file, duration = io.BytesIO(), round(1000 * FRAME_PERIOD)
    clip[0].save(file, "webp", save_all=True, append_images=clip[1:], duration=duration, loop=0, quality=55, method=0)
    return file.getvalue()


def as_data_url(clip: Sequence[Image.Image]) -> str:
    """Return the frames of `clip` as an animation, for the `src` of an image."""
    return encode_data_url(as_webp(clip), "webp")


def encode_data_url(image: bytes, kind: str) -> str:
    """For the `src` of an image in a page or a notebook."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
