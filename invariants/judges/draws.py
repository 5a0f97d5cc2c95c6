"""Judge whether ranks, workers or epochs share their random draws."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..contract.terms import Contract
from ..runtime.passes import show
from ..trace.model import Numbers, Pass, Trace
from .verdicts import Answer, Skipped, Violation, judge
from .wording import in_epoch, rows_text

# Two sequences of 16 draws with 8 different rows agree with a chance of 2e-11, whatever the rows' odds.
DRAWS, DISTINCT = 16, 8
PICKS, CHANGES = 60, 10  # of source, at the start of a worker's share
_PLACES = {"workers": "worker", "ranks": "of.rank", "epochs": "of.epoch"}
ROWS_LOOKED_AT = 4096  # for distinct ones, so that a long pass is not sorted


@judge(
    "independent-draws",
    why="ranks or workers that draw alike train on copies, so most of the compute is wasted",
    fix="All of them seed one generator alike and keep every draw. Mix the rank and the worker into the "
    "seed, or draw once and take a share.",
)
def independent_draws(trace: Trace, contract: Contract) -> Answer:
    """Ranks, and workers, do not yield the same draws as each other, whatever `coverage` is. The workers of
    a mixture do not pick their sources in step. A transform's randomness is not cloned across workers, ranks
    or epochs."""
    answers = [answer for ranks in trace.epochs() for answer in _of_epoch(trace, ranks, contract)]
    if not isinstance(cloned := cloned_randomness(trace), Skipped):
        answers.append(cloned)
    if answers:
        return next(filter(None, answers), None)
    if contract.repeats.value > 1:
        return Skipped(contract.repeats.because)
    if trace.world_size == 1 and all(one.n_workers < 2 for one in trace.passes):
        return Skipped("it ran on one rank, with one worker at most")
    return Skipped("its passes are too short to tell shared draws from chance")


class _Step(NamedTuple):
    of: Pass
    worker: int
    rows: bytes


def cloned_randomness(trace: Trace) -> Answer:
    """Find equal random draws for different rows. A row may rightly have a seed of its own."""
    by_draws: dict[tuple[int, int], list[_Step]] = {}
    for one in trace.passes:
        if one.draws is not None:
            workers = one.worker_of_steps()
            for step in np.flatnonzero(one.draws).tolist():
                made = _Step(one, int(workers[step]), one.part(step, step + 1).rows.tobytes())
                by_draws.setdefault((one.run, int(one.draws[step])), []).append(made)
    if (n_steps := sum(map(len, by_draws.values()))) < 2:
        return Skipped("no two workers, ranks or epochs drew random numbers for their rows")
    clones = [steps for steps in by_draws.values() if len({clone.rows for clone in steps}) > 1]
    if not clones:
        return None
    first, *others = clones[0]
    second = next(clone for clone in others if clone.rows != first.rows)
    places = {name: attrgetter(path) for name, path in _PLACES.items()}
    across = [name for name, place in places.items() if any(len(set(map(place, c))) > 1 for c in clones)]
    n_copies = sum(len(steps) - 1 for steps in clones)
    return Violation(
        f"randomness is cloned across {' and '.join(across) or 'steps'}: {_whose(trace, first)} and "
        f"{_whose(trace, second)} draw the same numbers for different rows",
        (first.of, second.of),
        "transform",
        damage=f"{n_copies / n_steps:.0%} of the random numbers are copies",
        share=n_copies / n_steps,
        limits={"across": across},
    )


def _whose(trace: Trace, step: _Step) -> str:
    worker = [f"worker {step.worker}"] if step.of.n_workers > 1 else []
    rank = [f"rank {step.of.rank}"] if trace.world_size > 1 else []
    return " of ".join([*worker, *rank, f"epoch {step.of.epoch}"])


def _of_epoch(trace: Trace, ranks: list[Pass], contract: Contract) -> Iterator[Violation | None]:
    """Give an answer for each clause that could be judged."""
    first = ranks[0]
    # A lone step may be a copy of another rank's, as padding.
    if contract.repeats.value > 1 or min(rank.steps for rank in ranks) < 2 or not _is_telling(first.rows):
        return
    if ranks[1:]:
        pair = _alike([rank.rows for rank in ranks])
        yield pair and Violation(
            f"{in_epoch(first)}ranks {ranks[pair[0]].rank} and {ranks[pair[1]].rank} both yield "
            + rows_text(trace, ranks[pair[0]].rows),
            (ranks[pair[0]], ranks[pair[1]]),
            "ranks",
        )
    if first.n_workers > 1:
        shares = [first.rows_of_worker(worker) for worker in range(first.n_workers)]
        pair = _alike(shares)
        yield pair and Violation(
            f"{in_epoch(first)}workers {pair[0]} and {pair[1]} both yield "
            + rows_text(trace, shares[pair[0]]),
            (first,),
            "workers",
            limits={"workers": pair},
        )
        if trace.sources and contract.shares.value == "by chance":
            yield _sources_in_step(trace.sources, first, shares)


def _is_telling(rows: Numbers) -> bool:
    return len(rows) >= DRAWS and len(np.unique(rows[:ROWS_LOOKED_AT])) >= DISTINCT


def _alike(shares: list[Numbers]) -> tuple[int, int] | None:
    by_start: dict[bytes, list[int]] = {}
    for number, rows in enumerate(shares):
        by_start.setdefault(rows[:DRAWS].astype(np.int64).tobytes(), []).append(number)
    for group in by_start.values():
        for one, other in combinations(group, 2):
            common = min(len(shares[one]), len(shares[other]))
            start = shares[one][:common]
            if _is_telling(start) and np.array_equal(start, shares[other][:common]):
                return one, other
    return None


def _sources_in_step(sources: Sequence[int], one: Pass, shares: list[Numbers]) -> Violation | None:
    """Find workers that pick sources alike. Only the start counts, since turns shift later."""
    first, second = (np.searchsorted(np.cumsum(sources), rows[:PICKS], side="right") for rows in shares[:2])
    common = min(len(first), len(second)) * 3 // 4
    n_changes = np.count_nonzero(np.diff(first[:common]))
    if n_changes < CHANGES or not np.array_equal(first[:common], second[:common]):
        return None
    message = f"workers 0 and 1 both pick the sources {show(first.tolist())}"
    return Violation(message, (one,), "sources", limits={"picks": common})
