"""Derives floor, ceiling and ground level from the geometry of boxes and the robot's position."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from darl_jax.terrain.boxes import Boxes, box, join

# Metres, for a 1.3 m robot.
MIN_PASSAGE_HEIGHT = 0.35  # a prone robot fits under this
PELVIS_HEIGHT = 0.67  # passing under a thin box at this height is as hard as passing over it
STEP_LENGTH = 0.3  # a floor counts for the boxes within this distance along the lane
REACH = 1.3


def mark_ceilings(boxes: Boxes, length: ArrayLike, pit: ArrayLike) -> Boxes:
    """Return the `boxes` of one obstacle, in lengths for a 1.3 m robot, with `overhead` derived.

    A box is floor if, from the ground or from another floor, the robot would go over it: there is no passage under it,
    or it is mostly below the pelvis. The other boxes are ceiling. `length` and `pit` say where there is ground.
    """
    end = jnp.asarray(length)
    ground = [box(x=(-1, jnp.where(pit, 0, end)), z=(-1, 0)), box(x=(end, end + 1), z=(-1, 0))]
    floors = join([*ground, boxes])
    low_end = boxes.centre[:, 0] - jnp.sign(boxes.incline) * boxes.half[:, 0]
    underside = boxes.get_lowest_height(-1.0)
    # Arrays over [floors, boxes] follow.
    floor_height = floors.compute_face(low_end, 1.0)[0]
    goes_over = (underside - floor_height < MIN_PASSAGE_HEIGHT) | (
        underside + boxes.half[:, 2] - floor_height < PELVIS_HEIGHT
    )
    low, high = (
        select(floors.centre[:, None] + sign * floors.half[:, None], boxes.centre + sign * boxes.half)
        for select, sign in [(jnp.maximum, -1), (jnp.minimum, 1)]
    )
    overlap = high - low
    # A post or a leg is no way up.
    is_wide = overlap[..., 1] >= jnp.minimum(boxes.half[:, 1], STEP_LENGTH)
    covers_centre = jnp.abs(floors.centre[:, None, 1] - boxes.centre[:, 1]) <= floors.half[:, None, 1]
    leads_onto = goes_over & is_wide & covers_centre & (overlap[..., 0] > -STEP_LENGTH)

    def expand(is_floor: jax.Array) -> jax.Array:
        return is_floor | (leads_onto & jnp.pad(is_floor, (len(ground), 0), constant_values=True)[:, None]).any(0)

    is_floor = jax.lax.while_loop(lambda is_floor: (expand(is_floor) != is_floor).any(), expand, underside <= 0)
    return boxes.replace(overhead=~is_floor)


def view_from(boxes: Boxes, pelvis: jax.Array) -> Boxes:
    """Return `boxes` as a robot with its pelvis at `pelvis` [3] meets them: a ceiling that it is above is floor."""
    return boxes.replace(overhead=boxes.overhead & (boxes.get_lowest_height(1.0) > pelvis[2]))


def compute_ground_level(boxes: Boxes, x: jax.Array, length_scale: float) -> jax.Array:
    """Return the height of the lowest surface within reach of `x`, and at most 0. Below it, there is only a pit."""
    is_near = jnp.abs(boxes.centre[:, 0] - x) < boxes.half[:, 0] + REACH * length_scale
    return boxes.get_lowest_height(1.0).min(initial=0, where=is_near & ~boxes.is_padding(length_scale))
