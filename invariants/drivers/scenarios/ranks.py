"""One pass, across the ranks."""

from contextlib import suppress
from typing import Any

from ...cases.searches import OBSERVED
from ...cases.space import of_case
from ...runtime.judgements import uneven_steps
from ...runtime.passes import count_of, rows_of
from ...runtime.refusals import Refused
from ...subjects.promises import COVERAGES
from ..probe.handles import Steps
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence
from . import needs, validity
from .coverage import EVENS_THE_RANKS, allowed_rows, promised_coverage
from .registry import invariant

UNEVEN = (
    "its ranks take unequal steps, which suits evaluation and hangs synchronous training; "
    "if it is for training, declare equal_steps=True"
)


@invariant(
    "equal-steps",
    why="a rank with one more step waits for ever in the next collective",
    fix="The remainder goes to the first ranks. Pad it or drop it, in whole steps.",
    needs=[needs.rows, needs.an_end, needs.role("world_size", lacking="rank")],
    _search=OBSERVED,
    _permits=[{"equal_steps": False}],
)
def equal_steps(probe: Probe) -> None:
    """Every rank takes the same number of steps. By default they may differ where together they give
    every row, or every draw of a wrapped sampler, exactly once."""
    promise = of_case("equal_steps", probe.promises.equal_steps, probe.case)
    if promise is not None and not promise:
        probe.skip("it declares equal_steps=False")
    if not promise and validity.ranks_may_differ(probe):
        probe.skip(validity.UNSEEDED)
    unless_exact = None if promise else allowed_rows(probe.case) or ()
    for epoch in observe(probe):
        if len({count_of(each.value) for each in epoch.passes}) == 1:
            continue
        excuses = (_deals_out_rows, _deals_out_draws, _is_told_not_to_even)
        if promise or not any(each(probe, epoch.passes) for each in excuses):
            expect_even(probe, epoch.passes, epoch.context, unless_exact)
        if probe.case.has("seed") and probe.case.n and probe.case.n > 100:
            probe.setup.notes.add(UNEVEN)


def expect_even(
    probe: Probe, passes: list[Steps], context: str, unless_exact: Any = None, cause: str = ""
) -> None:
    """It says what `uneven_steps` does in plain expressions, so that a script needs no helper."""
    if not (problem := uneven_steps([each.value for each in passes], unless_exact)):
        return
    holds = probe.term(len, probe.term(set, [each.count() for each in passes])) == 1
    if unless_exact is not None:
        rows = probe.let("rows", sum((each.rows() for each in passes[1:]), passes[0].rows()))
        n_distinct = probe.term(len, probe.term(set, rows))
        holds |= (probe.term(len, rows) == n_distinct) & (n_distinct >= probe.term(len, unless_exact).value)
    probe.expect(holds, context + problem, _evidence=Evidence(cause=cause, kind="uneven steps"))


def _deals_out_rows(probe: Probe, passes: list[Steps]) -> bool:
    """The ranks share as many rows as there are. If those are not each row once, `coverage` says so."""
    n_rows = sum(len(rows_of(each.value)) for each in passes)
    return n_rows == len(probe.case.allowed_rows or ()) and promised_coverage(probe.case) in COVERAGES[:-1]


def _is_told_not_to_even(probe: Probe, _: list[Steps]) -> bool:
    """A switch such as `round_up` is off, and the steps are equal with it on."""
    for each in probe.binding.unexplained:
        if each.key and EVENS_THE_RANKS.search(each.name) and getattr(probe.case, each.key) is False:
            with suppress(Refused, Crash):
                evened = probe.scratch(probe.case.but(**{each.key: True}))
                return len({count_of(one.full_pass().value) for one in evened.build_ranks()}) == 1
    return False


def _deals_out_draws(probe: Probe, passes: list[Steps]) -> bool:
    """The ranks share as many rows as the wrapped sampler draws. Which rows is a matter for `coverage`."""
    if not probe.binding.wraps:
        return False
    draws = probe.scratch().build_inner().full_pass().rows().value
    return len(draws) == sum(len(each.rows().value) for each in passes)
