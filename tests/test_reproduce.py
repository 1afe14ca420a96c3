"""Comparing the methods: the tables, and training that can be stopped and shared out."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import darl_jax as darl
from darl_jax.cli import main
from darl_jax.evaluation.candidate import Candidate
from darl_jax.robot.model import BUILT_IN_ROBOT

TINY = dict(terrain="hurdle", num_envs=8, unroll=4, minibatches=1, epochs=1, hidden=8, steps=128)


def make_evaluation(steps, success, threshold=0.4):
    """Three candidates on a line, 0.5 apart. The last is not among the first eight behaviours."""
    candidates = [
        Candidate(f"e{i}", "gaps", "easy", 4 * i, None, [i / 2] + [0] * 9, 1 - i / 10, 1.0, {"stepping": 1}, 1, 1)
        for i in range(3)
    ]
    scenarios, speeds = {"gaps": {"easy": success, "hard": 0.0}}, {"gaps": {"easy": 1.25, "hard": None}}
    return darl.Evaluation(steps, 0, threshold, {"gaps": ["gaps"]}, scenarios, speeds, candidates)


def save_result(directory, method, seed, *evaluations, **settings):
    evaluations = list(map(dataclasses.asdict, evaluations))
    stored = dict(method=method, seed=seed, settings={"steps": 200} | settings, evaluations=evaluations)
    (directory / f"{method}-seed{seed}.json").write_text(json.dumps(stored))


def test_the_tables_and_the_summary(tmp_path, capsys):
    save_result(tmp_path, "darl", 0, make_evaluation(100, 0.1), make_evaluation(200, 1.0))
    save_result(tmp_path, "darl", 1, make_evaluation(100, 0.1), make_evaluation(200, 0.4))
    shutil.copy(tmp_path / "darl-seed1.json", tmp_path / "darl-seed1 (1).json")
    assert main(["reproduce", "--tables-only", f"--out={tmp_path}"]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())["darl"]
    expected = dict(seeds=[0, 1], env_steps=200, coverage=0.25, success=0.35, speed=1.25, strategies=3)
    assert {name: summary[name] for name in expected} == expected
    assert summary["strategies_from_8_behaviours"] == 2
    assert summary["standard_deviation"]["success"] == pytest.approx(0.3 / np.sqrt(2), abs=1e-5)
    tables = (tmp_path / "tables.md").read_text()
    assert "| 35% ± 21% (50%, 20%) |" in tables and "| the paper's | 87% | 1.05 | 82% | 4.7 |" in tables
    assert tables in capsys.readouterr().out and (tmp_path / "curves.png").stat().st_size > 10_000


def test_all_methods_are_counted_at_the_largest_threshold(tmp_path):
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0))
    save_result(tmp_path, "baseline", 0, make_evaluation(200, 1.0, threshold=0.6))
    assert [row["strategies"] for row in darl.compare(tmp_path).to_dict().values()] == [2, 2]


def test_the_other_counts_stand_beside_the_shared_one(tmp_path):
    plain = make_evaluation(200, 1.0)
    quicker = dataclasses.replace(plain.candidates[0], id="quick", descriptor=[0] * 9 + [0.7], success=0.5)
    save_result(tmp_path, "darl", 0, dataclasses.replace(plain, candidates=[*plain.candidates, quicker]))
    save_result(tmp_path, "diversity", 0, make_evaluation(200, 1.0, threshold=0.65))
    comparison = darl.compare(tmp_path)
    assert "| `darl` | 4.0 | 3.0 | 2.0 | 2.0 | 0.40 |" in str(comparison)
    assert "| `diversity` | 3.0 | 2.0 | 2.0 | 2.0 | 0.65 |" in str(comparison)
    expected = {"strategies": 3, "strategies_at_threshold_0.4": 4, "threshold": 0.65, "learned_threshold": 0.4}
    assert expected.items() <= comparison.to_dict()["darl"].items()


def test_unequal_budgets_and_bad_files_are_refused(tmp_path, capsys):
    def refused(*flags):
        assert main(["reproduce", f"--out={tmp_path}", *flags]) == 2
        return capsys.readouterr().err

    assert "holds no" in refused("--tables-only")
    assert "did you mean 'darl'" in refused("--methods=drl")
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0))
    assert "steps 200, not 500" in refused("--steps=500")
    save_result(tmp_path, "qd", 0, make_evaluation(300, 1.0), steps=300)
    assert "steps 300, not 200" in refused("--tables-only")
    (tmp_path / "qd-seed0.json").write_text('{"method": "q')
    assert "qd-seed0.json is damaged" in refused("--tables-only")


def test_a_result_without_task_settings_has_the_default_task(tmp_path):
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0))
    save_result(tmp_path, "qd", 0, make_evaluation(200, 1.0), task="minimal")
    with pytest.raises(darl.InputError, match="task minimal, not default"):
        darl.compare(tmp_path)


def test_runs_may_differ_in_a_setting_that_their_method_does_not_use(tmp_path):
    save_result(tmp_path, "baseline", 0, make_evaluation(200, 1.0), agent_share=0.1, diversity_weight=1)
    save_result(tmp_path, "qd", 0, make_evaluation(200, 1.0), agent_share=0.5, diversity_weight=2)
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0), agent_share=0.5, diversity_weight=3)
    assert list(darl.compare(tmp_path).runs) == ["baseline", "qd", "darl"]


def test_each_method_has_one_diversity_weight_of_its_own(tmp_path, capsys):
    command = ["reproduce", f"--out={tmp_path}", "--steps=200", "--seeds=0"]
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0), diversity_weight=0.5)
    save_result(tmp_path, "diversity", 0, make_evaluation(200, 1.0), diversity_weight=8)
    assert main([*command, "--methods=darl,diversity"]) == 0
    save_result(tmp_path, "diversity", 0, make_evaluation(200, 1.0), diversity_weight=4)
    assert main([*command, "--methods=diversity", "--diversity-weight=4"]) == 0
    assert main([*command, "--methods=diversity"]) == 2
    assert "diversity's diversity_weight 4, not 8" in capsys.readouterr().err
    save_result(tmp_path, "darl", 1, make_evaluation(200, 1.0), diversity_weight=3)
    with pytest.raises(darl.InputError, match=r"darl's diversity_weight 3, not 0\.5"):
        darl.compare(tmp_path)


def test_the_command_has_the_defaults_that_its_help_gives(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "--help"])
    assert "with no target (default: 0.6)" in " ".join(capsys.readouterr().out.replace("│", " ").split())
    save_result(tmp_path, "darl", 0, make_evaluation(200, 1.0), agent_share=0.35, terrain="all")
    assert main(["reproduce", f"--out={tmp_path}", "--steps=200"]) == 2
    assert "agent_share 0.35, not 0.6" in capsys.readouterr().err
    assert (
        main(["reproduce", f"--out={tmp_path}", "--steps=200", "--agent-share=0.35", "--method=darl", "--seed=0"]) == 0
    )


def test_a_stopped_run_is_resumed_and_a_finished_one_skipped(tmp_path, monkeypatch):
    asked = []

    def evaluate(run):
        asked.append(run.policy.env_steps)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return make_evaluation(run.policy.env_steps, 1.0)

    monkeypatch.setattr(darl.Run, "evaluate", evaluate)
    monkeypatch.setattr("darl_jax.api.training.save_evaluation", lambda run: None)
    arguments = dict(config=darl.Config(**TINY), out=tmp_path, methods=["baseline"], seeds=[3], evaluations=2)
    with pytest.raises(KeyboardInterrupt):
        darl.reproduce(**arguments)
    assert not list(tmp_path.glob("*.json"))
    (run,) = darl.reproduce(**arguments).runs["baseline"]
    assert asked == [64, 128, 128] and run.seed == 3 and [e.env_steps for e in run.evaluations] == [64, 128]
    assert darl.Run(tmp_path / "runs/baseline-seed3").config.method == "baseline"
    shutil.rmtree(tmp_path / "runs")
    assert darl.reproduce(**arguments).runs["baseline"] == [run] and not (tmp_path / "runs").exists()
    heavier = tmp_path / "heavier.xml"
    heavier.write_text(BUILT_IN_ROBOT.read_text().replace('mass="', 'mass="1', 1))
    with pytest.raises(darl.InputError, match="robot_checksum"):
        darl.reproduce(darl.Config(robot=heavier, **TINY), tmp_path)
