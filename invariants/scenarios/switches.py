"""Check that switches and counts do as they say."""

import re
from collections import Counter
from contextlib import suppress
from enum import Enum

from ..cases.case import Case
from ..cases.searches import SWITCHED
from ..contract.experiments import with_drop_last
from ..contract.settling import acting_parameters, contract_of
from ..judges.counts import equal_steps
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.record import Evidence
from ..runtime.orders import has_orders
from ..runtime.passes import count_of, rows_of, show
from ..runtime.refusals import Refused
from ..subjects.binding import Binding
from ..subjects.modes import other_modes
from ..subjects.observed import Kind
from ..subjects.parameters import Bound
from . import needs
from .judging import observed, ranks_may_differ
from .offsets import built_with
from .one_pass import UNEVEN_STEPS
from .registry import invariant
from .shuffling import FEWEST_STEPS, has_room, orders_of, passes_by_seed, shuffles_nearby

# A name may promise, though it never excuses.
_PROMISES_REPEATS = re.compile(
    r"(mini_)?((n|num|number_of)_?)?(repeats?|repetitions?|copies|generations|duplicates)(_(count|times|factor))?"
    r"|(repeats|copies)_per_\w+"
)
NO_SHUFFLE = "no shuffle"  # a kind of finding


def _promised_counts(binding: Binding) -> list[Bound]:
    known = (one for one in binding.unexplained if binding.kind_of(one) in (Kind.INERT, Kind.REPEATS))
    counts = (one for one in known if not isinstance(one.default, bool | float))
    return [count for count in counts if _PROMISES_REPEATS.fullmatch(count.name.lower())]


def _has_switch(facts: needs.SubjectFacts) -> str | None:
    lack = needs.role("shuffle", "replacement", "drop_last")(facts)
    return None if _promised_counts(facts.binding) else lack


@invariant(
    "switches",
    why="a run is configured to shuffle, or not to repeat, and silently does otherwise",
    fix="The switch is stored and never read, or what it decides is thrown away.",
    needs=[needs.rows, _has_switch],
    _search=SWITCHED,
    _presumes=["well-formed", "coverage", "equal-steps"],
    _follows=["seed-matters"],
)
def switches(probe: Probe) -> None:
    """`shuffle=True` shuffles, and `shuffle=False` gives one order unless the draws are random either way.
    `replacement=False` repeats no row, unless a class runs out. With `drop_last=True`, ranks take equal
    steps. A repeat count repeats."""
    judged = [clause(probe.scratch()) for clause in (_shuffle, _replacement, _drop_last, _repeat_count)]
    if not any(judged):
        probe.skip("its cases leave its switches nothing to decide")


def _shuffle(probe: Probe) -> bool:
    case = probe.case
    has_switch = probe.binding.own_parameters("shuffle") and case.has("shuffle")
    if not has_switch or not has_room(probe) or case.inner == "shuffled":
        return False
    turned = case.but(shuffle=not case.shuffle)
    mine, other = passes_by_seed(probe), passes_by_seed(probe.scratch(turned))
    if count_of(first := mine(1)) < FEWEST_STEPS or "shuffle" in probe.binding.fixed:
        return False
    unlike = next((steps for steps in map(mine, (2, 3)) if steps != first), None)
    with suppress(Refused):
        has_no_effect = all(mine(seed) == other(seed) for seed in (1, 2))
        if case.shuffle and has_no_effect:  # one that counts its own epochs may begin with a sorted one
            has_no_effect = passes_by_seed(probe.scratch(), True)(1) == passes_by_seed(
                probe.scratch(turned), True
            )(1)
        if case.shuffle and unlike is None and (has_no_effect or other(1) != other(2)):
            if not shuffles_nearby(probe) and not has_orders(mine, 2, 48):
                message = f"with shuffle=True, 48 seeds and epochs all give {show(first)}"
                probe.fail(f"len({orders_of(probe, mine, 48)}) > 1", message, Evidence(kind=NO_SHUFFLE))
        elif not case.shuffle and unlike is not None and _is_only_an_order(probe, has_no_effect):
            message = f"with shuffle=False, it gives {show(first)} and {show(unlike)}"
            probe.fail(f"len({orders_of(probe, mine, 3)}) == 1", message)
    return True


def _is_only_an_order(probe: Probe, has_no_effect: bool) -> bool:
    """Say whether it yields the same rows each time, and no other parameter can shuffle them."""
    binding = probe.binding
    is_alone = not binding.inner and Kind.OTHER not in map(binding.kind_of, binding.influential)
    # A mode such as "random" is never varied, so it may be what asks for the other orders.
    for parameter in binding.unexplained:
        value = binding.called_with(parameter)
        is_a_mode = isinstance(value, str) and other_modes(parameter, binding.subject.factory)
        is_alone &= not (is_a_mode or isinstance(value, Enum))
    return contract_of(probe.case).coverage.value not in ("any", "subset") and (has_no_effect or is_alone)


def _is_told_to_repeat(case: Case) -> bool:
    return any(
        effect.kind is Kind.REPEATS or effect.coverage_at(value) in ("any", "padded", "rounded")
        for _, value, effect in acting_parameters(case)
    )


def _replacement(probe: Probe) -> bool:
    case = probe.case
    if not case.has("replacement") or case.replacement or not case.allowed_rows or _is_told_to_repeat(case):
        return False
    weights, groups = case.weights if case.has("weights") else None, case.groups
    room = sum(not weights or weights[row] > 0 for row in case.allowed_rows)
    room = min(map(groups.count, set(groups))) if groups else room  # balancing must repeat a small class
    steps = probe.build().full_pass()
    # Filling a last batch, or evening the ranks, may repeat a row.
    if is_due := 1 < len(rows_of(steps.value)) * case.world_size <= room - room % case.batch_size:
        row, count = Counter(rows_of(steps.value)).most_common(1)[0]
        if count > 1:
            rows = probe.show("rows", steps.rows())
            message = f"with replacement=False, row {row} is drawn {count} times: {show(steps.value)}"
            probe.fail(f"len(set({rows})) == len({rows})", message)
    elif groups and "replacement" not in probe.binding.fixed:
        return _expect_replacement_heeded(probe, steps, groups)
    return bool(is_due)


def _expect_replacement_heeded(probe: Probe, steps: Steps, groups: list[int]) -> bool:
    """Expect the switch to change a pass that repeats rows of a class which has enough for all its draws.

    Say whether there is such a class.
    """
    rows, sizes = rows_of(steps.value), Counter(groups)
    if not set(rows) <= set(range(len(groups))):
        return False
    draws, distinct = (Counter(groups[row] for row in some) for some in (rows, set(rows)))
    filling = probe.case.batch_size  # a class's last batch may be filled with repeats
    roomy = [group for group in draws if filling + 1 < draws[group] <= sizes[group]]
    if any(draws[group] - distinct[group] > filling for group in roomy):
        turned = Probe(probe.setup, probe.case.but(replacement=True), probe.record)
        turned.rank = probe.rank
        with suppress(Refused):
            probe.seed_globals()
            other = turned.build(None).full_pass()
            message = "replacement=False and replacement=True both give {}, which repeats rows needlessly"
            probe.expect(steps != other, message, steps)
    return bool(roomy)


def _drop_last(probe: Probe) -> bool:
    case, contract = probe.case, contract_of(probe.case)
    is_due = probe.binding.own_parameters("drop_last") and case.drop_last and case.world_size > 1
    is_ruled_elsewhere = contract.equal_steps.source == "declared" or not contract.equal_steps.value
    if not is_due or is_ruled_elsewhere or contract.length.value == "endless" or ranks_may_differ(probe):
        return False
    cause = "drop_last is not applied to the ranks. Cut the rows to a multiple of one step, then shard."
    contract = with_drop_last(contract)
    observed(probe).expect(equal_steps, "with drop_last=True, ", contract, cause=cause, kind=UNEVEN_STEPS)
    return True


def _repeat_count(probe: Probe) -> bool:
    for count in _promised_counts(probe.binding):
        if len(probe.case.allowed_rows or ()) < FEWEST_STEPS * probe.case.batch_size * probe.case.world_size:
            continue
        passes = [built_with(probe, **{count.name: value}).full_pass() for value in (1, 3)]
        if not passes[0].value:
            continue  # too few rows for a pass, whatever the count
        cause = f"{count.path} is stored and never read."
        message = f"{count.path}=1 and {count.path}=3 both give {{}}"
        evidence = Evidence(cause=cause, kind="ignored count")
        probe.expect(passes[0] != passes[1], message, passes[0], _evidence=evidence)
        return True
    return False
