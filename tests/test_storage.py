"""The product deletes or replaces only its own files, and names a damaged one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import darl_jax as darl
from darl_jax.cli import main
from darl_jax.storage import checkpoints
from darl_jax.storage.files import write_atomically
from darl_jax.storage.run_directory import RunDirectory

FORMAT_1_RUN = Path(__file__).parent / "data/format_1.zip"


@pytest.fixture
def run_path(tmp_path):
    shutil.unpack_archive(FORMAT_1_RUN, tmp_path / "run")
    return tmp_path / "run"


def test_saving_a_checkpoint_keeps_a_user_s_copies(tmp_path):
    copies = ["000000001-best", "20270110", "000000001.zip"]
    (tmp_path / copies[0]).mkdir()
    (tmp_path / copies[1]).mkdir()
    (tmp_path / copies[2]).touch()
    (tmp_path / "000000001.orbax-checkpoint-tmp").mkdir()
    for iteration in (2, 3, 4):
        checkpoints.save_checkpoint(tmp_path, {"iteration": np.array(iteration)})
    assert {path.name for path in tmp_path.iterdir()} == {*copies, "000000003", "000000004"}
    assert checkpoints.load_checkpoint(tmp_path)["iteration"] == 4


def test_an_atomic_write_touches_no_other_file(tmp_path):
    (tmp_path / "a.partial").write_text("mine")
    write_atomically(tmp_path / "a", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.partial": "mine", "a": "new"}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("motion.mp4", "rollout pretrained --video --out=."),
        ("index.html", "report pretrained --out=index.html"),
        ("tables.md", "reproduce --out=."),
        ("summary.json", "reproduce --out=."),
        ("curves.png", "reproduce --out=."),
    ],
)
def test_a_user_s_file_is_never_replaced(tmp_path, monkeypatch, capsys, name, command):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text("mine")
    assert main(command.split()) == 2 and f"{name} exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_video_never_replaces_a_file(tmp_path):
    (tmp_path / "mine.mp4").touch()
    with pytest.raises(darl.InputError, match="mine.mp4 exists"):
        darl.Run("pretrained").strategy().video(tmp_path / "mine.mp4")


@pytest.mark.parametrize("content", ['{"env_steps": 300', "", "[1]", "\xff"])
def test_a_damaged_evaluation_is_named_and_ignored(run_path, caplog, content):
    (run_path / "evaluation.json").write_text(content, "latin-1")
    assert darl.Run(run_path).results is None and "evaluation.json is damaged" in caplog.text


def test_damaged_elite_scores_are_named_and_computed_again(run_path, caplog, monkeypatch):
    scores = {"flat-3": {"scale": 0.5, "success": 0.5, "descriptor": [0.1] * 10}}
    monkeypatch.setattr("darl_jax.api.run.score_elites", lambda policy, terrains: scores)
    (run_path / "elites.json").write_text('{"env_steps": 300')
    assert [(skill.id, skill.fitness) for skill in darl.Run(run_path).policy.skills] == [("flat-3", 0.25)]
    assert "elites.json is damaged" in caplog.text


@pytest.mark.parametrize("fault", ["truncated", "corrupt"])
def test_a_damaged_zip_is_named(tmp_path, capsys, fault):
    content = FORMAT_1_RUN.read_bytes()
    head, tail = content[:700_000], content[700_100:]
    (tmp_path / "run.zip").write_bytes(head if fault == "truncated" else head + bytes(100) + tail)
    assert main(["evaluate", str(tmp_path / "run.zip")]) == 2 and "run.zip is a damaged" in capsys.readouterr().err


@pytest.mark.parametrize(("old", "new"), [('"darl"', '"qd"'), ('"flat"', '"gaps"'), ("period = 0.03", "period = 0.02")])
def test_an_edit_that_changes_the_meaning_of_stored_state_is_refused(run_path, old, new):
    directory, config_path = RunDirectory(run_path), run_path / "config.toml"
    directory.record_task({}, env_steps=0)
    config_path.write_text(config_path.read_text().replace("epochs = 4", "epochs = 2"))
    assert darl.Run(run_path).config.epochs == 2
    config_path.write_text(config_path.read_text().replace(old, new))
    with pytest.raises(darl.InputError, match="undo that edit"):
        darl.resume(run_path)


def test_each_change_of_task_is_recorded_once(run_path):
    directory = RunDirectory(run_path)
    for weight, env_steps in [(1, 0), (1, 100), (2, 200), (3, 300), (4, 300)]:
        directory.record_task({"slip": {"weight": weight}}, env_steps)
    tasks = json.loads((run_path / "run.json").read_text())["tasks"]
    assert [(task["terms"]["slip"]["weight"], task["from_env_steps"]) for task in tasks] == [(1, 0), (2, 200), (4, 300)]


def test_resuming_the_pretrained_run_suggests_init(capsys):
    assert main(["resume", "pretrained"]) == 2
    message = capsys.readouterr().err
    assert "--init pretrained" in message and "unzip" not in message


def test_a_damaged_checkpoint_prints_no_traceback(run_path):
    (checkpoint,) = (run_path / "checkpoints").iterdir()
    for file in checkpoint.glob("ocdbt.process_0/d/*"):
        if file.stat().st_size > 100_000:
            file.write_bytes(file.read_bytes()[:50_000])
    done = subprocess.run([sys.executable, "-m", "darl_jax", "evaluate", run_path], capture_output=True, text=True)
    assert done.returncode == 2 and [line.split()[0] for line in done.stderr.splitlines()] == ["Checkpoint", "darl:"]


def test_a_warm_start_that_is_killed_before_its_first_step_has_its_parent_s_weights(tmp_path):
    code = "import os, sys, darl_jax.api.training as training; from darl_jax import Config; "
    code += "training._continue_run = lambda *_: os.kill(os.getpid(), 9); "
    code += "training.train(Config(terrain='flat', num_envs=8), sys.argv[1], init='pretrained')"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "run"]).returncode == -9
    run, parent = darl.Run(tmp_path / "run"), darl.Run("pretrained")
    assert run.env_steps == 0
    np.testing.assert_equal(*(checkpoints.flatten_tree(each.weights.params["critic"]) for each in (run, parent)))
