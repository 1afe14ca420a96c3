"""One skill as a standalone network, and a description of its inputs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx

from darl_jax.algorithm.skill_sources import Skill
from darl_jax.descriptors import contact
from darl_jax.descriptors.space import WIDTH
from darl_jax.env import environment, observations
from darl_jax.env.environment import Environment
from darl_jax.env.state import EnvState
from darl_jax.evaluation.policy import Policy
from darl_jax.export.graph import to_onnx
from darl_jax.physics.interface import CONTACT_LOAD
from darl_jax.physics.scene import TERRAIN, make_reference_solver
from darl_jax.robot.morphology import Part
from darl_jax.terrain import scan
from darl_jax.terrain.course import LANE_HALF_WIDTH, RUN_OUT


def export_network(policy: Policy, skill: Skill) -> onnx.ModelProto:
    """Return a graph that includes the normaliser, the skill's target, the action filter and the servo targets."""
    offsets, is_conditioned = observations.get_field_offsets(policy.robot), skill.target is not None
    target = skill.target if skill.target is not None else np.zeros(WIDTH, np.float32)

    def compute_control(observation: jax.Array, running: Any = target[None]) -> tuple[jax.Array, jax.Array]:
        command = [np.full(1, is_conditioned, np.float32), target, target - running[0]]
        previous = observation[0, offsets["action"] : offsets["action"] + policy.robot.num_joints]
        action = policy.networks.compute_mean_action(policy.weights, jnp.concatenate([observation[0], *command]))
        action = environment.filter_action(previous, action)
        return environment.compute_servo_targets(policy.robot, action)[None], action[None]

    inputs = {"observation": (1, offsets["is_conditioned"])}
    inputs |= {"running_descriptor": (1, WIDTH)} if is_conditioned else {}
    return to_onnx(compute_control, inputs, ["ctrl", "action"])


def find_agent_spans(env: Environment, state: EnvState) -> list[list[float]]:
    """Return the [start, end] intervals of the lane, in metres, that lie outside the command windows of `state`."""
    state, spans = jax.device_put(state), []
    course, last = state.course, int(state.course.last_obstacle_index)
    ends = [-RUN_OUT, *(course.get_segment_end(i, env.robot.length_scale) for i in range(last)), course.goal + RUN_OUT]
    for index in range(last + 1):
        window = env.make_context(state.replace(obstacle_index=index)).evaluate("command_window")
        if window.at_ledge:
            spans += [[ends[index], window.start], [window.end, ends[index + 1]]]
    return np.array(spans).tolist()


def describe_export(env: Environment, skill: Skill, state: EnvState) -> dict[str, Any]:
    """Return the contents of `policy.json`. `state` is the start of an episode in the exported scene."""
    robot, offsets, course = env.robot, observations.get_field_offsets(env.robot), state.course
    geom_names = np.array([robot.model.geom(geom).name for geom in range(robot.model.ngeom)])
    statistics = contact.invert_descriptor(jnp.asarray(env.make_context(state).contact_target))
    values = {
        "behaviour": skill.id,
        "target": skill.target,
        "control_period": env.control_period,
        "substeps": make_reference_solver(env.control_period).substeps,
        "observation": [
            {"name": field.name, "start": offsets[field.name], "size": field.size, "meaning": field.description}
            for field in observations.list_fields(robot)
            if offsets[field.name] < offsets["is_conditioned"]
        ],
        "joints": [robot.model.joint(joint + 1).name for joint in range(robot.num_joints)],
        "home": robot.home,
        "extremities": geom_names[robot.end_effector_geoms],
        "max_swing_time": observations.MAX_SWING_TIME,
        "pace_time": environment.PACE_TIME_CONSTANT,
        "contacts": {
            "parts": contact.PARTS,
            "part_of_sensor": np.minimum(robot.geom_part, Part.TORSO),
            "force": CONTACT_LOAD * robot.weight,
        },
        "descriptor": {
            "fields": contact.FIELDS if env.space.describes_contacts else "custom",
            "memory": environment.DESCRIPTOR_TIME_CONSTANT,
            "min_swing": contact.MIN_SWING_TIME,
            "full_stride_rate": contact.MAX_STRIDE_FREQUENCY,
        },
        "scan": {
            "unit": robot.length_scale,
            "floor_ahead": scan.FLOOR_AHEAD,
            "floor_aside": scan.FLOOR_ASIDE,
            "floor_range": scan.FLOOR_RANGE,
            "ceiling_ahead": scan.CEILING_AHEAD,
            "ceiling_range": scan.CEILING_RANGE,
            "walls_ahead": scan.WALLS_AHEAD,
            "wall_range": scan.WALL_RANGE,
            "half_width": scan.ROBOT_HALF_WIDTH,
            "min_hole_size": scan.MIN_HOLE_SIZE,
            "lane_half_width": LANE_HALF_WIDTH,
        },
        "scene": {
            "terrain": TERRAIN,
            "overhead": course.boxes.overhead[course.boxes.get_used_indices(robot.length_scale)],
            "goal": course.goal,
        },
        "start": {"qpos": state.body.qpos, "action": state.action, "pace": state.pace, "tally": statistics},
    }
    return jax.tree.map(lambda x: np.asarray(x).tolist(), values) | {"agent_spans": find_agent_spans(env, state)}
