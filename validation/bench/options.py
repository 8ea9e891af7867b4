"""What the command line tells every benchmark."""

from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    """`limit` is the CPU seconds after which a long fit is stopped. `alone` skips the peers."""

    data: Path | None
    output: Path
    limit: float
    alone: bool
