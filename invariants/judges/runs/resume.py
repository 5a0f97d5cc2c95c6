"""Judge `resume` on a recorded job: after a restart, the rows go on from the checkpoint."""

from dataclasses import replace

import numpy as np

from ...contract.runs import RunContract
from ...trace.feeds import INDEX, FeedPass, FeedTrace, Restart
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..wording import plural, rows_text
from . import causes
from .broken_epoch import of_broken_epoch
from .due import n_rows_of
from .epochs import FIXED, SHUFFLED
from .readings import EpochPasses, Reading, begin_alike, part, rows_of
from .sharing import without_peers

STREAM_SLACK = 0.1  # by which a packed or filtered epoch may be shorter than any before it
UNPLACED = (
    "the checkpoint could not be placed: "
    "this run read no file that the earlier one wrote, and has other weights"
)


def resume(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    answers = []
    lineages: dict[int, list[EpochPasses]] = {}  # for each attempt, the job's epochs as its model had them
    for restart in trace.restarts:
        answer, lineages[restart.run] = _of_restart(trace, contract, restart, lineages)
        if isinstance(answer, Violation):
            where = f"in attempt {restart.run}, " if len(trace.restarts) > 1 else ""
            answer = replace(
                answer, message=where + answer.message, cause=causes.resumed(answer.clause, trace.facts)
            )
        answers.append(answer)
    answer, n_passed = strongest(answers), sum(isinstance(answer, Passed) for answer in answers)
    if isinstance(answer, Passed) and n_passed > 1:
        return Passed(f"{n_passed:,} restarts; {answer.evidence}")
    return answer


def _epochs(trace: FeedTrace, run: int) -> list[EpochPasses]:
    """Give an attempt's epochs, in which ranks that are meant to get the same rows count once."""
    epochs = trace.by_epoch(run)
    if trace.replicas and len(trace.replicas[0]) > 1 and trace.communicates:
        replicas = trace.replicas[0][0]
        epochs = [
            [feed_pass for feed_pass in ranks if feed_pass.rank in replicas] or ranks for ranks in epochs
        ]
    return [without_peers(ranks) for ranks in epochs]


def _of_restart(
    trace: FeedTrace, contract: RunContract, restart: Restart, lineages: dict[int, list[EpochPasses]]
) -> tuple[RunAnswer, list[EpochPasses]]:
    """Give the answer and the later attempt's lineage. Of several places, one sound one is enough."""
    before, after = _epochs(trace, restart.earlier), _epochs(trace, restart.run)
    lineage = lineages.get(restart.earlier, before)
    if not restart.places:
        return _unplaced(trace, contract, restart, lineage[0], after[0]), after
    results = []
    for epoch, step in restart.places:
        *earlier, broken = lineage[: len(lineage) - len(before) + epoch + 1]
        done = [
            part(feed_pass, 0, step) if feed_pass.run == restart.earlier else feed_pass
            for feed_pass in broken
        ]
        rest = [part(feed_pass, step, None) for feed_pass in before[epoch]]
        due = ([rest] if any(feed_pass.steps for feed_pass in rest) else []) + before[epoch + 1 :]
        reading = Reading(
            trace, contract, [*earlier, done], before[epoch], step, due, before, after, restart.has_empty_pass
        )
        later = [done, *after] if reading.is_at_an_epochs_end else [done + after[0], *after[1:]]
        results.append((_of_reading(reading), earlier + later))
        if not results[-1][0]:
            break
    answer, lineage = results[0] if results[-1][0] else results[-1]
    if restart.is_exact or (isinstance(answer, Violation) and answer.clause in ("restarts", "replay")):
        return answer, lineage
    said = answer.message if isinstance(answer, Violation | Undecided) else "it goes on near the checkpoint"
    doubt = "a thread saved or read ahead, and no weights or batches placed the checkpoint exactly"
    return Undecided(f"{said}; {doubt}"), lineage


def _unplaced(
    trace: FeedTrace, contract: RunContract, restart: Restart, first: EpochPasses, resumed: EpochPasses
) -> RunAnswer:
    if not restart.has_saved:
        return Skipped(
            "the earlier attempt saved no checkpoint, so there was none to go on from", is_blind=True
        )
    if contract.order.value == "shuffled" and begin_alike(first[0], resumed[0]):
        message = "the earlier run saved a checkpoint, but the resumed run replays its first steps: "
        return Violation(message + rows_text(trace, resumed[0].rows), (), "replay", "the job starts over", 1)
    return Undecided(UNPLACED)


def _of_reading(reading: Reading) -> RunAnswer:
    trace, after = reading.trace, reading.after
    if not trace.facts.is_stream and trace.identity != INDEX:
        old, new = (np.concatenate(list(map(rows_of, epochs))) for epochs in (reading.before, after[:2]))
        if not np.isin(new, old).any():
            return Undecided("the runs have no row in common; is their data made up with no seed?")
    if trace.names and (after[0][0].rows[:1] < 0).any():
        return Undecided("the rows of the resumed run are not known; record it with --resumes")
    answer = None if reading.is_at_an_epochs_end else of_broken_epoch(reading)
    if isinstance(answer, Violation):
        return answer
    later = _of_later_epochs(reading, after if reading.is_at_an_epochs_end else after[1:])
    return later or answer or Passed(f"it goes on {reading.place}, by {trace.identity}")


def _of_later_epochs(reading: Reading, later: list[EpochPasses]) -> Violation | Undecided | None:
    """Find an epoch after the broken one that is missing or short, or has an old order."""
    trace, sizes = reading.trace, list(map(n_rows_of, reading.whole_epochs))
    if not sizes and reading.is_at_an_epochs_end:
        sizes = [n_rows_of(reading.trained[-1])]
    elif not sizes and reading.after[0][0].is_finished:
        sizes = [n_rows_of(reading.trained[-1] + reading.after[0])]
    usual, least = "", 0.0
    if sizes:
        # Packed or bucketed epochs vary in length, so it must be clearly shorter than they are.
        one_step = sum(
            feed_pass.rows_before(1) for feed_pass in max(reading.broken, reading.after[0], key=len)
        )
        least = (2 * min(sizes) - max(sizes) - one_step) * (1 - STREAM_SLACK * trace.facts.is_stream)
        usual = f", where an epoch has {min(sizes):,}"
    if later and _lacks_an_epoch(reading, later[0][0]):
        return Violation(
            f"after the restart, the next epoch has 0 rows{usual}", (), "short", "that epoch is lost", 1
        )
    for number, ranks in enumerate(later, 1):
        name = "the next epoch" if number == 1 else f"epoch {number} after the checkpoint"
        if all(feed_pass.is_finished for feed_pass in ranks) and (n_rows := n_rows_of(ranks)) < least:
            message, share = (
                f"after the restart, {name} has {plural(n_rows, 'row')}{usual}",
                1 - n_rows / min(sizes),
            )
            return Violation(message, (), "short", f"{share:.0%} of that epoch is lost", share)
        alike = (at for at, old in enumerate(reading.trained) if begin_alike(old[0], ranks[0]))
        if (at := next(alike, None)) is not None and (reading.shuffles or reading.reorders):
            message = f"after the restart, {name} has the order of epoch {at} again: "
            message += rows_text(trace, ranks[0].rows)
            if not reading.shuffles:
                doubt = "its order changes with each epoch, but it is not seen to draw random numbers"
                return Undecided(f"{message}; {doubt}", FIXED, SHUFFLED)
            return Violation(message, (), "old order", "an epoch's order is used twice", 1)
    return None


def _lacks_an_epoch(reading: Reading, following: FeedPass) -> bool:
    """Say whether `set_epoch`, the earlier attempt's own later epochs, or an empty pass show a gap."""
    numbers = [[ranks[0].set_epoch for ranks in epochs] for epochs in (reading.before, reading.after)]
    saved, next_one = reading.broken[0].set_epoch, following.set_epoch
    if saved is not None and next_one is not None and not any(None in attempt for attempt in numbers):
        gaps = {int(gap) for attempt in numbers for gap in np.diff(attempt)}  # type: ignore[arg-type]
        # `set_epoch` may as well be given the step, or a seed.
        if 1 in gaps or (not gaps and saved <= 1 and next_one <= saved + 2):
            return next_one > saved + 1
    alike = [ranks[0].epoch for ranks in reading.before if begin_alike(ranks[0], following)]
    return (len(alike) == 1 and alike[0] > reading.broken[0].epoch + 1) or reading.has_empty_pass
