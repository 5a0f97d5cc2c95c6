"""The clause of `resume` for real runs, where the first run may have ended at its checkpoint.

Run 0 has `saved_at` on the passes of the broken epoch. Run 1 holds the steps that were trained on afterwards.
"""

import numpy as np

from ..contract.terms import Contract
from ..trace.counting import count_rows
from ..trace.model import Numbers, Pass, Trace
from .epochs import FEWEST_ROWS
from .verdicts import Answer, Skipped, Violation
from .wording import MOST_SHOWN, plural, rows_text

Epoch = list[Pass]


def same_rows_after_restart(trace: Trace, contract: Contract) -> Answer:
    before = [ranks for ranks in trace.epochs() if ranks[0].run == 0]
    after = [ranks for ranks in trace.epochs() if ranks[0].run == 1]
    if not after:
        return Skipped("the resumed run trained on nothing")
    at = next((at for at, ranks in enumerate(before) if ranks[0].saved_at is not None), None)
    if at is None:
        return _of_later_epochs(trace, contract, before, [], after[1:])
    broken = before[at]
    if not all(each.is_finished and each.saved_at == each.steps for each in broken):
        if violation := _of_broken_epoch(trace, contract, broken, after[0]):
            return violation
        after = after[1:]
    return _of_later_epochs(trace, contract, before, before[: at + 1], after)


def _rows(passes: Epoch) -> Numbers:
    return np.concatenate([each.rows for each in passes])


def _steps(ranks: Epoch) -> int | None:
    """Of the whole epoch, where that is known."""
    first = ranks[0]
    return None if first.is_resumed else first.steps if first.is_finished else first.length


def _begin_alike(one: Pass, other: Pass) -> bool:
    common = min(len(one.rows), len(other.rows), 4 * FEWEST_ROWS)
    is_telling = len(np.unique(one.rows[:common])) >= FEWEST_ROWS // 2
    return is_telling and np.array_equal(one.rows[:common], other.rows[:common])


def _of_broken_epoch(trace: Trace, contract: Contract, broken: Epoch, resumed: Epoch) -> Violation | None:
    step = broken[0].saved_at or 0
    done = [each.part(0, step) for each in broken]
    where = f"the checkpoint was saved after step {step:,} of epoch {broken[0].epoch}, but"
    witnesses, n_done = (broken[0], resumed[0]), len(_rows(done))
    if _begin_alike(done[0], resumed[0]):
        message = f"{where} the resumed run starts that epoch again: {rows_text(trace, resumed[0].rows)}"
        damage = f"{plural(n_done, 'row')} are trained on twice in one epoch"
        return Violation(message, witnesses, "restarts", damage)
    has_ended = all(each.is_finished for each in resumed)
    due = _steps(broken) if len(broken) == len(resumed) else None
    if contract.coverage.value == "any" or trace.expected is None:
        is_same_size = resumed[0].rows_before(1) == broken[0].rows_before(1) or resumed[0].steps == 1
        if due and has_ended and is_same_size and step + resumed[0].steps != due:
            message = f"{where} {plural(resumed[0].steps, 'step')} of it follow, in place of {due - step:,}"
            return Violation(message, witnesses, "position", f"the epoch has {due:,} steps when unbroken")
        if contract.coverage.value == "any":
            return None
    counts = count_rows([*done, *resumed], trace.expected)
    n_lost, n_repeats = counts.totals()
    most_lost, most_repeats = contract.slack.value or (0, 0)
    faults = []
    if n_repeats > most_repeats:
        faults.append(
            f"repeats {plural(n_repeats, 'row')} ({rows_text(trace, counts.repeated(MOST_SHOWN))[1:-1]})"
        )
    if has_ended and not broken[0].is_resumed and n_lost > most_lost:
        faults.append(f"loses {plural(n_lost, 'row')} ({rows_text(trace, counts.lost(MOST_SHOWN))[1:-1]})")
    if not faults:
        return None
    clause, how = _how_it_went_on(broken, resumed, step, due)
    share = max(n_lost if has_ended else 0, n_repeats) / max(1, counts.n_due)
    message = f"{where} the resumed run {how}, and so {' and '.join(faults)}"
    return Violation(message, witnesses, clause, f"{share:.0%} of that epoch's rows", share)


def _how_it_went_on(broken: Epoch, resumed: Epoch, step: int, due: int | None) -> tuple[str, str]:
    if resumed[1:] and _begin_alike(resumed[0], resumed[1]):
        return "ranks", "gives its ranks the same rows"
    first = resumed[0].part(0, 1).rows
    starts = np.flatnonzero(broken[0].rows == first[0])[:1].tolist() if len(first) else []
    if starts and np.array_equal(broken[0].rows[starts[0] :][: len(first)], first) and len(first) > 1:
        found = starts[0] // max(1, broken[0].rows_before(1))
        if found != step:
            return "position", f"goes on after step {found:,}"
    if due and resumed[0].is_finished and resumed[0].steps != due - step:
        return "position", f"takes {plural(resumed[0].steps, 'step')} where {due - step:,} were left"
    return "order", "goes on in another order"


def _of_later_epochs(
    trace: Trace, contract: Contract, before: list[Epoch], trained: list[Epoch], later: list[Epoch]
) -> Violation | None:
    whole = [ranks for ranks in before if all(each.is_finished and not each.is_resumed for each in ranks)]
    sizes = [len(_rows(ranks)) for ranks in whole]
    if not sizes and (steps := _steps(before[0])):
        sizes = [steps * sum(each.rows_before(1) for each in before[0])]
    for number, ranks in enumerate(later, 1):
        name = "the next epoch" if number == 1 else f"epoch {number} after the checkpoint"
        n_rows = len(_rows(ranks))
        one_step = sum(each.rows_before(1) for each in before[0])
        # Packed or bucketed epochs vary in length, so it must be clearly shorter than they are.
        least = min(sizes) - (max(sizes) - min(sizes)) - one_step if sizes else 0
        least = least if trace.expected is not None else int(least * 0.9)
        if all(each.is_finished for each in ranks) and (not n_rows or n_rows < least):
            usual = f", where an epoch has {min(sizes):,}" if sizes else ""
            message = f"after the restart, {name} has {plural(n_rows, 'row')}{usual}"
            share = 1 - n_rows / min(sizes) if sizes else 1
            return Violation(message, (ranks[0],), "short", f"{share:.0%} of that epoch is lost", share)
        for old in trained if contract.order.value == "shuffled" else ():
            if _begin_alike(old[0], ranks[0]):
                message = f"after the restart, {name} has the order of epoch {old[0].epoch} again"
                return Violation(
                    f"{message}: {rows_text(trace, ranks[0].rows)}",
                    (old[0], ranks[0]),
                    "old order",
                    "an epoch's order is used twice",
                )
    return None
