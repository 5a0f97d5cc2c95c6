"""Judge whether more of an evaluation was trained on than chance explains, by one kind of evidence."""

from dataclasses import dataclass
from math import exp, lgamma, log

import numpy as np

from ...contract.runs import RunContract
from ...trace.counting import are_among, distinct, n_repeats
from ...trace.feeds import GRAMS, INDEX, FeedPass
from ...trace.model import Abbreviations, Numbers, Trace
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation
from ..wording import MOST_SHOWN, rows_text
from .comparable import IDENTIFYING_KINDS, MOSTLY, Likeness, natural_matches, some_ranks, values_of
from .due import n_due, n_reached
from .windows import leak_into_windows

NATURAL_ROWS, NATURAL_GRAMS = 0.01, 0.05  # the shares that any two splits may have in common
FAR_MORE, ODDS = 3, 1e-4  # a leak is so many times the natural matches, and chance explains it this seldom
NOTABLE, NOTABLE_ODDS = 0.05, 1e-2  # of the evaluation rows. More matches than that are an open question
FEWEST_GRAMS = 32  # in an evaluation, for it to be more than a template with a few words
# Training has drawn at least this much of any part of its data, relative to the whole.
LEAST_DRAWN_RATIO = 0.75
ORDINARY_LEAK = 0.25  # that must have shown, for the splits to pass
SCORES_TRAINING = Skipped("it scores the training set itself")
SCORES_MORE = Skipped(
    "it scores the whole training set beside other rows, and whether a metric keeps them apart is not seen",
    is_blind=True,
)
_EACH_RANK = "Each rank splits the data with a seed of its own. Give random_split a generator with one seed."
_INSIDE = "The training set was not cut down after the evaluation rows were chosen."
_COPIED = "Rows were copied, as by oversampling, before the split."
_WINDOWS = "Windows that overlap were dealt to both splits. Split the text first, and then cut windows."
_EARLIER = (
    "The same weights were trained on these rows before they were held out. Split once, or start a new model."
)


@dataclass
class _Matches:
    """This holds the evaluation's values that training had too, by one kind of evidence."""

    evidence: Likeness
    trained: list[FeedPass]
    scored: list[FeedPass]
    wanted: Numbers  # the evaluation's different values
    found: Numbers  # those of them that were trained on
    natural: float  # the share of training's own values that others of them equal
    known: float  # the share of training's values that are known

    @property
    def share(self) -> float:
        return len(self.found) / len(self.wanted)

    @property
    def expected(self) -> float:
        least = NATURAL_GRAMS if self.evidence.are_grams else NATURAL_ROWS
        return 0 if self.evidence.is_exact else len(self.wanted) * max(self.natural, least * self.known)

    @property
    def total(self) -> str:
        if self.evidence.are_grams:
            return f"{len(self.wanted):,} sampled n-grams"
        n_scored = sum(len(feed_pass.rows) for feed_pass in self.scored)
        has_copies = not self.evidence.is_exact and len(self.wanted) < MOSTLY * n_scored
        return f"{len(self.wanted):,} {'different ' * has_copies}evaluation rows"

    @property
    def message(self) -> str:
        names = Trace([], names={} if self.evidence.scored == INDEX else Abbreviations())
        examples = "" if self.evidence.are_grams else f": {rows_text(names, self.found[:MOST_SHOWN])}"
        how = "" if self.evidence.name in ("index", "content", "tokens") else f", by {self.evidence.name}"
        return f"{len(self.found):,} of {self.total} were trained on{how}{examples}"


def compared(
    evidence: Likeness, trained: list[FeedPass], scored: list[FeedPass], contract: RunContract
) -> RunAnswer:
    values = [values_of(feed_pass, [evidence.scored]) for feed_pass in scored]
    if not len(wanted := distinct(np.concatenate(values))):
        return Skipped("the content of the evaluation rows is not known", is_blind=True)
    found = wanted[are_among(wanted, (values_of(feed_pass, evidence.trained) for feed_pass in trained))]
    if len(found) and _is_the_training_set(evidence, wanted, _last_epoch(trained), scored[0]):
        is_whole = evidence.is_exact and trained[-1].is_finished and not trained[-1].facts.draws_freely
        return SCORES_MORE if is_whole and len(found) < MOSTLY * len(wanted) else SCORES_TRAINING
    if scored[0].is_drawn_anew and (half := _cleaner_half(values, found)) is not None:
        # One line draws from both splits, as nanoGPT's does.
        wanted, found = half, found[np.isin(found, half)]
    matches = _Matches(evidence, trained, scored, wanted, found, *natural_matches(evidence, trained))
    if len(found) > FAR_MORE * matches.expected and _chance(len(found), matches.expected) < ODDS:
        return _of_leak(matches, contract)
    if evidence.scored == GRAMS and trained[0].is_drawn_anew and (leak := leak_into_windows(trained, scored)):
        return leak
    return _doubt(matches) or _of_no_leak(matches, sum(map(len, values)))


def _of_leak(matches: _Matches, contract: RunContract) -> Violation | Undecided:
    """Judge far more matches than chance explains."""
    evidence, trained, scored, share = matches.evidence, matches.trained, tuple(matches.scored), matches.share
    message, is_known = matches.message, matches.known >= MOSTLY
    damage = (
        f"{'at least ' * (not is_known or evidence.are_grams)}{share:.0%} of the score is of training rows"
    )
    if _are_split_apart(_last_epoch(trained)):
        return Violation(message, scored, "ranks", damage, share, _EACH_RANK)
    is_promised = contract.role.source == "declared"  # to be held out
    # A part of the training set matches only as far as training has drawn its rows.
    drawn = 1 if (reach := _reach(trained)) >= MOSTLY else LEAST_DRAWN_RATIO * reach
    if share < min(MOSTLY, matches.known) * drawn or (
        not is_known and share < MOSTLY * drawn and not _is_cut_from(trained[0], scored[0])
    ):
        if not is_promised and _may_score_both_splits(matches):
            doubt = "whole batches of them, so this line may score both splits in turn"
            return Undecided(f"{message}; {doubt}", otherwise='role = "evaluation"')
        if not is_promised and evidence.is_a_part and _has_parts_of_rows(trained[0], scored[0]):
            doubt = "they are single parts of its pairs, as the documents of a corpus that is searched are"
            return Undecided(f"{message}; {doubt}", otherwise='role = "evaluation"')
        return Violation(message, scored, "", damage, share)
    latest = (values_of(feed_pass, evidence.trained) for feed_pass in _latest_data(trained))
    if are_among(matches.wanted, latest).sum() < len(matches.found) / 2:
        return Violation(message, scored, "earlier", damage, share, _EARLIER)
    if is_promised:
        return Violation(message, scored, "inside", damage, share, _INSIDE)
    message += "; the evaluation set is a part of the training set"
    return Undecided(message, otherwise='role = "evaluation"', cause=_INSIDE)


def _doubt(matches: _Matches) -> Undecided | None:
    """Give the open question where there are many matches, which natural copies may explain."""
    evidence, natural = matches.evidence, matches.natural
    if evidence.is_a_part and not _is_drawn_out(matches):
        return None
    is_unlikely = natural > NATURAL_ROWS or _chance(len(matches.found), matches.expected) < NOTABLE_ODDS
    if matches.share <= NOTABLE * matches.known or not is_unlikely:
        return None
    why = (
        f"so are {min(1, natural):.0%} of the training rows themselves"
        if natural
        else "too few rows are known"
    )
    return Undecided(f"{matches.message}; {why}", cause=_WINDOWS if evidence.are_grams else _COPIED)


def _is_drawn_out(matches: _Matches) -> bool:
    """Say whether n-grams recur because windows have covered a corpus. A template counts only once."""
    is_like_training = matches.share > MOSTLY * matches.natural > 1 / 2
    is_covered = matches.trained[0].is_drawn_anew or matches.share >= MOSTLY
    return (
        matches.evidence.are_grams and len(matches.wanted) >= FEWEST_GRAMS and is_like_training and is_covered
    )


def _of_no_leak(matches: _Matches, n_known: int) -> Passed | Skipped:
    """Pass the splits, but only if a leak of ordinary size would have shown."""
    evidence, scored, known = matches.evidence, matches.scored, matches.known
    if (
        evidence.is_a_part
        and FAR_MORE * matches.natural > ORDINARY_LEAK
        and FAR_MORE * matches.share > matches.natural
    ):
        return Skipped(
            f"training itself repeats its {evidence.name}, so a leak might not show", is_blind=True
        )
    if not evidence.is_conclusive:
        reason = f"only their {evidence.name} was compared, which a transform or packing may change"
        return Skipped(reason, is_blind=True)
    is_all_known = (
        n_known >= MOSTLY * sum(len(feed_pass.rows) for feed_pass in scored) and scored[0].ending != "cut"
    )
    n_leaked = ORDINARY_LEAK * len(matches.wanted) * known
    would_show = n_leaked >= 2 and (known >= MOSTLY or _chance(round(n_leaked), matches.expected) <= ODDS)
    if not evidence.is_exact and not (would_show and (is_all_known or evidence.are_grams)):
        counts = f"{len(matches.wanted):,} in evaluation, and {known:.0%} of those in training"
        return Skipped(f"the content of too few rows is known: {counts}", is_blind=True)
    few = f"; {len(matches.found):,} are in training too, as natural copies would be"
    return Passed(f"{matches.total} by {evidence.name}{few if len(matches.found) else ''}")


def _chance(count: int, mean: float) -> float:
    """Give a bound on the chance of so many matches or more, where `mean` are expected."""
    if count <= mean:
        return 1.0
    if not mean:
        return 0.0
    return exp(count * log(mean) - mean - lgamma(count + 1)) / (1 - mean / (count + 1))


def _last_epoch(trained: list[FeedPass]) -> list[FeedPass]:
    return [feed_pass for feed_pass in trained if feed_pass.epoch == trained[-1].epoch]


def _latest_data(trained: list[FeedPass]) -> list[FeedPass]:
    """Give the passes over what the last epoch was chosen from."""
    last = _last_epoch(trained)
    if last[0].facts.is_stream or last[0].facts.draws_freely or not last[0].is_finished:
        return [feed_pass for feed_pass in trained if feed_pass.data in {other.data for other in last}]
    return last


def _reach(trained: list[FeedPass]) -> float:
    """Give the share of its latest data that training has drawn."""
    passes = [feed_pass for feed_pass in _latest_data(trained) if INDEX in feed_pass.columns]
    due = n_due(_last_epoch(trained))
    return n_reached(passes) / due if due and passes[0].facts.is_stock else 1


def _has_parts_of_rows(trained: FeedPass, scored: FeedPass) -> bool:
    n_trained, n_scored = (
        sum(field.kind in IDENTIFYING_KINDS for field in side.fields) for side in (trained, scored)
    )
    return scored.facts.has_loader and 0 < 2 * n_scored <= n_trained


def _is_cut_from(trained: FeedPass, scored: FeedPass) -> bool:
    """Say whether both begin with one dataset, as a part of the training set does."""
    return (
        bool(trained.facts.bases and scored.facts.bases)
        and trained.facts.bases[0][0] == scored.facts.bases[0][0]
    )


def _is_the_training_set(evidence: Likeness, wanted: Numbers, last: list[FeedPass], scored: FeedPass) -> bool:
    """Say whether the evaluation holds nearly all that was trained on, or is of that very dataset."""
    facts, other = last[0].facts, scored.facts
    is_same = bool(other.bases) and (other.subset, other.size, other.bases) == (
        facts.subset,
        facts.size,
        facts.bases,
    )
    if is_same and other.is_stock and not other.listed and not facts.listed:
        return True
    sampled = some_ranks(last)
    values = distinct(np.concatenate([values_of(feed_pass, evidence.trained[:1]) for feed_pass in sampled]))
    is_varied = len(values) > sum(len(feed_pass.rows) for feed_pass in sampled) / 2 or not facts.has_loader
    is_whole = (
        last[0].is_finished or not facts.size or len(values) * len(last) / len(sampled) > facts.size / 2
    )
    return is_varied and is_whole and len(values) > 0 and are_among(values, [wanted]).mean() >= MOSTLY


def _cleaner_half(values: list[Numbers], found: Numbers) -> Numbers | None:
    """Give the first or the second half of each rank's values, if far fewer of those were trained on."""
    halves = [
        distinct(np.concatenate(half))
        for half in zip(*(np.array_split(own, 2) for own in values), strict=True)
    ]
    shares = [np.isin(half, found).mean() if len(half) else 1 for half in halves]
    return halves[int(np.argmin(shares))] if min(shares) < max(shares) / FAR_MORE else None


def _may_score_both_splits(matches: _Matches) -> bool:
    """Say whether a feed with no loader has a run of batches that were trained on, and a run of others."""
    scored, column = matches.scored[0], matches.evidence.scored
    if scored.facts.has_loader or scored.is_one_tensor or matches.evidence.are_grams or scored.sizes is None:
        return False
    is_found = np.isin(scored.columns[column], matches.found)
    shares = np.array([batch.mean() for batch in np.split(is_found, np.cumsum(scored.sizes)[:-1])])
    is_trained = shares > NOTABLE
    # Training may have drawn only some of its rows yet, so those batches need only be alike.
    return bool(np.count_nonzero(np.diff(is_trained)) == 1 and 2 * shares[is_trained].min() > shares.max())


def _are_split_apart(ranks: list[FeedPass]) -> bool:
    """Say whether the ranks hold different training sets, and not just different shares of one."""
    if len({feed_pass.data for feed_pass in ranks}) == 1:
        return False
    return bool(ranks[0].facts.shards) or n_repeats(*(feed_pass.rows for feed_pass in ranks[:2])) > 0
