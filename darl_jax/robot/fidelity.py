"""Checks an imported robot against its file: the same joint torques and accelerations in random states."""

import copy

import mujoco
import numpy as np

from darl_jax.robot.servos import compute_converted_joint

STATE_COUNT = 16
ANGLE_STD, SPEED_STD, TARGET_STD = 0.3, 2.0, 0.2  # rad, rad/s, rad
MAX_RELATIVE_ERROR = 0.01  # of each joint's root-mean-square value over the states


def find_dynamics_mismatches(source: mujoco.MjModel, imported: mujoco.MjModel) -> list[str]:
    """Return a message if some joint of the `imported` model does not behave as in the `source` model.

    Joints are matched by name. Constraints and gravity are not compared, since the scene sets those. A torque
    motor is given the torque of the servo that replaced it, and its joint the servo's damping and armature.
    """
    source, imported, rng = copy.copy(source), copy.copy(imported), np.random.default_rng(0)
    joints = np.array([source.joint(imported.joint(joint).name).id for joint in range(imported.njnt)])
    addresses, dofs = source.jnt_qposadr[joints[1:]], source.jnt_dofadr[joints[1:]]
    actuators = np.flatnonzero(np.isin(source.actuator_trnid[:, 0], joints) & (source.actuator_trntype == 0))
    gear, is_motor = source.actuator_gear[actuators, 0], source.actuator_biastype[actuators] == 0
    for actuator in actuators[is_motor]:
        dof = source.jnt_dofadr[source.actuator_trnid[actuator, 0]]
        source.dof_damping[dof], source.dof_armature[dof] = compute_converted_joint(source, actuator)
        source.actuator_damping[actuator] = source.actuator_armature[actuator] = 0
    source.actuator_ctrllimited[actuators[~is_motor]] = False  # servo targets are limited by the task
    kept_tendons = {imported.tendon(tendon).name for tendon in range(imported.ntendon)}
    for tendon in range(source.ntendon):
        if source.tendon(tendon).name not in kept_tendons:  # the importer has said so
            source.tendon_stiffness[tendon] = source.tendon_damping[tendon] = 0
    source.opt.gravity = imported.opt.gravity
    source.opt.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_GRAVITY.value
    # The scene replaces these flags, so only the file's model may have any.
    imported.opt.disableflags = 0
    for model in (source, imported):
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT

    expected, actual, results = mujoco.MjData(source), mujoco.MjData(imported), []
    expected.qpos[source.jnt_qposadr[joints[0]] :][:7] = actual.qpos[:7]
    driven = imported.actuator_trnid[:, 0] - 1
    for _ in range(STATE_COUNT):
        expected.qpos[addresses] = actual.qpos[7:] = imported.qpos0[7:] + rng.normal(0, ANGLE_STD, len(dofs))
        expected.qvel[dofs] = actual.qvel[6:] = rng.normal(0, SPEED_STD, len(dofs))
        actual.ctrl[:] = actual.qpos[7:][driven] + rng.normal(0, TARGET_STD, imported.nu)
        mujoco.mj_forward(imported, actual)
        motor_controls = actual.actuator_force / (gear * source.actuator_gainprm[actuators, 0])
        expected.ctrl[actuators] = np.where(is_motor, motor_controls, actual.ctrl * gear)
        mujoco.mj_forward(source, expected)
        pairs = [(expected, dofs), (actual, np.arange(6, imported.nv))]
        results.append([[data.qfrc_actuator[rows], data.qacc[rows]] for data, rows in pairs])

    reference, values = np.array(results).swapaxes(0, 1)
    errors = np.linalg.norm(values - reference, axis=0) / (np.linalg.norm(reference, axis=0) + 1e-3)
    for quantity, error in zip(("torque", "acceleration"), errors, strict=True):
        if not error.max() <= MAX_RELATIVE_ERROR:
            return [
                f"the {quantity} of joint {imported.joint(int(error.argmax()) + 1).name!r} differs from the file's "
                f"after import; remove what training does not keep, such as an <option> flag or a link to a prop"
            ]
    return []
