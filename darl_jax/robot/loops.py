"""Keeps poses on a robot's equality constraints, such as those of a closed-loop ankle."""

import mujoco
import numpy as np

MAX_ITERATIONS, MAX_STEP = 50, 0.3  # -, rad
TOLERANCE = 1e-4  # m or rad
# A planar linkage has redundant constraint rows. Singular values below this fraction of the largest count as zero.
RANK_TOLERANCE = 1e-4


def close_loops(model: mujoco.MjModel, poses: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Return `poses` [n, nq], each with its joints moved as little as satisfies the constraints.

    A pose that cannot satisfy them within the joint limits gets the joint angles of `fallback` [nq].
    """
    if not model.neq:
        return poses
    data, poses = mujoco.MjData(model), poses.copy()
    low, high = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], [-np.inf, np.inf]).T
    for pose in poses:
        for _ in range(MAX_ITERATIONS):
            residual, jacobian = _linearise_constraints(model, data, pose)
            if np.abs(residual).max(initial=0) < TOLERANCE:
                break
            step = np.linalg.lstsq(jacobian, residual, rcond=RANK_TOLERANCE)[0]
            pose[7:] = np.clip(pose[7:] - step * MAX_STEP / max(np.abs(step).max(), MAX_STEP), low, high)
        else:
            pose[7:] = fallback[7:]
    return poses


def compute_tangent_projector(model: mujoco.MjModel, qpos: np.ndarray) -> np.ndarray:
    """Return [joints, joints]: the projection onto the small joint offsets from `qpos` that keep the constraints."""
    _, jacobian = _linearise_constraints(model, mujoco.MjData(model), qpos)
    return np.float32(np.eye(model.nv - 6) - np.linalg.pinv(jacobian, rcond=RANK_TOLERANCE) @ jacobian)


def _linearise_constraints(
    model: mujoco.MjModel, data: mujoco.MjData, qpos: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the residuals [rows] of the equality constraints at `qpos`, and their Jacobian [rows, joints]."""
    data.qpos[:] = qpos
    for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeConstraint):
        compute(model, data)
    jacobian = np.zeros((model.nv, data.nefc))
    for column, velocity in zip(jacobian, np.eye(model.nv), strict=True):
        mujoco.mj_mulJacVec(model, data, column, velocity)  # whether MuJoCo stores it dense or sparse
    return data.efc_pos[: data.ne].copy(), jacobian[6:, : data.ne].T
