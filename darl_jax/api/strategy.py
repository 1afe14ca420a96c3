"""One skill of a run in one scenario: run it, record it, export it."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darl_jax.algorithm.skill_sources import AGENT, Skill
from darl_jax.config.validation import Seed, validate
from darl_jax.errors import InputError, require_extra
from darl_jax.evaluation.episode_runner import EpisodeRunner, EpisodeSpec
from darl_jax.evaluation.policy import Policy
from darl_jax.evaluation.replay import Motion, build_episode_scene, record_motion
from darl_jax.storage.files import require_output_directory, require_replaceable
from darl_jax.terrain.obstacles import DIFFICULTIES
from darl_jax.terrain.terrain_file import load_terrains
from darl_jax.terrain.terrains import TERRAINS, Terrain
from darl_jax.viz.opengl import play_motion, render_video, require_display

type TerrainSource = str | os.PathLike[str] | Terrain
SCENE, MOTION, DESCRIPTION = "scene.xml", "motion.npz", "policy.json"
NETWORK, AGENT_NETWORK = "policy.onnx", "agent.onnx"


@dataclass(frozen=True, eq=False)
class Strategy:
    """In each method, `seed` selects the course and the start."""

    policy: Policy
    skill: Skill
    terrain: Terrain
    difficulty: str

    def rollout(self, seed: int = 0, out: str | os.PathLike[str] | None = None) -> Motion:
        """Return one episode in reference physics, and save it in the directory `out` if given."""
        directory = None if out is None else require_output_directory(out, [SCENE, MOTION])
        motion = record_motion(*self.make_episode(seed))
        if directory:
            _save_motion(motion, directory)
        return motion

    def video(self, path: str | os.PathLike[str], seed: int = 0) -> None:
        """Render one episode to the new video file `path`. This needs OpenGL and the `video` extra."""
        require_replaceable(file := Path(path).expanduser())
        render_video(self.rollout(seed), file)

    def view(self, seed: int = 0) -> None:
        """Play one episode in a loop in MuJoCo's viewer, until its window is closed."""
        require_display()
        play_motion(self.rollout(seed))

    def export(self, out: str | os.PathLike[str], seed: int = 0) -> None:
        """Write the policy as ONNX, a description of its inputs, and a scene to the directory `out`."""
        require_extra("onnx", "export")
        from darl_jax.export.policy import describe_export, export_network

        directory = require_output_directory(out, [SCENE, NETWORK, AGENT_NETWORK, DESCRIPTION])
        runner, spec = self.make_episode(seed)
        state, scene = build_episode_scene(runner, spec)
        description = describe_export(runner.env, self.skill, state.env)
        skills = {NETWORK: self.skill} | ({AGENT_NETWORK: AGENT} if description["agent_spans"] else {})
        networks = {name: export_network(self.policy, skill) for name, skill in skills.items()}
        directory.mkdir(parents=True, exist_ok=True)
        for name, network in networks.items():
            (directory / name).write_bytes(network.SerializeToString())
        (directory / DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")
        (directory / SCENE).write_text(scene, encoding="utf-8")

    def make_episode(self, seed: int = 0) -> tuple[EpisodeRunner, EpisodeSpec]:
        """Return a runner and the spec of one episode. Among random layouts, an elite meets its own obstacle first."""
        runner = self.policy.make_runner([self.terrain], validate(Seed, "seed", seed))
        layouts = [layout for layout in self.terrain.layouts if layout[0].name == self.skill.obstacle]
        layout = runner.sample_layout(layouts or self.terrain.layouts)
        return runner, EpisodeSpec(layout, DIFFICULTIES[self.difficulty], self.skill.target)


def resolve_terrains(source: TerrainSource) -> Sequence[Terrain]:
    """Return the terrains that `source` names or is."""
    return [source] if isinstance(source, Terrain) else load_terrains(source)


def resolve_single_terrain(source: TerrainSource) -> Terrain:
    """Return the terrain that `source` names or is, or raise an `InputError` if there are several."""
    first, *others = resolve_terrains(source)
    if others:
        raise InputError(f"this needs one terrain; choose from {', '.join(TERRAINS)}")
    return first


def _save_motion(motion: Motion, directory: Path) -> None:
    episode = motion.episode
    descriptors = np.stack([episode.descriptor(index) for index in range(len(episode.obstacles))])
    directory.mkdir(parents=True, exist_ok=True)
    (directory / SCENE).write_text(motion.scene, encoding="utf-8")
    np.savez_compressed(
        directory / MOTION,
        time=motion.time,
        qpos=motion.qpos,
        qvel=motion.qvel,
        ctrl=motion.ctrl,
        contacts=episode.contacts,
        descriptor=descriptors.mean(0),
        descriptors=descriptors,
        success=episode.success,
    )
