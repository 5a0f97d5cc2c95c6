"""Judge `resume` in the epoch that a checkpoint was saved in."""

from dataclasses import replace

import numpy as np

from ...contract.runs import loosened
from ...trace.counting import distinct, n_distinct, n_repeats
from ...trace.feeds import GRAMS, INDEX, FeedPass
from ...trace.model import Trace
from ..coverage import allowance
from ..verdicts import RunAnswer, Undecided, Violation
from ..wording import plural, rows_text
from .due import ANY, n_due, n_rows_of
from .readings import EpochPasses, Reading, begin_alike, first_steps, grams_of, n_steps, part, rows_of

FIRST_STEPS = 4  # of each worker after a restart, which show where an endless stream goes on
COMPARED_STEPS = 8  # that are compared with those that were due
FEWEST_GRAMS, MOSTLY, RARELY = 8, 0.5, 0.2
NATURAL_TIMES = 4  # the share of repeats before the checkpoint, which equal rows may explain after it


def of_broken_epoch(reading: Reading) -> RunAnswer:
    done, resumed = reading.trained[-1], reading.after[0]
    start = rows_text(reading.trace, resumed[0].rows)
    if _is_what_was_due(reading):
        return _counted(reading, is_in_order=True)
    if begin_alike(done[0], resumed[0]):
        damage = f"{plural(n_rows_of(done), 'row')} are trained on twice in one epoch"
        if done[0].facts.has_loader:
            return _wrong(reading, f"the resumed run starts that epoch again: {start}", "restarts", damage)
        return _wrong(reading, f"the resumed run replays the job's first steps: {start}", "replay", damage)
    if isinstance(answer := _counted(reading, is_in_order=False), Violation):
        return answer
    replays = reading.shuffles and begin_alike(reading.trained[0][0], resumed[0])
    if replays or (reading.is_random and _replays_text(reading)):
        what = f"the resumed run replays the job's first steps: {start}"
        return _wrong(reading, what, "replay", "the job starts over")
    return None if reading.is_random else _repeats_text(reading) or _passes_over(reading) or answer


def _wrong(reading: Reading, what: str, clause: str, damage: str, share: float = 1) -> Violation:
    return Violation(f"the checkpoint was saved {reading.place}, but {what}", (), clause, damage, share)


def _is_what_was_due(reading: Reading) -> bool:
    due, resumed = reading.due, reading.after[0]
    if not due or len(due[0]) != len(resumed):
        return False
    return all(
        wanted.steps and wanted.part(0, COMPARED_STEPS).first_difference(replace(got, ending="left")) is None
        for wanted, got in zip(due[0], resumed, strict=True)
        if got.steps
    )


def _counted(reading: Reading, is_in_order: bool) -> Violation | Undecided | None:
    """Count the epoch's rows over both attempts. It is undecided where nothing says how many are due."""
    done, resumed = reading.trained[-1], reading.after[0]
    has_ended, lengths = all(feed_pass.is_finished for feed_pass in resumed), _epoch_lengths(reading)
    is_alike = len(reading.broken) == len(resumed) and resumed[0].rows_before(1) <= done[0].rows_before(1)
    is_alike &= len({_steady_size(ranks[0]) for ranks in (done, resumed)} - {None}) < 2
    n_left = min(lengths) - reading.steps_done if lengths and is_alike else None
    has_ended |= resumed[0].steps == n_left  # Lightning counts the steps, and asks for no more
    size = n_due(reading.broken) if reading.contract.coverage.value not in ("any", "subset") else None
    if size and lengths and (max(lengths) + 1) * done[0].rows_before(1) * len(reading.broken) < size:
        size = None  # an epoch is a part of the data
    least = "" if has_ended else "at least "
    if not has_ended and not resumed[0].length:  # the pass may go on into the next lap
        steps = (size - n_rows_of(done)) // n_rows_of(first_steps(resumed, 1)) if size else FIRST_STEPS
        resumed = first_steps(resumed, max(1, steps - 1) * max(1, resumed[0].n_workers))
    n_lost, n_again = _lost_and_repeated(reading, resumed, size, has_ended)
    if n_lost or n_again:
        clause, how = _how_it_went_on(reading, n_left)
        faults = [f"repeats {least}{plural(n_again, 'row')}"] * bool(n_again)
        faults += [f"loses {plural(n_lost, 'row')}"] * bool(n_lost)
        share = max(n_lost, n_again) / (size or n_rows_of(done + resumed))
        what = f"the resumed run {how}, and so {' and '.join(faults)}"
        return _wrong(reading, what, clause, f"{least}{share:.0%} of that epoch's rows", share)
    if not size and has_ended and n_left is not None:
        # A worker of a packed stream may drop the tokens that it held.
        slack = max(lengths) - min(lengths) + (resumed[0].n_workers if GRAMS in done[0].columns else 0)
        if abs(resumed[0].steps - n_left) > slack:
            what = f"{plural(resumed[0].steps, 'step')} of it follow, in place of {n_left:,}"
            return _wrong(reading, what, "position", f"the epoch has {min(lengths):,} steps when unbroken")
    if is_in_order or (has_ended and (size or n_left is not None)) or _meets_what_was_due(reading):
        return None
    why = (
        "the rows that were due did not come" if reading.due else "the earlier run stopped at its checkpoint"
    )
    return Undecided(
        "no row from before the checkpoint comes again, but whether any was skipped is not seen: "
        f"{why}, and no whole epoch says how many there are",
        ANY,
    )


def _steady_size(feed_pass: FeedPass) -> int | None:
    """Give the size of its batches, if all but the last have one."""
    sizes = set() if feed_pass.sizes is None else set(feed_pass.sizes[:-1].tolist())
    return sizes.pop() if len(sizes) == 1 and feed_pass.steps > 2 else None


def _epoch_lengths(reading: Reading) -> set[int]:
    """Give the steps that an unbroken epoch has, as whole epochs or `len()` show them."""
    whole = reading.whole_epochs
    if not whole and (n_due(reading.broken) is None or reading.contract.coverage.value == "any"):
        whole = [ranks for ranks in reading.after[1:2] if ranks[0].is_finished]
    return set(map(n_steps, whole)) or {reading.broken[0].length or 0} - {0}


def _lost_and_repeated(
    reading: Reading, resumed: EpochPasses, size: int | None, has_ended: bool
) -> tuple[int, int]:
    """Count both over the whole epoch, and give 0 for a count that a tail or equal rows explain."""
    old, new, is_once = rows_of(reading.trained[-1]), rows_of(resumed), reading.contract.repeats.value == 1
    most_lost, most_repeats = _allowance(reading, resumed)
    n_again = 0 if reading.is_random and not size else n_repeats(distinct(old), distinct(new))
    if resumed[1:] and not reading.is_random and n_repeats(rows_of(reading.broken)) <= most_repeats:
        n_again += n_repeats(*(distinct(feed_pass.rows) for feed_pass in resumed))
    natural = NATURAL_TIMES * len(new) * n_repeats(old) / max(1, len(old)) if is_once else 0
    n_lost = size - n_distinct([old, new]) - n_repeats(old) if size and has_ended and is_once else 0
    return n_lost if n_lost > most_lost else 0, n_again if n_again > most_repeats + natural else 0


def _allowance(reading: Reading, resumed: EpochPasses) -> tuple[int, int]:
    """Give how many rows the broken epoch may lose, and how many it may repeat.

    One step too many must show, so a tail is allowed for only where the last batch is not short.
    """
    wider = max(reading.broken, resumed, key=len)
    lost, repeated = allowance(Trace(wider, world_size=len(wider)), wider, loosened(reading.contract), 0)
    sizes = [feed_pass.sizes for feed_pass in resumed]
    ends_short = all(steps is not None and len(steps) > 1 and steps[-1] < steps[0] for steps in sizes)
    if reading.trace.identity == INDEX and (
        ends_short or not all(feed_pass.is_finished for feed_pass in resumed)
    ):
        return len(wider) - 1, len(wider) - 1
    step = n_rows_of(first_steps(wider, 1))
    if len(reading.broken) != len(resumed):
        return lost + step, repeated
    return min(lost, step - 1), min(repeated, step - 1)


def _meets_what_was_due(reading: Reading) -> bool:
    """Say whether it skipped as many batches as had been trained on, or has the rows that were due next."""
    if reading.after[0][0].n_skipped == reading.steps_done:
        return True
    due = rows_of(first_steps(reading.due[0], 1) if reading.due else [])
    return bool(len(due) and np.isin(due, rows_of(reading.after[0])).all())


def _how_it_went_on(reading: Reading, n_left: int | None) -> tuple[str, str]:
    """Give the clause that was broken, and the words for it."""
    broken, resumed = reading.broken[0], reading.after[0]
    if resumed[1:] and begin_alike(resumed[0], resumed[1]):
        return "ranks", "gives its ranks the same rows"
    first = resumed[0].part(0, 1).rows
    starts = np.flatnonzero(broken.rows == first[0])[:1].tolist() if len(first) > 1 else []
    if starts and np.array_equal(broken.rows[starts[0] :][: len(first)], first):
        step = starts[0] // max(1, broken.rows_before(1)) - reading.step + reading.steps_done
        if step != reading.steps_done:
            return "position", f"goes on after step {step:,}"
    if n_left and resumed[0].is_finished and resumed[0].steps != n_left:
        return "position", f"takes {plural(resumed[0].steps, 'step')} where {n_left:,} were left"
    return "order", "goes on in another order"


def _start_of_resumed(reading: Reading) -> EpochPasses:
    return first_steps(reading.after[0], FIRST_STEPS * max(1, reading.after[0][0].n_workers))


def _replays_text(reading: Reading) -> bool:
    """Say whether the job's first n-grams come again at once. Windows of another length equal no old row."""
    done, first = reading.trained[-1], grams_of(first_steps(reading.trained[0], FIRST_STEPS))
    if len(first) < FEWEST_GRAMS or done[0].steps < 2 * FIRST_STEPS:
        return False
    # Templates, and the windows of a small corpus, recur in the last steps before the checkpoint too.
    last = [part(feed_pass, max(0, feed_pass.steps - FIRST_STEPS), None) for feed_pass in done]
    usual, share = (np.isin(first, grams_of(steps)).mean() for steps in (last, _start_of_resumed(reading)))
    return bool(usual < RARELY and share > 1 - RARELY)


def _repeats_text(reading: Reading) -> Violation | None:
    """Find n-grams from before the checkpoint. Packs that are cut elsewhere equal no old row."""
    done = reading.trained[-1]
    if len(new := grams_of(_start_of_resumed(reading))) < FEWEST_GRAMS:
        return None
    # Templates recur anyway, as the last steps before the checkpoint show.
    cuts = [(feed_pass, max(0, feed_pass.steps - FIRST_STEPS)) for feed_pass in done]
    last = grams_of([part(feed_pass, cut, None) for feed_pass, cut in cuts])
    usual = (
        np.isin(last, grams_of([part(feed_pass, 0, cut) for feed_pass, cut in cuts])).mean()
        if len(last)
        else 0
    )
    if (share := float(np.isin(new, grams_of(done)).mean())) <= MOSTLY + (1 - MOSTLY) * usual:
        return None
    what = (
        f"the resumed run goes on at an earlier place: {share:.0%} of its first n-grams had been trained on"
    )
    return _wrong(reading, what, "position", "text is trained on twice in one epoch", share)


def _passes_over(reading: Reading) -> Violation | None:
    """Find due rows that never came. They may come in another order, or on other ranks."""
    due, resumed = reading.due[0] if reading.due else [], reading.after[0]
    if not due or reading.trace.is_noisy:
        return None
    if reading.shuffles and not np.isin(rows_of(_start_of_resumed(reading)), rows_of(due)).all():
        return None
    due_next = first_steps(due, 1)
    grams = grams_of(due_next)
    has_evidence = len(grams) >= FEWEST_GRAMS or GRAMS not in reading.trained[-1][0].columns
    is_met = np.isin(rows_of(due_next), rows_of(resumed)).any() or np.isin(grams, grams_of(resumed)).any()
    if is_met or not has_evidence or n_rows_of(resumed) < n_rows_of(due_next):
        return None
    what = f"the resumed run passes over the rows that were due: {rows_text(reading.trace, due[0].rows)}"
    return _wrong(reading, what, "position", "rows are never trained on in that epoch")
