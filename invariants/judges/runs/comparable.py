"""List the kinds of evidence by which an evaluation's rows can be compared with training's."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from ...trace.counting import are_among, distinct, n_distinct
from ...trace.feeds import CONTENT, GRAMS, GRAMS_DOWN, HELD, IDS, INDEX, FeedPass, FeedTrace
from ...trace.model import Numbers

MOST_SAMPLED = 2**19  # training rows, among which natural matches are counted
KEPT_SHARE = 2 / 3  # This share of those is kept. The others are held out, and looked for among them.
FEWEST_PAIRS, MOSTLY = 4, 0.9  # of rows with equal keys, and the share of them that must agree
SHORTEST_LAP = 256  # different n-grams. Fewer are a pattern that every row has
FEWEST_CANDIDATES = 16  # for each id, in a full ranking
IDENTIFYING_KINDS = ("array", "text")  # the kinds of field that can identify a row


class Likeness(NamedTuple):
    name: str
    scored: str  # the column of the evaluation
    trained: list[str]  # the columns of training that it is looked for in
    is_conclusive: bool  # no match shows that there is no leak
    is_exact: bool = False  # a match is the same row, and never an equal one
    is_a_part: bool = False  # of a row. Where training repeats it too, it counts for nothing
    is_a_key: bool = False  # it may be an offset, which means another row in another dataset

    @property
    def are_grams(self) -> bool:
        return self.scored in (GRAMS, GRAMS_DOWN)


def evidences(trace: FeedTrace, trained: FeedPass, scored: FeedPass) -> Iterator[Likeness]:
    """Give each way in which the two passes can be compared, the surest first."""
    both = set(trained.columns) & set(scored.columns)
    if IDS in both:
        yield Likeness("promised id", IDS, [IDS], is_conclusive=True, is_exact=True)
    if trace.identity == INDEX:
        yield Likeness("index", INDEX, [INDEX], is_conclusive=True, is_exact=True)
    if HELD in both:
        kind = trained.facts.held_kind
        name = "path" if kind == "path" else "content, as the dataset holds it"
        is_conclusive = kind in (*IDENTIFYING_KINDS, "path") and kind == scored.facts.held_kind
        is_a_part = kind == "number"  # as a user's id is
        yield Likeness(
            name, HELD, [HELD], is_conclusive, is_a_part=is_a_part, is_a_key=trained.facts.holds_keys
        )
    grams = [column for column in (GRAMS, GRAMS_DOWN) if column in both]
    is_unchanged = not trace.is_noisy and not grams and _are_seen_alike(trained, scored)
    if CONTENT in both and not _is_bare_number(trained) and not _is_bare_number(scored):
        forms = [sorted((field.kind, field.shape) for field in side.fields) for side in (trained, scored)]
        is_conclusive = is_unchanged and forms[0] == forms[1]
        yield Likeness("content", CONTENT, [CONTENT], is_conclusive, is_a_part=_is_one_number(trained))
    targets = [field.column for field in trained.fields if field.kind in IDENTIFYING_KINDS]
    targets += [HELD] if HELD in trained.columns and HELD not in both else []
    if targets and (trained.fields[1:] or scored.fields[1:] or HELD in trained.columns):
        for field in (field for field in scored.fields if field.kind in IDENTIFYING_KINDS):
            has_twin = any(other.shape == field.shape for other in trained.fields)
            name = f"field {field.name}" if field.name else "content"
            yield Likeness(name, field.column, targets, is_unchanged and has_twin, is_a_part=True)
    for column in grams:
        yield Likeness("tokens", column, [column], is_conclusive=True, is_a_part=True)


def _is_bare_number(side: FeedPass) -> bool:
    """Say whether each row is one number, by which the script looks the real row up."""
    kinds = [field.kind for field in side.fields]
    return kinds == ["number"] and not side.facts.is_stream and HELD not in side.columns


def _is_one_number(side: FeedPass) -> bool:
    """Say whether a model with no loader gets one number a row, such as a time, which many rows may have."""
    return not side.facts.has_loader and [prod(field.shape) for field in side.fields] == [1]


def is_a_grid(scored: FeedPass) -> bool:
    """Say whether its rows are bare numbers, of which two take each pair of their values once."""
    if len(scored.fields) < 2 or any(field.kind != "number" for field in scored.fields):
        return False
    columns = (scored.columns[field.column][:MOST_SAMPLED] for field in scored.fields)
    *_, fewer, more = sorted((np.unique(column, return_inverse=True)[1] for column in columns), key=np.max)
    n_fewer, n_more = fewer.max() + 1, more.max() + 1
    is_full = n_distinct([fewer * n_more + more]) >= MOSTLY * max(n_fewer * n_more, len(more))
    return bool(is_full and n_fewer > 1 and n_more >= FEWEST_CANDIDATES)


def _are_seen_alike(trained: FeedPass, scored: FeedPass) -> bool:
    """Say whether both were seen at one place. A loop may change a batch between loader and model."""
    with_loader = [side for side in (trained, scored) if side.facts.has_loader]
    return len(with_loader) != 1 or with_loader[0].is_recognised


def values_of(feed_pass: FeedPass, columns: list[str]) -> Numbers:
    """Give the known values of these columns."""
    parts = [feed_pass.columns[name] for name in columns if name in feed_pass.columns]
    values = np.concatenate([np.zeros(0, np.int32), *parts])
    return values if columns == [INDEX] else values[values > 0]


def are_borne_out(trained: FeedPass, scored: FeedPass, is_noisy: bool) -> bool | None:
    """Say whether rows with equal keys were also delivered alike, or None where too few were delivered.

    Noise changes arrays and texts, and no label.
    """
    if not all(HELD in side.columns and CONTENT in side.columns for side in (trained, scored)):
        return None
    known = [side.columns[HELD] * (side.columns[CONTENT] > 0) for side in (trained, scored)]
    _, places, other_places = np.intersect1d(
        known[0], np.where(known[1] > 0, known[1], -1), return_indices=True
    )
    if len(places) < FEWEST_PAIRS:
        return None
    agreements: dict[bool, list[bool]] = {True: [], False: []}
    for field, other in zip(trained.fields, scored.fields, strict=False):
        values = trained.columns[field.column][places]
        if len(distinct(values)) > 1:
            is_alike = np.mean(values == scored.columns[other.column][other_places]) > MOSTLY
            agreements[field.kind in IDENTIFYING_KINDS].append(bool(is_alike))
    if any(agreements[True]):
        return True
    return all(agreements[False]) if is_noisy or not agreements[True] else False


def some_ranks(ranks: list[FeedPass]) -> list[FeedPass]:
    return ranks[: max(1, MOST_SAMPLED // max(1, len(ranks[0].rows)))]


def natural_matches(evidence: Likeness, trained: list[FeedPass]) -> tuple[float, float]:
    """Give the share of training rows that other training rows equal, and the share that is known."""
    if evidence.is_exact:
        return 0, 1
    epochs = FeedTrace(trained).by_epoch()
    ranks = max(epochs, key=lambda epoch: sum(len(feed_pass.rows) for feed_pass in epoch))
    sampled, natural, known = some_ranks(ranks), 0.0, 1.0
    for name in (
        name for name in evidence.trained if all(name in feed_pass.columns for feed_pass in sampled)
    ):
        values = np.concatenate([feed_pass.columns[name] for feed_pass in sampled])
        is_drawn = sampled[0].is_drawn_anew and not _is_one_number(sampled[0])
        if not evidence.are_grams and (not sampled[0].facts.is_stream or is_drawn):
            # A row that is drawn twice is no copy.
            by_index = INDEX in sampled[0].columns and len({own.data.dataset for own in sampled}) == 1
            rows = np.concatenate([own.columns[INDEX] if by_index else own.rows for own in sampled])
            values = values[np.sort(np.unique(rows, return_index=True)[1])]
        known_once, values = float(np.mean(values > 0)) if len(values) else 0.0, values[values > 0]
        known = 1 - (1 - known_once) ** len(epochs)
        matches = _share_of_copies(values)
        if evidence.are_grams and matches and not is_drawn and (lap := n_distinct([values])) >= SHORTEST_LAP:
            # Packing hides where a stream begins again. Copies that come only after all else are a new lap.
            matches = min(matches, 1 - (1 - _share_of_copies(values[:lap])) ** (len(values) / lap))
        # Of several fields, a match is of the first, or of the one in the same place.
        if name in (evidence.trained[0], evidence.scored):
            growth = max(known / (known_once or 1), _growth(epochs, sampled, name) if matches else 1)
            natural = 1 - (1 - matches) ** (len(ranks) / len(sampled) / KEPT_SHARE * growth)
    return natural, known


def _share_of_copies(values: Numbers) -> float:
    kept, held_out = np.split(values, [int(len(values) * KEPT_SHARE)])
    return float(are_among(distinct(held_out), [kept]).mean()) if len(held_out) else 0.0


def _growth(epochs: list[list[FeedPass]], sampled: list[FeedPass], column: str) -> float:
    """Give how many times more values all epochs have than one, as when negatives are drawn for each."""
    others = [feed_pass for ranks in epochs for feed_pass in ranks[: len(sampled)]]
    if all(feed_pass.data == sampled[0].data for feed_pass in others if feed_pass.rank == sampled[0].rank):
        return 1
    n_all, n_once = (n_distinct([values_of(own, [column]) for own in side]) for side in (others, sampled))
    return n_all / n_once
