"""Handing two runs that should have seen the same data to `reproducible`."""

from collections.abc import Iterator
from dataclasses import replace

from ...contract.terms import Contract
from ...judges.repeating import reproducible
from ...judges.verdicts import Answer, Violation
from ...judges.wording import steps_text
from ...trace.model import Pass, Trace
from .feeds import Fit
from .recordings import RecordedPass, Run
from .rows import rows_of

_CAUSE = (
    "Some generator is unseeded, or is seeded after the data was split or shuffled; "
    "or rows are listed in the order of a set, or of a folder."
)


def judge_repeat(first: Fit, second: Fit, earlier: Run, run: Run) -> Iterator[Answer]:
    rows = rows_of([*first.passes, *second.passes], replace(run, subsets=earlier.subsets | run.subsets))
    trace = rows.trace([*rows.of_epochs(first.epochs).passes, *rows.of_epochs(second.epochs, run=1).passes])
    answer = reproducible(trace, Contract())
    if not isinstance(answer, Violation):
        yield answer
        if first.epochs[0][0].is_training and first.facts.workers == second.facts.workers:
            yield from _same_draws(first, second)
        return
    step, (one, other) = answer.limits["step"], answer.passes
    batches = (steps_text(trace, each.part(step, step + 1))[1:-1] or "nothing" for each in (other, one))
    yield replace(
        answer,
        message=f"{_where(one, step)}: this run got {next(batches)}, and the other {next(batches)}",
        damage="the runs cannot be compared from there on",
        share=1,
        cause=_CAUSE,
    )


def _where(one: Pass, step: int) -> str:
    return f"the runs first differ at step {step:,} of epoch {one.epoch} on rank {one.rank}"


def _same_draws(first: Fit, second: Fit) -> Iterator[Answer]:
    """The rows are the same, but a transform may have made something else of them."""
    for at, epochs in enumerate(zip(first.epochs, second.epochs, strict=False)):
        for one, other in zip(*epochs, strict=False):
            for step, name in _common_draws(one, other):
                passes = [Pass.of([p.draws[step][name][0]], rank=one.rank, epoch=at) for p in (one, other)]
                if answer := reproducible(Trace([passes[0], replace(passes[1], run=1)]), Contract()):
                    assert isinstance(answer, Violation)
                    message = (
                        f"{_where(passes[0], step)} or before: the same rows get other draws from {name}"
                    )
                    cause = f"{name} is not seeded, or not alike in both runs."
                    yield replace(answer, message=message, damage="the transforms differ", cause=cause)
                    return


def _common_draws(one: RecordedPass, other: RecordedPass) -> list[tuple[int, str]]:
    steps = sorted(one.draws.keys() & other.draws.keys())
    return [
        (step, name) for step in steps for name in sorted(one.draws[step].keys() & other.draws[step].keys())
    ]
