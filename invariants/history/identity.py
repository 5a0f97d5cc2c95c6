"""Choose what identifies a feed's rows: an index, a promised id, or a fingerprint of the content."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..trace import layout
from ..trace.counting import distinct, n_repeats
from ..trace.feeds import CONTENT, HELD, IDS, INDEX, LABELS
from ..trace.model import Numbers
from .labels import FEWEST_LABELS, MOSTLY, SELDOM, counts_up, is_irregular, joined_by_labels, key_field
from .stretches import MOST_COMPARED, WHOLE_ITEM, EpochStretches, Stretch

MOST_RANKS = 8  # whose rows are looked at to find out what a row is
MOST_CANDIDATES = 8  # datasets with one signature, that a further one is compared with
FEWEST_KNOWN = 8  # rows of two datasets at equal indices, for a field to say whether they are one
INDEX_BITS = 44  # of a row's number. Where datasets differ, those above them say which it is of


class RowNames(NamedTuple):
    """This numbers the rows of some stretches, so that the same row gets the same number."""

    column: str  # that the numbers come from
    rows: dict[Stretch, Numbers]  # negative where a row's content is not known, so that it equals no other
    datasets: dict[Stretch, int]  # alike where an index means the same row
    is_noisy: bool
    untold: Collection[int] = ()  # the datasets that may be copies of another rank's


def name_rows(epochs: Sequence[EpochStretches]) -> RowNames:
    """Name rows by index where all passes have one dataset, and else by id, held content or content."""
    stretches, is_noisy = [stretch for ranks in epochs for stretch in ranks], _is_noisy(epochs)
    if any(stretch.facts.is_stream for stretch in stretches):
        return _of_stream(stretches, is_noisy)
    datasets, untold = _number_datasets(stretches)
    if len(set(datasets.values())) == 1:
        return RowNames(INDEX, {stretch: stretch.indices for stretch in stretches}, datasets, is_noisy)
    for column in (IDS, HELD) if is_noisy else (IDS, HELD, CONTENT):
        if all(column in stretch for stretch in stretches):
            rows = {stretch: stretch[column] for stretch in stretches}
            if np.mean([numbers.all() for numbers in rows.values()]) > 1 / 2:
                rows = {stretch: _unknown_made_unique(numbers) for stretch, numbers in rows.items()}
                return RowNames(column, rows, datasets, is_noisy)
    rows = {stretch: stretch.indices + np.int64(datasets[stretch] << INDEX_BITS) for stretch in stretches}
    return RowNames(INDEX, rows, datasets, is_noisy, untold)


def _unknown_made_unique(rows: Numbers) -> Numbers:
    if rows.all():
        return rows
    return np.where(rows > 0, rows, -np.random.default_rng().integers(1, 2**62, len(rows)))


def _is_noisy(epochs: Sequence[EpochStretches]) -> bool:
    """Say whether random numbers are drawn for the rows, and their content does not recur."""
    first = epochs[0][0]
    if CONTENT not in first:
        return False
    if not first.facts.has_loader:
        rows = [ranks[0].first_rows()[CONTENT] for ranks in epochs[:2]]
        draws_noise = bool((first.source.flags[1:3] & layout.NOISE).any())
        return draws_noise and n_repeats(*rows) < SELDOM * len(rows[0])
    later_flags = first.source.flags[max(1, first.facts.workers) :]
    draws_fractions = bool((later_flags & (layout.DREW | layout.PICKED) == layout.DREW).any())
    if not (first.source.draws or draws_fractions):
        return False
    if len(epochs) > 1 and first.ending == "finished" and first.n_rows <= MOST_COMPARED:
        earlier, later = (
            distinct(np.concatenate([stretch.first_rows()[CONTENT] for stretch in ranks[:MOST_RANKS]]))
            for ranks in epochs[:2]
        )
        share_looked_at = min(1, MOST_RANKS / len(epochs[0]))  # only that share of the later rows can recur
        return n_repeats(earlier, later) < SELDOM * len(later) * share_looked_at
    return draws_fractions or not first.facts.is_stream or first.source.process.format == 1


def _number_datasets(stretches: list[Stretch]) -> tuple[dict[Stretch, int], set[int]]:
    """Number the datasets, and give those that nothing tells from another rank's.

    Each process has objects of its own, which get one number where they hold the same rows.
    """
    of_objects: dict[Hashable, int] = {}
    by_signature: dict[str, list[tuple[Stretch, int]]] = {}
    has_one_format = len({stretch.source.process.format for stretch in stretches}) == 1
    count, numbers, untold = 0, {}, set()
    for stretch in stretches:
        bases = stretch.facts.bases
        if (key := (stretch.source.process, str(bases))) not in of_objects:
            signature = [(start, size, has_one_format and mark) for _, start, size, mark in bases]
            known = by_signature.setdefault(str(signature), [])
            is_untold = False
            for other, number in known[:MOST_CANDIDATES]:
                if is_same := not has_one_format or _hold_the_same(other, stretch):
                    of_objects[key] = number
                    break
                is_untold |= is_same is None and other.rank != stretch.rank
            else:
                known.append((stretch, count))
                untold.update([count] * is_untold)
                of_objects[key], count = count, count + 1
        numbers[stretch] = of_objects[key]
    return numbers, untold


def _hold_the_same(one: Stretch, other: Stretch) -> bool | None:
    """Say whether two datasets with one size and signature hold the same rows, or None if nothing tells."""
    if one.facts.held_kind:  # then the signature is of their rows
        return True
    one, other = one.first_rows(), other.first_rows()
    _, places, other_places = np.intersect1d(one.indices, other.indices, return_indices=True)
    if len(places) < FEWEST_LABELS:  # a sampler that takes a share is meant for data that all ranks have
        return True
    answers = []
    for field in (field for field in one.fields if field.column in one and field.column in other):
        first, second = one[field.column][places], other[field.column][other_places]
        first, second = first[(first > 0) & (second > 0)], second[(first > 0) & (second > 0)]
        if len(first) < FEWEST_KNOWN:
            continue
        is_label, agree = len(distinct(first)) < len(first) / 2, np.mean(first == second) > MOSTLY
        if agree and (is_irregular(first) or (field.kind in ("array", "text") and not is_label)):
            answers.append(True)
        elif is_label and not agree:  # noise changes no label
            answers.append(False)
    if answers:
        return all(answers)
    # No field tells. Noisy rows are then taken for one dataset only where something else suggests it.
    if one.source.draws:
        is_restarted = one.rank == other.rank and one.source.process is not other.source.process
        return True if one.facts.shards or is_restarted else None
    return CONTENT not in one or not one[CONTENT][places].any()


def _of_stream(stretches: list[Stretch], is_noisy: bool) -> RowNames:
    datasets, first = (
        dict.fromkeys(stretches, 0),
        max(stretches[:MOST_RANKS], key=lambda stretch: stretch.n_rows),
    )
    if len({stretch.source.process.format for stretch in stretches}) > 1:
        column = WHOLE_ITEM
    else:
        column = IDS if all(IDS in stretch for stretch in stretches) else CONTENT
    fields = [field for field in first.fields if field.column in first and field.kind != "mark"]
    # A row's position in the stream is no part of the row.
    names = [
        field.column
        for field in fields
        if field.kind != "number" or not counts_up(first.of_one_worker(field.column))
    ]
    if is_noisy and column == CONTENT and (key := key_field(stretches, first, names)):
        names, is_noisy = [key], False

    def rows_of(stretch: Stretch) -> Numbers:
        if column == CONTENT and names and stretch.fields:
            return stretch.joined(names)
        return stretch[column] if column in stretch else np.zeros(stretch.n_rows, np.int64)

    rows = {stretch: _unknown_made_unique(rows_of(stretch)) for stretch in stretches}
    if not is_noisy or column == IDS:
        return RowNames(column, rows, datasets, is_noisy=False)
    labels = [
        first.of_one_worker(field.column)
        for field in first.fields
        if field.kind != "array" and field.column in first
    ]
    has_labels = any(len(sequence) >= FEWEST_LABELS and is_irregular(sequence) for sequence in labels)
    return RowNames(LABELS if has_labels else column, joined_by_labels(rows), datasets, is_noisy=True)
