import os
from pathlib import Path

import jax
import pytest

# Before the package is imported. The workers and the processes that they start share it, and the user's stays as it is.
os.environ["DARL_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache/darl_jax")

from darl_jax.descriptors.contact_space import CONTACT_SPACE
from darl_jax.env.environment import Environment
from darl_jax.env.pose_banks import make_pose_banks
from darl_jax.env.terms import TERMS
from darl_jax.robot.model import load_robot
from darl_jax.terrain.course import CourseGenerator
from darl_jax.terrain.terrains import TERRAINS

# Compilation is most of the tests' time, here and in the processes that they start.
jax.config.update("jax_disable_most_optimizations", True)
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_opt_preset=CPU_OPT_PRESET_FAST_COMPILE"


@pytest.fixture
def small_evaluation(monkeypatch):
    """Evaluations run few episodes."""
    monkeypatch.setattr("darl_jax.evaluation.evaluate.AGENT_EPISODE_COUNT", 8)
    monkeypatch.setattr("darl_jax.evaluation.screening.EPISODE_COUNT", 4)
    monkeypatch.setattr("darl_jax.evaluation.rescoring.EPISODE_COUNT", 1)


@pytest.fixture(scope="session")
def robot():
    return load_robot()


@pytest.fixture(scope="session")
def courses():
    return CourseGenerator(list(TERRAINS.values()))


@pytest.fixture(scope="session")
def env(robot, courses):
    return Environment(robot, courses, TERMS, CONTACT_SPACE, control_period=0.03)


@pytest.fixture(scope="session")
def banks(robot):
    return make_pose_banks(robot, timestep=0.015)


@pytest.fixture(scope="session")
def make_course(courses):
    """Builds a course of the named obstacles, as NumPy arrays."""
    build = jax.jit(courses.build)
    by_name = {kind.name: kind for kind in courses.kinds}

    def make(*names, difficulty, seed=0):
        kinds = courses.encode_layout([by_name[name] for name in names])
        return jax.device_get(build(jax.random.key(seed), kinds, jax.numpy.full(len(kinds), difficulty)))

    return make
