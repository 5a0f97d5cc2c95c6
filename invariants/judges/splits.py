"""Evaluation beside training."""

from collections.abc import Iterator
from math import exp, lgamma, log
from typing import NamedTuple

import numpy as np

from ..contract.runs import RunContract
from ..trace import layout
from ..trace.counting import are_among, distinct, n_repeats
from ..trace.feeds import CONTENT, GRAMS, GRAMS_DOWN, HELD, IDS, INDEX, FeedPass, FeedTrace
from ..trace.model import Abbreviations, Numbers, Trace
from .verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, judge, strongest
from .wording import MOST_SHOWN, rows_text

TRAINING, EVALUATION = 0, 1  # the `run` of a pass
MOSTLY = 0.9
NATURAL = {
    True: 0.05,
    False: 0.01,
}  # the share of n-grams, and of rows, that any two splits may have in common
FAR_MORE, ODDS = 3, 1e-4  # a leak is so many times the natural matches, and chance explains it this seldom
NOTABLE = 0.05  # of the evaluation rows. More matches than that are an open question, whatever explains them
ORDINARY_LEAK = 0.25  # that must have shown, for the splits to pass
MOST_SAMPLED = 2**19  # training rows, among which natural matches are counted
_EACH_RANK = "Each rank splits the data with a seed of its own. Give random_split a generator with one seed."
_INSIDE = "The training set was not cut down after the evaluation rows were chosen."
_EARLIER = (
    "The same weights were trained on these rows before they were held out. Split once, or start a new model."
)


class _Evidence(NamedTuple):
    name: str
    scored: list[str]  # the columns, on each side
    trained: list[str]
    is_conclusive: bool  # no match shows that there is no leak
    is_exact: bool = False  # a match is the same row, and never an equal one
    is_a_part: bool = False  # of a row. Where training repeats it too, it counts for nothing


@judge(
    "disjoint-splits",
    why="a score on rows that were trained on measures memory, and hides overfitting",
    fix="The splits overlap, are made twice, or are made on each rank with another seed. "
    "Split once, with a generator whose seed is the same on every rank.",
)
def disjoint_splits(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """No evaluation row was trained on, by any rank. Scoring the training set itself is allowed, and so are
    a few rows that are equal by nature."""
    trained, scored = ([one for one in trace.passes if one.run == run] for run in (TRAINING, EVALUATION))
    answers: list[RunAnswer] = []
    for evidence in _evidences(trace, trained[-1], scored[0]):
        answers.append(answer := _compared(evidence, trained, scored, contract))
        if answer is SCORES_TRAINING or (
            isinstance(answer, Undecided) and not evidence.is_a_part and not answers[:-1]
        ):
            return answer
    if found := [answer for answer in answers if isinstance(answer, Violation)]:
        return (
            found[0] if found[0].share > found[-1].share / 2 else found[-1]
        )  # packing hides most equal rows
    return strongest(
        [*answers[::-1], Skipped("the splits have no indices in common, and no content to compare", True)]
    )


SCORES_TRAINING = Skipped("it scores the training set itself")


def _evidences(trace: FeedTrace, trained: FeedPass, scored: FeedPass) -> Iterator[_Evidence]:
    both = set(trained.columns) & set(scored.columns)
    if IDS in both:
        yield _Evidence("promised id", [IDS], [IDS], True, is_exact=True)
    if trace.identity == INDEX:
        yield _Evidence("index", [INDEX], [INDEX], True, is_exact=True)
    if HELD in both:
        kind = trained.facts.held_kind
        name = "path" if kind == "path" else "content, as the dataset holds it"
        yield _Evidence(
            name, [HELD], [HELD], kind in ("array", "text", "path") and kind == scored.facts.held_kind
        )
    kinds = [sorted(field.kind for field in one.fields) for one in (trained, scored)]
    is_bare = any(
        set(own) == {"number"} and len(own) == 1 and not one.facts.is_stream and HELD not in one.columns
        for own, one in zip(kinds, (trained, scored), strict=True)
    )
    is_packed = GRAMS in both or GRAMS_DOWN in both
    are_alike = sorted(f[2:] for f in trained.fields) == sorted(f[2:] for f in scored.fields)
    if CONTENT in both and not is_bare:
        yield _Evidence("content", [CONTENT], [CONTENT], not trace.is_noisy and are_alike and not is_packed)
    wide = [
        [field.column for field in one.fields if field.kind in ("array", "text")] for one in (trained, scored)
    ]
    if wide[1] and (len(kinds[0]) > 1 or len(kinds[1]) > 1 or HELD in trained.columns):
        targets = wide[0] + [HELD] * (HELD in trained.columns and HELD not in both)
        for field in (field for field in scored.fields if field.column in wide[1] and targets):
            has_twin = any(other.shape == field.shape for other in trained.fields)
            is_conclusive = not trace.is_noisy and not is_packed and has_twin
            yield _Evidence(f"field {field.name}", [field.column], targets, is_conclusive, is_a_part=True)
    for column in (column for column in (GRAMS, GRAMS_DOWN) if column in both):
        yield _Evidence("tokens", [column], [column], True, is_a_part=True)


def _values(one: FeedPass, columns: list[str]) -> Numbers:
    parts = [one.columns[name] for name in columns if name in one.columns]
    values = np.concatenate([np.zeros(0, np.int32), *parts])
    return values if columns == [INDEX] else values[values > 0]


def _compared(
    evidence: _Evidence, trained: list[FeedPass], scored: list[FeedPass], contract: RunContract
) -> RunAnswer:
    are_grams = evidence.scored[0] in (GRAMS, GRAMS_DOWN)
    in_order = np.concatenate([_values(one, evidence.scored) for one in scored])
    wanted, last = distinct(in_order), [one for one in trained if one.epoch == trained[-1].epoch]
    if not len(wanted):
        return Skipped("the content of the evaluation rows is not known", is_blind=True)
    is_match = are_among(wanted, (_values(one, evidence.trained) for one in trained))
    n_matches, (natural, known) = int(is_match.sum()), _natural_matches(evidence, trained)
    share, unit = n_matches / len(wanted), "sampled n-grams" if are_grams else "evaluation rows"
    expected = 0 if evidence.is_exact else len(wanted) * max(natural, NATURAL[are_grams] * known)
    if n_matches and _is_the_training_set(evidence, wanted, last, scored[0]):
        return SCORES_TRAINING
    if (
        scored[0].facts.site is not None
        and _draws_anew(trained[0])
        and _has_a_clean_half(evidence, scored, wanted[is_match])
    ):
        n_matches = share = 0  # one line estimates the loss on both splits, as nanoGPT's does
    examples = "" if are_grams else ": " + rows_text(_names(evidence), wanted[is_match][:MOST_SHOWN])
    how = "" if evidence.name in ("index", "content", "tokens") else f", by {evidence.name}"
    message = f"{n_matches:,} of {len(wanted):,} {unit} were trained on{how}{examples}"
    if n_matches > FAR_MORE * expected and _chance(n_matches, expected) < ODDS:
        damage = f"{'at least ' * (known < MOSTLY or are_grams)}{share:.0%} of the score is of training rows"
        if _are_split_apart(last):
            return Violation(message, tuple(scored), "ranks", damage, share, _EACH_RANK)
        if share < MOSTLY * min(1, known / MOSTLY) or (
            known < MOSTLY and share < MOSTLY and not _is_alike(trained[0], scored[0])
        ):
            return Violation(message, tuple(scored), "", damage, share)
        if (
            are_among(wanted, (_values(one, evidence.trained) for one in _latest_data(trained))).sum()
            < n_matches / 2
        ):
            return Violation(message, tuple(scored), "earlier", damage, share, _EARLIER)
        if contract.role.source == "declared":  # then it is promised to be held out
            return Violation(message, tuple(scored), "inside", damage, share, _INSIDE)
        message += "; the evaluation set is a part of the training set"
        return Undecided(message, otherwise='role = "evaluation"', cause=_INSIDE)
    if evidence.is_a_part and not (
        are_grams and _draws_anew(trained[0]) and share > MOSTLY * natural > NOTABLE * 10
    ):
        if FAR_MORE * natural > ORDINARY_LEAK and FAR_MORE * share > natural:
            return Skipped(
                f"its {evidence.name} recur in training itself, so a leak would not show", is_blind=True
            )
    elif share > NOTABLE * known and (natural > NATURAL[False] or _chance(n_matches, expected) < 100 * ODDS):
        doubt = (
            f"so are {min(1, natural):.0%} of the training rows themselves"
            if natural
            else "too few rows are known"
        )
        return Undecided(
            f"{message}; {doubt}", cause="Rows were copied, as by oversampling, before the split."
        )
    n_leaked = ORDINARY_LEAK * len(wanted) * known
    is_seen = (
        evidence.is_exact
        or (len(in_order) >= MOSTLY * sum(len(one.rows) for one in scored) and scored[0].ending != "cut")
        or are_grams
    )
    if not evidence.is_conclusive:
        return Skipped(
            f"only their {evidence.name} was compared, which a transform or packing may change", True
        )
    if not is_seen or (
        not evidence.is_exact
        and (n_leaked < 2 or (known < MOSTLY and _chance(round(n_leaked), expected) > ODDS))
    ):
        return Skipped(
            f"the content of too few rows is known: {len(wanted):,} scored, {known:.0%} of those trained on",
            True,
        )
    few = f"; {n_matches:,} equal a training row, as training rows equal each other" if n_matches else ""
    return Passed(f"{len(wanted):,} {unit} by {evidence.name}{few}")


def _is_alike(trained: FeedPass, scored: FeedPass) -> bool:
    """Says whether both are cut from datasets that begin alike, as a part of the training set is."""
    return bool(trained.facts.bases) and trained.facts.bases[0][0] == (scored.facts.bases or [[None]])[0][0]


def _names(evidence: _Evidence) -> Trace:
    return Trace([], names={} if evidence.scored == [INDEX] else Abbreviations())


def _chance(count: int, mean: float) -> float:
    """Gives the chance of so many matches or more, where `mean` are expected."""
    if count <= mean:
        return 1.0
    if not mean:
        return 0.0
    return exp(count * log(mean) - mean - lgamma(count + 1)) / (1 - mean / (count + 1))


def _latest_data(trained: list[FeedPass]) -> list[FeedPass]:
    """Gives the passes over what the last epoch was chosen from."""
    last = [one for one in trained if one.epoch == trained[-1].epoch]
    if last[0].facts.is_stream or last[0].facts.draws_freely or not last[0].is_finished:
        return [one for one in trained if one.data in {other.data for other in last}]
    return last


def _natural_matches(evidence: _Evidence, trained: list[FeedPass]) -> tuple[float, float]:
    """Gives the share of held-out training rows that other training rows
    equal, and the share that is known."""
    if evidence.is_exact:
        return 0, 1
    epochs = FeedTrace(trained).by_epoch()
    ranks = max(epochs, key=lambda own: sum(len(one.rows) for one in own))
    sampled = ranks[: max(1, MOST_SAMPLED // max(1, len(ranks[0].rows)))]
    worst, known = 0.0, 1.0
    for name in (name for name in evidence.trained if all(name in one.columns for one in sampled)):
        values = np.concatenate([one.columns[name] for one in sampled])
        if name not in (GRAMS, GRAMS_DOWN) and not sampled[0].facts.is_stream:
            indices = np.concatenate([one.rows for one in sampled])
            values = values[np.sort(np.unique(indices, return_index=True)[1])]
        share_known, values = float(np.mean(values > 0)) if len(values) else 0.0, values[values > 0]
        known = 1 - (1 - share_known) ** len(epochs)
        held_out, rest = distinct(values[len(values) * 2 // 3 :]), values[: len(values) * 2 // 3]
        scale = 1.5 * len(ranks) / len(sampled) * known / max(share_known, 1e-9)
        matches = float(are_among(held_out, [rest]).mean()) if len(held_out) else 0.0
        own = 1 - (1 - matches) ** scale
        # Of several fields, the one that tells rows apart is the one that a match is of.
        worst = own if name == evidence.trained[0] or name in evidence.scored else worst
    return worst, known


def _is_the_training_set(
    evidence: _Evidence, wanted: Numbers, last: list[FeedPass], scored: FeedPass
) -> bool:
    """It holds nearly all that was trained on, or is drawn from the very dataset that trains."""
    facts, own = last[0].facts, scored.facts
    is_same = bool(own.bases) and (own.subset, own.size, own.bases) == (facts.subset, facts.size, facts.bases)
    if is_same and not own.listed and own.is_stock and not facts.listed:
        return True
    sampled = last[: max(1, MOST_SAMPLED // max(1, len(last[0].rows)))]
    values = distinct(np.concatenate([_values(one, evidence.trained[:1]) for one in sampled]))
    is_varied = len(values) > sum(len(one.rows) for one in sampled) / 2 or last[0].facts.site is not None
    is_whole = (
        last[0].is_finished or not facts.size or len(values) * len(last) / len(sampled) > facts.size / 2
    )
    return is_varied and is_whole and len(values) > 0 and are_among(values, [wanted]).mean() >= MOSTLY


def _draws_anew(one: FeedPass) -> bool:
    """Says whether a feed with no loader picks each batch at random, so
    that scoring it is like training on it."""
    picked = (one.flags if one.flags is not None else np.zeros(0, np.uint8))[1:3] & layout.PICKED
    return one.facts.site is not None and len(picked) > 0 and bool(picked.all()) and not one.is_lap


def _has_a_clean_half(evidence: _Evidence, scored: list[FeedPass], matches: Numbers) -> bool:
    values = _values(scored[0], evidence.scored)
    first, second = (np.isin(half, matches).mean() if len(half) else 1 for half in np.array_split(values, 2))
    return bool(min(first, second) < max(first, second) / FAR_MORE)


def _are_split_apart(ranks: list[FeedPass]) -> bool:
    """The ranks hold other training sets, and not just other shares of one."""
    if len({one.data for one in ranks}) == 1:
        return False
    return bool(ranks[0].facts.shards) or n_repeats(*(one.rows for one in ranks[:2])) > 0
