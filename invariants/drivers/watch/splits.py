"""Handing an evaluation feed, and the training that came before it, to `disjoint-splits`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...contract.terms import Contract
from ...judges.splits import EVALUATION, TRAINING, disjoint_splits
from ...judges.verdicts import Answer, Skipped, Violation
from ...trace.model import Numbers, Pass, Trace
from . import terms
from .feeds import Epoch, Fit
from .recordings import RecordedPass, Run
from .rows import Abbreviations, by_index, n_repeats, share_their_data

MOST_ROUNDS, MOST_EPOCHS = 16, 8
NATURAL = 0.05  # the share of rows with equal content that two splits may have, beyond what training shows
MOSTLY = 0.9
_TOO_EARLY = Skipped("no evaluation followed training")
_EACH_RANK = "Each rank splits the data with a seed of its own. Give random_split a generator with one seed."
_INSIDE = "The training set was not cut down after the evaluation rows were chosen."


@dataclass(frozen=True)
class Comparison:
    answer: Answer
    note: str = ""
    is_inside: bool = (
        False  # all its rows are training rows, as in a sample of them that is scored on purpose
    )


def compare(fit: Fit, trainers: list[Fit], run: Run) -> Iterator[Comparison]:
    rounds = _distinct_rounds(fit)
    are_folds = len(rounds) > 1 and not any(_meet(*pair) for pair in combinations(rounds, 2))
    yield Comparison(_TOO_EARLY)
    for scored in rounds:
        for trainer in trainers:
            if trainer.job is fit.job and trainer.number == fit.number:
                before = [ranks for ranks in trainer.epochs if ranks[0].backwards < scored[0].backwards]
                if before:
                    yield _compared(scored, before[-1 if are_folds else -MOST_EPOCHS :], run)


def _distinct_rounds(fit: Fit) -> list[Epoch]:
    """The last round on each set of rows. A look at a batch or two is no evaluation."""
    rounds = [ranks for ranks in fit.epochs if ranks[0].ending != "left" or len(ranks[0].steps) > 2]
    return list({_rows_key(each[0]): each for each in rounds}.values())[-MOST_ROUNDS:]


def _rows_key(one: RecordedPass) -> str:
    """Equal for passes over the same rows."""
    own = int(one.indices.sum()) if one.facts.may_choose_rows and not one.facts.shards else None
    return str([one.facts.subset, [base[2:] for base in one.facts.bases], own])


def _meet(one: Epoch, other: Epoch) -> bool:
    name = "contents" if all(each.facts.contents == "columns" for each in (*one, *other)) else "indices"
    first, second = (np.concatenate([getattr(each, name) for each in ranks]) for ranks in (one, other))
    return bool(np.isin(first, second).mean() > NATURAL)


def _compared(scored: Epoch, epochs: list[Epoch], run: Run) -> Comparison:
    trained = [each for ranks in epochs for each in ranks]
    own = next((each for each in trained[::-1] if each.process is scored[0].process), trained[-1])
    all_scored, all_trained = _all_rows(scored, run), _all_rows(epochs[-1], run)
    if _is_same_data(scored[0], own) and len(all_scored) >= MOSTLY * (scored[0].facts.size or 0):
        return Comparison(None, "it scores the training set itself")
    offsets = _offsets(scored[0], own)
    if offsets and share_their_data(trained) and share_their_data(scored):
        evaluation = [_shifted(each.indices, offsets) for each in scored]
        training, allowed = [each.indices for each in trained], 0
        all_scored = _shifted(all_scored, offsets)
    elif scored[0].facts.contents == own.facts.contents:
        evaluation, training = ([p.contents[p.contents > 0] for p in each] for each in (scored, trained))
        all_scored, all_trained = np.unique(np.concatenate(evaluation)), np.unique(np.concatenate(training))
        if not len(all_scored) or not len(all_trained):
            return Comparison(Skipped("the splits have no indices in common, and their content is not known"))
        allowed = int(len(all_scored) * (NATURAL + 3 * _twins(own))) + 3
        if allowed >= len(all_scored):
            reason = Skipped("too many rows have equal content to tell a leak")
            return Comparison(reason, _among_twins(all_scored, all_trained))
    else:
        return Comparison(
            Skipped("the splits are datasets of different kinds, whose rows cannot be compared")
        )
    if np.isin(all_trained, all_scored).mean() >= MOSTLY:
        return Comparison(None, "it scores the training set itself")
    passes = [
        *(Pass(each, run=TRAINING) for each in training),
        *(Pass(each, run=EVALUATION) for each in evaluation),
    ]
    trace = Trace(passes, names=Abbreviations() if allowed else {})
    answer = disjoint_splits(
        trace, Contract(slack=terms.observed((0, allowed), "rows may be equal by nature"))
    )
    if not isinstance(answer, Violation):
        few = disjoint_splits(trace, Contract()) if allowed else None
        if not isinstance(few, Violation):
            return Comparison(answer)
        if few.share > 2 * NATURAL and _twins(own):
            return Comparison(answer, _among_twins(all_scored, all_trained))
        return Comparison(
            answer, f"{few.message.partition(' were')[0]} equal a training row, too few for a leak"
        )
    if _are_split_apart(epochs[-1]):
        return Comparison(replace(answer, clause="ranks", cause=_EACH_RANK))
    seen = min(1, len(all_trained) / (own.facts.size or len(all_trained))) if allowed else 1
    if np.isin(all_scored, all_trained).mean() >= MOSTLY * seen and len(all_scored) > 0:
        return Comparison(replace(answer, cause=_INSIDE), is_inside=True)
    return Comparison(answer)


def _among_twins(scored: Numbers, all_trained: Numbers) -> str:
    """Data with few distinct rows looks just like data that was copied before it was split."""
    if not (n_equal := np.count_nonzero(np.isin(scored, all_trained))):
        return ""
    return (
        f"{n_equal:,} of {len(scored):,} distinct evaluation rows equal a training row. Training has many "
        "equal rows too, so that may be natural; if not, as after oversampling before the split, it is a leak"
    )


def _are_split_apart(epoch: Epoch) -> bool:
    """The ranks hold other training sets, and not just other shares of one."""
    if len({str([each.facts.subset, [base[2:] for base in each.facts.bases]]) for each in epoch}) == 1:
        return False
    return bool(epoch[0].facts.shards) or _meet(epoch[:1], epoch[1:])


def _is_same_data(one: RecordedPass, other: RecordedPass) -> bool:
    bases = [[signature or number for number, _, _, signature in each.facts.bases] for each in (one, other)]
    return bool(bases[0]) and bases[0] == bases[1] and one.facts.subset == other.facts.subset


def _all_rows(epoch: Epoch, run: Run) -> Numbers:
    """That it can reach. A sampler that is not torch's may choose a split out of the whole dataset."""
    facts = epoch[0].facts
    if facts.is_stream:
        return epoch[0].indices
    seen, expected = (
        np.unique(np.concatenate([each.indices for each in epoch])),
        by_index(epoch, run).expected,
    )
    is_chosen = (
        facts.may_choose_rows and not facts.draws_freely and all(each.ending == "finished" for each in epoch)
    )
    return (
        seen
        if expected is None or (is_chosen and len(seen) < MOSTLY * len(expected))
        else np.asarray(expected)
    )


def _offsets(scored: RecordedPass, trained: RecordedPass) -> list[tuple[int, int, int]]:
    """For each dataset that both are cut from: its first row and size in one, and its start in the other."""
    starts = {number: start for number, start, _, _ in trained.facts.bases}
    shared = [
        (start, size, starts[number]) for number, start, size, _ in scored.facts.bases if number in starts
    ]
    return shared if scored.process is trained.process else []


def _shifted(rows: Numbers, offsets: list[tuple[int, int, int]]) -> Numbers:
    """Rows of other datasets become negative, and so meet none."""
    shifted = -1 - rows.astype(np.int64)
    for start, size, other in offsets:
        inside = (rows >= start) & (rows < start + size)
        shifted[inside] = rows[inside] - start + other
    return shifted


def _twins(one: RecordedPass) -> float:
    """The share of a pass's rows whose content another has too, scaled up from one rank to all the data."""
    contents = one.contents
    if not one.facts.is_stream:
        contents = contents[np.unique(one.indices, return_index=True)[1]]
    contents = contents[contents > 0]
    whole = one.facts.size or len(contents) * one.process.placement.world_size
    return n_repeats(contents) / max(1, len(contents)) * max(1, whole / max(1, len(contents)))
