"""`darl terms`: the table of a task, as text."""

from darl_jax.algorithm.extensions import make_task_terms
from darl_jax.config import Config
from darl_jax.env.term_types import Signal


def format_terms(config: Config) -> str:
    """Return every term of the task of `config`: its kind, group, weight, description and parameters."""
    blocks = []
    for name, term in make_task_terms(config).items():
        weight = "" if isinstance(term, Signal) else f", weight {term.weight:g}"
        params = ", ".join(f"{key}={value:g}" for key, value in term.params.items())
        lines = [f"{name} ({term.kind}, {term.group}{weight})", term.description, params]
        blocks.append("\n    ".join(filter(None, lines)))
    return "\n".join(blocks)
