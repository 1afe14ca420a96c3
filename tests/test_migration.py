"""Runs of format 1, as release 0.4.4 and earlier stored them."""

import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import darl_jax as darl
from darl_jax.storage.checkpoints import flatten_tree, unflatten_tree

DATA = Path(__file__).parent / "data"
DESCRIPTOR = darl.Descriptor(lambda state, _: jnp.array([state.pelvis[2], state.pace / 2]), size=2)


@pytest.fixture
def run_path(tmp_path):
    shutil.unpack_archive(DATA / "format_1.zip", tmp_path)
    return tmp_path


def test_it_evaluates_to_the_figures_of_its_release_and_exports(run_path):
    """The expected figures are from `darl evaluate format_1.zip` of 0.4.4."""
    run = darl.Run(run_path)
    evaluation = run.evaluate(elites=0)
    assert run.metrics[-1]["env_steps"] == run.env_steps == run.results.env_steps
    assert evaluation.scenarios["flat"] == pytest.approx({"easy": 1.0, "medium": 1.0, "hard": 1.0}, abs=0.02)
    assert evaluation.speed == pytest.approx(1.2737, abs=0.005)
    run.strategy().export(run_path / "exported")
    assert json.loads((run_path / "exported/policy.json").read_text())["control_period"] == 0.03


def test_it_resumes_as_format_2_and_records_its_task_and_true_steps(run_path, caplog):
    config_path, env_steps = run_path / "config.toml", darl.Run(run_path).env_steps
    config_path.write_text("# a comment\n" + config_path.read_text().replace("unroll = 24", "unroll = 6"))
    with caplog.at_level("INFO", "darl_jax"):
        run = darl.resume(run_path, env_steps + 1, evaluate=False)
    assert "did not record its task" in caplog.text and config_path.read_text().startswith("# a comment")
    assert run.env_steps == run.metrics[-1]["env_steps"] == env_steps + 6 * 1024
    assert run.metrics[-1]["reward"] == pytest.approx(run.metrics[-2]["reward"], rel=0.15)
    assert run.results is None, "the stored evaluation is of older weights"
    assert run.directory.manifest.format == 2 and [task["from_env_steps"] for task in run.tasks] == [env_steps]
    assert (run.config.solver, run.config.archive_cells) == ("pgs", 64)


@pytest.mark.parametrize(("name", "descriptor"), [("diversity", None), ("custom", DESCRIPTOR)])
def test_every_stored_array_has_a_place_and_the_policy_is_unchanged(tmp_path, name, descriptor):
    """Between them, these runs have latent codes, domain randomisation, a custom descriptor and attention."""
    shutil.unpack_archive(DATA / "format_1_variants.zip", tmp_path)
    run = darl.Run(tmp_path / name, descriptor=descriptor)
    arrays, env_steps = run.directory.load_checkpoint()
    template = jax.eval_shape(darl.Trainer(run.config, descriptor=descriptor).init, jax.random.key(0))
    unused = arrays.keys() - flatten_tree(unflatten_tree(template, arrays)).keys()
    assert env_steps == 384 and not any(arrays[key].any() for key in unused)
    networks = run.policy.networks
    observation = np.random.default_rng(0).random(len(networks.observation_mirror), np.float32)
    expected = json.loads((tmp_path / "actions.json").read_text())[name]
    np.testing.assert_allclose(jax.jit(networks.compute_mean_action)(run.weights, observation), expected, atol=1e-6)


def test_the_ancestors_of_a_warm_start_are_reported_as_unrecorded(run_path):
    manifest = run_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"warm_start": True}))
    assert "an unrecorded number in its --init ancestors" in str(darl.Run(run_path).results)
