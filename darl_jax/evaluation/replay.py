"""Runs one episode in plain MuJoCo, on a scene that can be saved, so that it replays exactly."""

from dataclasses import dataclass

import jax
import mujoco
import numpy as np

from darl_jax.arrays import take
from darl_jax.evaluation.episode import Episode
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec, move_to_cpu
from darl_jax.evaluation.names import classify_strategy
from darl_jax.evaluation.pool import EvaluationState
from darl_jax.physics.interface import PhysicsState
from darl_jax.physics.scene import build_course_scene
from darl_jax.physics.sensors import add_contact_sensors, get_final_fields


@dataclass(frozen=True, eq=False)
class Motion:
    """Row `i` holds the state at `time[i]`, and the control held from then to `time[i + 1]`."""

    scene: str  # MJCF
    time: np.ndarray
    qpos: np.ndarray
    qvel: np.ndarray
    ctrl: np.ndarray
    episode: Episode

    def __str__(self) -> str:
        episode = self.episode
        crossings = "".join(
            f"; {classify_strategy(episode, index)} on {obstacle.name}"
            for index, obstacle in enumerate(episode.obstacles)
            if episode.get_crossing_mask(index).any()
        )
        if episode.success:
            return f"Success at {episode.speed:.2f} m/s{crossings}."
        return f"Failure at {episode.trace.qpos[-1, 0]:.1f} m ({episode.failure}){crossings}."


def build_episode_scene(runner: EpisodeRunner, episode_spec: EpisodeSpec) -> tuple[EvaluationState, str]:
    """Return the first state of a new episode, as NumPy arrays, and its scene as MJCF."""
    state = take(jax.device_get(runner.reset([episode_spec])), 0)
    course, robot = state.env.course, runner.env.robot
    spec = build_course_scene(robot, course.boxes, float(course.friction), runner.solver)
    add_contact_sensors(spec, robot)
    spec.compile()
    return state, spec.to_xml()


def record_motion(runner: EpisodeRunner, episode_spec: EpisodeSpec) -> Motion:
    """Run one new episode to its end."""
    env, robot = runner.env, runner.env.robot
    state, scene = build_episode_scene(runner, episode_spec)
    course = state.env.course
    model = mujoco.MjModel.from_xml_string(scene)  # XML rounds numbers, so the saved model is the one to simulate
    data = mujoco.MjData(model)
    data.qpos[:] = state.env.body.qpos

    state, rows, traces = move_to_cpu(state), [], []
    while not state.tracker.done:
        action, data.ctrl[:] = runner.compute_control(runner.weights, state)
        rows.append((data.qpos.copy(), data.qvel.copy(), data.ctrl.copy()))
        sensordata = np.empty((runner.solver.substeps, model.nsensordata))
        for substep in sensordata:
            mujoco.mj_step(model, data)
            substep[:] = data.sensordata
        fields = (sensordata, *get_final_fields(robot, data), data.warning.number.any())
        state, trace = runner.advance_with_sensors(
            state, action, PhysicsState(data.qpos, data.qvel, data.qacc_warmstart), *fields
        )
        traces.append(jax.device_get(trace))
    trace = jax.tree.map(lambda *steps: np.stack(steps), *traces)
    episode = Episode(robot, course, episode_spec.obstacles, trace, jax.device_get(state.tracker), env.control_period)
    qpos, qvel, ctrl = map(np.stack, zip(*rows, strict=True))
    return Motion(scene, np.arange(len(rows)) * env.control_period, qpos, qvel, ctrl, episode)
