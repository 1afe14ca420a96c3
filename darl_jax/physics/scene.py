"""Puts a robot and terrain boxes into one MuJoCo model."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from darl_jax.config.settings import REFERENCE_TIMESTEP
from darl_jax.robot.mjcf import TERRAIN_BIT
from darl_jax.robot.model import GRAVITY, Robot
from darl_jax.terrain.boxes import Boxes

TERRAIN = "darl_terrain"
ALGORITHMS = {"pgs": mujoco.mjtSolver.mjSOL_PGS, "newton": mujoco.mjtSolver.mjSOL_NEWTON}
_Integrator = mujoco.mjtIntegrator


@dataclass(frozen=True)
class Solver:
    """How one control period is simulated."""

    control_period: float  # s
    substeps: int
    algorithm: str = "newton"
    iterations: int = 100
    line_searches: int = 50
    max_hull_vertices: int | None = None  # of each mesh's convex hull; None keeps the file's

    @property
    def timestep(self) -> float:
        """The physics step, in seconds."""
        return self.control_period / self.substeps

    def apply(self, option: Any) -> None:
        """Write these settings into the `option` of an `MjSpec`, or the `opt` of an `MjModel`."""
        option.timestep, option.solver = self.timestep, ALGORITHMS[self.algorithm]
        option.iterations, option.ls_iterations = self.iterations, self.line_searches


def make_reference_solver(control_period: float) -> Solver:
    """Return the settings of evaluation: a 2 ms step and a converged Newton solver."""
    return Solver(control_period, round(control_period / REFERENCE_TIMESTEP))


def build_scene(robot: Robot, solver: Solver, box_count: int) -> mujoco.MjSpec:
    """Return a spec of `robot`, with `box_count` terrain boxes as the last geoms for an engine to position."""
    spec = mujoco.MjSpec.from_string(robot.xml)
    option = spec.option
    solver.apply(option)
    option.gravity = [0, 0, -GRAVITY]
    option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    # The two are the same method, and Euler is cheaper, unless servos have damping of their own.
    damped_servos = robot.model.actuator_biasprm[:, 2].any() or robot.model.tendon_damping.any()
    option.integrator = _Integrator.mjINT_IMPLICITFAST if damped_servos else _Integrator.mjINT_EULER
    option.tolerance, option.noslip_iterations, option.enableflags = 1e-8, 0, 0
    # Boxes move without recompiling, so the bounding volumes of the mid phase would be stale.
    option.disableflags = mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value | mujoco.mjtDisableBit.mjDSBL_ISLAND.value
    for mesh in spec.meshes:
        if solver.max_hull_vertices and not 0 < mesh.maxhullvert < solver.max_hull_vertices:
            mesh.maxhullvert = solver.max_hull_vertices
    terrain = spec.worldbody.add_body(name=TERRAIN)
    defaults = mujoco.MjSpec().default.geom  # the robot's own defaults are not for the terrain
    for index in range(box_count):
        terrain.add_geom(
            name=f"{TERRAIN}_{index}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            # The broad phase keeps the bounds of this size, which cover any course.
            size=[200, 200, 200],
            contype=TERRAIN_BIT,
            conaffinity=0,
            condim=3,
            **{field: getattr(defaults, field) for field in ("friction", "solref", "solimp", "margin", "gap", "group")},
            priority=int(robot.model.geom_priority.max()) + 1,  # the terrain's friction is the contact's
        )
    return spec


def build_course_scene(robot: Robot, boxes: Boxes, friction: float, solver: Solver) -> mujoco.MjSpec:
    """Return a lit and coloured spec of `robot` on the static `boxes` of one course, for plain MuJoCo."""
    centre, half, quaternion = (np.asarray(x, float) for x in (boxes.centre, boxes.half, boxes.quaternion))
    used = boxes.get_used_indices(robot.length_scale)
    spec = build_scene(robot, solver, len(used))
    for geom, index in zip(spec.body(TERRAIN).geoms, used, strict=True):
        geom.pos, geom.size, geom.quat = centre[index], half[index], quaternion[index]
        geom.friction[0] = friction
        top = centre[index, 2] + half[index, 2]
        hides_robot = top > 1.7 * robot.height and not boxes.incline[index]
        geom.rgba = [0.72, 0.74, 0.76, 1] if abs(top) < 1e-5 else [0.45, 0.58, 0.52, 0.25 if hides_robot else 1]
    spec.worldbody.add_light(
        pos=[0, -3, 6], dir=[0.2, 0.5, -1], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=False
    )
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
        rgb1=[1, 1, 1],
        rgb2=[1, 1, 1],
        width=8,
        height=8,
    )
    spec.stat.extent = 2 * robot.height
    return spec
