"""Write the one comparison that a script asserts, for each violation that a judge can find."""

from typing import Any, NamedTuple

from ..cases.case import Case
from ..contract.settling import contract_of, lengths_of
from ..judges.verdicts import Judge, Violation
from ..probe.arguments import case_source
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.value import Value
from ..roles.values import source
from ..roles.withheld import withheld
from ..trace.model import Trace

LARGEST_PICTURE = 400  # rows
MOST_RANKS_PICTURED = 50


class Shown(NamedTuple):
    """This holds the names that a script gives the passes of a violation."""

    first: Steps
    second: Steps
    length: Value[Any] | None  # of the first
    every: str  # a list of them all, where there are several

    @classmethod
    def of(cls, probe: Probe, passes: list[Steps], length: Value[Any] | None) -> "Shown":
        if passes[2:]:
            return cls(passes[0], passes[-1], length, source(passes))
        named = [Steps(probe.show("steps", steps).source, probe.record) for steps in passes]
        return cls(named[0], named[-1], length, source(named) if named[1:] else "")


def witness(probe: Probe, case: Case, judge: Judge, violation: Violation, shown: Shown, trace: Trace) -> str:
    """Give an expression that is false on these passes, and true on those of a mended sampler."""
    first, second, length, every = shown
    rows = f"rows_of(sum({every}, []))" if every else str(first.rows())
    limits, contract, batches = violation.limits, contract_of(case), first.batches()
    fetched = f" + [row for step in {first} for row in step['loaded']]"
    fetched = fetched if probe.offers.protocol.is_told_size else ""
    match judge.id, violation.clause:
        case "well-formed", "type":
            rows += fetched
            return f"{probe.show('strays', f'[row for row in {rows} if type(row) is not int]')} == []"
        case "well-formed", "range":
            if trace.expected is None:
                return f"min({probe.show('rows', rows + fetched)}, default=0) >= 0"
            return f"{probe.show('strays', f'set({rows}{fetched}) - set({_allowed(probe, case)})')} == set()"
        case "well-formed", _:
            kept = " if batch" if contract.empty_batches.value else ""
            most = contract.larger_batches.value and contract.batch_size.value
            measure = f"min(len(batch), {most})" if most else "len(batch)"
            sizes = probe.show("sizes", f"[{measure} for batch in {batches}{kept}]")
            return f"set({sizes}) <= set({limits['sizes']})" if limits["sizes"] else f"0 not in {sizes}"
        case "length", _ if probe.offers.protocol.reads_data:
            # Where workers decide the number of steps, having no length is the usual fix.
            return f"{length} in (None, {first.count()})"
        case "length", _:
            return f"{length} == {first.count()}"
        case "num-samples", _:
            draws, least = limits["draws"], limits["draws"] - limits["tail"]
            if not every:
                count = probe.show("count", f"len({rows})")
                return f"{count} == {draws}" if least == draws else f"{least} <= {count} <= {draws}"
            counts = probe.show("counts", f"[len(rows_of(each)) for each in {every}]")
            together = f"abs(sum({counts}) - {draws}) < {limits['step']}"
            return f"{least} <= min({counts}) <= max({counts}) <= {draws} or {together}"
        case "coverage", clause if clause.startswith("window"):
            return _windows(probe, clause, f"sum({every}, [])" if every else str(first), limits)
        case "coverage", _:
            return _coverage(probe, case, probe.show("rows", rows), violation, trace)
        case "equal-steps", _:
            counts = probe.show("counts", f"[count_of(each) for each in {every}]")
            # Ranks that give each row exactly once may differ, unless equal steps are promised.
            is_exact = f" or len({rows}) in {limits['rows']}" if "rows" in limits else ""
            return f"len(set({counts})) == 1{is_exact}"
        case "batch-composition", clause:
            if violation.passes[0].sizes is None:
                size = contract.batch_size.value or (2 if clause == "one row" else 1)
                flat = probe.show("rows", rows)
                cut = f"[{flat}[at : at + {size}] for at in range(0, len({flat}), {size})]"
                batches = Value(cut, probe.record)
            return _composition(probe, case, clause, probe.show("batches", batches))
        case "independent-draws", "ranks":
            return f"any(one != other for one, other in zip({first.rows()}, {second.rows()}))"
        case "independent-draws", clause:
            workers = limits.get("workers", (0, 1))
            one, other = (f"{batches}[{worker}::{case.n_workers}]" for worker in workers)
            if clause == "workers":
                return f"any(one != other for one, other in zip({one}, {other}))"
            picks = f"np.searchsorted(np.cumsum({case.sizes}), sum({{}}, [])[:{limits['picks']}], 'right')"
            return f"({picks.format(one)} != {picks.format(other)}).any()"
        case "epochs", _:
            return f"{first} != {second}"
        case "resume", "empty epoch" | "sticks":
            return f"{first.count()} == {second.count()}"
        case "resume", clause if violation.passes[0].is_resumed and clause != "rest":
            return (
                f"{first.count()} in (0, {second.count()})"
                if clause == "length"
                else f"{first} in ([], {second})"
            )
        case "resume" | "reproducible", _:
            return f"{first} == {second}"
    raise NotImplementedError(f"{judge.id} has no comparison for its script in scenarios/witnesses.py")


def _allowed(probe: Probe, case: Case) -> str:
    if case.indices is not None:
        return probe.written(case.indices)
    ranges = case.ranges or []
    return str(ranges[0]) if len(ranges) == 1 else f"[row for part in {ranges} for row in part]"


def _coverage(probe: Probe, case: Case, rows: Value[Any], violation: Violation, trace: Trace) -> str:
    contract, limits = contract_of(case), violation.limits
    repeats, required = contract.repeats.value, limits["rows"]
    surplus = f"len({rows}) - len(set({rows}))"
    if repeats > 1:
        surplus = f"sum(max(0, {rows}.count(row) - {repeats}) for row in set({rows}))"
    if violation.clause == "repeats" or trace.expected is None:
        return f"{probe.show('n_repeats', surplus)} <= {limits['repeated']}"
    due = _allowed(probe, case)
    if left_out := contract.left_out.value:
        due = f"set({due}) - set({sorted(left_out)})"
    elif len(required) < len(trace.expected) and (kept := contract.kept_lengths.value):
        low, high = max(kept[0], 0), min(kept[1], 10**18)
        due = f"[row for row, size in enumerate({probe.written(case.lengths)}) if {low} <= size <= {high}]"
    lost = f"len(set({due}) - set({rows}))"
    if trace.names:
        lost = f"{len(required)} - len(set({rows}))"
    elif repeats > 1:
        lost = f"sum(max(0, {repeats} - {rows}.count(row)) for row in {due})"
    return f"{probe.show('n_lost', lost)} <= {limits['lost']}"


def _windows(probe: Probe, clause: str, steps: str, limits: dict[str, int]) -> str:
    windows = probe.show("batches", f"batches_of({steps})")
    if clause == "window":
        return f"all(window == list(range(window[0], window[-1] + 1)) for window in {windows})"
    starts = probe.show("starts", f"sorted({{window[0] for window in {windows}}})")
    if clause == "window twice":
        return f"len({windows}) - len({starts}) <= {limits['repeated']}"
    if clause == "window gap":
        return f"len(set(np.diff({starts}[:-1]))) <= 1"
    return f"max(map(max, {windows})) + 1 - {starts}[0] >= {limits['span']}"


def _composition(probe: Probe, case: Case, clause: str, batches: Value[Any]) -> str:
    if clause == "promise":
        given = probe.show("case", case_source(case, probe.promises.batches))
        broken = f"[batch for batch in {batches} if not {probe.promised('batches')}(batch, {given})]"
        return f"{probe.show('broken', broken)} == []"
    if clause == "budget":
        inside = withheld("the size of each row of a real call, in a list", lambda: lengths_of(case))
        lengths = probe.show("lengths", probe.written(case.lengths) if case.has("lengths") else inside)
        total = f"sum({lengths}[row] for row in batch)"
        return f"all(len(batch) == 1 or {total} <= {case.budget} for batch in {batches})"
    labels: Value[Any] = probe.show("labels", probe.written(case.labels))
    n_classes = f"len({{{labels}[row] for row in batch}})"
    if clause == "one class":
        return f"all({n_classes} <= 1 for batch in {batches})"
    return f"any(len(set(batch)) > {n_classes} for batch in {batches})"


def picture_of(trace: Trace, violation: Violation) -> dict[str, Any] | None:
    """Give the rows, and what each rank drew, where there are few enough to show."""
    is_small = trace.expected is not None and len(trace.expected) <= LARGEST_PICTURE
    if trace.expected is None or not is_small or trace.names or len(violation.passes) > MOST_RANKS_PICTURED:
        return None
    ranks = [rank.rows[: 4 * LARGEST_PICTURE].tolist() for rank in violation.passes]
    return {"rows": sorted(map(int, trace.expected)), "ranks": ranks}
