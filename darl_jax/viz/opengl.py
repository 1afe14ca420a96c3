"""MuJoCo's own pictures of a motion: a video file, or its viewer."""

import itertools
import time
import warnings
from pathlib import Path

import mujoco

from darl_jax.errors import InputError, require_extra
from darl_jax.evaluation.replay import Motion

HEIGHT, WIDTH = 480, 640
SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")


def render_video(motion: Motion, path: Path) -> None:
    """Write `motion` to the video file `path`, whose suffix selects the format."""
    require_extra("video", "a video")
    import imageio

    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell a video format from {path.name!r}; choose from {', '.join(SUFFIXES)}")
    model = mujoco.MjModel.from_xml_string(motion.scene)
    model.vis.global_.offheight, model.vis.global_.offwidth = HEIGHT, WIDTH
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    _track_pelvis(camera, motion)
    try:
        with warnings.catch_warnings(action="ignore"):  # GLFW's own account of the same failure
            renderer = mujoco.Renderer(model, HEIGHT, WIDTH)
    except (mujoco.FatalError, RuntimeError):
        raise InputError(
            "a video needs OpenGL; without a screen, install libosmesa6 and set MUJOCO_GL=osmesa, or egl on a GPU"
        ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with renderer, imageio.get_writer(path, fps=1 / motion.episode.control_period) as video:
        for qpos in motion.qpos:
            data.qpos[:] = qpos
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera)
            video.append_data(renderer.render())  # type: ignore[attr-defined]


def require_display() -> None:
    """Raise an `InputError` unless a window can be opened."""
    import glfw

    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            raise InputError("the viewer needs a screen; without one, use `darl report` or `darl rollout --video`")


def play_motion(motion: Motion) -> None:
    """Play `motion` in a loop in MuJoCo's viewer, until its window is closed."""
    import mujoco.viewer

    model = mujoco.MjModel.from_xml_string(motion.scene)
    data = mujoco.MjData(model)
    try:
        viewer = mujoco.viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False)
    except RuntimeError as error:
        raise InputError(f"{error}; start it as `mjpython -m darl_jax view`") from None
    with viewer:
        _track_pelvis(viewer.cam, motion)
        for qpos in itertools.takewhile(lambda _: viewer.is_running(), itertools.cycle(motion.qpos)):
            started = time.perf_counter()
            data.qpos[:] = qpos
            mujoco.mj_forward(model, data)
            viewer.sync()
            time.sleep(max(0, motion.episode.control_period - (time.perf_counter() - started)))


def _track_pelvis(camera: mujoco.MjvCamera, motion: Motion) -> None:
    camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, 1
    camera.distance, camera.azimuth, camera.elevation = 2.6 * motion.episode.robot.height, 100, -8
