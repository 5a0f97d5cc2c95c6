"""Find where epochs end in a pass that goes through its data many times: where rows begin to recur."""

from dataclasses import replace

import numpy as np

from ..trace import layout
from ..trace.counting import n_repeats
from ..trace.feeds import CONTENT
from ..trace.model import Ending, Numbers
from ..trace.recordings import RecordedPass
from .stretches import TRIAL_STEPS, EpochStretches, Stretch

FEWEST_STEPS = 4  # of a lap, for each worker. Workers that each yield the same rows repeat them sooner
FEWEST_ROWS = 12
LEAST_SHARE_AGAIN = 0.25  # Where the next lap begins, this share of two steps' rows must have come before.
COPIES_IN_A_LAP = 0.02  # This share of a lap's rows may repeat within it, beside those of one step.
MORE_THAN_ONCE = 1.5  # times the data, which no padding explains
MOST_ROWS = 2**24  # that are searched at once. Ranks with more are searched one by one


def laps_of(epoch: EpochStretches) -> list[EpochStretches]:
    """Give the laps of these passes, or the passes as they are where rows do not begin to come again."""
    first, facts = epoch[0], epoch[0].facts
    n_rows = sum(stretch.n_rows for stretch in epoch)
    is_once = first.n_rows < MORE_THAN_ONCE * (facts.size or 0) / len(epoch) or (
        facts.is_stock and not facts.is_capped
    )
    if not facts.is_stream and is_once and (first.ending == "finished" or facts.is_stock):
        return [epoch]
    if facts.is_stream and (CONTENT not in first or (first.ending == "finished" and facts.has_loader)):
        return [epoch]
    if facts.draws_freely:
        return [epoch]
    starts = _starts(epoch) if n_rows <= MOST_ROWS else []
    if epoch[1:] and not (starts and _repeats_its_own(first, starts[0], len(epoch))):
        # Ranks that share rows hide each other's laps, and a rank that follows another is in no next lap.
        starts = _starts(epoch[:1])
    if not starts:
        return [epoch]
    laps = []
    for start, stop in zip([0, *starts], [*starts, None], strict=True):
        parts = (
            stretch.part(slice(start, stop), is_lap=True, ending=_ending(stretch, stop)) for stretch in epoch
        )
        laps.append([part for part in parts if len(part.steps)])
    return laps


def _rows(stretch: Stretch) -> Numbers:
    return stretch[CONTENT] if stretch.facts.is_stream else stretch.indices


def _repeats_its_own(stretch: Stretch, lap: int, n_ranks: int) -> bool:
    """Say whether a rank gets rows that it had before from this step on, as it does in a new lap."""
    n_later = int(stretch.sizes[lap:].sum())
    return n_repeats(_rows(stretch)) >= n_later / n_ranks / 2


def _ending(stretch: Stretch, stop: int | None) -> str:
    return "finished" if stop is not None and stop <= len(stretch.steps) else "left"


def _starts(epoch: EpochStretches) -> list[int]:
    rows = np.concatenate(list(map(_rows, epoch)))
    steps = np.concatenate([np.repeat(np.arange(len(stretch.steps)), stretch.sizes) for stretch in epoch])
    if epoch[0].facts.is_stream:
        rows, steps = rows[rows > 0], steps[rows > 0]
    order = np.lexsort((steps, rows))
    rows, steps = rows[order], steps[order]
    is_again = np.append(False, (rows[1:] == rows[:-1]) & (steps[1:] != steps[:-1]))[: len(rows)]
    order = np.argsort(steps[is_again], kind="stable")
    again, before = steps[is_again][order], np.roll(steps, 1)[is_again][order]
    sizes, starts = np.bincount(steps), [0]
    shortest = FEWEST_STEPS * max(1, epoch[0].facts.workers * epoch[0].facts.is_stream)
    while start := _next_start(starts, again, before, sizes):
        if start - starts[-1] < shortest or sizes[starts[-1] : start].sum() < FEWEST_ROWS:
            return []
        starts.append(start)
    return starts[1:]


def _next_start(starts: list[int], again: Numbers, before: Numbers, sizes: Numbers) -> int | None:
    """Find the step at which the next lap begins.

    `again` holds the steps at which a row comes again, in order, and `before` where it came last.
    """
    start = starts[-1]
    stop = min(len(sizes), start + 2 * (start - starts[-2]) + 2) if starts[1:] else len(sizes)
    inside = slice(*np.searchsorted(again, [start, stop]))
    counts = np.bincount(again[inside][before[inside] >= start] - start, minlength=stop - start)
    rows = sizes[start:stop]
    is_start = (counts > 0) & (
        counts + np.append(counts[1:], 0) >= LEAST_SHARE_AGAIN * (rows + np.append(rows[1:], 0))
    )
    if not is_start.any():
        return None
    at = int(is_start.argmax())
    # Rows that are drawn with replacement come again more and more often, and have no laps.
    is_sudden = counts[:at].sum() <= COPIES_IN_A_LAP * rows[:at].sum() + (rows.max() if starts[1:] else 0)
    is_lasting = counts[at : at + at].sum() >= 2 * LEAST_SHARE_AGAIN * rows[
        at : at + at
    ].sum() or at + 2 >= len(rows)
    return start + at if is_sudden and is_lasting else None


def replays_of(ranks: EpochStretches) -> list[EpochStretches]:
    """Give the rounds in which the model met the kept batches of a feed's only pass again."""
    n_steps = len(ranks[0].source.steps)
    orders = [_order_met(stretch) for stretch in ranks]
    if ranks[0].ending != "finished" or n_steps <= TRIAL_STEPS or len(orders[0]) < MORE_THAN_ONCE * n_steps:
        return []
    if len(np.unique(orders[0][:n_steps])) < n_steps:  # two views of each batch, or several steps on each
        return []
    rounds: list[EpochStretches] = []
    for start in range(0, len(orders[0]), n_steps):
        rounds.append([])
        for stretch, order in zip(ranks, orders, strict=True):
            if len(steps := order[start : start + n_steps]):
                ending: Ending = "finished" if len(steps) == n_steps else "left"
                used_at = stretch.use.used_at[steps]
                rounds[-1].append(
                    replace(stretch, steps=steps, used_at=used_at, is_replay=start > 0, ending=ending)
                )
    return rounds


def _order_met(stretch: Stretch) -> Numbers:
    """Give the steps as the model met them.

    A cycle's batches may be changed on their way. They go round for as long as the same lines get the same
    inputs, or, where they are joined to another loader's, as many rows.
    """
    n_steps = len(stretch.source.steps)
    n_met = _n_met_in_a_cycle(stretch.source) if len(stretch.use.order) <= n_steps else 0
    return np.arange(n_met) % n_steps if n_met else stretch.use.order


def may_go_round(recorded: RecordedPass) -> bool:
    """Say whether a cycle holds this pass, and its lines go on getting as many rows, which noise may hide."""
    return _n_met_in_a_cycle(recorded, by_rows=True) >= MORE_THAN_ONCE * max(1, len(recorded.steps))


def _n_met_in_a_cycle(recorded: RecordedPass, by_rows: bool = False) -> int:
    if not recorded.is_cycled or recorded.ended_at is None:
        return 0
    passes = [other for other in recorded.process.passes if other.facts.has_loader]
    known = {other.loader for other in passes if other.at < recorded.ended_at}
    learnt = [other for other in passes if len(other.steps) and not other.flags[0] & layout.WITHOUT_GRAD]
    stop = next((other.at for other in learnt if other.loader not in known), None)
    entries, n_during = recorded.process.entries[recorded.at : stop], recorded.ended_at - recorded.at
    is_training = (entries["kind"] == layout.CALL) & (entries["flags"] & layout.WITHOUT_GRAD == 0)
    is_training &= entries["first"] > 0  # an input that is not signed, as a head's, says nothing of the batch
    is_joined = any(other.steps[-1] > recorded.ended_at > other.at for other in learnt)
    calls = entries["source"].astype(np.int64) << 32 | entries["worker" if is_joined or by_rows else "first"]
    first_calls = calls[:n_during][is_training[:n_during]]
    has_calls = recorded.process.format > 1
    steps = is_training & np.isin(calls, first_calls) if has_calls else entries["backwards"]
    n_first, n_all = (int(own.sum(dtype=np.int64)) for own in (steps[:n_during], steps))
    return len(recorded.steps) * n_all // max(1, n_first)
