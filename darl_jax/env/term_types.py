"""The four kinds of term, and overrides of their weights and parameters."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from darl_jax.config.validation import Number, parse_float, validate
from darl_jax.errors import InputError, resolve_choice

TASK, REGULARISATION, SHAPING = GROUPS = ("task", "regularisation", "shaping")


@dataclass(frozen=True)
class Term:
    """A named part of the task: `function(context, **params)`, traced by JAX for one env. Weight 0 disables it."""

    function: Callable[..., Any]
    weight: float = 1.0
    params: Mapping[str, float] = dataclasses.field(default_factory=dict)
    group: str = TASK
    is_required: bool = False  # the weight cannot be overridden
    kind: ClassVar[str]

    @property
    def description(self) -> str:
        """The first paragraph of the function's docstring, on one line."""
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    def validate_weight(self, name: str, weight: float) -> float:
        """Return `weight` if this term, called `name`, can have it. Otherwise raise an `InputError`."""
        if self.is_required and weight != self.weight:
            raise InputError(f"term {name!r} is always on; set one of its parameters instead of its weight")
        return parse_float(f"the weight of {name!r}", weight, 0, 1)


class RewardTerm(Term):
    """`function` takes a `StepContext` and returns a scalar, which is added to the reward times `weight`."""

    kind = "reward"

    def validate_weight(self, name: str, weight: float) -> float:
        if validate(Number, f"the weight of {name!r}", weight) * self.weight < 0:
            role, sign = ("penalty", "negative") if self.weight < 0 else ("bonus", "positive")
            raise InputError(f"term {name!r} is a {role}, so its weight must be {sign} or 0, not {weight:g}")
        return float(weight)


class TerminationTerm(Term):
    """`function` takes a `StepContext` and returns a boolean. While true, it fires with probability `weight`."""

    kind = "termination"


class ResetTerm(Term):
    """`function` takes a `ResetContext` and returns whether it applies, and an `InitialState`.

    The terms that apply take the probability `weight` each, in table order, until the total reaches 1.
    """

    kind = "reset"


@dataclass(frozen=True)
class Signal(Term):
    """A quantity that several terms share. It has parameters, but no weight."""

    is_required: bool = True
    kind = "signal"


type TermTable = Mapping[str, Term]


def select_terms(terms: TermTable, term_type: type[Term]) -> dict[str, Term]:
    """Return the enabled terms of `term_type`, in table order."""
    return {name: term for name, term in terms.items() if isinstance(term, term_type) and term.weight}


def validate_term(name: str, term: Any) -> Term:
    """Return a user's `term` with plain floats as its numbers, or raise an `InputError`."""
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
        raise InputError(f"term name {name!r} must be in lower snake case, such as soft_landing")
    if not isinstance(term, RewardTerm | TerminationTerm | ResetTerm | Signal):
        raise InputError(f"term {name!r} must be a RewardTerm, TerminationTerm, ResetTerm or Signal, not {term!r}")
    return dataclasses.replace(
        term,
        weight=term.validate_weight(name, term.weight),
        params={key: validate(Number, f"{name}.{key}", value) for key, value in term.params.items()},
        group=resolve_choice("group", term.group, GROUPS),
    )


def apply_overrides(terms: TermTable, overrides: Iterable[tuple[str, float]]) -> dict[str, Term]:
    """Return `terms` with ("TERM.weight" or "TERM.PARAMETER", value) `overrides`, or raise an `InputError`."""
    updated = dict(terms)
    for key, value in overrides:
        name, _, field = key.partition(".")
        name = resolve_choice("term", name, terms)
        field = resolve_choice(f"parameter of {name!r}", field, ["weight", *terms[name].params])
        if field == "weight":
            updated[name] = dataclasses.replace(updated[name], weight=terms[name].validate_weight(name, value))
        else:
            updated[name] = dataclasses.replace(updated[name], params={**updated[name].params, field: value})
    return updated


def serialise_terms(terms: TermTable) -> dict[str, dict[str, Any]]:
    """Return each term's kind, group, weight and parameters as JSON values."""
    return {
        name: {"kind": term.kind, "group": term.group, "weight": term.weight, "params": dict(term.params)}
        for name, term in terms.items()
    }
