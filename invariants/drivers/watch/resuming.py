"""Placing a resumed run's checkpoint in the run that saved it, and handing both to `resume`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from ...contract.terms import Contract, Term
from ...judges.repeating import resume
from ...judges.verdicts import Answer, Skipped, Violation
from ...trace.model import Pass
from . import causes, terms
from .feeds import Epoch, Fit
from .peers import data_parallel
from .recordings import RecordedPass, Recording, Run, Save
from .rows import Rows, rows_of

MOST_READ_AHEAD = 16  # steps, where a thread reads ahead
UNPLACED = (
    "the checkpoint could not be placed, since this run read no file that the earlier one wrote; "
    "only the epochs after the first were judged"
)
OTHER_DATA = (
    "the runs have no row in common, so the resume is not judged; is their data made up with no seed?"
)
Checkpoint = tuple[Recording, Save]


def checkpoints(earlier: Run, job: list[Recording]) -> list[Checkpoint]:
    """The saves that this job may have loaded. A file that torch loaded counts for more than a log."""
    saves = [(recording, each) for recording in earlier.recordings for each in recording.saves.values()]
    found: dict[bool, list[Checkpoint]] = {True: [], False: []}
    for load in (load for recording in job for load in recording.loads):
        matches = [each for each in saves if load["content"] in each[1].contents]
        # A run that was killed right after saving has had no time to fingerprint the file.
        named = [each for each in saves if load["name"] in each[1].names][-1:]
        found[load["by_torch"]] += matches or [each for each in named if not each[1].contents]
    return [each for each in found[True] or found[False] if not each[1].is_late]


@dataclass(frozen=True)
class Pace:
    """How far a loop's fetching runs ahead of its training, as under accelerate or accumulation."""

    lead: int  # the fetches after the first, before the first backward pass
    ahead: int  # the batches that are fetched and not yet trained on, at a backward pass


def _trained_after(one: RecordedPass) -> list[int]:
    """The fetches that a backward pass followed."""
    followed = np.append(np.diff(one.asks("backwards")), one.credits[-1:]) > 0
    steps: list[int] = np.flatnonzero(followed).tolist()
    return steps


def _pace(passes: list[RecordedPass]) -> Pace:
    patterns = [steps for each in passes if (steps := _trained_after(each))] or [[0]]
    gaps = [second - first for steps in patterns for first, second in pairwise(steps[:9])]
    lead = min([steps[0] for steps in patterns if steps[1:]] or [steps[0] for steps in patterns])
    return Pace(lead, max(0, lead + 1 - (max(set(gaps), key=gaps.count) if gaps else 1)))


def _places(fit: Fit, checkpoint: Checkpoint, pace: Pace) -> Iterator[tuple[int, int]]:
    """Each epoch and step that it may have been saved after."""
    recording, save = checkpoint
    begun = [
        (at, each)
        for at, ranks in enumerate(fit.epochs)
        for each in ranks
        if each.process is recording and each.tick < save.at
    ]
    for at, one in begun[-1:]:
        n_steps, asked = len(one.steps), int(np.count_nonzero(one.asks("tick") < save.at))
        latest = n_steps if asked > n_steps else min(n_steps, asked - pace.ahead)
        earliest = asked - (MOST_READ_AHEAD if one.in_thread else pace.ahead)
        latest = min(asked, n_steps) if one.in_thread else latest
        yield from ((at, step) for step in range(latest, max(0, min(latest, earliest)) - 1, -1))


def _skips(one: RecordedPass, pace: Pace) -> range:
    """How many of its first batches may have been fetched only to be skipped."""
    first = (_trained_after(one) or [0])[0]
    skipped = max(0, first - pace.lead)
    if one.in_thread:
        return range(max(0, first - MOST_READ_AHEAD), first + 1)
    # What is left of an epoch may be less than the loop reads ahead.
    return range(
        skipped, max(skipped, len(one.steps) - 1) + 1 if first >= len(one.steps) - 1 else skipped + 1
    )


def judge_resume(before: Fit, after: Fit, earlier: Run, run: Run, notes: list[str]) -> Answer:
    both = replace(run, subsets=earlier.subsets | run.subsets)
    rows = rows_of([*before.passes, *after.passes], both, trusts_indices=True)
    before, after = data_parallel(before, rows)[0], data_parallel(after, rows)[0]
    pace = _pace([ranks[0] for ranks in (*before.epochs, *after.epochs)])
    saved = checkpoints(earlier, after.job)
    places: list[tuple[int, int] | None] = list(
        dict.fromkeys(place for each in saved for place in _places(before, each, pace))
    )
    if not places:
        notes.append(UNPLACED)
    answers = []
    # It holds if it does for any reading of the trace.
    for place, skipped in product(places or [None], _skips(after.epochs[0][0], pace)):
        answers.append(_judged(before, after, rows, place, skipped, pace))
        if not answers[-1] and _has_other_data(before, after):
            notes.append(OTHER_DATA)
            return Skipped(OTHER_DATA)
        if not answers[-1]:
            return answers[-1] if places or after.epochs[1:] else Skipped(UNPLACED.partition(";")[0])
    assert isinstance(answers[0], Violation)
    return replace(answers[0], cause=causes.resumed(answers[0], after.facts))


def _has_other_data(*fits: Fit) -> bool:
    """Then no row can come twice, wherever the run goes on."""
    if any(each.facts.is_stream or each.facts.contents != "columns" for each in fits):
        return False
    held = [{base[3] for one in each.passes for base in one.facts.bases} for each in fits]
    first, second = (np.concatenate([one.contents for one in each.passes]) for each in fits)
    return not held[0] & held[1] and not np.isin(second[second > 0], first).any()


def _judged(
    before: Fit, after: Fit, rows: Rows, place: tuple[int, int] | None, skipped: int, pace: Pace
) -> Answer:
    old = [[rows.as_pass(each, epoch=at) for each in ranks] for at, ranks in enumerate(before.epochs)]
    new = [[rows.as_pass(each, run=1) for each in ranks] for ranks in after.epochs]
    skips = [skipped, *(_skips(ranks[0], pace)[0] for ranks in after.epochs[1:])]
    new = [[each.part(steps) for each in ranks] for ranks, steps in zip(new, skips, strict=True)]
    if any(load["by_torch"] for each in before.job for load in each.loads) and _is_partial(before, pace):
        old[0] = [replace(each, is_resumed=True) for each in old[0]]
    at, step = place or (0, None)
    if step is not None:
        is_at_end = _is_epochs_end(step, old[at][0], old, new, pace)
        if is_at_end:
            old[at] = [replace(each, ending="finished", saved_at=each.steps) for each in old[at]]
        else:
            old[at] = [replace(each, saved_at=step) for each in old[at]]
        following = int(not is_at_end)
        if _lacks_an_epoch(before, after, at, following, old, new):
            new.insert(following, [each.part(0, 0) for each in new[following]])
            new[following] = [replace(each, ending="finished") for each in new[following]]
    passes = [*(each for ranks in old for each in ranks)]
    passes += [replace(each, epoch=number) for number, ranks in enumerate(new) for each in ranks]
    trace = rows.trace(passes)
    contract = _contract(before, rows, old[at], new[0], terms.order_of(before, trace))
    size = len(trace.expected) if trace.expected is not None else 0
    if (length := old[at][0].length) and (length + 1) * terms.step_rows(old[at]) < size:
        trace.expected = None  # an epoch is a part of the data
    return resume(trace, contract)


def _is_partial(fit: Fit, pace: Pace) -> bool:
    """Whether its own first pass is the rest of an epoch, as after an earlier restart."""
    first = fit.epochs[0][0]
    n_rows = len(first.contents) * len(fit.epochs[0])
    is_short = first.ending == "finished" and n_rows < (first.facts.size or 0) - terms.OWN_PADDING * n_rows
    return (
        first.facts.skips
        or is_short
        or _skips(first, pace)[0] > 0
        or (first.ending != "finished" and _resumed(fit))
    )


def _resumed(fit: Fit) -> bool:
    """It loaded a file under a name that it then saved under, or one that it had been given an epoch for."""
    saved = {name for each in fit.job for save in each.saves.values() for name in save.names}
    return bool(fit.epochs[0][0].epoch) or any(
        load["name"] in saved for each in fit.job for load in each.loads
    )


def _is_epochs_end(step: int, one: Pass, old: list[list[Pass]], new: list[list[Pass]], pace: Pace) -> bool:
    """A loop may know the last step without asking for another, or end its epochs after so many steps."""
    if one.is_finished:
        return step == one.steps
    if step < one.steps - pace.ahead:
        return False
    ended = [ranks[0] for ranks in (*old[:-1], *new[1:-1]) if not ranks[0].is_resumed]
    ended += [ranks[0] for ranks in new if ranks[0].is_finished and one.length is None]
    ended += [ranks[0] for ranks in new[:1] if not ranks[0].is_finished and new[1:]]
    return any(each.steps == one.steps for each in ended)


def _lacks_an_epoch(
    before: Fit, after: Fit, at: int, following: int, old: list[list[Pass]], new: list[list[Pass]]
) -> bool:
    """As `set_epoch` shows, or the earlier run's own later epochs, or a pass that yields nothing."""
    if following >= len(new):
        return False
    saved, next_one = before.epochs[at][0], after.epochs[following][0]
    if _counts_epochs(before.epochs, after.epochs) and saved.epoch is not None and next_one.epoch is not None:
        return next_one.epoch > saved.epoch + 1
    alike = [
        number for number, ranks in enumerate(old) if ranks[0].first_difference(new[following][0]) is None
    ]
    if len(alike) == 1 and alike[0] > at + 1:
        return True
    begun = after.epochs[0][0]
    return any(p.process is begun.process and p.tick > begun.tick and not len(p.steps) for p in after.others)


def _counts_epochs(*runs: list[Epoch]) -> bool:
    """`set_epoch` may as well be given the step, or a seed."""
    numbers = [[ranks[0].epoch for ranks in epochs] for epochs in runs]
    if any(None in each for each in numbers):
        return False
    gaps = {(second or 0) - (first or 0) for each in numbers for first, second in pairwise(each)}
    return 1 in gaps or (
        not gaps and numbers[0] in ([0], [1]) and (numbers[1][0] or 0) <= (numbers[0][0] or 0) + 2
    )


def _contract(before: Fit, rows: Rows, broken: list[Pass], resumed: list[Pass], order: Term[str]) -> Contract:
    facts = before.facts
    longest = max((broken, resumed), key=lambda ranks: ranks[0].steps)
    repeats = terms.most_repeats(longest, facts, rows.are_indices)
    together = np.concatenate([each.rows for each in longest])
    if (
        repeats.value is not None
        and len(together) - len(np.unique(together)) > repeats.value
        and longest is broken
    ):
        repeats = terms.observed(None, "its ranks shared rows before the restart too")
    if repeats.value is not None and rows.are_indices:
        # One step too many must show, so no more than one step's padding is allowed for.
        is_short = terms.ends_short(resumed) or facts.is_stock
        most = max(len(broken), len(resumed)) - 1 if is_short else terms.step_rows(resumed) - 1
        repeats = terms.observed(most, repeats.because)
    elif repeats.value is not None:
        own = sum(len(each.rows) - len(np.unique(each.rows)) for each in (*broken, *resumed))
        step = terms.step_rows(resumed) // max(1, resumed[0].n_workers)
        repeats = terms.observed(step - 1 + 4 * own * len(broken), repeats.because)
    may_drop = facts.drops_last or not terms.ends_short(resumed)
    lost = terms.step_rows([*resumed]) + len(resumed) - 2 if may_drop else 0
    lost = min(lost, terms.step_rows(broken) - 1) if len(broken) == len(resumed) else lost
    resumes = terms.observed("rows", "the earlier run may have ended at its checkpoint")
    return terms.with_slack(lost, repeats, order=order, resumes=resumes)
