"""`darl check-robot`: what was inferred about a robot, and what would prevent training."""

from dataclasses import dataclass

import mujoco

from darl_jax.algorithm.factories import make_robot, make_solver, resolve_config
from darl_jax.config import Config
from darl_jax.physics.checks import find_engine_problems, find_problems
from darl_jax.physics.collision import describe_simplifications
from darl_jax.physics.scene import Solver
from darl_jax.robot.mjcf import UNNAMED_PREFIX
from darl_jax.robot.model import GRAVITY, Robot
from darl_jax.robot.morphology import Part


@dataclass(frozen=True)
class RobotCheck:
    robot: Robot
    solver: Solver  # of training
    problems: list[str]  # with the engine that would be used
    mjx_problems: list[str]  # further ones with MJX, the default on a GPU or TPU

    def __str__(self) -> str:
        robot, model = self.robot, self.robot.model
        lines = [
            f"{robot.height:.2f} m, {robot.weight / GRAVITY:.1f} kg, {robot.num_joints} joints, {model.nu} actuators. "
            f"Terrain is scaled by {robot.length_scale}.",
            f"Training takes {self.solver.substeps} physics steps of {1000 * self.solver.timestep:.3g} ms per control "
            f"step, with the {self.solver.algorithm} solver.",
            "\nParts (override with --parts BODY_OR_GEOM=PART,...)",
        ]
        for part in Part:
            names = dict.fromkeys(_get_label(model, geom) for geom in robot.geoms[robot.geom_part == part])
            lines.append(f"  {part.name.lower():<11} {', '.join(names) or '(none)'}")
        lines.append("\nMirror pairs (override with --mirror JOINT=[-]JOINT,...)")
        for joint, (other, sign) in enumerate(
            zip(robot.joint_mirror.permutation, robot.joint_mirror.sign, strict=True)
        ):
            if other >= joint:
                lines.append(f"  {model.joint(joint + 1).name} = {'-' * int(sign < 0)}{model.joint(other + 1).name}")
        for title, items in [
            ("Changes", robot.notes),
            ("With MJX only", describe_simplifications(robot) + self.mjx_problems),
            ("Problems", self.problems),
        ]:
            lines += [f"\n{title}"] * bool(items) + [f"  {item}" for item in items]
        return "\n".join(lines + ["\nReady to train."] * (not self.problems))


def _get_label(model: mujoco.MjModel, geom: int) -> str:
    """Return the geom's name in its file, or else its body's."""
    name = model.geom(geom).name
    return model.body(model.geom_bodyid[geom]).name if name.startswith(UNNAMED_PREFIX) else name


def check_robot(config: Config) -> RobotCheck:
    """Check `config.robot` with the config's engine and physics settings. Print the result, or read its `problems`."""
    robot = make_robot(config)
    config = resolve_config(config, robot, device_count=1)
    solver = make_solver(config)
    problems = find_problems(robot, solver) or find_engine_problems(robot, config.physics, solver)
    mjx_problems = [] if config.physics == "mjx" else find_engine_problems(robot, "mjx", solver, compares_step=False)
    return RobotCheck(robot, solver, problems, mjx_problems)
