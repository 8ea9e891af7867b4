"""The path penalties' proxes and values against Clarabel, LEMON and OR-Tools."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpath import DAG, PathPenalty
from fastpath._shared.arrays import Floats
from validation import datasets
from validation.bench import flow_peers
from validation.bench.conic_peers import clarabel_psi_prox
from validation.bench.options import Options
from validation.bench.path_checks import PEER_SLACK, PathChecker
from validation.bench.report import PROX_TOL, Cells, Figure, Row, duration
from validation.bench.timing import Timed, best_time, fastest

GAMMA = 4
FLOW_PEERS = "LEMON or OR-Tools"


class Level(NamedTuple):
    """The alphas that leave a share of non-zeros on a scale-free graph."""

    share: str
    psi_alpha: float
    phi_alpha: float

    def alpha(self, convex: bool) -> float:
        return self.psi_alpha if convex else self.phi_alpha


LEVELS = (
    Level("1%", 1.281, 1.351),
    Level("10%", 0.959, 0.714),
    Level("50%", 0.491, 0.175),
)


class PeerRuns(NamedTuple):
    """A peer's times on the whole graph and on the screened one, and its optimum."""

    whole_seconds: float
    screened_seconds: float
    optimum: float

    @classmethod
    def agreeing(cls, whole: Timed[float], screened: Timed[float]) -> "PeerRuns":
        if abs(screened.answer - whole.answer) > PEER_SLACK * whole.answer:
            raise RuntimeError(f"The screen moved the optimum {whole.answer} to {screened.answer}.")
        return cls(whole.seconds, screened.seconds, whole.answer)


def signal(dag: DAG) -> Floats:
    """The standard normal input of every prox on a large graph."""
    return np.random.default_rng(0).standard_normal(dag.n_nodes)


def penalty_name(convex: bool) -> str:
    """Mairal & Yu's name for the penalty."""
    return "psi" if convex else "phi"


def prox_on_patches(convex: bool, _: Options) -> Iterator[Row]:
    """2,000 image patches in one call, against the sum of the peer's 2,000 solve times."""
    gamma, alpha = (1, 24.0) if convex else (4, 1000.0)
    dag, patches = DAG.grid(10, 10), datasets.noisy_patches()
    checker, penalty = PathChecker(dag, gamma), PathPenalty(dag, gamma, convex)
    seconds, answers = best_time(lambda: penalty.prox(patches, alpha))
    peers = [_peer_prox(checker, u, alpha, convex, flow_peers.lemon) for u in patches]
    errors = [
        checker.prox_error(u, w, alpha, convex, peer.optimum)
        for u, w, peer in zip(patches, answers, peers, strict=True)
    ]
    n = len(patches)
    # One long graph of all the patches, so that the floor does not count 2,000 Python calls.
    copies = (dag.edges + dag.n_nodes * np.arange(n)[:, None, None]).reshape(-1, 2)
    floor = PathChecker(DAG.from_edges(copies), gamma).floor_seconds(patches.ravel())
    yield _speed_up(
        f"{penalty_name(convex)} prox, a patch",
        Timed(seconds / n, float(np.max(errors))),
        "Clarabel" if convex else "LEMON",
        PeerRuns(*np.mean(peers, axis=0)),
        floor / n,
    )


def prox_on_scale_free(convex: bool, _: Options) -> Iterator[Row]:
    """One prox on 7,910 nodes, at three shares of non-zeros."""
    dag = datasets.scale_free_dag()
    u, checker, penalty = signal(dag), PathChecker(dag, GAMMA), PathPenalty(dag, GAMMA, convex)
    for level in LEVELS:
        alpha = level.alpha(convex)
        seconds, w = best_time(partial(penalty.prox, u, alpha))
        peer = _peer_prox(checker, u, alpha, convex, flow_peers.faster_solver, repeat=True)
        yield _speed_up(
            f"{penalty_name(convex)} prox, scale-free, {level.share} non-zero",
            Timed(seconds, checker.prox_error(u, w, alpha, convex, peer.optimum)),
            "Clarabel" if convex else FLOW_PEERS,
            peer,
            checker.floor_seconds(u),
        )


def psi_value(_: Options) -> Iterator[Row]:
    """psi of the largest tenth of a signal, and of all of it."""
    dag = datasets.scale_free_dag()
    u, checker, penalty = signal(dag), PathChecker(dag, GAMMA), PathPenalty(dag, GAMMA)
    largest = np.abs(u) > np.quantile(np.abs(u), 0.9)
    for share, w in [("10%", u * largest), ("100%", u)]:
        seconds, value = best_time(partial(penalty.value, w))
        part, kept = checker.screen(np.where(w != 0, np.inf, 0.0))
        whole = flow_peers.psi_value(dag, GAMMA, w, flow_peers.faster_solver)
        screened = flow_peers.psi_value(part, GAMMA, w[kept], flow_peers.faster_solver)
        peer = PeerRuns.agreeing(whole, screened)
        yield _speed_up(
            f"psi value, scale-free, {share} non-zero",
            Timed(seconds, value / peer.optimum - 1),
            FLOW_PEERS,
            peer,
            checker.floor_seconds(u),
        )


def _peer_prox(
    checker: PathChecker,
    u: Floats,
    alpha: float,
    convex: bool,
    flow_solver: flow_peers.FlowSolver,
    repeat: bool = False,
) -> PeerRuns:
    def solve(dag: DAG, u: Floats) -> Timed[float]:
        if not convex:
            return flow_peers.phi_prox(dag, checker.gamma, u, alpha, flow_solver)
        run = partial(clarabel_psi_prox, dag, checker.gamma, u, alpha, PROX_TOL)
        return fastest(run) if repeat else run()

    part, kept = checker.screen(np.abs(u) / alpha if convex else u**2 / (2 * alpha))
    seconds, inside = solve(part, u[kept])
    screened = Timed(seconds, inside + 0.5 * float(np.sum(u[~kept] ** 2)))
    return PeerRuns.agreeing(solve(checker.dag, u), screened)


def _speed_up(work: str, ours: Timed[float], name: str, peer: PeerRuns, floor: float) -> Row:
    """`ours` holds the error. A peer pays two passes for the screen, and may decline it."""
    screened = min(peer.screened_seconds + 2 * floor, peer.whole_seconds)
    cells: Cells = {
        "fastpath": duration(ours.seconds),
        "passes": Figure(ours.seconds / floor, ""),
        "peer": name,
        "faster by, peer screened": Figure(screened / ours.seconds),
        "peer on the whole graph": Figure(peer.whole_seconds / ours.seconds),
    }
    return Row(work, cells, ours.answer, PROX_TOL)
