"""MuJoCo Warp through MJX, for NVIDIA GPUs. It also runs, slowly, on a CPU."""

import contextlib
import io

import jax
import jax.numpy as jnp
import mujoco

from darl_jax._vendors import mjx
from darl_jax.arrays import copy_uncommitted, take
from darl_jax.physics.interface import PhysicsInput, PhysicsState, Readings
from darl_jax.physics.mjx import apply_physics_input
from darl_jax.physics.scene import Solver, build_scene
from darl_jax.physics.sensors import add_contact_sensors, get_final_fields, read_sensors
from darl_jax.robot.model import Robot

CONTACTS_PER_ENV = 128  # on average, from one pool that also holds the broad phase's candidate pairs
CONSTRAINTS_PER_ENV = 160
# Warp's masks of sensor types pass through JAX as 32 bits, and contact is bit 42. This sets it, and fits.
HIGH_BITS = -(2**31)


class WarpEngine:
    def __init__(self, robot: Robot, solver: Solver, box_count: int):
        import warp

        warp.config.log_level = warp.LOG_WARNING  # or it prints a line per kernel
        spec = build_scene(robot, solver, box_count)
        # Warp has no mid phase to switch off. Its general collider misses shallow contacts between two boxes.
        spec.option.disableflags = (
            mujoco.mjtDisableBit.mjDSBL_ISLAND.value | mujoco.mjtDisableBit.mjDSBL_NATIVECCD.value
        )
        add_contact_sensors(spec, robot)
        self._scene = spec.compile()
        with contextlib.redirect_stdout(io.StringIO()):
            # Without staging buffers, Warp captures its graph again whenever XLA moves a buffer.
            graph_mode = warp.JaxCallableGraphMode.WARP_STAGED if jax.default_backend() == "gpu" else None
            model = copy_uncommitted(mjx.put_model(self._scene, impl="warp", graph_mode=graph_mode))
        # Overflows are counted, and the cap on iterations is meant, so Warp need not print each case.
        model = model.tree_replace({"opt._impl.warn_overflow": 0})
        self._model = model.tree_replace({f"_impl.sensor_{kind}_types": HIGH_BITS for kind in ("plain", "maybe_plain")})
        self._robot, self._substeps = robot, solver.substeps

    def step(self, body: PhysicsState, physics_input: PhysicsInput) -> tuple[PhysicsState, Readings]:
        pool = CONTACTS_PER_ENV * len(body.qpos)
        with jax.ensure_compile_time_eval():
            blank = copy_uncommitted(mjx.make_data(self._scene, impl="warp", naconmax=pool, njmax=CONSTRAINTS_PER_ENV))
        return jax.vmap(lambda *env: self._step_one(blank, pool, *env))(body, physics_input)

    def _step_one(
        self, blank: mjx.Data, pool: int, body: PhysicsState, physics_input: PhysicsInput
    ) -> tuple[PhysicsState, Readings]:
        model, boxes = apply_physics_input(self._model, physics_input), physics_input.boxes
        terrain = slice(-len(boxes), None)
        model = model.replace(
            geom_rbound=model.geom_rbound.at[terrain].set(jnp.linalg.norm(boxes.half, axis=1)),
            geom_aabb=model.geom_aabb.at[terrain, 1].set(boxes.half),
        )
        # Warp takes geoms that are fixed to the world to be where the data has them.
        blank = blank.replace(
            geom_xpos=blank.geom_xpos.at[terrain].set(boxes.centre),
            _impl=blank._impl.replace(geom_xquat=blank._impl.geom_xquat.at[terrain].set(boxes.quaternion)),
            ctrl=physics_input.ctrl,
        )

        def substep(body: PhysicsState, _: None) -> tuple[PhysicsState, tuple]:
            data = mjx.step(model, blank.replace(qpos=body.qpos, qvel=body.qvel, qacc_warmstart=body.warmstart))
            used = data._impl
            full = (jnp.maximum(used.nacon, used.ncollision) > pool).any() | (used.nefc > CONSTRAINTS_PER_ENV).any()
            fields = (data.sensordata, get_final_fields(self._robot, data), full)
            return PhysicsState(data.qpos, data.qvel, data.qacc_warmstart), fields

        body, (sensordata, fields, full) = jax.lax.scan(substep, body, length=self._substeps)
        twist, centre, torque, end_effector_positions = take(fields, -1)
        readings = read_sensors(
            self._robot, sensordata, twist, centre, torque, end_effector_positions, jnp.array(False)
        )
        return body, readings.replace(dropped_contacts=full.any())
