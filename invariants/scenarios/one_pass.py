"""These invariants share two epochs on every rank, and each hands them to its judge."""

from contextlib import suppress
from dataclasses import replace

from ..cases.case import Case
from ..cases.searches import APART, OBSERVED
from ..contract.experiments import with_sources_by_chance
from ..contract.settling import contract_of
from ..judges import batches, counts
from ..judges.coverage import coverage as judge_coverage
from ..judges.draws import independent_draws as judge_draws
from ..judges.verdicts import Skipped
from ..judges.windows import windows
from ..probe.handles import endless_prefix
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence, Unmet
from ..runtime.refusals import Refused
from . import needs
from .judging import UNSEEDED, expect_observed, observed, ranks_may_differ
from .offsets import expect_length_after_offset
from .registry import invariant, judged_by

UNEVEN_STEPS = "uneven steps"
SIZES_FOR_POSITIONS = range(2, 2000)  # Larger cases are about overflow, and another pass costs much.


class _AtMostTheRows:
    """This is an assumption that prints as its own source, for the line under `if intended`."""

    def __call__(self, case: Case) -> bool:
        return not case.num_samples or case.n is None or case.num_samples <= case.n

    def __repr__(self) -> str:
        return "lambda case: (case.num_samples or 0) <= case.n"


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


@judged_by(
    batches.well_formed,
    needs=needs.rows,
    _search=OBSERVED,
    _permits=[{"empty_batches": True}, {"larger_batches": True}],
    _permitted_by="`empty_batches=True` for a batch with no row; `larger_batches=True` for one above the "
    "batch size; `rows=` where items are not plain rows",
)
def well_formed(probe: Probe) -> None:
    expect_observed(probe, batches.well_formed)
    if probe.binding.wraps and not (probe.binding.inner or probe.case.n_workers or probe.setup.real_ranks):
        _expect_rows_of_the_wrapped(probe.scratch())


def _expect_rows_of_the_wrapped(probe: Probe) -> None:
    """Wrap a sampler of only the later rows, which are then none of the positions in its pass."""
    n = probe.case.n
    if n not in SIZES_FOR_POSITIONS:
        return
    with suppress(Refused, Crash):  # its other arguments may be for all rows
        rows = probe.build(first_row=n - n // 2).full_pass().rows()
        if rows.value and all(type(row) is int for row in rows.value):
            message = f"around a sampler of the rows {n - n // 2}..{n - 1}, it yields {{}}"
            cause = "Positions in the wrapped sampler's pass are yielded, not the rows at them."
            probe.expect(probe.term(max, rows) >= n // 2, message, rows, _evidence=Evidence(cause=cause))


@judged_by(
    counts.length,
    needs=[
        needs.passes,
        needs.an_end,
        needs.when(lambda binding: binding.promises.length != "estimate", 'it declares length="estimate"'),
    ],
    _search=OBSERVED,
    _permits=[{"length": "estimate"}],
)
def length(probe: Probe) -> None:
    expect_observed(probe, counts.length)
    expect_length_after_offset(probe)


@judged_by(
    counts.num_samples,
    needs=[needs.passes, needs.an_end, needs.role("num_samples")],
    _search=OBSERVED,
    _permits=[{"assume": _AtMostTheRows()}],
    _permitted_by="`assume=`, where it is capped at the number of rows; a factory that gives the parameter "
    "another name, where it means something else",
)
def num_samples(probe: Probe) -> None:
    expect_observed(probe, counts.num_samples)


@judged_by(
    judge_coverage,
    needs=[needs.rows, needs.an_end],
    _search=OBSERVED,
    _permits=[
        {"coverage": "padded"},
        {"leaves_out": True},
        {"coverage": "dropped"},
        {"windows": True},
        {"coverage": "subset"},
        {"coverage": "any"},
    ],
    _follows=["well-formed"],
)
def coverage(probe: Probe) -> None:
    if probe.promises.windows and not ranks_may_differ(probe):
        return expect_observed(probe, windows)
    if (promise := contract_of(probe.case).coverage).value == "any":
        advice = "" if promise.source == "declared" else "; to have it judged, declare coverage="
        probe.skip(promise.because + advice)
    if ranks_may_differ(probe):
        _note_overlap(probe.scratch())
        probe.skip(UNSEEDED)
    expect_observed(probe, judge_coverage)


def _note_overlap(probe: Probe) -> None:
    note = (
        "with its seed left at None, ranks shuffle differently, so they overlap and lose rows: give it a seed"
    )
    if note not in probe.setup.notes:
        try:
            observed(probe).expect(judge_coverage)
        except Unmet:
            with suppress(Unmet, Refused, Crash):
                observed(probe.scratch(probe.case.but(seed=1))).expect(judge_coverage)
                probe.setup.notes.add(note)


@judged_by(
    counts.equal_steps,
    needs=[needs.rows, needs.an_end, needs.role("world_size", lacking="rank")],
    _search=OBSERVED,
    _permits=[{"equal_steps": False}],
    _follows=["coverage"],
)
def equal_steps(probe: Probe) -> None:
    contract = contract_of(probe.case)
    if contract.equal_steps.source != "declared" and ranks_may_differ(probe):
        probe.skip(UNSEEDED)
    recording = observed(probe)
    if probe.binding.wraps and counts.equal_steps(recording.trace, contract):
        # The rows that a wrapper has to deal out are the draws of the sampler inside it.
        draws = probe.scratch().build_inner().full_pass().rows().value
        recording.trace = replace(recording.trace, expected=range(len(draws)))
    if contract.equal_steps.source != "declared" and counts.equal_steps(recording.trace, contract):
        _skip_if_a_switch_allows_it(probe)
    if isinstance(answer := recording.expect(counts.equal_steps, kind=UNEVEN_STEPS), Skipped):
        probe.skip(answer.reason)


def _skip_if_a_switch_allows_it(probe: Probe) -> None:
    """Skip a case that the sampler refuses, unless its caller turns a switch to allow uneven ranks."""
    for switch in probe.binding.unexplained:
        if isinstance(switch.default, bool) and probe.case.value_of(switch) is not switch.default:
            at_default = probe.case.but(**{str(switch.key): switch.default})
            try:
                for sampler in probe.scratch(at_default).build_ranks():
                    sampler.full_pass()
            except Refused:
                probe.skip(f"it refuses these uneven ranks, but for {switch.path}")
            except Crash:
                continue


@judged_by(
    batches.batch_composition,
    needs=[
        needs.rows,
        needs.when(
            lambda binding: (
                binding.promises.batches
                or {"budget", "lengths"} <= binding.roles
                or binding.observed.row_sizes
                or "labels" in binding.roles
            ),
            "it has no budget and no labels, and declares no batches=",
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
    expect_observed(probe, batches.batch_composition)


@judged_by(
    judge_draws,
    needs=[needs.rows, needs.role("world_size", "num_workers", lacking="rank, and has no workers")],
    _search=APART,
    _presumes=["well-formed", "coverage"],
    _in_workers=True,
)
def independent_draws(probe: Probe) -> None:
    case, contract = probe.case, contract_of(probe.case)
    if case.world_size == 1 and case.n_workers < 2:
        probe.skip("it ran on one rank, with one worker at most")
    recording = observed(probe)
    if case.n_workers > 1 and case.has("sizes") and _picks_sources_by_chance(probe):
        contract = with_sources_by_chance(contract)
    if isinstance(answer := recording.expect(judge_draws, contract=contract), Skipped):
        probe.skip(answer.reason)


def _picks_sources_by_chance(probe: Probe) -> bool:
    """Say whether other seeds pick other sources. A fixed schedule is in step on purpose."""
    firsts = [probe.scratch().build(seed, seed=seed).open().take(60).rows().value for seed in (1, 2)]
    one, other = ([(probe.case.groups or [])[row] for row in rows] for rows in firsts)
    return one != other
