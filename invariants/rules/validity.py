"""What a valid pass is. The invariants of one pass check a clause each; the others check them all."""

from typing import Any

from ..cases.case import Case
from ..cases.space import of_case
from ..errors import spelled
from ..plain.judgements import broken_coverage, misshapen_batch, stray_row, wrong_draws
from ..plain.passes import rows_of
from ..probe.handles import Steps, endless_prefix
from ..probe.probe import Probe
from ..probe.value import Value
from ..subjects.promises import COVERAGES

# The invariants whose clauses make up a valid pass.
VALIDITY = ("well-formed", "length", "num-samples", "coverage")
LARGEST_PICTURE = 400


def allowed_rows(case: Case) -> Any:
    """As a script names them most briefly."""
    if case.indices is None and case.ranges and len(case.ranges) == 1:
        return case.ranges[0]
    return case.config.given.get("indices", case.allowed_rows)


def batch_size(case: Case) -> int | None:
    return case.batch_size if case.has("batch_size") else None


def promised_coverage(case: Case) -> str:
    if promise := of_case("coverage", case.binding.promises.coverage, case):
        return spelled("value of coverage", promise, COVERAGES)
    if case.replacement or case.binding.roles & {"labels", "weights", "class_weights"}:
        return "any"
    if case.has("num_samples") and case.allowed_rows is not None:
        size, world_size = len(case.allowed_rows), case.world_size
        # Over several ranks it may count for each, or be padded to divide among them.
        if case.num_samples * world_size > size or case.num_samples % world_size:
            return "any"
        if case.num_samples < size:
            return "subset"
    if case.drop_last:
        return "dropped"
    return "padded" if "world_size" in case.binding.roles else "exact"


def ranks_may_differ(probe: Probe) -> bool:
    """With its seed left at None, each simulated rank shuffles in its own way, and nothing was promised."""
    case = probe.case
    if case.world_size == 1 or (probe.setup.real_ranks and probe.promises.process_group):
        return False
    seeds = [case.config.given.get("seed", each.default) for each in probe.binding.own("seed")]
    return bool(seeds) and all(seed is None for seed in seeds)


def expect_well_formed(probe: Probe, steps: Steps, case: Case, context: str = "") -> None:
    allowed = [allowed_rows(case)] if case.indices is not None else case.ranges
    probe.expect_no(probe.term(stray_row, steps, allowed, any_ids=bool(probe.promises.rows)), context)
    shape = batch_size(case), case.drop_last, case.world_size
    probe.expect_no(probe.term(misshapen_batch, steps, *shape), context)


def expect_length(probe: Probe, length: Value[int | None], steps: Steps, context: str = "") -> None:
    if length.value is not None:
        count = steps.count()
        message = f"{probe.offers.protocol.length_name} is {{}}, but a pass yields {{}} item"
        message += "s" * (count.value != 1) + ": {}"
        probe.expect(length == count, context + message, length, count, steps)


def counts_draws(case: Case) -> bool:
    """A wrapper that promises no coverage need not yield as many rows as the sampler inside it."""
    own = case.binding.own("num_samples") or case.binding.subject.promises.coverage not in ("any", "subset")
    return case.has("num_samples") and bool(own)


def expect_draws(probe: Probe, passes: list[Steps], case: Case, context: str = "") -> None:
    size = batch_size(case) or 1
    tail = case.num_samples % size if case.drop_last else 0
    probe.expect_no(probe.term(wrong_draws, passes, case.num_samples, tail, size * case.world_size), context)


def expect_coverage(probe: Probe, passes: list[Steps], case: Case, context: str = "") -> None:
    def picture() -> dict[str, Any] | None:
        drawn = [rows_of(each.value) for each in passes]
        fits = case.allowed_rows and max(len(case.allowed_rows), len(drawn) * 8) <= LARGEST_PICTURE
        if not fits or any(type(row) is not int for rows in drawn for row in rows):
            return None
        return {
            "rows": sorted(case.allowed_rows or ()),
            "ranks": [rows[: 4 * LARGEST_PICTURE] for rows in drawn],
        }

    promise, size = promised_coverage(case), batch_size(case)
    if size is None and promise == "dropped" and not any(each.value for each in passes):
        return  # all rows may be one short batch, of a size that only the sampler knows
    if promise != "any":
        problem = probe.term(broken_coverage, passes, promise, allowed_rows(case), size)
        probe.expect_no(problem, context, picture)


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
