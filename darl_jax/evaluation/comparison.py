"""Compares methods over seeds, with one threshold for all: the paper's two tables."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev
from typing import Any, NamedTuple

from darl_jax.evaluation.results import FEW_BEHAVIOURS, FIXED_THRESHOLDS, Evaluation
from darl_jax.evaluation.tables import format_markdown_table

FEW_STRATEGIES = f"strategies_from_{FEW_BEHAVIOURS}_behaviours"


class Measure(NamedTuple):
    title: str
    format_spec: str
    compute: Callable[[Evaluation], float]


MEASURES = {
    "coverage": Measure("coverage", ".0%", lambda e: e.coverage),
    "speed": Measure("speed, m/s", ".2f", lambda e: e.speed),
    "success": Measure("success", ".0%", lambda e: e.success),
    "strategies": Measure("strategies", ".1f", lambda e: e.mean_count()),
    FEW_STRATEGIES: Measure(
        f"strategies from {FEW_BEHAVIOURS} behaviours", ".1f", lambda e: e.mean_count(FEW_BEHAVIOURS)
    ),
}
OTHER_COUNTS = {
    f"strategies_at_threshold_{t}": Measure(f"at {t}", ".1f", partial(Evaluation.mean_count, threshold=t))
    for t in FIXED_THRESHOLDS
} | {
    "strategies_without_stride_frequency": Measure(
        "without stride frequency", ".1f", partial(Evaluation.mean_count, with_stride=False)
    )
}
# The paper's own figures, for the columns that are labelled as the paper's.
PAPER_TABLE_1 = {
    "baseline": {"flat": 1.0, "low_steps": 1.2, "high_steps": 1.1, "gaps": 1.3, "slopes": 1.4, "mixed": 1.2},
    "darl": {"flat": 3.2, "low_steps": 4.5, "high_steps": 5.8, "gaps": 5.2, "slopes": 4.8, "mixed": 4.7},
}
PAPER_TABLE_2 = {
    "baseline": {"coverage": 0.62, "speed": 1.15, "success": 0.58, "strategies": 1.2},
    "qd": {"coverage": 0.78, "speed": 0.92, "success": 0.71, "strategies": 3.8},
    "diversity": {"coverage": 0.73, "speed": 1.08, "success": 0.67, "strategies": 3.2},
    "darl": {"coverage": 0.87, "speed": 1.05, "success": 0.82, "strategies": 4.7},
}
METHOD_ORDER = tuple(PAPER_TABLE_2)


class RunResult(NamedTuple):
    """One run's evaluations, from its first to its final one."""

    method: str
    seed: int
    evaluations: list[Evaluation]


@dataclass(frozen=True)
class Comparison:
    threshold: float
    runs: dict[str, list[RunResult]]  # by method, in order of seed
    learned: dict[str, list[float]]  # the threshold that each of those runs ended with

    @classmethod
    def from_results(cls, results: Sequence[RunResult]) -> "Comparison":
        """The shared threshold is the largest that any run ended with, so no method's noise counts as variety."""
        threshold = max(result.evaluations[-1].threshold for result in results)
        runs: dict[str, list[RunResult]] = {}
        learned: dict[str, list[float]] = {}
        for method, seed, evaluations in sorted(results, key=lambda o: (METHOD_ORDER.index(o.method), o.seed)):
            recounted = [dataclasses.replace(evaluation, threshold=threshold) for evaluation in evaluations]
            runs.setdefault(method, []).append(RunResult(method, seed, recounted))
            learned.setdefault(method, []).append(evaluations[-1].threshold)
        return cls(threshold, runs, learned)

    def get_final_evaluations(self, method: str) -> list[Evaluation]:
        """Return the last evaluation of each of the method's runs, in order of seed."""
        return [run.evaluations[-1] for run in self.runs[method]]

    def to_dict(self) -> dict[str, Any]:
        """By method: each measure's mean over seeds, its standard deviation, and every seed's value."""

        def summarise(method: str) -> dict[str, Any]:
            final_evaluations = self.get_final_evaluations(method)
            values = {
                name: list(map(measure.compute, final_evaluations))
                for name, measure in (MEASURES | OTHER_COUNTS).items()
            }
            values["learned_threshold"] = self.learned[method]
            return {
                "seeds": [run.seed for run in self.runs[method]],
                "env_steps": final_evaluations[0].env_steps,
                "threshold": self.threshold,
                **{name: fmean(seeds) for name, seeds in values.items()},
                "standard_deviation": {name: stdev(seeds) if seeds[1:] else None for name, seeds in values.items()},
                "by_seed": values | {"strategies_by_terrain": [final.counts() for final in final_evaluations]},
            }

        return {method: summarise(method) for method in self.runs}

    def __str__(self) -> str:
        """The tables, in Markdown."""
        steps = self.get_final_evaluations(next(iter(self.runs)))[0].env_steps
        seeds = "; ".join(f"`{m}` {', '.join(str(run.seed) for run in runs)}" for m, runs in self.runs.items())
        note = (
            f"Each run took {steps:,} env steps, and the threshold is {self.threshold:.2f}. A cell gives the mean ± "
            f"the standard deviation over seeds, then each seed's value. Seeds: {seeds}."
        )
        tables = {
            "Table 1: strategies per terrain": self._format_table_1(),
            "Table 2: the methods": self._format_table_2(),
            "Table 2's strategies, counted in other ways": self._format_other_counts(),
        }
        return "\n\n".join([note, *(f"**{title}**\n\n{table}" for title, table in tables.items())]) + "\n"

    def _format_table_1(self) -> str:
        counts = {method: [final.counts() for final in self.get_final_evaluations(method)] for method in self.runs}
        rows = [
            [f"`{terrain}`"]
            + [_format_cell([count[terrain] for count in seeds], ".1f") for seeds in counts.values()]
            + [str(column.get(terrain, "")) for column in PAPER_TABLE_1.values()]
            for terrain in next(iter(counts.values()))[0]
        ]
        return format_markdown_table(
            ["terrain", *(f"`{m}`" for m in counts), "the paper's baseline", "the paper's DARL"], rows
        )

    def _format_table_2(self) -> str:
        rows = []
        for method in self.runs:
            paper = PAPER_TABLE_2[method]
            rows.append(self._format_row(method, MEASURES))
            rows.append(
                ["the paper's", *(format(paper[n], m.format_spec) if n in paper else "" for n, m in MEASURES.items())]
            )
        return format_markdown_table(["method", *(measure.title for measure in MEASURES.values())], rows)

    def _format_other_counts(self) -> str:
        rows = [
            [*self._format_row(method, OTHER_COUNTS), _format_cell(self.learned[method], ".2f")] for method in self.runs
        ]
        return format_markdown_table(
            ["method", *(m.title for m in OTHER_COUNTS.values()), "the threshold that it learned"], rows
        )

    def _format_row(self, method: str, measures: dict[str, Measure]) -> list[str]:
        return [
            f"`{method}`",
            *(
                _format_cell(list(map(m.compute, self.get_final_evaluations(method))), m.format_spec)
                for m in measures.values()
            ),
        ]


def _format_cell(values: Sequence[float], format_spec: str) -> str:
    each = ", ".join(format(value, format_spec) for value in values)
    return f"{fmean(values):{format_spec}} ± {stdev(values):{format_spec}} ({each})" if values[1:] else each
