"""MJX: MuJoCo in JAX, for GPUs and TPUs."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from darl_jax._vendors import mjx
from darl_jax.arrays import copy_uncommitted, take
from darl_jax.physics.collision import compile_simplified
from darl_jax.physics.interface import PhysicsInput, PhysicsState, Readings, read_contacts
from darl_jax.physics.scene import TERRAIN, Solver, build_scene
from darl_jax.physics.sensors import get_final_fields
from darl_jax.robot.model import Robot
from darl_jax.terrain.boxes import Boxes

CONTACT_SLOTS = 16
BOXES_PER_GEOM = 2
# jaxlib spreads a larger batch of Cholesky factorisations over its thread pool and waits for them.
# MJX starts two at once, which deadlocks a small pool.
CPU_BATCH = 8


def apply_physics_input(model: mjx.Model, physics_input: PhysicsInput) -> mjx.Model:
    """Return `model` with the terrain boxes and robot parameters of one env."""
    boxes = physics_input.boxes
    terrain = slice(-len(boxes), None)
    return model.replace(
        geom_pos=model.geom_pos.at[terrain].set(boxes.centre),
        geom_size=model.geom_size.at[terrain].set(boxes.half),
        geom_quat=model.geom_quat.at[terrain].set(boxes.quaternion),
        geom_friction=model.geom_friction.at[terrain, 0].set(physics_input.friction),
        **{name: getattr(model, name).at[: len(rows)].set(rows) for name, rows in physics_input.robot.items()},
    )


class MjxEngine:
    """MJX tests every pair that could ever collide. So among many boxes, a geom is paired only with a few of its own.

    Before each control period, those become the terrain boxes nearest to it.
    """

    def __init__(self, robot: Robot, solver: Solver, box_count: int):
        self._has_per_geom_boxes = box_count > BOXES_PER_GEOM
        spec = build_scene(robot, solver, BOXES_PER_GEOM * len(robot.geoms) if self._has_per_geom_boxes else box_count)
        if self._has_per_geom_boxes:
            _pair_boxes_with_geoms(spec, robot)
        spec.add_numeric(name="max_contact_points", data=[CONTACT_SLOTS], size=1)
        spec.option.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        model = compile_simplified(spec, robot)
        self._geom_bounds = model.geom_aabb[robot.geoms]
        self._model, self._data = copy_uncommitted((mjx.put_model(model), mjx.make_data(model)))
        self._first_box = robot.model.ngeom
        self._terrain_pairs = np.flatnonzero(model.pair_geom2 >= self._first_box)
        self._robot, self._substeps = robot, solver.substeps

    def step(self, body: PhysicsState, physics_input: PhysicsInput) -> tuple[PhysicsState, Readings]:
        # Accelerators multiply in reduced precision by default, which wrecks the solver.
        with jax.default_matmul_precision("highest"):
            if jax.default_backend() == "cpu":
                return jax.lax.map(lambda env: self._step_one(*env), (body, physics_input), batch_size=CPU_BATCH)
            return jax.vmap(self._step_one)(body, physics_input)

    def _step_one(self, body: PhysicsState, physics_input: PhysicsInput) -> tuple[PhysicsState, Readings]:
        boxes, exceeds_box_limit = physics_input.boxes, jnp.array(False)
        if self._has_per_geom_boxes:
            boxes, exceeds_box_limit = self._select_nearest_boxes(body.qpos, boxes)
        model = apply_physics_input(self._model, physics_input.replace(boxes=boxes))
        model = model.replace(pair_friction=model.pair_friction.at[self._terrain_pairs, :2].set(physics_input.friction))

        def substep(body: PhysicsState, _: None) -> tuple[PhysicsState, tuple]:
            data = self._data.replace(
                qpos=body.qpos, qvel=body.qvel, qacc_warmstart=body.warmstart, ctrl=physics_input.ctrl
            )
            data = _integrate(model, mjx.forward(model, data))
            fields = (*self._read_terrain_contacts(data), *get_final_fields(self._robot, data))
            return PhysicsState(data.qpos, data.qvel, data.qacc_warmstart), fields

        body, (force, point, full, twist, centre, torque, end_effector_positions) = jax.lax.scan(
            substep, body, length=self._substeps
        )
        contacts = read_contacts(self._robot, force, point, twist[-1], centre[-1])
        return body, Readings(
            *contacts,
            torque[-1, 6:],
            end_effector_positions[-1],
            diverged=jnp.array(False),
            dropped_contacts=full.any() | exceeds_box_limit,
        )

    def _select_nearest_boxes(self, qpos: jax.Array, boxes: Boxes) -> tuple[Boxes, jax.Array]:
        """Also whether some geom touches more boxes than it can be given."""
        geoms, posed = self._robot.geoms, mjx.kinematics(self._model, self._data.replace(qpos=qpos))
        centre, half = np.split(self._geom_bounds, 2, axis=1)
        radius = half.min(1, keepdims=True)
        spine = centre + np.array([-1, 0, 1])[:, None, None] * (half - radius)
        points = posed.geom_xpos[geoms] + jnp.einsum("gij,pgj->pgi", posed.geom_xmat[geoms], spine)
        distance = jax.vmap(jax.vmap(boxes.compute_distance))(points).min(0)
        nearest = jax.lax.top_k(-distance, BOXES_PER_GEOM)[1]
        return take(boxes, nearest.ravel()), ((distance < radius).sum(1) > BOXES_PER_GEOM).any()

    def _read_terrain_contacts(self, data: mjx.Data) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Each geom's net force and its point of action, and whether the slots ran out."""
        contact = data._impl.contact
        slots = np.flatnonzero(contact.dim == 3)
        edges = data._impl.efc_force[contact.efc_address[slots, None] + np.arange(4)]
        tangential = (edges[:, 0::2] - edges[:, 1::2]) * contact.friction[slots, :2]
        local = jnp.concatenate([edges.sum(1, keepdims=True), tangential], 1)
        force = jnp.einsum("ci,cij->cj", local, contact.frame[slots])
        geoms = contact.geom[slots]
        owns = (geoms.min(1) == self._robot.geoms[:, None]) & (geoms.max(1) >= self._first_box)
        weight = owns * jnp.linalg.norm(force, axis=1)
        point = weight @ contact.pos[slots] / jnp.maximum(weight.sum(1, keepdims=True), 1e-9)
        return owns.astype(jnp.float32) @ force, point, (contact.dist[slots] < 0).all() & (len(slots) == CONTACT_SLOTS)


def _integrate(model: mjx.Model, data: mjx.Data) -> mjx.Data:
    """Complete a physics step. As in the C engine, and not in `mjx.step`, a saturated servo has no implicit damping."""
    if model.opt.integrator == mjx.IntegratorType.EULER:
        return mjx.euler(model, data)
    low, high = model.actuator_forcerange.T
    is_linear = (data.actuator_force > low) & (data.actuator_force < high)
    return mjx.implicit(model.replace(actuator_biasprm=model.actuator_biasprm * is_linear[:, None]), data)


def _pair_boxes_with_geoms(spec: mujoco.MjSpec, robot: Robot) -> None:
    owners = [robot.model.geom(geom) for geom in np.repeat(robot.geoms, BOXES_PER_GEOM)]
    for box, owner in zip(spec.body(TERRAIN).geoms, owners, strict=True):
        box.contype = 0
        contact = {field: getattr(box, field) for field in ("condim", "solref", "solimp")}
        spec.add_pair(geomname1=owner.name, geomname2=box.name, margin=owner.margin[0], gap=owner.gap[0], **contact)
