"""MuJoCo's C engine, on a thread pool, behind a pure callback."""

import contextlib
import threading

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from darl_jax.physics.collision import compile_simplified
from darl_jax.physics.interface import PhysicsInput, PhysicsState, Readings
from darl_jax.physics.scene import Solver, build_scene
from darl_jax.physics.sensors import add_contact_sensors, get_final_fields, read_sensors
from darl_jax.robot.model import Robot


def silence_mujoco() -> None:
    """Divergence is counted, so MuJoCo need not print each case, or drop a log file in the working directory."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()


def load_batch(batch: Batch, body: PhysicsState, physics_input: PhysicsInput, quaternion: np.ndarray) -> None:
    """Copy each env's state, control, terrain and robot into `batch`."""
    terrain = slice(-len(physics_input.boxes), None)
    batch.qpos, batch.qvel, batch.qacc_warmstart = body.qpos, body.qvel, body.warmstart
    batch.ctrl = physics_input.ctrl
    batch.expand("geom_pos")[:, terrain] = physics_input.boxes.centre
    batch.expand("geom_size")[:, terrain] = physics_input.boxes.half
    batch.expand("geom_rbound")[:, terrain] = np.linalg.norm(physics_input.boxes.half, axis=-1)
    batch.expand("geom_quat")[:, terrain] = quaternion
    batch.expand("geom_friction")[:, terrain, 0] = physics_input.friction[:, None]
    for name, rows in physics_input.robot.items():
        batch.expand(name)[:, : rows.shape[1]] = rows


class MujocoEngine:
    """With `simplifies_collisions`, it has the collision geometry of MJX, so that the two can be compared."""

    def __init__(self, robot: Robot, solver: Solver, box_count: int, simplifies_collisions: bool = False):
        silence_mujoco()
        spec = build_scene(robot, solver, box_count)
        add_contact_sensors(spec, robot)
        self.model = compile_simplified(spec, robot) if simplifies_collisions else spec.compile()
        self.model.geom_sameframe[-box_count:] = 0  # or MuJoCo would ignore the boxes' poses
        self._robot, self._substeps = robot, solver.substeps
        self._batches: dict[int, Batch] = {}
        self._lock = threading.Lock()  # each device calls back from a thread of its own

    def step(self, body: PhysicsState, physics_input: PhysicsInput) -> tuple[PhysicsState, Readings]:
        model, count = self.model, len(body.qpos)
        shapes = [
            (self._substeps, model.nsensordata),
            (model.nbody, 6),
            (3,),
            (model.nv,),
            (len(self._robot.end_effector_geoms), 3),
        ]
        outputs = (
            jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), body),
            *(jax.ShapeDtypeStruct((count, *shape), jnp.float32) for shape in shapes),
            jax.ShapeDtypeStruct((count,), jnp.bool_),
        )
        body, *fields = jax.pure_callback(self.simulate, outputs, body, physics_input, physics_input.boxes.quaternion)
        return body, jax.vmap(lambda *x: read_sensors(self._robot, *x))(*fields)

    def simulate(self, body: PhysicsState, physics_input: PhysicsInput, quaternion: jax.Array) -> tuple:
        """The host's side of `step`."""
        body, physics_input = jax.tree.map(np.asarray, (body, physics_input))
        with self._lock:
            batch = self._get_batch(len(body.qpos))
            load_batch(batch, body, physics_input, np.asarray(quaternion))
            batch.warning[:] = 0
            active = np.flatnonzero(physics_input.active)
            recorded = np.zeros((len(active), self._substeps, self.model.nsensordata))
            with contextlib.suppress(SimulationError):  # reported through `status`, env by env
                batch.rollout(self._substeps, record=["sensordata"], ids=active, out={"sensordata": recorded})
            sensordata = np.zeros((batch.nsim, *recorded.shape[1:]), np.float32)
            sensordata[active] = recorded
            # MuJoCo resets a diverged simulation, and leaves only a warning to show it.
            diverged = physics_input.active & (batch.warning.reshape(batch.nsim, -1).any(1) | (batch.status != 0))
            state = (x.astype(np.float32) for x in (batch.qpos, batch.qvel, batch.qacc_warmstart))
            fields = (x.astype(np.float32) for x in get_final_fields(self._robot, batch))
            return PhysicsState(*state), sensordata, *fields, diverged

    def _get_batch(self, count: int) -> Batch:
        if count not in self._batches:
            self._batches[count] = Batch(self.model, count)
            get_final_fields(self._robot, self._batches[count])  # a batch fills only fields that have been asked for
        return self._batches[count]
