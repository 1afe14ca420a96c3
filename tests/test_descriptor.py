"""The descriptor of scripted contact sequences, against answers worked out by hand."""

import jax.numpy as jnp
import numpy as np
import pytest

from darl_jax.descriptors import contact
from darl_jax.descriptors.contact_space import CONTACT_SPACE

DT = 0.002
TIME = (np.arange(3000) + 0.5) * DT  # six seconds


def make_schedule(hertz, duty, phase=0.0):
    return (TIME * hertz + phase) % 1 < duty


def measure_descriptor(samples_per_step=3000, **parts):
    contacts = np.column_stack([parts.get(name, np.zeros(len(TIME), bool)) for name in contact.PARTS])
    swing_time, rows = jnp.ones(2), []
    for step in contacts.reshape(-1, samples_per_step, 7):
        statistics, swing_time = contact.compute_statistics(jnp.asarray(step), swing_time, DT)
        rows.append(statistics)
    return contact.compute_descriptor(np.mean(rows, 0))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        # The right foot starts in mid-stance, which adds a 13th landing to its 12.
        (
            dict(left_foot=make_schedule(2, 0.6), right_foot=make_schedule(2, 0.6, 0.5)),
            [0.6, 0.6, 0, 0, 0, 0, 0, 0.2, 0, 12.5 / 24],
        ),
        (
            dict(left_foot=make_schedule(2, 0.3), right_foot=make_schedule(2, 0.3, 0.5)),
            [0.3, 0.3, 0, 0, 0, 0, 0, 0, 0.4, 0.5],
        ),
        (
            dict(left_foot=make_schedule(1, 0.5), right_foot=make_schedule(1, 0.5)),
            [0.5, 0.5, 0, 0, 0, 0, 0, 1, 0.5, 0.25],
        ),
        (dict(left_foot=make_schedule(2, 0.5)), [0.5, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.25]),
        (
            dict(
                left_hand=make_schedule(1, 0.7),
                right_hand=make_schedule(1, 0.7, 0.5),
                left_knee=make_schedule(1, 0.9),
                torso=make_schedule(1, 0.1),
            ),
            [0, 0, 0.7, 0.7, 0.9, 0, 0.1, 0, 0, 0],
        ),
        ({}, [0, 0, 0, 0, 0, 0, 0, 0, 1, 0]),
    ],
    ids=["walk", "run", "jump", "hop", "crawl", "flight"],
)
def test_known_gaits(parts, expected):
    np.testing.assert_allclose(measure_descriptor(**parts), expected, atol=1e-4)


def test_chatter_adds_no_touchdowns():
    stance = make_schedule(1, 0.5) & make_schedule(25, 0.5)  # 20 ms gaps in every stance
    assert measure_descriptor(left_foot=stance, right_foot=stance)[contact.STRIDE] == pytest.approx(0.25)


@pytest.mark.parametrize(("swing", "touchdowns"), [(0.058, 1), (0.060, 6)])
def test_a_swing_counts_from_60_ms(swing, touchdowns):
    stance = make_schedule(1, 1 - swing)
    assert measure_descriptor(left_foot=stance, right_foot=stance)[contact.STRIDE] == pytest.approx(touchdowns / 6 / 4)


def test_control_steps_do_not_change_the_answer():
    parts = dict(
        left_foot=make_schedule(2, 0.6), right_foot=make_schedule(3, 0.4, 0.2), left_hand=make_schedule(1, 0.01)
    )
    np.testing.assert_allclose(measure_descriptor(150, **parts), measure_descriptor(**parts), atol=1e-5)


def test_contact_starts_above_five_percent_of_body_weight_and_the_head_is_torso():
    load = jnp.array([0.051, 0.049, 0, 0, 0, 0, 0.03, 0.03])
    assert contact.detect_contacts(load).tolist() == [True, False, False, False, False, False, True]


def test_invert_descriptor_is_the_inverse():
    walk = jnp.array([0.6, 0.6, 0.1, 0.2, 0.3, 0.4, 0, 0.2, 0.05, 0.5])
    np.testing.assert_allclose(contact.compute_descriptor(contact.invert_descriptor(walk)), walk, atol=1e-6)


def test_a_mirror_image_is_at_distance_zero():
    left, right = np.zeros((2, 10))
    left[[0, 2]] = right[[1, 3]] = 0.3, 0.4
    assert CONTACT_SPACE.compute_distance(left, right) == 0
    assert CONTACT_SPACE.compute_distance(left, np.zeros(10)) == pytest.approx(0.5)


def test_contact_classes():
    assert contact.classify_contacts(0.5 * np.eye(10)).tolist() == [0, 0, 1, 1, 2, 2, 2, 0, 0, 0]
