"""Progress bars on standard error."""

import sys
from typing import Any

from tqdm.auto import tqdm

TERMINAL_INTERVAL, LOG_INTERVAL = 0.2, 15.0  # s between two updates


def make_progress_bar(**options: Any) -> tqdm:
    """Return a `tqdm` bar with `options`. In a log file it updates rarely."""
    return tqdm(mininterval=TERMINAL_INTERVAL if sys.stderr.isatty() else LOG_INTERVAL, **options)
