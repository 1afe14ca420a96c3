"""Discovers the many ways a humanoid can cross a terrain, without reference motions."""

import importlib
from typing import TYPE_CHECKING, Any

from darl_jax.config import Config
from darl_jax.errors import InputError, TrainingError

if TYPE_CHECKING:
    from darl_jax.algorithm.brax_env import BraxEnv
    from darl_jax.algorithm.curriculum import Curriculum
    from darl_jax.algorithm.skill_sources import SkillSource
    from darl_jax.algorithm.trainer import Trainer
    from darl_jax.api.benchmark import benchmark
    from darl_jax.api.check_robot import check_robot
    from darl_jax.api.demo import demo
    from darl_jax.api.report import report
    from darl_jax.api.reproduce import compare, reproduce
    from darl_jax.api.run import Run
    from darl_jax.api.strategy import Strategy
    from darl_jax.api.training import resume, train
    from darl_jax.descriptors.custom import Descriptor
    from darl_jax.descriptors.space import DescriptorSpace
    from darl_jax.env.state import InitialState
    from darl_jax.env.term_types import ResetTerm, RewardTerm, Signal, TerminationTerm
    from darl_jax.evaluation.results import Evaluation
    from darl_jax.qd.emitter import Emission, Emitter, MixtureEmitter
    from darl_jax.terrain.boxes import box, ramp
    from darl_jax.terrain.obstacles import OBSTACLES, Obstacle, Shape
    from darl_jax.terrain.terrains import Terrain

# Imported on first use, so that `darl --help` and invalid flags answer before JAX is imported.
_MODULES = {
    "algorithm.brax_env": ["BraxEnv"],
    "algorithm.curriculum": ["Curriculum"],
    "algorithm.skill_sources": ["SkillSource"],
    "algorithm.trainer": ["Trainer"],
    "api.benchmark": ["benchmark"],
    "api.check_robot": ["check_robot"],
    "api.demo": ["demo"],
    "api.report": ["report"],
    "api.reproduce": ["compare", "reproduce"],
    "api.run": ["Run"],
    "api.strategy": ["Strategy"],
    "api.training": ["resume", "train"],
    "descriptors.custom": ["Descriptor"],
    "descriptors.space": ["DescriptorSpace"],
    "env.state": ["InitialState"],
    "env.term_types": ["ResetTerm", "RewardTerm", "Signal", "TerminationTerm"],
    "evaluation.results": ["Evaluation"],
    "qd.emitter": ["Emission", "Emitter", "MixtureEmitter"],
    "terrain.boxes": ["box", "ramp"],
    "terrain.obstacles": ["OBSTACLES", "Obstacle", "Shape"],
    "terrain.terrains": ["Terrain"],
}

__all__ = [
    "BraxEnv",
    "Config",
    "Curriculum",
    "Descriptor",
    "DescriptorSpace",
    "Emission",
    "Emitter",
    "Evaluation",
    "InitialState",
    "InputError",
    "MixtureEmitter",
    "OBSTACLES",
    "Obstacle",
    "ResetTerm",
    "RewardTerm",
    "Run",
    "Shape",
    "Signal",
    "SkillSource",
    "Strategy",
    "TerminationTerm",
    "Terrain",
    "Trainer",
    "TrainingError",
    "benchmark",
    "box",
    "check_robot",
    "compare",
    "demo",
    "ramp",
    "report",
    "reproduce",
    "resume",
    "train",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"darl_jax.{module}"), name)
    raise AttributeError(f"module 'darl_jax' has no attribute {name!r}")
