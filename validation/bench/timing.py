"""Clocks and memory. One thread is timed by its CPU time, which other programs disturb least."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

Answer = TypeVar("Answer")

SECONDS_OF_REPEATS = 0.5
SECONDS_OF_ONE_RUN = 3  # A shorter run is repeated at least once: the first fills the caches.


class Timed(NamedTuple, Generic[Answer]):
    """An answer, and the seconds that it took."""

    seconds: float
    answer: Answer


def once(call: Callable[[], Answer]) -> Timed[Answer]:
    """Time one call."""
    start = time.process_time()
    answer = call()
    return Timed(time.process_time() - start, answer)


def fastest(run: Callable[[], Timed[Answer]]) -> Timed[Answer]:
    """Repeat a run that times itself for half a second, and keep the fastest."""
    deadline = time.process_time() + SECONDS_OF_REPEATS
    best = run()
    is_due = best.seconds < SECONDS_OF_ONE_RUN
    while is_due:
        best = min(best, run(), key=lambda timed: timed.seconds)
        is_due = time.process_time() < deadline
    return best


def best_time(call: Callable[[], Answer]) -> Timed[Answer]:
    """The fastest of repeated calls, after one that compiles or loads the kernels."""
    call()
    return fastest(lambda: once(call))


def within(limit: float, call: Callable[[], Answer]) -> Timed[Answer] | None:
    """The fastest of repeated calls, or None if a call takes over `limit` seconds.

    They run in a fork, which shares the data and can be stopped even inside compiled code.
    """

    def limited() -> Timed[Answer]:
        signal.setitimer(signal.ITIMER_PROF, limit)  # By default its signal ends the process.
        timed = once(call)
        signal.setitimer(signal.ITIMER_PROF, 0)
        return timed

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(fastest(limited))
    )
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGPROF:
            raise RuntimeError(f"A timed call failed with exit code {child.exitcode}.") from None
        return None
    finally:
        child.join()


def in_fresh_process(function: Callable[..., Answer], *arguments: Any) -> Answer:
    """Call a function in a new interpreter on one thread, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_on_one_thread, function, *arguments).result()


def peak_bytes() -> int:
    """The most memory that this process has held so far."""
    if sys.platform == "linux":  # Where getrusage would include the parent's peak.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _on_one_thread(function: Callable[..., Answer], *arguments: Any) -> Answer:
    with threadpool_limits(1):
        return function(*arguments)
