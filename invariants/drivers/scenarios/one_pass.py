"""One pass."""

from contextlib import suppress

from ...cases.searches import OBSERVED
from ...runtime.refusals import Refused
from ..probe.handles import endless_prefix
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash, Violation
from . import needs, validity
from .coverage import expect_coverage, promised_coverage, why_any_coverage
from .registry import invariant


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
            context = epoch.context + (f"on rank {rank}, " if probe.case.world_size > 1 else "")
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
        _note_overlap(probe.scratch())
        probe.skip(validity.UNSEEDED)
    for epoch in observe(probe):
        expect_coverage(probe, epoch.passes, probe.case, epoch.context, is_plain=True)


def _note_overlap(probe: Probe) -> None:
    note = (
        "with its seed left at None, ranks shuffle differently, so they overlap and lose rows: give it a seed"
    )
    if note not in probe.setup.notes:
        try:
            passes = observe(probe)[0].passes
            expect_coverage(probe, passes, probe.case)
        except Violation:
            seeded = probe.scratch(probe.case.but(seed=1))
            with suppress(Violation, Refused, Crash):
                expect_coverage(seeded, observe(seeded)[0].passes, seeded.case)
                probe.setup.notes.add(note)
