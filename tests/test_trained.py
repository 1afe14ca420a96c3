"""What users do with a trained run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
from qdax.utils.metrics import default_qd_metrics

import darl_jax as darl
from darl_jax.api.results import save_elite_scores, save_evaluation
from darl_jax.cli import main
from darl_jax.evaluation.episode_runner import EpisodeSpec

ROOT = Path(__file__).parents[1]
WALK = [0.6, 0.6, 0, 0, 0, 0, 0, 0.2, 0, 0.4]


@pytest.fixture(scope="module")
def pretrained():
    return darl.Run("pretrained")


def test_the_pretrained_run_reports_the_steps_of_its_ancestors(pretrained):
    assert "After 2,506,752 steps, and 201,842,688 in its --init ancestors" in str(pretrained.results)


def test_evaluate_prints_only_json(tmp_path, capsys, small_evaluation):
    terrain = tmp_path / "kerb.toml"
    terrain.write_text('name = "kerb"\n[[obstacle]]\nname = "kerb"\nboxes = [{ x = [0, 1], z = [0, 0.1] }]')
    assert main(["evaluate", "pretrained", f"--terrain={terrain}", "--elites=2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["success"] == pytest.approx(np.mean(list(result["scenarios"]["kerb"].values())))
    assert result["coverage"] == 1 and 0.5 < result["speed"] < 2 and result["threshold"] >= 0.4
    assert result["strategies"]["kerb"] == len(result["counted"]) >= 1
    assert all({"name", "terrain", "difficulty", "success"} <= set(row) for row in result["named"])


def test_plain_mujoco_replays_a_rollout(tmp_path, capsys):
    command = ["rollout", "pretrained", "--terrain=Low-Steps", "--difficulty=easy", f"--out={tmp_path}"]
    assert main(command) == 0
    motion, model = np.load(tmp_path / "motion.npz"), mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = motion["qpos"][0], motion["qvel"][0]
    for time, qpos, ctrl in zip(motion["time"], motion["qpos"], motion["ctrl"], strict=True):
        assert data.time == pytest.approx(time)
        np.testing.assert_allclose(data.qpos, qpos, atol=1e-9)
        data.ctrl[:] = ctrl
        mujoco.mj_step(model, data, 15)
    assert motion["success"] and data.qpos[0] > 5 and model.opt.timestep == 0.002
    assert motion["contacts"].shape == (len(motion["time"]), 7) and motion["descriptor"].shape == (10,)
    assert main(command) == 2 and "exists" in capsys.readouterr().err


def test_a_target_is_followed(pretrained):
    episode = pretrained.strategy(WALK, "flat").rollout().episode
    assert episode.success and np.linalg.norm(episode.descriptor() - WALK) < 0.25


@pytest.mark.parametrize(
    ("which", "message"), [("crawl", "did you mean 'crawling'"), ([0.5] * 3, "10 numbers"), ([2] * 10, "from 0 to 1")]
)
def test_a_bad_strategy(pretrained, which, message):
    with pytest.raises(darl.InputError, match=message):
        pretrained.strategy(which)


@pytest.mark.parametrize(("terrain", "strategy"), [("mixed", "agent"), ("tunnel", "crawling"), ("hurdle", "climber")])
def test_an_export_crosses_its_course_without_jax(pretrained, terrain, strategy, tmp_path):
    # By target, not by name: a jump that lands on the hands is named `arm_leg` too, and is never handed over.
    climbers = [c for c in pretrained.results.candidates if c.obstacle == "hurdle" and c.target and c.target[2] > 0.15]
    which = max(climbers, key=lambda c: c.success).id if strategy == "climber" else strategy
    options = [f"--terrain={terrain}", f"--strategy={which}", "--difficulty=easy", f"--out={tmp_path}"]
    assert main(["export", "pretrained", *options]) == 0
    without_jax = "import runpy, sys; sys.modules['jax'] = sys.modules['darl_jax'] = None; del sys.argv[0]; "
    without_jax += "runpy.run_path(sys.argv[0], run_name='__main__')"
    subprocess.run([sys.executable, "-c", without_jax, ROOT / "experiments/drive_onnx.py", tmp_path], check=True)
    about = json.loads((tmp_path / "policy.json").read_text())
    assert len(about["agent_spans"]) == (2 if strategy == "climber" else 0)
    size = onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()[0].shape[1]
    assert size == sum(field["size"] for field in about["observation"])


def test_qdax_accepts_the_repertoire(pretrained):
    elites = pretrained.policy.elites["flat"]
    metrics = default_qd_metrics(pretrained.repertoire("flat"), qd_offset=0.0)
    assert metrics["coverage"] == pytest.approx(100 * len(elites) / 64)
    assert metrics["qd_score"] == pytest.approx(sum(elite.fitness for elite in elites), rel=1e-5)


def test_training_ends_with_true_scores_and_a_gait_diagram_per_strategy(tmp_path, monkeypatch, small_evaluation):
    monkeypatch.setattr("darl_jax.evaluation.evaluate.ELITE_COUNT", 1)
    shutil.unpack_archive(ROOT / "tests/data/format_1.zip", tmp_path)
    gaits, previous = tmp_path / "gaits", darl.Run(tmp_path).results.strategies[-1]
    gaits.mkdir()
    for name in ("mine.png", f"flat-{previous.difficulty}-{previous.name}-{previous.id}.png"):
        (gaits / name).touch()
    save_elite_scores(darl.Run(tmp_path))
    save_evaluation(run := darl.Run(tmp_path))
    assert [path.name for path in gaits.iterdir() if not path.stat().st_size] == ["mine.png"]
    assert len(list(gaits.glob("flat-*.png"))) == len(run.results.strategies) >= 1
    assert run.policy.elites["flat"] and not np.array_equal(run.archive.descriptors, run.search.archive.descriptors)


def test_stored_elites_do_what_the_archive_says(pretrained):
    elites, slopes = pretrained.policy.elites["slopes"], darl.OBSTACLES["slopes"]
    runner = pretrained.policy.make_runner([darl.Terrain("slopes", (slopes,))], seed=5)
    episodes = list(runner.run([EpisodeSpec((slopes,), e.max_difficulty, e.target) for e in elites]))
    errors = [np.linalg.norm(x.descriptor() - e.descriptor) for x, e in zip(episodes, elites, strict=True) if x.success]
    stored = np.mean([e.fitness / e.max_difficulty for e in elites])
    assert len(errors) / len(elites) == pytest.approx(stored, abs=0.2) and np.median(errors) < 0.1


def test_an_episode_does_not_depend_on_the_row_or_batch_that_runs_it(monkeypatch):
    runner = darl.Run("pretrained").policy.make_runner([darl.Terrain("gaps", (darl.OBSTACLES["gaps"],))], seed=0)
    specs = [EpisodeSpec((darl.OBSTACLES["gaps"],), difficulty) for difficulty in np.linspace(1.1, 0.2, 7)]
    monkeypatch.setattr("darl_jax.evaluation.episode_runner.BATCH_SIZE", 3)
    episodes, reference = list(runner.reseed(1).run(specs)), runner.reseed(1)
    assert [float(episode.course.difficulty[0]) for episode in episodes] == pytest.approx([s.difficulty for s in specs])
    # Other neighbours, of other durations, put the last spec in another row at another time.
    last = list(reference.run([specs[0]._replace(target=np.ones(10, np.float32))] * 6 + specs[-1:]))[-1]
    np.testing.assert_allclose(last.trace.qpos, episodes[-1].trace.qpos, atol=1e-3)
    assert len(last.trace.qpos) == last.result.steps
