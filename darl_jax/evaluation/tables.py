"""Tables: in plain text, which stays whole in a log file or a narrow terminal, and in Markdown."""

from collections.abc import Sequence

from darl_jax.evaluation.candidate import Candidate


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` under `header` as aligned plain text."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def format_markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` under `header` as Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def format_strategy_table(strategies: Sequence[Candidate]) -> str:
    """Return one line of text per strategy."""
    if not strategies:
        return "No strategy succeeds in half of its episodes yet. Train for longer with `darl resume`."
    header = [
        "id",
        "name",
        "obstacle",
        "difficulty",
        "success",
        "m/s",
        "feet",
        "hands",
        "knees",
        "torso sym air stride",
    ]
    rows = []
    for c in strategies:
        percentages = [f"{100 * value:3.0f}" for value in c.descriptor]
        groups = [" ".join(percentages[i : i + 2]) for i in (0, 2, 4)] + ["{:>5} {} {} {:>6}".format(*percentages[6:])]
        rows.append([c.id, c.name, c.obstacle, c.difficulty, f"{c.success:.0%}", f"{c.speed:.2f}", *groups])
    return "Strategies, with their descriptors × 100 (left, right)\n" + format_table(header, rows)


def format_scenario_table(scenarios: dict[str, dict[str, float]], counts: dict[str, float]) -> str:
    """Return one line of text per terrain: the success at each difficulty, and its strategy count."""
    difficulties = next(iter(scenarios.values()))
    rows = [[name, *(f"{s:.0%}" for s in row.values()), f"{counts[name]:.3g}"] for name, row in scenarios.items()]
    return "The agent's success, and strategies counted\n" + format_table(
        ["terrain", *difficulties, "strategies"], rows
    )


def format_failure_table(failures: dict[str, dict[str, dict[str, float]]]) -> str:
    """Return one line of text per scenario in which the agent failed, or "" if there is none."""
    rows = [
        [terrain, difficulty, ", ".join(f"{cause} {fraction:.0%}" for cause, fraction in causes.items())]
        for terrain, by_difficulty in failures.items()
        for difficulty, causes in by_difficulty.items()
        if causes
    ]
    return "Why the agent failed\n" + format_table(["terrain", "difficulty", "causes"], rows) if rows else ""
