"""One pass."""

from contextlib import suppress
from copy import deepcopy
from itertools import product
from typing import Any

from ..cases.searches import OBSERVED
from ..cases.space import of_case
from ..plain.judgements import mixed_batch, over_budget, rejected_batch, uneven_steps
from ..plain.passes import attempt, count_of, is_flat, rows_of
from ..plain.refusals import Refused
from ..plain.snapshots import by_index, frozen
from ..probe.handles import Steps, endless_prefix
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence, Violation
from ..subjects.promises import COVERAGES
from . import needs, validity
from .coverage import EVENS_THE_RANKS, allowed_rows, expect_coverage, promised_coverage, why_any_coverage
from .registry import invariant

_UNSEEDED = "its seed is left at None, so ranks promise nothing"


@invariant(
    "completes",
    why="a sampler that crashes or hangs at one size stops a run hours in",
    fix="An edge such as an empty last window is not handled. "
    "Handle it, or refuse it with a ValueError up front.",
    _search=OBSERVED,
    _permitted_by='`length="endless"` for a pass that never ends; '
    "`assume=` for sizes that it is not meant for",
)
def completes(probe: Probe) -> None:
    """No crash, no hang, no death of the process."""
    for steps in observe(probe)[0].passes:
        if prefix := endless_prefix(probe.case):
            probe.expect(probe.term(len, steps) == prefix, "a pass that is declared endless ends: {}", steps)


@invariant(
    "well-formed",
    why="a stray row reads another sample or crashes the loader, and an odd batch breaks fixed shapes",
    fix="An offset or a bound is off by one, or the tail is cut in the wrong place. "
    "Clip to the mask, and cut last.",
    needs=needs.rows,
    _search=OBSERVED,
    _permitted_by="`rows=` where items are not plain rows",
)
def well_formed(probe: Probe) -> None:
    """Rows are in range and inside the mask or masks; splits point into their request; no batch is
    empty, above `batch_size`, or short under `drop_last`."""
    for epoch in observe(probe):
        for steps in epoch.passes:
            validity.expect_well_formed(probe, steps, probe.case, epoch.context)


@invariant(
    "length",
    why="progress bars and learning-rate schedules trust len()",
    fix="The length and the pass round differently. Compute both from one function.",
    needs=[
        needs.passes,
        needs.an_end,
        needs.when(lambda binding: binding.promises.length != "estimate", 'it declares length="estimate"'),
    ],
    _search=OBSERVED,
    _permits=[{"length": "estimate"}],
)
def length(probe: Probe) -> None:
    """`len` or `n_batches` equals what a pass yields, on every rank."""
    epochs = observe(probe)
    if all(each.value is None for epoch in epochs for each in epoch.lengths):
        probe.skip("it has no length")
    for epoch in epochs:
        for rank, steps in enumerate(epoch.passes):
            context = epoch.context + f"on rank {rank}, " * (probe.case.world_size > 1)
            validity.expect_length(probe, epoch.lengths[rank], steps, context)


@invariant(
    "num-samples",
    why="num_samples sets the size of an epoch, and with it the training budget",
    fix="Whole chunks or batches are drawn and the surplus is not cut off. Trim the last one.",
    needs=[needs.passes, needs.an_end, needs.role("num_samples")],
    _search=OBSERVED,
    _permitted_by="a factory that gives the parameter another name, where it means something else",
)
def num_samples(probe: Probe) -> None:
    """A pass yields `num_samples` rows, less a dropped tail."""
    case = probe.case
    if not validity.counts_draws(case):
        probe.skip("num_samples is left at its default")
    for epoch in observe(probe):
        if probe.offers.protocol.no_rows:
            steps, message = epoch.passes[0], "num_samples is {}, but it holds {}"
            probe.expect(probe.term(len, steps) == case.num_samples, message, case.num_samples, steps)
        else:
            validity.expect_draws(probe, epoch.passes, case, epoch.context)


@invariant(
    "coverage",
    why="lost rows are never learnt or scored, and repeated ones count twice",
    fix="Ranks or workers shuffle differently before they take their shares, or a remainder is lost. "
    "Shuffle from a shared seed, then shard.",
    needs=[needs.rows, needs.an_end],
    _search=OBSERVED,
    _permits=[{"coverage": each} for each in ("padded", "dropped", "subset", "any")],
)
def coverage(probe: Probe) -> None:
    """Over all ranks, an epoch holds the rows that `coverage` promises."""
    if promised_coverage(probe.case) == "any":
        reason = not probe.promises.coverage and why_any_coverage(probe.case)
        probe.skip(f"{reason}; to have it judged, declare coverage=" if reason else 'its coverage is "any"')
    if validity.ranks_may_differ(probe):
        _note_overlap(probe.aside())
        probe.skip(_UNSEEDED)
    for epoch in observe(probe):
        expect_coverage(probe, epoch.passes, probe.case, epoch.context)


def _note_overlap(probe: Probe) -> None:
    note = (
        "with its seed left at None, ranks shuffle differently, so they overlap and lose rows: give it a seed"
    )
    if note not in probe.setup.notes:
        try:
            passes = observe(probe)[0].passes
            expect_coverage(probe, passes, probe.case)
        except Violation:
            seeded = probe.aside(probe.case.but(seed=1))
            with suppress(Violation, Refused, Crash):
                expect_coverage(seeded, observe(seeded)[0].passes, seeded.case)
                probe.setup.notes.add(note)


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
        probe.skip(_UNSEEDED)
    unless_exact = None if promise else allowed_rows(probe.case) or ()
    for epoch in observe(probe):
        if len({count_of(each.value) for each in epoch.passes}) == 1:
            continue
        excuses = (_deals_out_rows, _deals_out_draws, _is_told_not_to_even)
        if promise or not any(each(probe, epoch.passes) for each in excuses):
            probe.expect_no(
                probe.term(uneven_steps, epoch.passes, unless_exact),
                epoch.context,
                Evidence(kind="uneven steps"),
            )


def _deals_out_rows(probe: Probe, passes: list[Steps]) -> bool:
    """The ranks share as many rows as there are. If those are not each row once, `coverage` says so."""
    n_rows = sum(len(rows_of(each.value)) for each in passes)
    return n_rows == len(probe.case.allowed_rows or ()) and promised_coverage(probe.case) in COVERAGES[:-1]


def _is_told_not_to_even(probe: Probe, _: list[Steps]) -> bool:
    """A switch such as `round_up` is off, and the steps are equal with it on."""
    for each in probe.binding.unexplained:
        if each.key and EVENS_THE_RANKS.search(each.name) and getattr(probe.case, each.key) is False:
            with suppress(Refused, Crash):
                evened = probe.aside(probe.case.but(**{each.key: True}))
                return len({count_of(one.full_pass().value) for one in evened.build_ranks()}) == 1
    return False


def _deals_out_draws(probe: Probe, passes: list[Steps]) -> bool:
    """The ranks share as many rows as the wrapped sampler draws. Which rows is a matter for `coverage`."""
    if not probe.binding.wraps:
        return False
    draws = probe.aside().build_inner().full_pass().rows().value
    return len(draws) == sum(len(each.rows().value) for each in passes)


@invariant(
    "batch-composition",
    why="a loss that assumes what a batch holds is silently wrong on any other batch",
    fix="Batches are cut across the boundary of a class or bucket. Cut each group into batches by itself.",
    needs=[
        needs.rows,
        needs.when(
            lambda binding: binding.promises.batches or {"budget", "lengths"} <= binding.roles,
            "it has no budget, and declares no batches=",
        ),
        needs.when(
            lambda binding: binding.promises.batches != "one_class" or "labels" in binding.roles,
            'batches="one_class" needs a parameter named labels or classes',
        ),
    ],
    _search=OBSERVED,
    _presumes=["well-formed"],
    _permitted_by="leaving out `batches=`",
)
def batch_composition(probe: Probe) -> None:
    """Every batch is as `batches` promises, and its lengths sum to no more than a budget such as
    `max_tokens`. A lone row may exceed the budget."""
    case, epochs, promise = probe.case, observe(probe), probe.promises.batches
    clauses: list[tuple[Any, ...]] = []
    if callable(promise):
        clauses.append((rejected_batch, probe.promised("batches"), case, case.batch_size))
    elif promise and case.has("labels"):
        clauses.append((mixed_batch, case.labels, case.batch_size))
    if case.has("budget") and case.has("lengths") and "packs" not in probe.binding.learned.reader:
        clauses += [(over_budget, case.lengths, case.budget)] * any(
            not is_flat(e.value) for e in epochs[0].passes
        )
    if not clauses:
        probe.skip("it has no batches to judge, or its labels or lengths are left at their default")
    for epoch, (problem, *arguments) in product(epochs, clauses):
        cause = "A row is added before the budget is tested. Test the batch that it would make." * (
            problem is over_budget
        )
        for steps in epoch.passes:
            probe.expect_no(probe.term(problem, steps, *arguments), epoch.context, Evidence(cause=cause))


@invariant(
    "index-iter-agree",
    why="DataLoader reads by index and other code iterates, so they would train and score on different data",
    fix="Samples live in two stores, such as a list base class and an attribute. Keep one.",
    needs=needs.samples,
    _owns_crashes=True,
)
def index_iter_agree(probe: Probe) -> None:
    """A dataset shows the same samples by iteration and by index, also after `ds[i] = x` where that
    is allowed."""
    dataset, aside = probe.build(), probe.aside()

    def expect_agreement(context: str) -> None:
        probe.seed_globals()
        indexed = probe.let("indexed", probe.term(by_index, dataset))
        probe.seed_globals()
        probe.expect_equal(
            dataset.full_pass(), indexed, context + "iteration gives {}, but indexing gives {}"
        )

    twin = aside.build()
    if "NotImplementedError" in str(aside.call(attempt, twin.name.attribute("__getitem__"), 0).value):
        probe.skip("it can only be iterated")
    readings = [aside.let("reading", aside.term(by_index, twin)).value for _ in range(24)]
    if any(each != readings[0] for each in readings):
        probe.skip("a sample is different each time it is read")
    expect_agreement("")
    if len(readings[0]) > 1 and hasattr(dataset.name.value, "__setitem__"):
        sample = probe.let("sample", probe.term(deepcopy, dataset.name[len(readings[0]) - 1]))
        if probe.call(attempt, dataset.name.attribute("__setitem__"), 0, sample).value is None:
            expect_agreement("after dataset[0] = x, ")
            is_assigned = probe.term(frozen, dataset.name[0]) == probe.term(frozen, sample)
            probe.expect(is_assigned, "after dataset[0] = {}, it is unchanged", sample)
