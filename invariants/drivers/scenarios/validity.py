"""What a valid pass is. The invariants of one pass check a clause each; the others check them all."""

from typing import Any

from ...cases.case import Case
from ...runtime.judgements import misshapen_batch, stray_row, wrong_draws
from ...runtime.passes import count_of, rows_of
from ..probe.handles import Steps, endless_prefix
from ..probe.probe import Probe
from ..probe.record import Evidence
from ..probe.value import Value
from .coverage import as_positions, batch_size, expect_coverage

# The invariants whose clauses make up a valid pass.
VALIDITY = ("well-formed", "length", "num-samples", "coverage")
UNSEEDED = "its seed is left at None, so ranks promise nothing"


def ranks_may_differ(probe: Probe) -> bool:
    """With its seed left at None, each simulated rank shuffles in its own way, and nothing was promised."""
    case = probe.case
    if case.world_size == 1 or (
        probe.setup.real_ranks and (probe.promises.process_group or probe.binding.learned.group)
    ):
        return False
    seeds = [case.config.given.get("seed", each.default) for each in probe.binding.own("seed")]
    return bool(seeds) and all(seed is None for seed in seeds)


def expect_well_formed(probe: Probe, steps: Steps, case: Case, context: str = "") -> None:
    allowed = [case.indices] if case.indices is not None else case.ranges
    evidence = None if case.indices is None else Evidence(cause=as_positions(case, rows_of(steps.value)))
    probe.expect_clear(
        stray_row, steps, allowed, bool(probe.promises.rows), context=context, evidence=evidence
    )
    shape = batch_size(case), case.drop_last and not case.has("budget"), case.world_size
    probe.expect_clear(misshapen_batch, steps, *shape, context=context)


def expect_length(probe: Probe, length: Value[int | None], steps: Steps, context: str = "") -> None:
    count = steps.count()
    if (told := length.value) is not None and told != (real := count_of(steps.value)):
        name = probe.offers.protocol.length_name
        message = f"{context}{name} is {{}}, but a pass yields {{}} item{'s' if real != 1 else ''}: {{}}"
        cause = "Each worker ends on a short batch of its own, or yields more than its share."
        evidence = Evidence(
            f"{name} is {told}, but a pass has {real:,} steps",
            cause=cause if probe.case.n_workers > 1 else "",
        )
        # Where workers decide the number of steps, having no length is the usual fix.
        allowed = Value[Any](f"(None, {count})", probe.record)
        is_right = allowed.holds(length) if probe.offers.protocol.reads_data else length == count
        probe.expect(is_right, message, length, count, steps, _evidence=evidence)


def counts_draws(case: Case) -> bool:
    """A wrapper that promises no coverage need not yield as many rows as the sampler inside it."""
    own = case.binding.own("num_samples") or case.binding.subject.promises.coverage not in ("any", "subset")
    return case.has("num_samples") and bool(own)


def limits_of_draws(case: Case) -> tuple[int, int, int]:
    """What `wrong_draws` takes after the passes."""
    size = batch_size(case) or 1
    tail = case.num_samples % size if case.drop_last else 0
    if case.n_workers > 1:
        size *= case.n_workers
        tail = size - 1
    return case.num_samples, tail, size * case.world_size


def expect_draws(probe: Probe, passes: list[Steps], case: Case, context: str = "") -> None:
    probe.expect_clear(wrong_draws, passes, *limits_of_draws(case), context=context)


def expect_valid(
    probe: Probe,
    passes: list[Steps],
    lengths: list[Value[Any]] | None,
    context: str,
    case: Case | None = None,
) -> None:
    """`passes` holds one pass of every rank, or else of one rank, which leaves coverage unjudged."""
    case, has_rows = case or probe.case, not probe.offers.protocol.no_rows
    prefix = endless_prefix(case)
    for rank, steps in enumerate(passes):
        if has_rows:
            expect_well_formed(probe, steps, case, context)
        if prefix:
            probe.expect(probe.term(len, steps) >= prefix, context + "an endless pass ends: {}", steps)
        elif lengths and probe.promises.length != "estimate":
            expect_length(probe, lengths[rank], steps, context)
    if prefix or not has_rows or len(passes) < case.world_size:
        return
    if counts_draws(case):
        expect_draws(probe, passes, case, context)
    if not ranks_may_differ(probe):
        expect_coverage(probe, passes, case, context)
