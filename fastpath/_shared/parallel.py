"""The parallel map behind every `n_jobs`, and the bar behind every `verbose`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Job = TypeVar("Job")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    n_jobs: int | None,
    verbose: int = 0,
    label: str = "",
    prefer: Literal["threads", "processes"] = "threads",
) -> Iterator[Result]:
    """Yield `function(job)` in order, on joblib's current backend.

    Workers may be other processes, so `function` returns what went wrong instead of warning.
    """
    is_lazy = get_active_backend(prefer=prefer)[0].supports_return_generator
    run = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator" if is_lazy else "list")
    yield from progress(run(delayed(function)(job) for job in jobs), len(jobs), verbose, label)


def progress(items: Iterable[Result], total: int, verbose: int, label: str) -> Iterable[Result]:
    """Show a bar as the items are consumed, if `verbose`."""
    if not verbose:
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, desc=label)
