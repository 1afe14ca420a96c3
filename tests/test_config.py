"""Settings and terrain files as people type and save them."""

import dataclasses
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from helpers import build_static_scene, cast_ray, measure_floor_height

from darl_jax import Config, InputError
from darl_jax.algorithm.methods import METHODS
from darl_jax.cli import main, parse_command
from darl_jax.cli.commands import COMMANDS
from darl_jax.cli.flags import make_config
from darl_jax.config.settings import METHOD_NAMES
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.terrain_file import load_terrains


def test_spellings():
    assert Config(steps="2e7").steps == Config(steps="20_000_000").steps == Config(steps=2e7).steps == 20_000_000
    assert Config(terrain="high-steps").terrain == Config(terrain="High_Steps").terrain == "high_steps"
    assert Config(hidden="64, 32").hidden == Config(hidden=[64, 32]).hidden == (64, 32)
    assert Config(parts="a=head, b=torso").parts == Config(parts={"a": "head", "b": "torso"}).parts
    assert set(METHOD_NAMES) == set(METHODS)


def test_term_overrides_from_flags_toml_and_python_are_equal(tmp_path):
    expected = (("slip.weight", -0.4), ("stall.min_pace", 0.1))
    (path := tmp_path / "config.toml").write_text("[terms]\nslip = -0.3\nstall = { min_pace = 0.1 }")
    flags = [["--terms", "Slip=-0.4, stall.min-pace=0.1"], ["--terms=slip=-.4", "--terms=stall.min_pace=1e-1"]]
    for arguments in [*flags, [f"--config={path}", "--terms=slip.weight=-0.4"]]:
        assert make_config(parse_command(["train", *arguments]).settings).terms == expected
    assert Config(terms={"slip": -0.4, "stall": {"min_pace": 0.1}}).terms == Config(terms=expected).terms == expected


def test_help_lists_every_command_and_setting(capsys):
    flags = [f"--{field.name.replace('_', '-')}" for field in dataclasses.fields(Config)]
    for arguments, expected in [(["--help"], COMMANDS), (["train", "--help"], flags)]:
        with pytest.raises(SystemExit) as exit_info:
            main(arguments)
        printed = capsys.readouterr().out
        assert exit_info.value.code == 0 and all(word in printed for word in expected)


def test_defaults_follow_the_device():
    cpu, gpu = Config().resolve("cpu"), Config().resolve("gpu", device_count=2)
    assert (cpu.physics, gpu.physics, Config().resolve("tpu").physics) == ("mujoco", "mjx", "mjx")
    assert gpu.num_envs == 8192 and gpu.steps > 10 * cpu.steps
    assert Config(num_envs=48, physics="mujoco").resolve("gpu").num_envs == 48


def test_the_diversity_weight_follows_the_method_unless_it_is_given():
    configs = Config(), Config(method="diversity"), Config(method="diversity", diversity_weight=0)
    assert [config.resolve("cpu").diversity_weight for config in configs] == [0.5, 8, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_file_from_windows(tmp_path, encoding):
    path = tmp_path / "config.toml"
    path.write_bytes('Num-Envs = 64\r\nsteps = 2e7\r\nrobot = "my.xml"\r\nseed = 1\r\n'.encode(encoding))
    assert Config.from_file(path, seed=2) == Config(
        num_envs=64, steps=20_000_000, robot=str(tmp_path / "my.xml"), seed=2
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --terrain mixd", "did you mean 'mixed'.*flat, low_steps"),
        ("train --method ppo", "darl, baseline, qd, diversity"),
        ("train --physics bullet", "auto, mjx, warp, mujoco"),
        ("train --num-envs 0", "whole number from 1"),
        ("train --num-envs 1e9", "whole number from 1"),
        ("train --num-envs 1e6 --unroll 1000", "at most"),
        ("train --steps 1.5", "whole number"),
        ("train --steps=-5", "whole number"),
        ("train --discount nan", "from 0 to 1"),
        ("train --hidden 31", "even widths"),
        ("train --num-envs 10 --minibatches 7", "choose from 1, 2, 3, 4, 5, 6, 8"),
        ("train --step 5", "did you mean '--steps'"),
        ("train --config typo.toml", "did you mean 'num_envs'"),
        ("train --config broken.toml", "not valid TOML.*line 1"),
        ("train --config utf16.toml", "save it as UTF-8"),
        ("train --config missing.toml", "cannot read"),
        ("train --terrain missing.toml", "cannot read"),
        ("train --robot missing.xml", "no such file"),
        ("train --robot broken.toml", "robot broken.toml"),
        ("train --init nowhere", "not a run"),
        ("train --out typo.toml", "not an empty folder"),
        ("train --out .", "not an empty folder"),
        ("resume nowhere", "not a run"),
        ("evaluate nowhere", "not a run"),
        ("evaluate nowhere --seed x", "whole number"),
        ("rollout nowhere", "--out"),
        ("train --steps", "--steps"),
        ("train --parts left_foot=torso,right_foot=torso", "no geom is the left_foot"),
        ("train --task small", "default, minimal"),
        ("train --terms slp=-1", "did you mean 'slip'"),
        ("train --terms slip=0.4", "penalty, so its weight must be negative"),
        ("train --terms slip.max_sped=1", "did you mean 'max_speed'"),
        ("train --terms slip=fast", "finite number"),
        ("train --terms slip", "TERM=WEIGHT"),
        ("train --terms slip=-1 --terms slip=-2", "given twice"),
        ("train --terms stall=2", "from 0 to 1"),
        ("train --terms divergence=0", "always on"),
        ("train --control-period 0.025", "multiple of the 0.002 s"),
        ("train --init pretrained --encoder attention", "needs the encoder of pretrained, mlp"),
        ("train --init pretrained --archive-cells 32", "leave out --archive-cells"),
        ("evaluate", "RUN"),
        ("", "train.*resume"),
        ("dance", "train.*resume"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "typo.toml": b"num_env = 4",
        "broken.toml": b"steps = 2 million",
        "utf16.toml": "seed = 1".encode("utf-16"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1
    assert re.search(message, printed.err)
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_help_loads_no_jax_and_imports_print_nothing():
    code = "import sys, darl_jax.cli; darl_jax.cli.parse_command(['train']); assert 'jax' not in sys.modules"
    code += "; darl_jax.train"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout + done.stderr == ""


GARDEN = """
name = "garden"
[[obstacle]]
kind = "gaps"
size = [0.2, 0.3, 0.5]
[[obstacle]]
name = "stones"
pit = true
length = 1.2
boxes = [{ x = [0.4, 0.8], y = [0, 0.5], z = [-1, 0.1] }]
[[obstacle]]
name = "beam"
boxes = [{ x = [0, 0.2], z = [0.9, 1.1] }]
"""


def test_a_terrain_file(tmp_path, robot):
    (tmp_path / "garden.toml").write_text(GARDEN)
    (terrain,) = load_terrains(tmp_path / "garden.toml")
    courses = CourseGenerator([terrain])
    course = jax.device_get(
        jax.jit(courses.build)(jax.random.key(0), courses.encode_layout(terrain.obstacles), np.full(3, 2 / 3))
    )
    scene, (gap, stones, beam) = build_static_scene(robot, course), course.extent[:, 0]
    assert np.diff(course.extent).ravel() == pytest.approx([0.3, 1.2, 0.2], abs=1e-5)
    points = [(gap + 0.29, 0), (gap + 0.31, 0), (stones + 0.6, 0.2), (stones + 0.6, -0.2), (stones + 1.21, 0)]
    assert [measure_floor_height(scene, *point) for point in points] == pytest.approx(
        [-np.inf, 0, 0.1, -np.inf, 0], abs=1e-5
    )
    assert cast_ray(scene, [beam + 0.1, 0, 0.5], [0, 0, 1]) == pytest.approx(0.4) and course.boxes.overhead.sum() == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"gaps"', '"gap"', "obstacle 1: unknown kind 'gap' .did you mean 'gaps'"),
        ("size =", "sise =", "did you mean 'size'"),
        ("[0.2, 0.3, 0.5]", "-1", "size must be a number from"),
        ("[0.2, 0.3, 0.5]", "nan", "size must be a number from"),
        ("[0.2, 0.3, 0.5]", "[1, 2]", "one number, or three"),
        ("[0.9, 1.1]", "[1.1, 0.9]", "obstacle 3: .*lower to higher"),
        ("length = 1.2", "length = 0.5", "length must be a number from 0.8"),
        ("pit = true", 'pit = "yes"', "true or false"),
        ('"gaps"', '"flat"', "use it alone"),
        ('"beam"', '"tunnel"', "built-in"),
    ],
)
def test_a_faulty_terrain_file(tmp_path, old, new, message):
    (tmp_path / "garden.toml").write_text(GARDEN.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_terrains(tmp_path / "garden.toml")
