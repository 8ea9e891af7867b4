"""Saying, in the user's names, how an answer differs from a better one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from formulations.program import Floats
from validation.verification.longest_paths import Network
from validation.verification.pairs import Pairs
from validation.verification.penalty import cheapest_cover

NEGLIGIBLE = 1e-4  # Other software's zeros may be this share of the largest effect.
MOST_NAMES = 5


def of_features(
    network: Network, names: Sequence[Any], units: Floats, found: Floats, wanted: Floats
) -> Iterator[str]:
    """Name the path that should enter and the features that should leave, given both demands."""
    floor = NEGLIGIBLE * max(np.max(found * units), np.max(wanted * units))
    missing = (found * units <= floor) & (wanted * units > floor) & (found < wanted / 2)
    if missing.any():
        paths = [list(path) for path, _ in cheapest_cover(network, wanted)]
        path = max(paths, key=lambda path: np.sum((missing * wanted * units)[path]))
        absent = [names[node] for node in path if missing[node]]
        if len(path) == 1:
            yield f"The feature {absent[0]!r} should enter."
        else:
            route = " -> ".join(repr(names[node]) for node in path)
            yield f"The path {route} should enter: it has zero at {listing(absent)}."
        missing[path] = False
    if missing.any():
        yield f"These should enter too: {_largest(names, missing * wanted * units)}."
    if (surplus := (wanted == 0) & (found * units > floor)).any():
        yield f"These should be zero: {_largest(names, surplus * found * units)}."


def of_tasks(pairs: Pairs, names: Sequence[Any], found: Floats, wanted: Floats) -> Iterator[str]:
    """Name the tasks that should fuse and those that should part, given their effects."""
    are, should_be = pairs.distances(found), pairs.distances(wanted)
    floor = NEGLIGIBLE * max(are.max(initial=0), should_be.max(initial=0))
    for verb, wrong, sizes in (
        ("fuse", (should_be == 0) & (are > floor), are),
        ("part", (are <= floor) & (should_be > floor) & (are < should_be / 2), should_be),
    ):
        if wrong.any():
            worst = np.argmax(wrong * sizes)
            first, second = names[pairs.first[worst]], names[pairs.second[worst]]
            others = f", and so should {wrong.sum() - 1:,} more pair(s)" * bool(wrong.sum() > 1)
            yield f"The tasks {first!r} and {second!r} should {verb}{others}."


def of_rounding(found: Floats, wanted: Floats) -> Iterator[str]:
    """Say so if the coefficients are the better ones, printed to a few digits."""
    largest = np.abs(found).max()
    exponents = np.floor(np.log10(np.where(found != 0, np.abs(found), largest or 1.0)))
    for digits in range(1, 10) if largest else ():
        for what, unit in ("decimals", 10.0**-digits), ("digits", 10 ** (exponents + 1 - digits)):
            is_printed = np.allclose(found / unit, np.round(found / unit), rtol=1e-12, atol=0)
            if is_printed and np.all(np.abs(found - wanted) <= unit):
                yield (
                    f"The coefficients are the optimal ones rounded to {digits} {what}, which "
                    "costs more than tol. Give more digits, or raise tol."
                )
                return


def listing(names: Sequence[Any]) -> str:
    """A few names, and how many more there are."""
    more = f" and {len(names) - MOST_NAMES:,} more" * (len(names) > MOST_NAMES)
    return ", ".join(map(repr, names[:MOST_NAMES])) + more


def _largest(names: Sequence[Any], sizes: Floats) -> str:
    return listing([names[j] for j in np.argsort(-sizes)[: np.count_nonzero(sizes)]])
