"""Measured figures, and the Markdown tables that show them."""

from dataclasses import dataclass
from pathlib import Path

PROX_TOL = 1e-8
FIT_TOL = 1e-6


@dataclass(frozen=True)
class Figure:
    """A number, which is shown to three digits."""

    value: float
    unit: str = "x"

    def __str__(self) -> str:
        return _rounded(self.value) + self.unit


Cells = dict[str, str | Figure]


@dataclass(frozen=True)
class Row:
    """A line of a table, by column name, and the relative error that the answers' check found.

    The error is None if fastpath was stopped, or if the answer has no bound on its error.
    """

    work: str
    cells: Cells
    error: float | None
    tol: float

    @classmethod
    def unfinished(cls, work: str, limit: float) -> "Row":
        """The row of a fit that was stopped at the time limit."""
        return cls(work, {"fastpath": f"over {duration(limit)}"}, None, 0.0)

    @property
    def correct(self) -> bool:
        """Whether no answer failed its check. A NaN fails."""
        return self.error is None or abs(self.error) <= self.tol


class Table:
    """A Markdown table that is printed, and saved in `path`, a row at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: list[Row] = []
        self._header = ""

    def add(self, row: Row) -> None:
        """Show the row, under a new header if it brings new columns, and save the table."""
        self._rows.append(row)
        columns = list(dict.fromkeys(name for shown in self._rows for name in shown.cells))
        header = _line(["work", *columns, "error"]) + _line(["---"] + ["---:"] * (len(columns) + 1))
        lines = [_line(_texts(shown, columns)) for shown in self._rows]
        self._path.write_text(header + "".join(lines))
        print(lines[-1] if header == self._header else f"\n{header}{lines[-1]}", end="", flush=True)
        self._header = header


def time_ratio(seconds: float, peer: str, its_seconds: float) -> Cells:
    """The cells that compare fastpath's time with that of a peer."""
    return {
        "fastpath": duration(seconds),
        "peer": peer,
        "its time": duration(its_seconds),
        "times as long": Figure(seconds / its_seconds),
    }


def duration(seconds: float) -> str:
    """Three digits in a fitting unit."""
    size, unit = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "us")
    return f"{_rounded(seconds / size)} {unit}"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def _texts(row: Row, columns: list[str]) -> list[str]:
    error = "" if row.error is None else f"{row.error:.0e}"
    cells = (str(row.cells.get(name, "")) for name in columns)
    return [row.work, *cells, error if row.correct else f"**WRONG: {error}**"]


def _line(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |\n"
