"""Finds what prevents training with a robot, before the training step is compiled."""

import dataclasses

from darl_jax.physics.engines import make_engine
from darl_jax.physics.parity import find_step_mismatch
from darl_jax.physics.scene import Solver
from darl_jax.physics.stability import StabilityProbe
from darl_jax.robot.model import Robot
from darl_jax.robot.morphology import Part


def find_problems(robot: Robot, solver: Solver) -> list[str]:
    """Return one message per problem of `robot` on any engine. Each names a body or part, and the fix."""
    model, problems = robot.model, list(robot.import_problems)
    if abs(robot.home[3]) < 0.99:
        problems.append(f"body {model.body(1).name!r} is turned in the home pose; make its frame x forward and z up")
    for part in (Part.LEFT_FOOT, Part.RIGHT_FOOT, Part.LEFT_KNEE, Part.RIGHT_KNEE, Part.TORSO) + (
        (Part.LEFT_HAND, Part.RIGHT_HAND) if robot.joint_in_arm.any() else ()
    ):
        if part not in robot.geom_part:
            problems.append(f"no geom is the {part.name.lower()}; add a capsule to that limb, or name one with --parts")
    if body := StabilityProbe(robot, solver.control_period).simulate(solver).unstable_body:
        problems.append(
            f"body {body!r} is unstable at a {1000 * solver.timestep:.3g} ms step; "
            f"give its joints more armature or damping, or raise --substeps above {solver.substeps}"
        )
    return problems


def find_engine_problems(robot: Robot, physics: str, solver: Solver, compares_step: bool = True) -> list[str]:
    """Return why the engine `physics` cannot simulate `robot`, if it cannot.

    The engine is built. With `compares_step`, its step is also compiled and compared with the C engine's.
    """
    if physics == "mujoco":
        return []
    solver = dataclasses.replace(solver, algorithm="newton")
    try:
        make_engine(physics, robot, solver, box_count=1)
        problem = find_step_mismatch(robot, physics, solver) if compares_step else None
    except NotImplementedError as error:
        problem = f"{physics} cannot simulate it ({' '.join(str(error).split())})"
    return [f"{problem}; use --physics mujoco"] if problem else []
