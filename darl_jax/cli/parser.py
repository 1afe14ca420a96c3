"""Parses the command line with tyro, and turns its errors into one line."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import tyro

import darl_jax
from darl_jax.cli.commands import COMMANDS, Command
from darl_jax.errors import InputError, resolve_choice

MARKERS: Any = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff, tyro.conf.UseAppendAction)


def parse_command(argv: Sequence[str]) -> Command:
    """Return the command that `argv` describes, or raise an `InputError`. `--help` raises `SystemExit`."""
    if not argv:
        raise InputError(f"name a command; choose from {', '.join(COMMANDS)}")
    if argv[0] in ("-h", "--help"):
        tyro.extras.subcommand_cli_from_dict(dict(COMMANDS), prog="darl", description=darl_jax.__doc__, args=["-h"])
    name, messages = resolve_choice("command", argv[0], COMMANDS), io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            command, unknown = tyro.cli(
                COMMANDS[name], prog=f"darl {name}", args=argv[1:], return_unknown_args=True, config=MARKERS
            )
    except SystemExit as error:
        if not error.code:
            raise
        raise InputError(f"{_flatten_message(messages.getvalue())}; see `darl {name} --help`") from None
    if unknown:
        flag = resolve_choice("argument", unknown[0].split("=")[0], _list_flags(command))
        raise InputError(f"write {unknown[0]} as {flag}")
    return command


def _flatten_message(message: str) -> str:
    """Remove tyro's colours, frame and footer."""
    words = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]", " ", message).partition("For full helptext")[0].split()
    return " ".join(words)


def _list_flags(arguments: Any) -> Iterator[str]:
    for field in dataclasses.fields(arguments):
        if dataclasses.is_dataclass(value := getattr(arguments, field.name)):
            yield from _list_flags(value)
        elif field.kw_only:
            yield f"--{field.name.replace('_', '-')}"
