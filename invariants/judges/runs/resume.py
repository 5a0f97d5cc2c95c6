"""`resume` on a recorded job: after a restart, the rows go on from where the checkpoint was saved."""

from dataclasses import dataclass, replace

import numpy as np

from ...contract.runs import RunContract, loosened, shares_of
from ...trace import layout
from ...trace.counting import distinct, n_distinct, n_repeats
from ...trace.feeds import GRAM_STEPS, GRAMS, INDEX, FeedPass, FeedTrace, Restart
from ...trace.model import Numbers, Trace
from ..coverage import allowance
from ..epochs import FEWEST_ROWS
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..wording import plural, rows_text
from . import causes
from .due import n_due
from .sharing import without_peers

Epoch = list[FeedPass]  # the passes of all ranks, and of all attempts that had a part in it
FIRST_STEPS = 4  # of each worker after a restart, which show where an endless stream goes on
FEWEST_GRAMS, MOSTLY = 8, 0.5
UNPLACED = (
    "the checkpoint could not be placed: "
    "this run read no file that the earlier one wrote, and has other weights"
)


@dataclass
class _Reading:
    """One reading of a restart: what had been trained on, what was due, and what came."""

    trace: FeedTrace
    contract: RunContract
    trained: list[Epoch]  # up to the checkpoint. The last is the one that it was saved in
    broken: Epoch  # the earlier attempt's own passes of that epoch, with what followed the checkpoint
    step: int  # of those
    due: list[Epoch]  # what the earlier attempt went on to, after the checkpoint
    before: list[Epoch]  # all of the earlier attempt
    after: list[Epoch]
    has_empty_pass: bool

    @property
    def steps_done(self) -> int:
        done = self.trained[-1]
        return sum(feed_pass.steps for feed_pass in done if feed_pass.rank == done[0].rank)


def resume(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    answers, lineages = [], dict[int, list[Epoch]]()
    for restart in trace.restarts:
        answer, lineages[restart.run] = _of_restart(trace, contract, restart, lineages)
        if isinstance(answer, Violation):
            where = f"in attempt {restart.run}, " if len(trace.restarts) > 1 else ""
            answer = replace(
                answer, message=where + answer.message, cause=causes.resumed(answer.clause, trace.facts)
            )
        answers.append(answer)
    answer = strongest(answers)
    n_passed = sum(isinstance(each, Passed) for each in answers)
    return (
        Passed(f"{n_passed:,} restarts; {answer.evidence}")
        if isinstance(answer, Passed) and n_passed > 1
        else answer
    )


def _epochs(trace: FeedTrace, run: int) -> list[Epoch]:
    """Ranks that are meant to get the same rows count once."""
    epochs = trace.by_epoch(run)
    if trace.replicas and len(trace.replicas[0]) > 1 and trace.communicates:
        epochs = [
            [feed_pass for feed_pass in ranks if feed_pass.rank in trace.replicas[0][0]] or ranks
            for ranks in epochs
        ]
    return [without_peers(ranks) for ranks in epochs]


def _of_restart(
    trace: FeedTrace, contract: RunContract, restart: Restart, lineages: dict[int, list[Epoch]]
) -> tuple[RunAnswer, list[Epoch]]:
    """Gives the answer, and the epochs of the job up to the end of the
    later attempt, as the model had them."""
    before, after = _epochs(trace, restart.earlier), _epochs(trace, restart.run)
    lineage = lineages.get(restart.earlier, before)
    if not restart.places:
        return _unplaced(trace, contract, restart, lineage[0], after[0]), after
    results = []
    for epoch, step in restart.places:
        kept = lineage[: len(lineage) - len(before) + epoch + 1]
        done = [
            _part(feed_pass, 0, step) if feed_pass.run == restart.earlier else feed_pass
            for feed_pass in kept[-1]
        ]
        rest = [_part(feed_pass, step, None) for feed_pass in before[epoch]]
        due = [rest] * any(feed_pass.steps for feed_pass in rest) + before[epoch + 1 :]
        trained = [*kept[:-1], done]
        reading = _Reading(
            trace, contract, trained, before[epoch], step, due, before, after, restart.has_empty_pass
        )
        is_at_end = _is_at_an_epochs_end(reading)
        joined = [*trained, *after] if is_at_end else [*trained[:-1], done + after[0], *after[1:]]
        results.append((_judged(reading, is_at_end), joined))
        if not results[-1][0]:
            break
    answer, joined = results[-1] if not results[-1][0] else results[0]
    if not restart.is_exact and not (
        isinstance(answer, Violation) and answer.clause in ("restarts", "replay")
    ):
        said = (
            answer.message if isinstance(answer, Violation | Undecided) else "it goes on near the checkpoint"
        )
        doubt = "a thread saved or read ahead, and no weights or batches placed the checkpoint exactly"
        return Undecided(f"{said}; {doubt}"), joined
    return answer, joined


def _part(feed_pass: FeedPass, start: int, stop: int | None) -> FeedPass:
    part: FeedPass = feed_pass.part(start, stop)  # type: ignore[assignment]
    is_whole = stop is None or stop >= feed_pass.steps
    return replace(
        part, ending=feed_pass.ending if is_whole else "left", first_step=feed_pass.first_step + start
    )


def _unplaced(
    trace: FeedTrace, contract: RunContract, restart: Restart, first: Epoch, resumed: Epoch
) -> RunAnswer:
    if not restart.has_saved:
        return Skipped(
            "the earlier attempt saved no checkpoint, so there was none to go on from", is_blind=True
        )
    if contract.order.value == "shuffled" and _begin_alike(first[0], resumed[0]):
        message = "the earlier run saved a checkpoint, but the resumed run replays its first steps: "
        return _violation(message + rows_text(trace, resumed[0].rows), "replay", "the job starts over")
    return Undecided(UNPLACED)


def _violation(message: str, clause: str, damage: str, share: float = 1) -> Violation:
    return Violation(message, (), clause, damage, share)


def _rows(passes: Epoch) -> Numbers:
    return np.concatenate([np.zeros(0, np.int32), *(feed_pass.rows for feed_pass in passes)])


def _grams(passes: Epoch) -> Numbers:
    found: list[Numbers] = [np.zeros(0, np.int64)]
    for feed_pass in (feed_pass for feed_pass in passes if GRAMS in feed_pass.columns):
        steps = feed_pass.columns[GRAM_STEPS] - feed_pass.first_step
        found.append(feed_pass.columns[GRAMS][(steps >= 0) & (steps < feed_pass.steps)])
    return distinct(np.concatenate(found))


def _begin_alike(one: FeedPass, other: FeedPass) -> bool:
    common = min(len(one.rows), len(other.rows), 4 * FEWEST_ROWS)
    is_telling = len(distinct(one.rows[:common])) >= min(FEWEST_ROWS // 2, max(4, one.rows_before(1)))
    return is_telling and np.array_equal(one.rows[:common], other.rows[:common])


def _whole_epochs(reading: _Reading) -> list[Epoch]:
    """Gives the epochs before the restart that ran from their start to their end."""
    own = reading.before[1:] if reading.before[0][0].progress.has_read else reading.before
    return [ranks for ranks in [*reading.trained[:-1], *own] if ranks[-1].is_finished]


def _n_steps(epoch: Epoch) -> int:
    return sum(feed_pass.steps for feed_pass in epoch if feed_pass.rank == epoch[0].rank)


def _is_at_an_epochs_end(reading: _Reading) -> bool:
    """A loop may know its last step without asking for another, or end its epochs after so many steps."""
    feed_pass, done, after = reading.broken[0], reading.trained[-1], reading.after
    if reading.step < feed_pass.steps or feed_pass.is_finished:
        return reading.step >= feed_pass.steps
    if len(reading.before) > feed_pass.epoch + 1:
        return True
    size = n_due(reading.broken) if reading.contract.coverage.value != "any" else None
    if (
        size
        and size - len(_rows(done))
        < feed_pass.rows_before(1) * len(reading.broken) * feed_pass.facts.drops_last + 1
    ):
        return True
    others = [
        *reading.trained[:-1],
        *after[1:-1],
        *(ranks for ranks in after if ranks[0].is_finished or after[1:]),
    ]
    return any(_n_steps(ranks) == reading.steps_done for ranks in others if ranks is not after[0] or not size)


def _judged(reading: _Reading, is_at_end: bool) -> RunAnswer:
    trace, after = reading.trace, reading.after
    if not trace.facts.is_stream and trace.identity != INDEX:
        earlier = _rows([feed_pass for ranks in reading.before for feed_pass in ranks])
        if not np.isin(_rows([feed_pass for ranks in after[:2] for feed_pass in ranks]), earlier).any():
            return Undecided("the runs have no row in common; is their data made up with no seed?")
    if trace.names and (after[0][0].rows[:1] < 0).any():
        return Undecided("the rows of the resumed run are not known; record it with --resumes")
    answer = Passed("") if is_at_end else _of_broken_epoch(reading)
    if isinstance(answer, Violation):
        return answer
    later = _of_later_epochs(reading, after if is_at_end else after[1:], is_at_end)
    where = f"after step {reading.steps_done:,} of epoch {len(reading.trained) - 1}"
    return later or answer or Passed(f"it goes on {where}, by {trace.identity}")


def _of_broken_epoch(reading: _Reading) -> RunAnswer:
    trace, done, resumed = reading.trace, reading.trained[-1], reading.after[0]
    where = (
        f"the checkpoint was saved after step {reading.steps_done:,} of epoch {len(reading.trained) - 1}, but"
    )
    start = rows_text(trace, resumed[0].rows)
    if _is_what_was_due(reading):
        return _counted(reading, where, in_order=True)
    if _begin_alike(done[0], resumed[0]):
        what = "starts that epoch again" if done[0].facts.has_loader else "replays the job's first steps"
        damage = f"{plural(len(_rows(done)), 'row')} are trained on twice in one epoch"
        clause = "restarts" if done[0].facts.has_loader else "replay"
        return _violation(f"{where} the resumed run {what}: {start}", clause, damage)
    if isinstance(answer := _counted(reading, where, in_order=False), Violation):
        return answer
    if reading.contract.order.value == "shuffled" and _begin_alike(reading.trained[0][0], resumed[0]):
        return _violation(
            f"{where} the resumed run replays the job's first steps: {start}", "replay", "the job starts over"
        )
    return _by_text_and_due(reading, where) or (None if not answer or _is_random(reading) else answer)


def _is_what_was_due(reading: _Reading) -> bool:
    due, resumed = reading.due, reading.after[0]
    if not due or len(due[0]) != len(resumed):
        return False
    return all(
        feed_pass.steps and feed_pass.part(0, 8).first_difference(replace(other, ending="left")) is None
        for feed_pass, other in zip(due[0], resumed, strict=True)
        if other.steps
    )


def _is_random(reading: _Reading) -> bool:
    """It draws each batch anew, so that any rows are as good as those that were due."""
    first = reading.before[0][0]
    later_flags = first.flags[max(1, first.n_workers) :] if first.flags is not None else np.zeros(0, np.uint8)
    is_picking = not first.facts.has_loader and bool((later_flags & layout.PICKED).any())
    return reading.contract.coverage.value == "any" or is_picking


def _counted(reading: _Reading, where: str, in_order: bool) -> Violation | Undecided | None:
    """Counts the broken epoch's rows over both attempts.

    It is undecided where nothing says how many are due.
    """
    contract, done, resumed = reading.contract, reading.trained[-1], reading.after[0]
    has_ended = all(feed_pass.is_finished for feed_pass in resumed)
    whole = _whole_epochs(reading)
    if n_due(reading.broken) is None or contract.coverage.value == "any":
        whole = whole or [ranks for ranks in reading.after[1:2] if ranks[0].is_finished]
    is_alike = len(reading.broken) == len(resumed) and resumed[0].rows_before(1) <= done[0].rows_before(1)
    lengths = {_n_steps(ranks) for ranks in whole} or {reading.broken[0].length or 0} - {0}
    n_left = min(lengths) - reading.steps_done if lengths and is_alike else None
    size = n_due(reading.broken) if contract.coverage.value not in ("any", "subset") else None
    if size and lengths and (max(lengths) + 1) * done[0].rows_before(1) * len(reading.broken) < size:
        size = None  # an epoch is a part of the data
    if not has_ended and not resumed[0].length:  # the pass may go on into the next lap
        steps = (
            (size - len(_rows(done))) // len(_rows([_part(feed_pass, 0, 1) for feed_pass in resumed]))
            if size
            else FIRST_STEPS
        )
        resumed = [
            _part(feed_pass, 0, max(1, steps - 1) * max(1, feed_pass.n_workers)) for feed_pass in resumed
        ]
    most_lost, most_repeats = _allowed(reading, resumed)
    old, new = _rows(done), _rows(resumed)
    n_again = 0 if _is_random(reading) and not size else n_repeats(distinct(old), distinct(new))
    if resumed[1:] and not n_repeats(*(feed_pass.rows for feed_pass in reading.broken)) > most_repeats:
        n_again += (
            n_repeats(*(distinct(feed_pass.rows) for feed_pass in resumed)) if not _is_random(reading) else 0
        )
    natural = n_repeats(old) / max(1, len(old)) * 4 * len(new) if contract.repeats.value == 1 else 0
    n_lost = (
        size - n_distinct([old, new]) - n_repeats(old)
        if size and has_ended and contract.repeats.value == 1
        else 0
    )
    faults = [f"repeats {plural(n_again, 'row')}"] if n_again > most_repeats + natural else []
    faults += [f"loses {plural(n_lost, 'row')}"] if n_lost > most_lost else []
    if faults:
        clause, how = _how_it_went_on(reading, n_left)
        share = max(n_lost, n_again) / (size or len(old) + len(new))
        message = f"{where} the resumed run {how}, and so {' and '.join(faults)}"
        return _violation(message, clause, f"{share:.0%} of that epoch's rows", share)
    if not size and has_ended and n_left is not None:
        slack = max(lengths) - min(lengths) + (resumed[0].n_workers if GRAMS in done[0].columns else 0)
        if not n_left - slack <= resumed[0].steps <= n_left + slack:
            message = f"{where} {plural(resumed[0].steps, 'step')} of it follow, in place of {n_left:,}"
            return _violation(message, "position", f"the epoch has {min(lengths):,} steps when unbroken")
    if in_order or (has_ended and (size or n_left is not None)) or _meets_what_was_due(reading):
        return None
    why = (
        "the rows that were due did not come" if reading.due else "the earlier run stopped at its checkpoint"
    )
    return Undecided(
        "no row from before the checkpoint comes again, but whether any was skipped is not seen: "
        f"{why}, and no whole epoch says how many there are",
        'coverage = "any"',
    )


def _meets_what_was_due(reading: _Reading) -> bool:
    """It passed over just as many batches as had been trained on, or has the rows that were due next."""
    if reading.after[0][0].n_skipped == reading.steps_done:
        return True
    due = _rows([_part(feed_pass, 0, 1) for feed_pass in reading.due[0]]) if reading.due else np.zeros(0)
    return bool(len(due) and np.isin(due, _rows(reading.after[0])).all())


def _allowed(reading: _Reading, resumed: Epoch) -> tuple[int, int]:
    """One step too many must show, so a tail is allowed for only where the last batch is not short."""
    wider = max(reading.broken, resumed, key=len)
    lost, repeated = allowance(Trace(wider, world_size=len(wider)), wider, loosened(reading.contract), 0)
    ends_short = all(
        feed_pass.sizes is not None and feed_pass.steps > 1 and feed_pass.sizes[-1] < feed_pass.sizes[0]
        for feed_pass in resumed
    )
    if reading.trace.identity == INDEX and (
        ends_short or not all(feed_pass.is_finished for feed_pass in resumed)
    ):
        return len(wider) - 1, len(wider) - 1
    step = len(_rows([_part(feed_pass, 0, 1) for feed_pass in wider]))
    if len(reading.broken) != len(resumed):
        return lost + step, repeated
    return min(lost, step - 1), min(repeated, step - 1)


def _how_it_went_on(reading: _Reading, n_left: int | None) -> tuple[str, str]:
    broken, resumed = reading.broken[0], reading.after[0]
    if resumed[1:] and _begin_alike(resumed[0], resumed[1]):
        return "ranks", "gives its ranks the same rows"
    first = resumed[0].part(0, 1).rows
    starts = np.flatnonzero(broken.rows == first[0])[:1].tolist() if len(first) > 1 else []
    if starts and np.array_equal(broken.rows[starts[0] :][: len(first)], first):
        found = starts[0] // max(1, broken.rows_before(1)) - reading.step + reading.steps_done
        if found != reading.steps_done:
            return "position", f"goes on after step {found:,}"
    if n_left and resumed[0].is_finished and resumed[0].steps != n_left:
        return "position", f"takes {plural(resumed[0].steps, 'step')} where {n_left:,} were left"
    return "order", "goes on in another order"


def _by_text_and_due(reading: _Reading, where: str) -> Violation | None:
    """Packs that are cut elsewhere equal no old row.

    Their n-grams, and the rows that were due, still tell.
    """
    if _is_random(reading):
        return None
    done, due = reading.trained[-1], reading.due[0] if reading.due else []
    first = [_part(feed_pass, 0, FIRST_STEPS * max(1, feed_pass.n_workers)) for feed_pass in reading.after[0]]
    old, new, wanted = _grams(done), _grams(first), _grams(due)
    if len(new) >= FEWEST_GRAMS:
        # Templates recur anyway, as the last steps before the checkpoint show.
        last = [_part(feed_pass, max(0, feed_pass.steps - FIRST_STEPS), None) for feed_pass in done]
        usual = np.isin(
            _grams(last),
            _grams([_part(feed_pass, 0, max(0, feed_pass.steps - FIRST_STEPS)) for feed_pass in done]),
        )
        share = float(np.isin(new, old).mean())
        if share > MOSTLY + (1 - MOSTLY) * (usual.mean() if len(usual) else 0):
            message = (
                f"{where} the resumed run goes on at an earlier place: "
                f"{share:.0%} of its first n-grams had been trained on"
            )
            return _violation(message, "position", "text is trained on twice in one epoch", share)
    if (
        not due
        or reading.trace.is_noisy
        or (all(feed_pass.is_finished for feed_pass in reading.after[0]) and n_due(due))
    ):
        return None
    # The rows that were due may come in another order, or on other ranks, but not be passed over.
    first_due, resumed = [_part(feed_pass, 0, 1) for feed_pass in due], reading.after[0]
    is_covered = len(_rows(resumed)) >= len(_rows(first_due)) and shares_of(resumed)
    if reading.contract.order.value == "shuffled" and not np.isin(_rows(first), _rows(due)).all():
        return None
    wanted = _grams(first_due)
    is_met = np.isin(_rows(first_due), _rows(resumed)).any() or np.isin(wanted, _grams(resumed)).any()
    has_evidence = len(wanted) >= FEWEST_GRAMS or GRAMS not in done[0].columns
    if is_covered and has_evidence and not is_met:
        message = (
            f"{where} the resumed run passes over the rows that were due: "
            f"{rows_text(reading.trace, due[0].rows)}"
        )
        return _violation(message, "position", "rows are never trained on in that epoch")
    return None


def _of_later_epochs(reading: _Reading, later: list[Epoch], is_at_end: bool) -> Violation | None:
    trace, whole = reading.trace, _whole_epochs(reading)
    sizes = [len(_rows(ranks)) for ranks in whole]
    if not sizes and is_at_end:
        sizes = [len(_rows(reading.trained[-1]))]
    elif not sizes and reading.after[0][0].is_finished:
        sizes = [len(_rows(reading.trained[-1] + reading.after[0]))]
    usual = f", where an epoch has {min(sizes):,}" if sizes else ""
    if later and _lacks_an_epoch(reading, later[0][0]):
        return _violation(
            f"after the restart, the next epoch has 0 rows{usual}", "short", "that epoch is lost"
        )
    one_step = sum(feed_pass.rows_before(1) for feed_pass in max(reading.broken, reading.after[0], key=len))
    # Packed or bucketed epochs vary in length, so it must be clearly shorter than they are.
    least = (
        (min(sizes) - (max(sizes) - min(sizes)) - one_step) * (0.9 if trace.facts.is_stream else 1)
        if sizes
        else 0
    )
    for number, ranks in enumerate(later, 1):
        name = "the next epoch" if number == 1 else f"epoch {number} after the checkpoint"
        if all(feed_pass.is_finished for feed_pass in ranks) and (n_rows := len(_rows(ranks))) < least:
            share = 1 - n_rows / min(sizes)
            message = f"after the restart, {name} has {plural(n_rows, 'row')}{usual}"
            return _violation(message, "short", f"{share:.0%} of that epoch is lost", share)
        for at, old in enumerate(reading.trained) if reading.contract.order.value == "shuffled" else ():
            if _begin_alike(old[0], ranks[0]):
                message = (
                    f"after the restart, {name} has the order of epoch {at} again: "
                    f"{rows_text(trace, ranks[0].rows)}"
                )
                return _violation(message, "old order", "an epoch's order is used twice")
    return None


def _lacks_an_epoch(reading: _Reading, following: FeedPass) -> bool:
    """`set_epoch` shows it, or the earlier attempt's own later epochs, or a pass that yields nothing."""
    numbers = [[ranks[0].set_epoch for ranks in epochs] for epochs in (reading.before, reading.after)]
    saved, next_one = reading.broken[0].set_epoch, following.set_epoch
    if saved is not None and next_one is not None and not any(None in own for own in numbers):
        gaps = {int(gap) for own in numbers for gap in np.diff(own)}  # type: ignore[arg-type]
        # `set_epoch` may as well be given the step, or a seed.
        if 1 in gaps or (not gaps and saved <= 1 and next_one <= saved + 2):
            return next_one > saved + 1
    alike = [ranks[0].epoch for ranks in reading.before if _begin_alike(ranks[0], following)]
    return (len(alike) == 1 and alike[0] > reading.broken[0].epoch + 1) or reading.has_empty_pass
