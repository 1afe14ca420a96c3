"""Names a crossing. Names are given after training, and never used in it."""

import mujoco
import numpy as np

from darl_jax.descriptors.contact import AERIAL, FEET, HANDS, KNEES, SYMMETRY, TORSO
from darl_jax.evaluation.episode import Episode

NAMES = (
    *("vaulting", "arm_leg", "crawling", "hopping", "jumping", "shuffling", "stepping", "running"),
    *("galloping", "kneeling", "scrambling"),
)
MAX_UNUSED_FRACTION = 0.05
VAULT_HEIGHT, VAULT_TIME = 0.5, 0.2  # m, s
ASCENT_END = 0.3  # m past a ledge's edge
FLIGHT_MARGIN = 0.3  # m by which the pelvis may lead the feet at take-off, or trail them at landing
MAX_FOOT_DELAY = 0.1  # s


def classify_strategy(episode: Episode, obstacle_index: int = 0) -> str:
    """Return the name, one of `NAMES`, of the crossing of one obstacle. The first rule that fits applies."""
    descriptor, obstacle = episode.descriptor(obstacle_index), episode.obstacles[obstacle_index]
    feet, hands, knees, torso = (
        descriptor[FEET].mean(),
        descriptor[HANDS].mean(),
        descriptor[KNEES].mean(),
        descriptor[TORSO],
    )
    symmetry, aerial, low = descriptor[SYMMETRY], descriptor[AERIAL], max(knees, torso)
    if low < MAX_UNUSED_FRACTION and _is_vault(episode, obstacle_index):
        return "vaulting"
    if (
        obstacle.ledge
        and _compute_ascent_hand_fraction(episode, obstacle_index) >= 0.2
        or min(hands, feet) >= 0.2
        and low < 0.25
    ):
        return "arm_leg"
    if hands >= 0.2 and low >= 0.25:
        return "crawling"
    if max(hands, low) >= MAX_UNUSED_FRACTION:
        return "kneeling" if knees >= 0.25 else "scrambling"
    if descriptor[FEET].min() < 0.1:
        return "hopping"
    if symmetry >= 0.7 and aerial >= 0.15 or _is_two_footed_jump(episode, obstacle_index):
        return "jumping"
    if aerial < 0.1 and (
        descriptor[FEET].min() >= 0.75 or obstacle.narrow and _compute_trunk_yaw(episode, obstacle_index) >= 45
    ):
        return "shuffling"
    if symmetry < 0.55:
        return "stepping" if aerial < 0.15 else "running"
    return "galloping"


def find_intervals(flags: np.ndarray) -> np.ndarray:
    """[n, 2]: the first step of each unbroken run of `flags`, and the step after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _is_vault(episode: Episode, obstacle_index: int) -> bool:
    top, length_scale = float(episode.course.height[obstacle_index]), episode.robot.length_scale
    if top < VAULT_HEIGHT * length_scale:
        return False
    contacts = episode.contacts
    on_top = episode.trace.contact_height[:, HANDS].min(1) > top - 0.03 * length_scale
    others = np.delete(contacts, HANDS, axis=1).sum(1) > 0
    carried = episode.get_crossing_mask(obstacle_index) & on_top & (contacts[:, HANDS].max(1) == 1) & ~others
    for start, end in find_intervals(carried):
        off_top = contacts[end:, HANDS].any(1) & ~on_top[end:]
        landings = end + np.flatnonzero(others[end:] | off_top)
        if (end - start) * episode.control_period >= VAULT_TIME and len(landings):
            landing = contacts[landings[0]]
            if not landing[KNEES.start :].any() and not off_top[landings[0] - end]:
                return True
    return False


def _compute_ascent_hand_fraction(episode: Episode, obstacle_index: int) -> float:
    edge = episode.course.extent[obstacle_index, 0]
    ascent = episode.get_interval_mask(
        episode.course.crossing[obstacle_index, 0], edge + ASCENT_END * episode.robot.length_scale
    )
    return float(episode.contacts[ascent][:, HANDS].mean()) if ascent.any() else 0.0


def _is_two_footed_jump(episode: Episode, obstacle_index: int) -> bool:
    """One flight over the obstacle, with both feet leaving together and landing together."""
    near, far = np.asarray(episode.course.extent[obstacle_index])
    margin = min(FLIGHT_MARGIN * episode.robot.length_scale, (far - near) / 2)
    x, feet, window = (
        episode.trace.qpos[:, 0],
        episode.contacts[:, FEET] > 0,
        int(MAX_FOOT_DELAY / episode.control_period),
    )
    return any(
        x[start - 1] <= near + margin
        and x[end - 1] >= far - margin
        and feet[max(start - window, 0) : start].any(0).all()
        and feet[end : end + window].any(0).all()
        for start, end in find_intervals(episode.contacts.sum(1) == 0)
        if start > 0
    )


def _compute_trunk_yaw(episode: Episode, obstacle_index: int) -> float:
    """The mean angle, in degrees, between the shoulder line and where it lies when facing ahead."""
    model, trunk = episode.robot.model, episode.robot.trunk
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shoulder_line = data.xmat[trunk, 3:6].copy()
    angles = []
    for qpos in episode.trace.qpos[episode.get_interval_mask(*episode.course.extent[obstacle_index])]:
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        along, across, _ = data.xmat[trunk].reshape(3, 3) @ shoulder_line
        angles.append(np.degrees(np.arctan2(abs(along), across)))
    return float(np.mean(angles)) if angles else 0.0
