"""Rewrites the generated tables of docs/results.md and docs/task.md, and the summary in experiments/results."""

import functools
import json
import re
from pathlib import Path
from statistics import fmean

from darl_jax.adaptation.adapt import ROLES
from darl_jax.api.reproduce import compare, read_comparison
from darl_jax.config.settings import TERRAIN_NAMES
from darl_jax.env.terms import TERMS
from darl_jax.evaluation.comparison import MEASURES
from darl_jax.evaluation.counting import MIN_THRESHOLD
from darl_jax.evaluation.names import NAMES
from darl_jax.evaluation.results import FEW_BEHAVIOURS, Evaluation
from darl_jax.evaluation.tables import format_markdown_table
from darl_jax.terrain.terrains import PAPER_TERRAINS

RESULTS = Path(__file__).parent / "results"
PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("results.md", "task.md")]
TERM_KINDS = ("reward", "termination", "reset", "signal")


def methods() -> str:
    return str(read_comparison(RESULTS)).strip()


def lowest() -> str:
    comparison = read_comparison(RESULTS)

    def counts(method: str) -> list[float]:
        finals = comparison.get_final_evaluations(method)
        by_terrain = [fmean(final.counts(MIN_THRESHOLD)[terrain] for final in finals) for terrain in PAPER_TERRAINS]
        return [*by_terrain, fmean(final.mean_count(FEW_BEHAVIOURS, MIN_THRESHOLD) for final in finals)]

    titles = [*(f"`{terrain}`" for terrain in PAPER_TERRAINS), f"their mean, from {FEW_BEHAVIOURS} behaviours"]
    rows = [[f"`{method}`", *(f"{count:.1f}" for count in counts(method))] for method in comparison.runs]
    return format_markdown_table([f"strategies at {MIN_THRESHOLD}", *titles], rows)


def names() -> str:
    def earned(evaluation: Evaluation) -> list[str]:
        rows = [row for row in evaluation.named() if row["success"] >= 0.5]
        on_flat = {row["name"] for row in rows if row["obstacle"] == "flat"}
        on_obstacles = {row["name"] for row in rows if row["obstacle"] != "flat"}
        return [", ".join(name for name in NAMES if name in found) for found in (on_flat, on_obstacles)]

    runs = [run for runs in read_comparison(RESULTS).runs.values() for run in runs]
    rows = [[f"`{run.method}`", str(run.seed), *earned(run.evaluations[-1])] for run in runs]
    return format_markdown_table(["method", "seed", "names on `flat`", "names on obstacles"], rows)


def tuning() -> str:
    rows = [
        [
            f"`{path.stem}`",
            f"{evaluation.env_steps / 1e6:.0f}M",
            *(format(m.compute(evaluation), m.format_spec) for m in MEASURES.values()),
        ]
        for path in sorted((RESULTS / "tuning").glob("*.json"), key=lambda path: path.stem)
        for evaluation in map(Evaluation.from_dict, json.loads(path.read_bytes())["evaluations"])
    ]
    return format_markdown_table(["run", "steps", *(measure.title for measure in MEASURES.values())], rows)


def weights() -> str:
    paths = sorted((RESULTS / "weights").glob("*.json"), key=lambda path: path.stem)
    runs = {path.stem: Evaluation.from_dict(json.loads(path.read_bytes())) for path in paths}
    rows = [
        [f"`{name}`", f"{run.success:.0%}", f"{run.mean_count(threshold=MIN_THRESHOLD):.1f}", f"{run.threshold:.2f}"]
        for name, run in runs.items()
    ]
    return format_markdown_table(
        ["terrain and weight", "success", f"strategies at {MIN_THRESHOLD}", "learned threshold"], rows
    )


def encoders() -> str:
    runs = {name: run["success"] for name, run in json.loads((RESULTS / "encoders.json").read_bytes()).items()}
    rows = [
        [f"`{terrain}`"] + [", ".join(f"{share:.0%}" for share in run[terrain].values()) for run in runs.values()]
        for terrain in runs["mlp"]
        if terrain in TERRAIN_NAMES
    ]
    # Free boxes are the same at every difficulty.
    rows += [
        [f"`{terrain}`, unseen"] + [f"{fmean(run[terrain].values()):.0%}" for run in runs.values()]
        for terrain in runs["mlp"]
        if terrain not in TERRAIN_NAMES
    ]
    return format_markdown_table(["success on easy, medium, hard", *(f"`{name}`" for name in runs)], rows)


def adaptation() -> str:
    results = json.loads((RESULTS / "adaptation.json").read_bytes())
    means = results["mean_success"]
    rows = [
        [f"`{case['terrain']}`", f"`{case['damage']}`", *(f"{case['success'][role]:.0%}" for role in means)]
        for case in results["cases"]
    ]
    header = ["course", "damage", *(ROLES[role] for role in means)]
    return format_markdown_table(header, [*rows, ["mean", "", *(f"{mean:.0%}" for mean in means.values())]])


def format_term_table(kind: str) -> str:
    rows = [
        [
            f"`{name}`",
            term.group,
            "" if kind == "signal" else f"{term.weight:g}",
            term.description,
            ", ".join(f"`{key}` {value:g}" for key, value in term.params.items()),
        ]
        for name, term in TERMS.items()
        if term.kind == kind
    ]
    return format_markdown_table(["name", "group", "weight", "value", "parameters"], rows)


def fill_tables(page: str) -> str:
    """`page`, with each table put between its `<!-- NAME -->` and `<!-- end -->`."""
    tables: dict = {table.__name__: table for table in (methods, lowest, names, tuning, weights, encoders, adaptation)}
    tables |= {kind: functools.partial(format_term_table, kind) for kind in TERM_KINDS}
    return re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->",
        lambda block: f"<!-- {block[1]} -->\n\n{tables[block[1]]()}\n\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    compare(RESULTS)
    for path in PAGES:
        path.write_text(fill_tables(path.read_text("utf-8")), "utf-8")
