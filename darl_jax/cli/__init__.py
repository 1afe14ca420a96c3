"""The `darl` command."""

import logging
import signal
import sys
from collections.abc import Sequence

from darl_jax.cli.parser import parse_command
from darl_jax.errors import InputError, Interrupted, TrainingError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's arguments, and return the exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("darl_jax").setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs a traceback for errors that it also raises
    try:
        parse_command(sys.argv[1:] if argv is None else argv).execute()
    except (InputError, TrainingError, OSError) as error:
        print(f"darl: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | NotADirectoryError | PermissionError) else 1
    except KeyboardInterrupt as interrupt:
        print(f"\n{str(interrupt) or 'Stopped.'}", file=sys.stderr)
        return 128 + (interrupt.signal if isinstance(interrupt, Interrupted) else signal.SIGINT)
    return 0
