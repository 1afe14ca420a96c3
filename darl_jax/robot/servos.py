"""Converts a robot's actuators to position servos with a gear of 1, which every engine simulates alike."""

import mujoco
import numpy as np

from darl_jax.errors import InputError

NO_LOAD_SPEED = 32.0  # rad/s at which a converted motor's torque falls to zero
SERVO_GAIN = 1.2  # a converted motor's stiffness per radian, as a fraction of its torque limit
ARMATURE_PER_TORQUE = 3e-4  # kg·m² per N·m, as in geared motors of a humanoid


def convert_actuators(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Convert the actuators of `spec`, which compiles to `model`, in place. Return notes on what changed."""
    if not model.nu:
        raise InputError("it has no actuators; add a <motor> or a <position> for each joint")
    motor_count, driven_joints = 0, set()
    for index, actuator in enumerate(spec.actuators):
        label, joint_id = f"actuator {actuator.name or index!r}", model.actuator_trnid[index, 0]
        if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT or joint_id == 0 or joint_id in driven_joints:
            raise InputError(f"{label} must be the only actuator of one hinge; remove it or change its target")
        driven_joints.add(joint_id)
        gear, gain = model.actuator_gear[index, 0], model.actuator_gainprm[index, 0]
        bias, is_motor = model.actuator_biasprm[index], actuator.biastype == mujoco.mjtBias.mjBIAS_NONE
        is_static = actuator.dyntype == mujoco.mjtDyn.mjDYN_NONE and actuator.gaintype == mujoco.mjtGain.mjGAIN_FIXED
        if not is_static or not (is_motor or np.isclose(bias[1], -gain)):
            raise InputError(f"{label} is neither a plain <motor> nor a plain <position>; make it one")
        if actuator.delay:
            raise InputError(f"{label} has a `delay`, which training cannot simulate; remove it, and use --randomise")
        torque_range = _compute_torque_range(model, index, is_motor)
        limit = float(np.abs(torque_range).max())
        if not (limit < np.inf and torque_range[0] < torque_range[1]):
            raise InputError(f"{label} has no torque limit; give it a forcerange")

        # MJX ignores an actuator's own armature and damping, so they move to its joint.
        joint = spec.joints[joint_id]
        joint.damping[:] += actuator.damping * gear**2
        joint.damping[0], joint.armature = compute_converted_joint(model, index)
        actuator.armature, actuator.damping[:], actuator.nsample = 0, 0, 0
        motor_count += is_motor
        stiffness, damping = (SERVO_GAIN * limit, 0.0) if is_motor else (gain * gear**2, -bias[2] * gear**2)
        offset = 0.0 if is_motor else bias[0] * gear
        actuator.gear[0], actuator.gainprm[0], actuator.biasprm[:3] = 1, stiffness, [offset, -stiffness, -damping]
        actuator.biastype, actuator.inheritrange = mujoco.mjtBias.mjBIAS_AFFINE, 0
        actuator.forcelimited, actuator.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, torque_range
        actuator.ctrllimited, actuator.ctrlrange = mujoco.mjtLimited.mjLIMITED_FALSE, [0, 0]
    return [f"{motor_count} torque motors became position servos with the same torque limits"] * bool(motor_count)


def compute_converted_joint(model: mujoco.MjModel, index: int) -> tuple[float, float]:
    """Return the damping and armature that the joint of actuator `index` has after conversion.

    They include the actuator's own. A torque motor's are at least those of a geared motor with its torque limit.
    """
    dof, gear = model.jnt_dofadr[model.actuator_trnid[index, 0]], model.actuator_gear[index, 0]
    is_motor = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE
    limit = is_motor * np.abs(_compute_torque_range(model, index, is_motor)).max()
    return (
        max(model.dof_damping[dof] + model.actuator_damping[index] * gear**2, limit / NO_LOAD_SPEED),
        max(model.dof_armature[dof] + model.actuator_armature[index] * gear**2, limit * ARMATURE_PER_TORQUE),
    )


def _compute_torque_range(model: mujoco.MjModel, index: int, is_motor: bool) -> np.ndarray:
    """Return [2]: the intersection of all limits on the torque that actuator `index` applies to its joint, in N·m."""
    gear, joint = model.actuator_gear[index, 0], model.actuator_trnid[index, 0]
    control_range = gear * model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[index]
    limits = [
        (True, np.array([-np.inf, np.inf])),
        (model.actuator_forcelimited[index], gear * model.actuator_forcerange[index]),
        (model.jnt_actfrclimited[joint], model.jnt_actfrcrange[joint]),
        (is_motor and model.actuator_ctrllimited[index], control_range),
    ]
    lows, highs = np.sort([bounds for applies, bounds in limits if applies]).T
    return np.array([lows.max(), highs.min()])
