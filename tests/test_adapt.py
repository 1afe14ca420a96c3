"""Damage, and the search for a strategy that survives it."""

import json

import mujoco
import numpy as np
import pytest
from helpers import REFERENCE

import darl_jax as darl
from darl_jax.adaptation.adapt import compute_prior
from darl_jax.adaptation.damage import apply_damage, parse_damage
from darl_jax.adaptation.search import search_elites
from darl_jax.algorithm.skill_sources import Skill
from darl_jax.cli import main
from darl_jax.physics.scene import build_scene


def measure_knee_angles(robot, damage):
    """Both knees after half a second of being told to bend, in plain MuJoCo with no gravity."""
    model = build_scene(apply_damage(robot, parse_damage(robot, damage)), REFERENCE, 0).compile()
    model.opt.gravity[:] = 0
    data = mujoco.MjData(model)
    data.qpos[:], data.ctrl[:] = robot.home, robot.home[7:][robot.actuator_joint]
    data.actuator("left_knee").ctrl = data.actuator("right_knee").ctrl = 1.5
    data.joint("left_knee").qfrc_applied = 5
    mujoco.mj_step(model, data, 250)
    return data.joint("left_knee").qpos[0], data.joint("right_knee").qpos[0], data.actuator("left_knee").force[0]


def test_a_locked_joint_stays_at_its_home_angle(robot):
    assert measure_knee_angles(robot, "left_knee") == pytest.approx((0.5, 1.5, 0), abs=0.01)


def test_a_powerless_joint_yields_to_a_push(robot):
    """5 N·m against a damping of 4.4 N·m·s, for half a second."""
    assert measure_knee_angles(robot, "left_knee=powerless") == pytest.approx((0.5 + 0.5 * 5 / 4.4, 1.5, 0), abs=0.06)


@pytest.mark.parametrize("typed", ["left_knee,neck=powerless", ["Left-Knee=locked", " neck : Powerless,"]])
def test_damage_as_people_type_it(robot, typed):
    assert parse_damage(robot, typed) == [("left_knee", "locked"), ("neck", "powerless")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--damage=left_kne"], "did you mean 'left_knee'"),
        (["--damage=base"], "unknown joint"),
        (["--damage=neck=bent"], "locked, powerless"),
        (["--damage=neck", "--damage=neck=powerless"], "both"),
        (["--damage=,"], "name a damaged joint"),
        (["--damage=neck", "--trials=0"], "trials must be"),
        (["--damage=neck", "--terrain=all"], "one terrain"),
    ],
)
def test_bad_input(flags, message, capsys):
    assert main(["adapt", "pretrained", *flags]) == 2 and message in capsys.readouterr().err


def test_an_elite_that_crossed_nothing_has_a_prior_of_zero():
    elites = [Skill("a", None, max_difficulty=0.0), Skill("b", None, max_difficulty=0.25, fitness=0.2)]
    np.testing.assert_allclose(compute_prior(elites, difficulty=0.5), [0, 0.5**2 * (1 + 0.8) / 2])


def test_the_search_trusts_a_true_prior():
    descriptors, prior = np.eye(10), np.linspace(0.5, 0.9, 10)
    assert search_elites(descriptors, prior, lambda _: 1.0, 20) == (9, [(9, 1.0)] * 3)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_leaves_a_region_that_the_damage_ruined(seed):
    """Only 3 of 60 elites work, and the archive likes them least. Trying the best first would never reach them."""
    rng = np.random.default_rng(seed)
    region = np.repeat(np.arange(4), [19, 19, 19, 3])
    descriptors = np.eye(10)[region] + rng.normal(0, 0.04, (60, 10))
    prior = np.where(region == 3, 0.6, rng.uniform(0.7, 0.9, 60))
    chosen, trials = search_elites(descriptors, prior, lambda index: float(region[index] == 3), 20)
    assert region[chosen] == 3 and len(trials) < 12


def test_a_harmless_damage_leaves_a_working_strategy(capsys, monkeypatch, small_evaluation):
    monkeypatch.setattr("darl_jax.adaptation.adapt.EPISODE_COUNT", 4)
    assert main(["adapt", "pretrained", "--damage=left_wrist", "--trials=3", "--baseline=pretrained", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["damage"], result["terrain"], len(result["trials"])) == ("left_wrist=locked", "flat", 3)
    scores = result["scores"]
    assert scores["adapted"]["id"] in {elite for elite, _ in result["trials"]}
    assert [scores[role]["success"] for role in ("adapted", "agent", "baseline")] == [1, 1, 1]
    assert darl.Run("pretrained").strategy(scores["adapted"]["target"]).skill.id == "target"
