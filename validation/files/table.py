"""CSV files with a header, and errors that name the file, the line and the cause."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from formulations.names import check_distinct, positions
from formulations.program import Floats

MISSING = ("", "na", "nan", "null", "none", "n/a", "#n/a")
TRUTH = {"true": 1.0, "false": 0.0}


class Table:
    """The cells of a file, as text without surrounding spaces. Empty lines are skipped."""

    def __init__(self, path: Path, delimiter: str) -> None:
        self.path = path
        try:
            with path.open(newline="", encoding="utf-8-sig") as file:
                reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
                rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
        except OSError as error:
            raise self.error(error.strerror or "it cannot be read") from error
        except UnicodeDecodeError as error:
            raise self.error("it is not text in UTF-8; save it as CSV in that encoding") from error
        except csv.Error as error:
            raise self.error(f"line {reader.line_num} is not CSV: {error}") from error
        if len(rows) < 2:
            raise self.error("it needs a header and at least one row")
        (_, *self.lines), (header, *self.rows) = zip(*rows, strict=True)
        self.header = [_name(name) for name in header]
        if len(header) == 1:
            raise self.error(
                f"its header {header[0][:40]!r} has no {delimiter!r}; the first line must name two "
                "or more columns, and another separator needs --delimiter"
            )
        for line, row in zip(self.lines, self.rows, strict=True):
            if len(row) != len(header):
                raise self.error(
                    f"line {line} has {len(row)} cells, but the header has {len(header)}"
                )
        for j in range(1, len(header)):  # R and pandas write the names of rows in the first.
            if not self.header[j] and any(row[j].strip() for row in self.rows):
                raise self.error(f"column {j + 1} has no name; the header must be the first line")
        if twice := [name for name, count in Counter(self.header).items() if name and count > 1]:
            raise self.error(f"two columns are named {twice[0]!r}; is the header missing?")

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}: {cause.rstrip('.')}" + "." * (not cause.endswith("?")))

    def find(
        self, what: str, labels: Sequence[str], names: Sequence[str], spare: bool
    ) -> list[int]:
        """Where each name is among some labels of this file."""
        try:
            return positions(what, labels, names, spare=spare).tolist()
        except ValueError as error:
            raise self.error(str(error)) from error

    def columns(self, names: Sequence[str]) -> list[int]:
        """Where the columns of these names are."""
        labels = [name or f"unnamed {k}" for k, name in enumerate(self.header)]
        return self.find("its columns", labels, names, spare=True)

    def labels(self, column: int) -> list[str]:
        """A column of names, none of which is missing or looks like another."""
        labels, name = [_name(row[column]) for row in self.rows], self.header[column]
        for line, label in zip(self.lines, labels, strict=True):
            if label.casefold() in MISSING:
                raise self.error(f"line {line} has a missing value, {label!r}, in column {name!r}")
        try:
            check_distinct(f"the labels in column {name!r}", list(dict.fromkeys(labels)))
        except ValueError as error:
            raise self.error(str(error)) from error
        return labels

    def numbers(self, columns: Sequence[int]) -> Floats:
        """Some columns of finite numbers. TRUE and FALSE are 1 and 0."""
        values = np.empty((len(self.rows), len(columns)))
        for k, row in enumerate(self.rows):
            try:
                values[k] = [float(row[j]) for j in columns]
            except ValueError:
                values[k] = [_number(row[j]) for j in columns]
        if not np.isfinite(values).all():
            k, j = np.argwhere(~np.isfinite(values))[0]
            text, name = self.rows[k][columns[j]], self.header[columns[j]]
            hint = "; write numbers with a point and no comma" * bool(re.search(r"\d,\d", text))
            raise self.error(
                f"line {self.lines[k]} has {text!r} in column {name!r}, which is not a finite "
                f"number{hint}"
            )
        return values


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return TRUTH.get(text.strip().casefold(), np.nan)
