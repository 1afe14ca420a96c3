"""What a user can replace or add: terrain, terms, descriptor, emitter, skill source, curriculum, encoder, trackers."""

import dataclasses
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

import darl_jax as darl
from darl_jax.algorithm.skill_sources import Proposal, Skill
from darl_jax.api.warm_start import inherit_config, inherit_state
from darl_jax.env.environment import filter_action
from darl_jax.env.observations import get_field_offsets
from darl_jax.evaluation.rescoring import score_elites
from darl_jax.export.policy import export_network
from darl_jax.rl import attention

SMALL = dict(num_envs=16, unroll=8, minibatches=2, epochs=1, steps=2 * 16 * 8)
HEIGHT = darl.Descriptor(lambda state, readings: state.pelvis[2], size=1)


def test_fine_tuning_on_a_python_terrain_with_a_reward_and_trackers(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    kerb = darl.Obstacle("kerb", lambda z: darl.Shape(1.0, [darl.box(x=(0, 1), z=(-1, z))]), (0, 0.05, 0.1, 0.2))
    code = dict(terrain=darl.Terrain("street", (kerb, darl.OBSTACLES["gaps"])), extra_reward=lambda *_: 100.0)
    rows = []
    loggers = ["TensorBoard", "wandb", rows.append]
    run = darl.train(darl.Config(**SMALL), tmp_path, init="pretrained", loggers=loggers, evaluate=False, **code)
    assert rows == run.metrics and all(100 < row["reward"] < 104 for row in rows)
    assert rows[0]["reward_terms"]["extra_reward"] == 100 and run.ancestor_env_steps == 204_349_440
    assert run.strategy().rollout().episode.success
    parent = darl.Run("pretrained")
    inherited = parent.search.archive.fitnesses[parent.obstacle_names.index("gaps")]
    np.testing.assert_array_equal(run.repertoire("gaps").fitnesses, inherited)
    for pattern in ("tensorboard/events.*", "wandb/offline-*/*.wandb"):
        logged = next(tmp_path.glob(pattern)).read_bytes()
        assert b"agent_level/kerb" in logged and b"reward_terms/slip" in logged
    with pytest.raises(darl.InputError, match="needs its Python `extra_reward`"):
        darl.resume(tmp_path, 1000, terrain=code["terrain"])


def test_init_into_wider_layers_keeps_the_policy_and_the_levels():
    parent = darl.Run("pretrained")
    wider = tuple(width + 32 for width in parent.config.hidden)
    trainer = darl.Trainer(inherit_config(darl.Config(terrain="flat", hidden=wider, **SMALL), parent))
    state = inherit_state(trainer, parent)
    assert np.median(state.envs.course.difficulty[:, 0]) > 0.3  # the initial levels give 0.06 at most
    observations, weights = jax.jit(jax.vmap(trainer.env.observe))(state.envs), state.learner.weights
    expected = parent.policy.networks.compute_mean_action(parent.weights, observations)
    np.testing.assert_allclose(trainer.networks.compute_mean_action(weights, observations), expected, atol=1e-4)
    assert weights.params["actor"]["params"]["trunk"]["layer_1"]["odd"]["kernel"][:, -16:].all()
    with pytest.raises(darl.InputError, match="as many and as wide"):
        inherit_config(darl.Config(hidden=(16, 16)), parent)


def test_init_honours_explicit_settings():
    parent = darl.Run("pretrained")
    assert inherit_config(darl.Config(), parent).learning_rate == 2e-4
    config = inherit_config(darl.Config(learning_rate=1e-3, parts="left_forearm=torso", encoder="mlp"), parent)
    assert (config.learning_rate, config.parts) == (1e-3, (("left_forearm", "torso"),))


class CountingEmitter(darl.Emitter):
    """Always emits a height of 0.5. Its state counts iterations."""

    def init(self):
        return jnp.int32(0)

    def emit(self, state, repertoire, tessellation, descriptor_class, key):
        return darl.Emission(0.5 * jnp.eye(10)[0])

    def update(self, state, repertoire, candidates):
        return state + 1


@pytest.fixture(scope="module")
def custom_run(tmp_path_factory):
    settings = dict(encoder="attention", randomise=1, hidden=16, archive_cells=12, control_period=0.02)
    code = dict(descriptor=HEIGHT, emitter=CountingEmitter(), curriculum=darl.Curriculum(min_level=0.5))
    return darl.train(
        darl.Config(terrain="flat", **settings, **SMALL), tmp_path_factory.mktemp("run"), evaluate=False, **code
    )


def test_a_custom_emitter_curriculum_and_archive_size(custom_run):
    arrays, _ = custom_run.directory.load_checkpoint()
    targets = arrays["envs.commands.target"][arrays["envs.commands.is_conditioned"]]
    assert len(targets) and (targets == 0.5 * np.eye(10)[0]).all() and arrays["search.skills"].tolist() == [2]
    assert custom_run.search.levels.shape == (1, 13) and custom_run.search.levels.min() == 0.5


def test_a_custom_descriptor_and_control_period(custom_run):
    assert all(row["first_kl"] < 1e-5 and not row["diverged"] for row in custom_run.metrics)
    assert not custom_run.search.archive.centroids[..., 1:].any()
    motion = custom_run.strategy([0.2]).rollout()
    assert motion.time[1] == 0.02 and f"({motion.episode.failure})" in str(motion)
    np.testing.assert_array_equal(motion.episode.trace.descriptor_statistics[:, 0], motion.episode.trace.qpos[:, 2])
    with pytest.raises(darl.InputError, match="with a Python `descriptor`"):
        darl.Run(custom_run.path).evaluate()


def test_final_scores_are_in_the_custom_descriptor_space(small_evaluation):
    run = darl.Run("pretrained")
    source = type(run.skill_source)(HEIGHT, HEIGHT.make_tessellation(8))
    policy = dataclasses.replace(run.policy, source=source, skills=[Skill("flat-0", None, "flat", 0.3)])
    (score,) = score_elites(policy, [darl.Terrain("flat", (darl.OBSTACLES["flat"],))]).values()
    height, *padding = score["descriptor"]
    assert 0.5 < height < run.robot.home[2] and not any(padding)


def test_contact_descriptors_that_format_1_stored_for_a_custom_descriptor_are_ignored(tmp_path):
    path = shutil.copytree(darl.Run("pretrained").path, tmp_path / "run")
    manifest = json.loads((path / "run.json").read_text())
    (path / "run.json").write_text(json.dumps(manifest | {"from_python": ["descriptor"]}))
    run = darl.Run(path, descriptor=HEIGHT)
    np.testing.assert_array_equal(run.archive.descriptors, run.search.archive.descriptors)
    np.testing.assert_array_equal(run.archive.fitnesses, darl.Run("pretrained").archive.fitnesses)


def test_a_custom_skill_source():
    class SingleSkill(darl.SkillSource):
        has_skills = True

        def sample_command(self, search, kind, contact_class, key):
            return Proposal(jnp.full(10, 0.25), level_index=3, difficulty=0.9)

    trainer = darl.Trainer(darl.Config(terrain="flat", agent_share=0, **SMALL), skill_source=SingleSkill)
    envs = jax.jit(trainer.init)(jax.random.key(0)).envs
    assert (envs.commands.target == 0.25).all() and (envs.course.difficulty == 0.9).all()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (dict(descriptor=dataclasses.replace(HEIGHT, size=2)), "size is 2, but its measure gives 1"),
        (dict(extra_reward=lambda state, _: state.pelvis), "one number per env"),
        (dict(emitter=CountingEmitter()), "use method darl or qd"),
    ],
)
def test_invalid_code_leaves_no_run(tmp_path, code, message):
    with pytest.raises(darl.InputError, match=message):
        darl.train(darl.Config(terrain="flat", method="baseline", **SMALL), tmp_path / "run", **code)
    assert not any(tmp_path.iterdir())


def test_the_encoder_s_convolution_equals_xla_s():
    rng = np.random.default_rng(0)
    grid, kernel = rng.random((5, 2, 16, 3), np.float32), rng.random((3, 3, 3, 4), np.float32)
    expected = jax.lax.conv_general_dilated(grid, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    np.testing.assert_allclose(attention._convolve(grid, kernel), expected, rtol=1e-5)


def test_attention_is_equivariant_and_exports_exactly(custom_run):
    rng, policy = np.random.default_rng(0), custom_run.policy
    params = jax.tree.map(lambda x: x + rng.normal(0, 0.1, x.shape).astype(np.float32), policy.weights.params)
    policy = dataclasses.replace(policy, weights=policy.weights.replace(params=params))
    compute_action, offsets = jax.jit(policy.networks.compute_mean_action), get_field_offsets(policy.robot)
    sensors, target, running = (rng.random(size, np.float32) for size in (offsets["is_conditioned"], 10, 10))
    observation = np.concatenate([sensors, [1], target, target - running], dtype=np.float32)
    action = compute_action(policy.weights, observation)
    mirrored = compute_action(policy.weights, policy.networks.observation_mirror(observation))
    np.testing.assert_allclose(mirrored, policy.robot.joint_mirror(action), atol=1e-4)

    session = onnxruntime.InferenceSession(export_network(policy, Skill("x", target)).SerializeToString())
    (exported,) = session.run(["action"], {"observation": sensors[None], "running_descriptor": running[None]})
    np.testing.assert_allclose(exported[0], filter_action(sensors[offsets["action"] :][:26], action), atol=1e-4)
