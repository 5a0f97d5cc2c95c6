"""Check over many passes that every row can be drawn."""

import math
from collections import Counter
from itertools import groupby

from ..cases.case import Case
from ..cases.searches import COUNTED
from ..contract.settling import acting_parameters, contract_of, is_in_order
from ..judges.verdicts import Undecided
from ..probe.function import Function
from ..probe.handles import Steps, joined
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence
from ..probe.value import Value
from ..roles import DRAWN_BY, SORTED_BY
from ..runtime.passes import rows_of, show
from ..runtime.refusals import Refused
from ..runtime.statistics import FALSE_ALARM, unreached
from ..subjects.observed import Kind
from . import needs
from .registry import invariant

MOST_TRIALS = 8000
MOST_OF_A_CLASS = 32  # a larger count is not of the rows that a batch takes from one class
# A row in a quarter of the passes of one rank is expected in so many passes of several. See docs/odds.md.
PASSES_ALONE, OFTEN_ALONE, PASSES_ON_RANKS = 32, 8, 2000
BY_ITS_DATA = "it may leave rows out for what the call's data holds"
_UNSHIFTED = (
    "A source's rows are not shifted by the sizes of those before it, or an upper bound is one short."
)


def row_weights(case: Case) -> dict[int, float]:
    """Give the chance of each row that has one, up to a factor."""
    rows, groups = case.allowed_rows or [], case.groups
    if case.has("weights") and "indices" not in case.binding.roles:
        return {row: case.weights[row] for row in rows if case.weights[row] > 0}
    if groups and "indices" not in case.binding.roles:
        sizes = Counter(groups[row] for row in rows)
        given = next((getattr(case, key) for key in ("shares", "class_weights") if case.has(key)), None)
        due = dict.fromkeys(sizes, 1) if given is None else given
        return {row: due[groups[row]] / sizes[groups[row]] for row in rows if due[groups[row]] > 0}
    return dict.fromkeys(rows, 1)


def trial_of(probe: Probe, keeps_seed: bool = False) -> Function:
    """Give a function from a number to one epoch of all ranks, under a seed of its own or the case's."""

    def trial(body: Probe, seed: Value[int]) -> Steps:
        passes = []
        for _ in body.ranks():
            sampler = body.build(seed, seed=None if keeps_seed else seed * 65537)
            sampler.set_epoch(seed)
            passes.append(sampler.full_pass())
        return joined(passes)

    return probe.define(trial, remembers=True)


@invariant(
    "reachable",
    why="a row that no seed and no epoch draws is not in the training set",
    fix="An upper bound is one short, or the tail is dropped before the shuffle. Shuffle first, then cut.",
    needs=needs.rows,
    _search=COUNTED,
    _presumes=["well-formed", "coverage"],
    _permits=[{"leaves_out": True}, {"coverage": "subset"}],
    _permitted_by='`leaves_out=True` for rows that a call never yields; `coverage="subset"`, where a cap '
    "keeps the same rows on purpose",
)
def reachable(probe: Probe) -> None:
    """A sampler that shuffles can draw every row that has weight, but for those too rare to expect. Under
    a cap on the size of a pass, the epochs of one run reach them all."""
    case = probe.case
    if (is_in_doubt := _has_undrawn_rows(case)) and probe.promises.leaves_out is None:
        return _ask_about_undrawn_rows(probe)
    for switch in case.binding.influential if case.binding.example and case.drop_last else ():
        if switch.is_flipped(case.value_of(switch)):
            probe.skip(f"{switch.path} is not as in the call, and may keep the tail that it drops in place")
    if reason := None if is_in_doubt else _may_leave_rows_out(case):
        if reason == BY_ITS_DATA and case.world_size > 1 and not (is_in_order(case) or case.drop_last):
            _expect_rows_of_one_rank(probe)
        probe.skip(reason)
    is_capped = _is_capped(case)
    weights, trial = row_weights(case), trial_of(probe, keeps_seed=is_capped and probe.offers.set_epoch)
    if left_out := case.binding.observed.left_out:
        is_judged = left_out.pattern == "extreme" or is_in_doubt  # else `coverage` asks about those rows
        not_due = contract_of(case).left_out.value if is_judged else left_out.rows
        weights = {row: weights[row] for row in weights.keys() - not_due}
    passes = [rows_of(trial(seed)) for seed in range(1, 5)]
    if not weights or not all(type(row) is int for rows in passes for row in rows):
        probe.skip("its rows are not known")
    if all(rows == passes[0] for rows in passes):
        probe.skip("it does not shuffle")
    may_end_early = probe.promises.coverage != "any" and not probe.binding.observed.is_partition
    if "sizes" in probe.binding.roles and may_end_early and not any(_is_redrawn(case, one) for one in passes):
        probe.skip("a mixture may end with its shortest source")
    # Rows come in stretches that stand or fall together, and a row at an edge is in few chunks.
    stretches = max(1, min(len(set(rows)) for rows in passes) // math.lcm(case.chunk_size, case.batch_size))
    scale = stretches / sum(weights.values()) / (2 * case.chunk_size)
    surprise = math.log(len(weights) / FALSE_ALARM)
    needed = {row: surprise / min(0.1, weight * scale) for row, weight in weights.items()}
    if not (rows := [row for row in weights if needed[row] <= MOST_TRIALS]):
        probe.skip("its rows are too many, or too rarely drawn, to wait for each")
    # A parameter such as a temperature may weigh the rows in a way that the gate cannot know.
    numbers = [one for one in case.binding.influential if not isinstance(case.value_of(one), bool)]
    may_be_steep = any(case.binding.kind_of(one) in (Kind.OTHER, Kind.BALANCE, None) for one in numbers)
    n_trials = math.ceil(max(map(needed.__getitem__, rows)))
    if missing := unreached(trial, rows, n_trials, may_be_steep):
        _fail(probe, trial, n_trials, missing, cause=_UNSHIFTED if case.has("sizes") else "")


def _expect_rows_of_one_rank(probe: Probe) -> None:
    """Ask about rows that one rank often draws, and several never. A group may be too small for them all."""
    case, leaves_out = probe.case, probe.promises.leaves_out
    if contract_of(case).coverage.source == "declared" or leaves_out or case.binding.learned.reads_ids:
        return
    whole_step = {"batch_size": case.batch_size * case.world_size} if case.has("batch_size") else {}
    try:
        alone = trial_of(probe.scratch(case.but(world_size=1, **whole_step)))
        counts = Counter(row for seed in range(1, PASSES_ALONE + 1) for row in set(rows_of(alone(seed))))
    except (Refused, Crash):
        return
    trial, often = trial_of(probe), [row for row, count in counts.items() if count >= OFTEN_ALONE]
    if "reachable" in probe.setup.questions or not rows_of(trial(1)):
        return
    if missing := unreached(trial, often, PASSES_ON_RANKS, may_be_steep=False):
        cause = "The rows or their groups are cut to divide among the ranks before they are shuffled."
        more = f" on {case.world_size} ranks, though one rank alone often draws them"
        if leaves_out is False:
            _fail(probe, trial, PASSES_ON_RANKS, missing, cause, f",{more}")
        message = f"rows {show(missing)} never come{more}"
        probe.setup.questions["reachable"] = Undecided(message, "leaves_out=True", "leaves_out=False", cause)


def _fail(
    probe: Probe, trial: Function, n_trials: int, missing: list[int], cause: str, more: str = ""
) -> None:
    drawn = probe.show(
        "drawn", f"{{row for seed in range(1, {n_trials + 1}) for row in rows_of({trial}(seed))}}"
    )
    message = f"rows {show(missing)} are never drawn, in {n_trials} passes with as many seeds{more}"
    probe.fail(f"{missing[0]} in {drawn}", message, Evidence(cause=cause))


def _is_capped(case: Case) -> bool:
    return any(effect.kind is Kind.CAP for _, _, effect in acting_parameters(case))


def _has_undrawn_rows(case: Case) -> bool:
    """Say whether a real call draws from its data or caps it, and never gives some ordinary rows."""
    binding, left_out = case.binding, case.binding.observed.left_out
    if not left_out or binding.promises.leaves_out or binding.promises.coverage or is_in_order(case):
        return False
    is_drawn = binding.observed.drawn == "any" or (_is_capped(case) and binding.observed.shuffles)
    if left_out.pattern == "undrawn":
        return contract_of(case).coverage.value in ("any", "subset")  # else `coverage` names them
    return left_out.pattern == "scattered" and is_drawn


def _ask_about_undrawn_rows(probe: Probe) -> None:
    left_out = probe.binding.observed.left_out
    assert left_out
    message = (
        f"{len(left_out.unexplained):,} of the call's {probe.case.n:,} rows come under no seed and in "
        f"no epoch: {show(left_out.unexplained)}. No argument or mark in the data is seen to rule them out"
    )
    cause = "A bound is one short, or the rows are cut before they are shuffled."
    probe.setup.questions["reachable"] = Undecided(message, "leaves_out=True", "leaves_out=False", cause)


def _is_redrawn(case: Case, rows: list[int]) -> bool:
    """Say whether a row comes again before its source is used up, so that sources are drawn from."""
    if case.world_size > 1 or case.n_workers or not case.groups or not set(rows) <= set(range(case.n)):
        return False
    seen, unread = set[int](), Counter(case.groups)
    for row in rows:
        # A source that is read in batches may start again without its last, short one.
        if row in seen and unread[case.groups[row]] >= max(case.batch_size, case.sizes[case.groups[row]] / 2):
            return True
        unread[case.groups[row]] -= row not in seen
        seen.add(row)
    return False


def _may_leave_rows_out(case: Case) -> str | None:
    roles, contract = case.binding.roles, contract_of(case)
    effects = [effect for _, _, effect in acting_parameters(case)]
    if case.binding.promises.windows or case.binding.observed.is_one_share:
        return contract.coverage.because
    if case.inner == "in order" or (case.has("shuffle") and not case.shuffle and case.drop_last):
        return "it does not shuffle"
    owes_every_row = contract.coverage.value in ("exact", "padded") and not contract.kept_lengths.value
    if "lengths" in roles and not owes_every_row:
        return "it may leave rows out for their length"
    left_out = case.binding.observed.left_out
    if contract.left_out.source == "declared":
        return contract.left_out.because
    is_drawn_from_data = case.binding.learned.n_rows and contract.coverage.value in ("any", "subset")
    if is_drawn_from_data and "weights" not in roles and not (left_out and left_out.pattern == "extreme"):
        return BY_ITS_DATA
    if roles & DRAWN_BY & SORTED_BY:
        return "it may leave rows out for their values"
    choosing = {Kind.SELECTION, Kind.OFFSET, Kind.BALANCE, Kind.RATE}
    choosing |= {Kind.CAP} if case.binding.promises.coverage else set()
    for effect in effects:
        if effect.kind in choosing:
            return effect.because
    if case.groups:
        runs = [len(list(run)) for _, run in groupby(case.groups[row] for row in case.allowed_rows or ())]
        values = map(case.value_of, case.binding.influential)
        counts = [sum(value for value in values if type(value) is int and value <= MOST_OF_A_CLASS)]
        step = case.batch_size * case.world_size * case.drop_last
        if min(runs, default=0) < max(case.chunk_size, step, *counts):
            return "a class or a source is too small to fill a chunk or a step"
    if case.world_size > 1 and case.chunk_size > 1 and roles & {"labels", "masks"}:
        return "a shard may cut off less than a chunk"
    if any(len(part) < case.chunk_size for part in case.ranges or ()):
        return "a range is shorter than a chunk"
    return None
