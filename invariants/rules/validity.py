"""What a valid pass is. The invariants of one pass check a clause each; the others check them all."""

from typing import Any

from ..cases.case import Case
from ..cases.space import of_case
from ..cases.values import source
from ..errors import spelled
from ..probe.handles import Steps, endless_prefix
from ..probe.plain.passes import rows_of
from ..probe.probe import Probe
from ..probe.protocols import DATASET, Protocol
from ..probe.record import Value
from ..subjects.promises import COVERAGES

# The invariants whose clauses make up a valid pass.
VALIDITY = ("well-formed", "length", "num-samples", "coverage")
LARGEST_PICTURE = 400


def listed(passes: list[Steps]) -> str:
    return f"[{', '.join(map(str, passes))}]"


def allowed_rows(case: Case) -> str:
    if case.indices is not None:
        return source(case.config.given.get("indices", case.indices))
    if case.ranges is None:
        return "None"
    return (
        str(case.ranges[0]) if len(case.ranges) == 1 else f"[{', '.join(f'*{each}' for each in case.ranges)}]"
    )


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
    if case.world_size == 1 or (probe.bench.real_ranks and probe.promises.process_group):
        return False
    seeds = [case.config.given.get("seed", each.default) for each in probe.binding.own("seed")]
    return bool(seeds) and all(seed is None for seed in seeds)


def expect_well_formed(probe: Probe, steps: Steps, case: Case, context: str = "") -> None:
    allowed = f"[{allowed_rows(case)}]" if case.indices is not None else case.ranges
    any_ids = ", any_ids=True" * bool(probe.promises.rows)
    probe.expect_no(f"stray_row({steps}, {allowed}{any_ids})", context)
    probe.expect_no(
        f"misshapen_batch({steps}, {batch_size(case)}, {case.drop_last}, {case.world_size})", context
    )


def expect_length(probe: Probe, length: Value, steps: Steps, protocol: Protocol, context: str = "") -> None:
    probe.expect_no(f"wrong_length({length}, {steps}, {protocol.length_name!r})", context)


def counts_draws(case: Case) -> bool:
    """A wrapper that promises no coverage need not yield as many rows as the sampler inside it."""
    own = case.binding.own("num_samples") or case.binding.subject.promises.coverage not in ("any", "subset")
    return case.has("num_samples") and bool(own)


def expect_draws(probe: Probe, passes: list[Steps], case: Case, context: str = "") -> None:
    size = batch_size(case) or 1
    tail = case.num_samples % size if case.drop_last else 0
    step = size * case.world_size
    probe.expect_no(f"wrong_draws({listed(passes)}, {case.num_samples}, {tail}, {step})", context)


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
        problem = f"broken_coverage({listed(passes)}, {promise!r}, {allowed_rows(case)}, {size})"
        probe.expect_no(problem, context, picture)


def expect_valid(
    probe: Probe, passes: list[Steps], lengths: list[Value] | None, context: str, case: Case | None = None
) -> None:
    """`passes` holds one pass of every rank, or else of one rank, which leaves coverage unjudged."""
    case, protocol = case or probe.case, probe.offers.protocol
    prefix = endless_prefix(case)
    for rank, steps in enumerate(passes):
        if protocol is not DATASET:
            expect_well_formed(probe, steps, case, context)
        if prefix:
            probe.expect(f"len({steps}) >= {prefix}", context + "an endless pass ends: {}", steps)
        elif lengths and probe.promises.length != "estimate":
            expect_length(probe, lengths[rank], steps, protocol, context)
    if prefix or protocol is DATASET or len(passes) < case.world_size:
        return
    if counts_draws(case):
        expect_draws(probe, passes, case, context)
    if not ranks_may_differ(probe):
        expect_coverage(probe, passes, case, context)
