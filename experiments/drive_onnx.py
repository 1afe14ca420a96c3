"""Drives an exported policy across its course, with MuJoCo, NumPy and onnxruntime alone.

darl export pretrained --terrain gaps --out exported
python experiments/drive_onnx.py exported
"""

import json
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime

TIME_LIMIT = 60.0  # s


def select_samples(samples: np.ndarray, low: float, high: float, reach: tuple[float, float]) -> np.ndarray:
    """Return which samples report the interval: those inside it, or else the nearest if it overlaps `reach`."""
    distance = np.abs(samples - np.clip(samples, low, high))
    return (distance == distance.min()) & (distance.min() == 0 or (low <= reach[1] and high >= reach[0]))


def scan(model: mujoco.MjModel, data: mujoco.MjData, about: dict) -> dict[str, np.ndarray]:
    """Return the fields `floor`, `ceiling` and `walls`. The rules are in docs/terrains.md."""
    grid, unit = about["scan"], about["scan"]["unit"]
    pelvis_x, pelvis_y, pelvis_z = data.qpos[:3] / unit
    floor_x, ceiling_x, walls_x = (pelvis_x + np.array(grid[f"{name}_ahead"]) for name in ("floor", "ceiling", "walls"))
    rows, lane, hole = pelvis_y + np.array(grid["floor_aside"]), grid["lane_half_width"], grid["min_hole_size"]
    floor, ceiling = np.full((2, len(floor_x)), -np.inf), np.full(len(ceiling_x), np.inf)
    walls, tops = np.full((2, len(walls_x)), np.inf), []
    geoms = np.flatnonzero(model.geom_bodyid == model.body(about["scene"]["terrain"]).id)
    for geom, is_overhead in zip(geoms, about["scene"]["overhead"], strict=True):
        centre, half = data.geom_xpos[geom] / unit, model.geom_size[geom] / unit
        along, _, up = data.geom_xmat[geom].reshape(3, 3).T * half[:, None]
        # Each face is the x, and then the z, of its two ends.
        top, bottom = (np.stack([centre + face - along, centre + face + along], 1)[::2] for face in (up, -up))
        right, left = centre[1] - half[1], centre[1] + half[1]
        width = pelvis_y - grid["half_width"], pelvis_y + grid["half_width"]
        if is_overhead and top[1].min() > pelvis_z:
            seen = select_samples(ceiling_x, *bottom[0], ceiling_x[[0, -1]]) & (right <= width[1] and left >= width[0])
            ceiling = np.minimum(ceiling, np.where(seen, np.interp(ceiling_x, *bottom), np.inf))
        else:
            is_wall = max(left, -right) >= lane and abs(centre[2] - pelvis_z) <= half[2]
            seen_rows = select_samples(rows, right, left, (pelvis_y, pelvis_y) if is_wall else width)
            seen = seen_rows[:, None] & select_samples(floor_x, *top[0], floor_x[[0, -1]])
            floor = np.maximum(floor, np.where(seen, np.interp(floor_x, *top), -np.inf))
            tops.append((top, select_samples(rows, right, left, (pelvis_y, pelvis_y))))
        height = np.interp(walls_x, *top) - pelvis_z
        seen = select_samples(walls_x, *top[0], walls_x[[0, -1]]) & (height >= 0) & (height <= 2 * half[2] ** 2 / up[2])
        side = np.sign(centre[1])
        if side and side * centre[1] - half[1] > -lane:
            clearance = np.where(seen, side * (centre[1] - pelvis_y) - half[1], np.inf)
            walls[int(side < 0)] = np.minimum(walls[int(side < 0)], clearance)

    sampled = floor.copy()
    for x in (top[0, 1] + hole for top, _ in tops if floor_x[0] < top[0, 1] + hole < floor_x[-1]):
        depth = np.max([np.where(seen, np.interp(x, *top, -np.inf, -np.inf), -np.inf) for top, seen in tops], 0)
        after, nearest = np.searchsorted(floor_x, x), np.abs(floor_x - x).argmin()
        is_hole = depth < sampled[:, after - 1 : after + 1].min(1) - hole
        floor[is_hole, nearest] = np.minimum(floor[:, nearest], depth)[is_hole]
    return {
        "floor": np.clip(floor - pelvis_z, *grid["floor_range"]),
        "ceiling": np.clip(ceiling - pelvis_z, -grid["ceiling_range"], grid["ceiling_range"]),
        "walls": np.clip(walls, -grid["wall_range"], grid["wall_range"]),
    }


def drive(directory: Path) -> bool:
    about = json.loads((directory / "policy.json").read_text())
    networks = {path.stem: onnxruntime.InferenceSession(path) for path in directory.glob("*.onnx")}
    model = mujoco.MjModel.from_xml_path(str(directory / "scene.xml"))
    data = mujoco.MjData(model)
    data.qpos[:] = about["start"]["qpos"]
    mujoco.mj_forward(model, data)
    action, pace, tally = (np.array(about["start"][name]) for name in ("action", "pace", "tally"))
    contacts, swing_time, rotation = np.zeros(7), np.zeros(2), np.zeros(9)
    period, substep, rules = about["control_period"], model.opt.timestep, about["descriptor"]

    while data.qpos[0] < about["scene"]["goal"] and data.time < TIME_LIMIT:
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        seen = scan(model, data, about) | {
            "rotation": rotation,
            "velocity": data.qvel[:3],
            "spin": data.qvel[3:6],
            "joint_angle": data.qpos[7:] - about["home"][7:],
            "joint_speed": data.qvel[6:],
            "extremities": [data.geom(name).xpos - data.xpos[1] for name in about["extremities"]],
            "action": action,
            "contacts": contacts,
            "swing_time": np.minimum(swing_time, about["max_swing_time"]),
            "lane_offset": data.qpos[1],
            "pace": pace,
        }
        both_down, either_down, aerial, touchdown_rate = tally[7:]
        running = [*tally[:7], both_down / max(either_down, 1e-6), aerial, touchdown_rate / rules["full_stride_rate"]]
        inputs = {
            "observation": np.concatenate([np.ravel(seen[field["name"]]) for field in about["observation"]]),
            "running_descriptor": np.clip(running, 0, 1),  # only a strategy takes this; the agent does not
        }
        waived = any(start < data.qpos[0] < end for start, end in about["agent_spans"])
        network = networks["agent" if waived else "policy"]
        feed = {port.name: inputs[port.name][None].astype(np.float32) for port in network.get_inputs()}
        data.ctrl[:], action = (output[0] for output in network.run(["ctrl", "action"], feed))

        before, samples = data.qpos[0], []
        for _ in range(about["substeps"]):
            mujoco.mj_step(model, data)
            force = np.linalg.norm(data.sensordata.reshape(-1, 6)[:, :3], axis=1)
            touching = np.bincount(about["contacts"]["part_of_sensor"], force, 7) > about["contacts"]["force"]
            feet = touching[:2]
            touchdowns = feet & (swing_time > rules["min_swing"] - substep / 2)
            swing_time = np.where(feet, 0, swing_time + substep)
            samples.append([*touching, feet.all(), feet.any(), not touching.any(), touchdowns.mean() / substep])
        contacts = np.mean(samples, 0)[:7]
        tally += (np.mean(samples, 0) - tally) * period / rules["memory"]
        pace += ((data.qpos[0] - before) / period - pace) * period / about["pace_time"]

    print(f"{data.qpos[0]:.2f} m of {about['scene']['goal']:.2f} m in {data.time:.2f} s")
    return data.qpos[0] >= about["scene"]["goal"]


if __name__ == "__main__":
    sys.exit(not drive(Path(sys.argv[1])))
