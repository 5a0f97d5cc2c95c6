"""What switches say, and draws that must not be shared."""

import re
from contextlib import suppress
from typing import Any

from ...cases.case import Case
from ...cases.searches import APART, SWITCHED
from ...runtime.judgements import alike_draws, repeated_row, sources_in_step
from ...runtime.orders import n_orders
from ...runtime.passes import count_of, rows_of
from ...runtime.refusals import Refused
from ..probe.handles import Steps
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash
from ..probe.value import Value
from . import needs
from .coverage import EVENS_THE_RANKS, promised_coverage
from .ranks import expect_even
from .registry import invariant
from .shuffling import has_room
from .validity import ranks_may_differ

_COPIES = re.compile("repeat|copies|replicat|generations|parallel|^[tscp]p_")  # the name of such a count
_SHUFFLES = re.compile(
    "shuf|rand|nois|jitter|perm|sort|order|strateg|mode|method|buffer|temperature|train|mix"
)
LARGE = 5000  # rows, at which even blocks of a default size are several


@invariant(
    "independent-draws",
    why="ranks or workers that draw alike train on copies, so most of the compute is wasted",
    fix="All of them seed one generator alike and keep every draw. Mix the rank and the worker into the "
    "seed, or draw once and take a share.",
    needs=[needs.rows, needs.role("world_size", "num_workers", lacking="rank, and has no workers")],
    _search=APART,
    _presumes=["well-formed", "coverage"],
    _in_workers=True,
)
def independent_draws(probe: Probe) -> None:
    """Ranks, and workers, do not yield the same draws as each other, whatever `coverage` is. The workers of
    a mixture do not pick their sources in step."""
    case = probe.case
    if case.world_size == 1 and case.n_workers < 2:
        probe.skip("it ran on one rank, with one worker at most")
    counts = {each.name: getattr(case, each.key or each.name) for each in probe.binding.unexplained}
    copying = [
        name for name, count in counts.items() if _COPIES.search(name) and type(count) is int and count > 1
    ]
    if names := copying or case.off_neutral:
        probe.skip(f"{names[0]} asks for rows to be repeated")
    passes = observe(probe)[0].passes
    # A lone step may be a copy of another rank's, as padding.
    if len(set(passes[0].rows().value)) < 8 or min(each.count().value for each in passes) < 2:
        probe.skip("its passes are too short to tell shared draws from chance")
    probe.expect_no(probe.term(alike_draws, passes, "ranks"))
    # Workers take turns, so each one's steps stand a stride apart.
    shares = [passes[0][number :: case.n_workers] for number in range(case.n_workers)]
    probe.expect_no(probe.term(alike_draws, shares, "workers"))
    if shares[1:] and case.has("sizes") and _picks_sources_by_chance(probe):
        probe.expect_no(probe.term(sources_in_step, shares, case.sizes))


def _picks_sources_by_chance(probe: Probe) -> bool:
    """Workers that all follow one fixed schedule are in step on purpose."""
    firsts = [probe.scratch().build(seed, seed=seed).open().take(60).rows().value for seed in (1, 2)]
    one, other = ([(probe.case.groups or [])[row] for row in rows] for rows in firsts)
    return one != other


@invariant(
    "switches",
    why="a run is configured to shuffle, or not to repeat, and silently does otherwise",
    fix="The switch is stored and never read, or what it decides is thrown away.",
    needs=[needs.rows, needs.role("shuffle", "replacement", "drop_last")],
    _search=SWITCHED,
    _presumes=["well-formed", "coverage", "equal-steps", "seed-matters"],
)
def switches(probe: Probe) -> None:
    """`shuffle=True` shuffles, and `shuffle=False` gives one order unless the draws are random either way.
    `replacement=False` repeats no row. With `drop_last=True`, ranks take equal steps."""
    judged = [clause(probe.scratch()) for clause in (_shuffle, _replacement, _drop_last)]
    if not any(judged):
        probe.skip("its cases leave its switches nothing to decide")


def _orders(probe: Probe) -> Value[Any]:
    def a_pass(body: Probe, seed: Value[int]) -> Steps:
        sampler = body.build(seed, seed=seed)
        sampler.set_epoch(seed)
        return sampler.full_pass()

    return probe.define(a_pass)


def _shuffle(probe: Probe) -> bool:
    case = probe.case
    if (
        not (probe.binding.own("shuffle") and case.has("shuffle") and has_room(probe))
        or case.inner == "shuffled"
    ):
        return False
    mine, other = _orders(probe), _orders(probe.scratch(case.but(shuffle=not case.shuffle)))
    if count_of(first := mine(1).value) < 8 or "shuffle" in probe.binding.fixed:
        return False
    varies = any(mine(seed).value != first for seed in (2, 3))
    with suppress(Refused):
        has_no_effect = all(mine(seed).value == other(seed).value for seed in (1, 2))
        if case.shuffle and not varies and (has_no_effect or other(1).value != other(2).value):
            if not any(map(_shuffles, map(probe.scratch, _neighbours(case)))):
                message = "with shuffle=True, 48 seeds and epochs all give {}"
                probe.expect(probe.term(n_orders, mine, 48) > 1, message, mine(1))
        elif not case.shuffle and varies and _is_only_an_order(probe, has_no_effect):
            probe.expect(
                probe.term(n_orders, mine, 3) == 1, "with shuffle=False, it gives {} and {}", mine(1), mine(2)
            )
    return True


def _neighbours(case: Case) -> list[Case]:
    """Another switch may rule over `shuffle`, and a few rows may all be one block."""
    binding = case.binding
    options = [
        (key, each)
        for key, values in binding.fixed_options.items()
        if isinstance(values, list)
        for each in values[:4]
    ]
    near = [
        case.but(**{key: each})
        for key, each in options
        if isinstance(each, int | str) and key not in binding.roles
    ]
    return near + ([case.scaled(LARGE, 4)] if binding.unexplained and not binding.fixing_the_size else [])


def _shuffles(probe: Probe) -> bool:
    with suppress(Refused, Crash):
        return probe.term(n_orders, _orders(probe), 6).value > 1
    return False


def _is_only_an_order(probe: Probe, has_no_effect: bool) -> bool:
    """It yields the same rows each time, and no other parameter can be what shuffles them."""
    is_alone = not probe.binding.inner and not any(
        _SHUFFLES.search(each.name) for each in probe.binding.unexplained
    )
    return promised_coverage(probe.case) not in ("any", "subset") and (has_no_effect or is_alone)


def _replacement(probe: Probe) -> bool:
    case = probe.case
    if not case.has("replacement") or case.replacement or not case.allowed_rows or case.off_neutral:
        return False
    weights, groups = case.weights if case.has("weights") else None, case.groups
    room = sum(not weights or weights[row] > 0 for row in case.allowed_rows)
    room = min(map(groups.count, set(groups))) if groups else room  # balancing must repeat a small class
    if groups and case.has("num_samples") and "num_samples" not in probe.binding.fixed:
        probe = probe.scratch(case.but(num_samples=min(room, case.num_samples)))
    steps = probe.build().full_pass()
    # Filling a last batch, or evening the ranks, may repeat a row.
    if is_due := 1 < len(rows_of(steps.value)) * case.world_size <= room - room % case.batch_size:
        probe.expect_no(probe.term(repeated_row, steps), "with replacement=False, ")
    return bool(is_due)


def _drop_last(probe: Probe) -> bool:
    case, binding = probe.case, probe.binding
    is_ruled_elsewhere = probe.promises.equal_steps is not None or any(
        EVENS_THE_RANKS.search(each.name) for each in binding.unexplained
    )
    is_due = (
        binding.own("drop_last")
        and case.drop_last
        and case.world_size > 1
        and probe.promises.length != "endless"
    )
    if not is_due or is_ruled_elsewhere or ranks_may_differ(probe):
        return False
    cause = "drop_last is not applied to the ranks. Cut the rows to a multiple of one step, then shard."
    expect_even(probe, observe(probe)[0].passes, "with drop_last=True, ", cause=cause)
    return True
