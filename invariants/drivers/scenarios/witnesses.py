"""The one comparison that a script asserts, for each violation that a judge can find."""

from typing import Any, NamedTuple

from ...cases.case import Case
from ...contract.settling import contract_of
from ...judges.verdicts import Judge, Violation
from ...trace.model import Trace
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.value import Value

LARGEST_PICTURE = 400  # rows


class Shown(NamedTuple):
    """How a script names the passes of a violation."""

    first: Steps
    second: Steps
    length: Value[Any] | None  # of the first
    rows: str  # of all, in one list
    counts: str  # of each one's steps
    sizes: str  # of each one's rows

    @classmethod
    def of(cls, passes: list[Steps], length: Value[Any] | None) -> "Shown":
        counts = ", ".join(str(each.count()) for each in passes)
        sizes = ", ".join(f"len({each.rows()})" for each in passes)
        rows = " + ".join(str(each.rows()) for each in passes)
        return cls(passes[0], passes[-1], length, rows, f"[{counts}]", f"[{sizes}]")


def witness(probe: Probe, case: Case, judge: Judge, violation: Violation, shown: Shown, trace: Trace) -> str:
    """An expression that is false on these passes, and true on those of a mended sampler."""
    first, second, length, rows, counts, sizes = shown
    limits, contract, batches = violation.limits, contract_of(case), first.batches()
    match judge.id, violation.clause:
        case "well-formed", "type":
            return f"all(type(row) is int for row in {rows})"
        case "well-formed", "range":
            fetched = f" + [row for step in {first} for row in step['loaded']]"
            rows += fetched if violation.passes[0].fetched is not None else ""
            return (
                f"min({rows}) >= 0"
                if trace.expected is None
                else f"set({rows}) <= set({_allowed(probe, case)})"
            )
        case "well-formed", _:
            return (
                f"all(len(batch) in {limits['sizes']} for batch in {batches})"
                if limits["sizes"]
                else f"all({batches})"
            )
        case "length", _ if probe.offers.protocol.reads_data:
            # Where workers decide the number of steps, having no length is the usual fix.
            return f"{length} in (None, {first.count()})"
        case "length", _:
            return f"{length} == {first.count()}"
        case "num-samples", _:
            draws = limits["draws"]
            together = f" or abs(sum({sizes}) - {draws}) < {limits['step']}" if violation.passes[1:] else ""
            return f"all({draws - limits['tail']} <= size <= {draws} for size in {sizes}){together}"
        case "coverage", _:
            return _coverage(probe, case, probe.let("rows", Value(rows, probe.record)), limits, trace)
        case "equal-steps", _:
            is_exact = f" or len({rows}) in {limits['rows']}" if "rows" in limits else ""
            return f"len(set({counts})) == 1{is_exact}"
        case "batch-composition", clause:
            if violation.passes[0].sizes is None:
                size = contract.batch_size.value or (2 if clause == "one row" else 1)
                batches = Value(
                    f"[{first}[at : at + {size}] for at in range(0, len({first}), {size})]", probe.record
                )
            return _composition(probe, case, clause, batches)
        case "independent-draws", "ranks":
            return f"any(one != other for one, other in zip({first.rows()}, {second.rows()}))"
        case "independent-draws", clause:
            one, other = (f"{batches}[{each}::{case.n_workers}]" for each in limits.get("workers", (0, 1)))
            if clause == "workers":
                return f"any(one != other for one, other in zip({one}, {other}))"
            picks = f"np.searchsorted(np.cumsum({case.sizes}), sum({{}}, [])[:{limits['picks']}], 'right')"
            return f"({picks.format(one)} != {picks.format(other)}).any()"
        case "epochs", _:
            return f"{first} != {second}"
        case "resume", clause if violation.passes[0].is_resumed and clause != "rest":
            return (
                f"{first.count()} in (0, {second.count()})"
                if clause == "length"
                else f"{first} in ([], {second})"
            )
    return f"{first} == {second}"


def _allowed(probe: Probe, case: Case) -> str:
    if case.indices is not None:
        return probe.written(case.indices)
    ranges = case.ranges or []
    return str(ranges[0]) if len(ranges) == 1 else f"[row for part in {ranges} for row in part]"


def _coverage(probe: Probe, case: Case, rows: Value[Any], limits: dict[str, Any], trace: Trace) -> str:
    contract = contract_of(case)
    repeats, required = contract.repeats.value, limits["rows"]
    surplus = f"len({rows}) - len(set({rows}))"
    if repeats > 1:
        surplus = f"sum(max(0, {rows}.count(row) - {repeats}) for row in set({rows}))"
    if contract.coverage.value == "subset" or trace.expected is None:
        return f"{surplus} <= {limits['repeated']}"
    due = _allowed(probe, case)
    if len(required) < len(trace.expected) and (kept := contract.kept_lengths.value):
        low, high = max(kept[0], 0), min(kept[1], 10**18)
        due = f"[row for row, size in enumerate({probe.written(case.lengths)}) if {low} <= size <= {high}]"
    lost = f"len(set({due}) - set({rows}))"
    if trace.names:
        lost = f"{len(required)} - len(set({rows}))"
    elif repeats > 1:
        lost = f"sum(max(0, {repeats} - {rows}.count(row)) for row in {due})"
    return f"{lost} <= {limits['lost']} and {surplus} <= {limits['repeated']}"


def _composition(probe: Probe, case: Case, clause: str, batches: Value[Any]) -> str:
    if clause == "promise":
        return f"all({probe.promised('batches')}(batch, {probe.written(case)}) for batch in {batches})"
    if clause == "budget":
        lengths: Value[Any] = probe.let("lengths", Value(probe.written(case.lengths), probe.record))
        total = f"sum({lengths}[row] for row in batch)"
        return f"all(len(batch) == 1 or {total} <= {case.budget} for batch in {batches})"
    labels: Value[Any] = probe.let("labels", Value(probe.written(case.labels), probe.record))
    n_classes = f"len({{{labels}[row] for row in batch}})"
    if clause == "one class":
        return f"all({n_classes} <= 1 for batch in {batches})"
    return f"any(len(set(batch)) > {n_classes} for batch in {batches})"


def picture_of(trace: Trace, violation: Violation) -> dict[str, Any] | None:
    """The rows, and what each rank drew, where there are few enough to show."""
    if (
        trace.expected is None
        or trace.names
        or max(len(trace.expected), 8 * len(violation.passes)) > LARGEST_PICTURE
    ):
        return None
    ranks = [each.rows[: 4 * LARGEST_PICTURE].tolist() for each in violation.passes]
    return {"rows": sorted(map(int, trace.expected)), "ranks": ranks}
