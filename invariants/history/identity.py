"""What a row is, among the passes of one feed: an index, a promised id, or a fingerprint of its content."""

import zlib
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..trace import layout
from ..trace.counting import distinct, n_repeats
from ..trace.feeds import CONTENT, HELD, IDS, INDEX, LABELS
from ..trace.model import Numbers
from .stretches import WHOLE_ITEM, Stretch

MOST_COMPARED = 2**16  # rows of a pass, to find out what a row is
FEWEST_COMPARED = 8
FEWEST_BITS = 24  # that a sequence of labels must hold, for two equal ones to be no accident
START = 24  # rows by which equal sequences are looked up
MOSTLY, SELDOM = 0.9, 0.1
OWN_DATA = 44  # the bits of a row's number that are left to its index, where datasets differ


class Identity(NamedTuple):
    column: str
    rows: dict[Stretch, Numbers]
    data: dict[Stretch, Hashable]  # alike where an index means the same row
    is_noisy: bool


def identity_of(epochs: Sequence[Sequence[Stretch]]) -> Identity:
    stretches = [stretch for ranks in epochs for stretch in ranks]
    is_noisy = _is_noisy(epochs)
    if any(stretch.facts.is_stream for stretch in stretches):
        return _of_stream(stretches, is_noisy)
    data = _datasets(stretches)
    if len(set(data.values())) == 1:
        return Identity(INDEX, {stretch: stretch.indices for stretch in stretches}, data, is_noisy)
    for column in (IDS, HELD, CONTENT)[: 2 if is_noisy else 3]:
        if all(column in stretch for stretch in stretches):
            rows = {stretch: stretch[column] for stretch in stretches}
            if np.mean([own.all() for own in rows.values()]) > 1 / 2:
                return Identity(column, {one: _made_unique(own) for one, own in rows.items()}, data, is_noisy)
    rows = {stretch: stretch.indices + np.int64(data[stretch] << OWN_DATA) for stretch in stretches}  # type: ignore[operator]
    return Identity(INDEX, rows, data, is_noisy)


def _made_unique(rows: Numbers) -> Numbers:
    """A row whose content is not known gets a negative number that no other has."""
    if rows.all():
        return rows
    return np.where(rows > 0, rows, -np.random.default_rng().integers(1, 2**62, len(rows)))


def _start(stretch: Stretch) -> Stretch:
    return stretch.part(slice(int(np.searchsorted(np.cumsum(stretch.sizes), MOST_COMPARED)) + 1))


def _is_noisy(epochs: Sequence[Sequence[Stretch]]) -> bool:
    """Says whether random numbers are drawn for its rows, and their content does not recur."""
    first = epochs[0][0]
    if first.facts.site is not None or CONTENT not in first:
        return False
    later_flags = first.source.flags[max(1, first.facts.workers) :]
    has_noise = bool((later_flags & (layout.DREW | layout.PICKED) == layout.DREW).any())
    if not (first.source.draws or has_noise):
        return False
    if len(epochs) > 1 and first.ending == "finished" and first.n_rows <= MOST_COMPARED:
        one, other = (
            distinct(np.concatenate([_start(s)[CONTENT] for s in ranks[:8]])) for ranks in epochs[:2]
        )
        return n_repeats(one, other) < SELDOM * len(other) / max(1, len(epochs[0]) / 8)
    return has_noise or not first.facts.is_stream or first.source.process.format == 1


def _datasets(stretches: list[Stretch]) -> dict[Stretch, Hashable]:
    """Numbers the datasets. Each process has objects of its own, which may or may not hold the same rows."""
    objects: dict[Hashable, int] = {}
    by_signature: dict[str, list[tuple[Stretch, int]]] = {}
    has_one_format = len({stretch.source.process.format for stretch in stretches}) == 1
    count, found = 0, {}
    for stretch in stretches:
        bases = stretch.facts.bases
        if (key := (stretch.source.process, str(bases))) not in objects:
            known = by_signature.setdefault(str([base[1 : 3 + has_one_format] for base in bases]), [])
            same = (number for other, number in known[:8] if _hold_the_same(other, stretch, has_one_format))
            objects[key] = next(same, count)
            if objects[key] == count:
                known.append((stretch, count))
                count += 1
        found[stretch] = objects[key]
    return found  # type: ignore[return-value]


def _hold_the_same(one: Stretch, other: Stretch, has_one_format: bool) -> bool:
    """Their sizes and signatures are alike. Where those tell no rows apart, what was delivered must."""
    if one.facts.held_kind or not has_one_format:
        return True
    one, other = _start(one), _start(other)
    _, mine, its = np.intersect1d(one.indices, other.indices, return_indices=True)
    if len(mine) < START:  # a sampler that takes a share is meant for data that all ranks have
        return True
    answers = []
    for field in (field for field in one.fields if field.column in one and field.column in other):
        first, second = one[field.column][mine], other[field.column][its]
        first, second = first[(first > 0) & (second > 0)], second[(first > 0) & (second > 0)]
        if len(first) >= FEWEST_COMPARED:
            is_label = len(distinct(first)) < len(first) / 2
            if np.mean(first == second) > MOSTLY and (
                _is_irregular(first) or field.kind in ("array", "text")
            ):
                answers += [True] if not is_label or _is_irregular(first) else []
            elif is_label and np.mean(first == second) <= MOSTLY:
                answers.append(False)
    if answers:
        return all(answers)
    is_one_rank = one.rank == other.rank and one.source.process is not other.source.process
    is_blind = CONTENT not in one or bool(one.source.draws) or not one[CONTENT][mine].any()
    return is_blind and (is_one_rank or bool(one.facts.shards) or not one.source.draws)


def _is_irregular(labels: Any) -> bool:
    """Sorted, counting or periodic labels are equal in many different shares of the data."""
    values, codes, counts = np.unique(labels[:1024], return_inverse=True, return_counts=True)
    if -(counts * np.log2(counts / len(codes))).sum() < FEWEST_BITS or _counts_up(labels):
        return False
    marks = codes.astype(np.uint8 if len(values) <= 256 else np.uint16)
    shuffled = np.random.default_rng(0).permutation(marks)
    return len(zlib.compress(marks.tobytes())) >= 0.85 * len(zlib.compress(shuffled.tobytes()))


def _counts_up(values: Numbers) -> bool:
    """Says whether these are positions, which are alike whatever the rows are."""
    start = values[:1024]
    return bool(len(start) > 2 and start[0] <= layout.SMALL and np.mean(np.diff(start) > 0) > MOSTLY)


def _share(stretch: Stretch, column: str) -> Numbers:
    """Gives the column's first rows from one worker."""
    start = _start(stretch)
    share: Numbers = start[column][np.repeat(start.workers == start.workers[:1], start.sizes)]
    return share


def _of_stream(stretches: list[Stretch], is_noisy: bool) -> Identity:
    data: dict[Stretch, Hashable] = dict.fromkeys(stretches, 0)
    first = max(stretches[:8], key=lambda stretch: stretch.n_rows)
    if len({stretch.source.process.format for stretch in stretches}) > 1:
        column = WHOLE_ITEM
    else:
        column = IDS if all(IDS in stretch for stretch in stretches) else CONTENT
    fields = [field for field in first.fields if field.column in first and field.kind != "mark"]
    names = [
        field.column
        for field in fields
        if field.kind != "number" or not _counts_up(_share(first, field.column))
    ]
    if is_noisy and column == CONTENT and (key := _key_field(stretches, first, names)):
        names, is_noisy = [key], False

    def rows_of(stretch: Stretch) -> Numbers:
        if column == CONTENT and names and stretch.fields:
            return stretch.joined(names)
        return stretch[column] if column in stretch else np.zeros(stretch.n_rows, np.int64)

    rows = {stretch: _made_unique(rows_of(stretch)) for stretch in stretches}
    if not is_noisy or column == IDS:
        return Identity(column, rows, data, False)
    labels = (field.column for field in first.fields if field.kind != "array" and field.column in first)
    has_labels = any(len(own := _share(first, name)) >= START and _is_irregular(own) for name in labels)
    return Identity(LABELS if has_labels else column, _seen_through_noise(rows), data, True)


def _key_field(stretches: list[Stretch], first: Stretch, names: list[str]) -> str | None:
    """Gives a field that tells rows apart and recurs, with the same
    labels, where noise changes the others."""
    starts = [_start(stretch) for stretch in stretches[:16] if all(name in stretch for name in names)]
    columns = {name: np.concatenate([start[name] for start in starts]) for name in names} if starts else {}
    labels = [column for column in columns.values() if len(distinct(column)) < SELDOM * len(column)]
    for name, column in columns.items():
        own = _share(first, name)
        if len(own) < START or len(distinct(own)) < MOSTLY * len(own):
            continue
        if n_repeats(column) <= SELDOM * len(own):
            if _is_a_name(first, name):
                return name
            continue
        order = np.argsort(column, kind="stable")
        is_again = column[order][1:] == column[order][:-1]
        if all(np.mean((label[order][1:] == label[order][:-1])[is_again]) > MOSTLY for label in labels):
            return name
    return None


def _is_a_name(stretch: Stretch, column: str) -> bool:
    """Noise changes numbers, and seldom a key or a path."""
    return any(field.column == column and field.kind in ("key", "path") for field in stretch.fields)


def _seen_through_noise(rows: dict[Stretch, Numbers]) -> dict[Stretch, Numbers]:
    """Where two workers, ranks or epochs yield one irregular sequence of labels, they yield the same rows."""
    firsts: dict[tuple[str, bytes], tuple[Stretch, Numbers, Numbers]] = {}
    for stretch in list(rows):
        workers = np.repeat(stretch.workers, stretch.sizes)
        names = [
            field.column for field in stretch.fields if field.kind != "array" and field.column in stretch
        ]
        columns = {name: stretch[name] for name in names}
        for places in (np.flatnonzero(workers == worker) for worker in np.unique(workers)):
            for name, column in columns.items() if len(places) >= START else ():
                labels = column[places]
                first, its_places, its = firsts.setdefault(
                    (name, labels[:START].tobytes()), (stretch, places, labels)
                )
                common = min(len(labels), len(its))
                if (
                    its is not labels
                    and np.array_equal(labels[:common], its[:common])
                    and _is_irregular(labels[:common])
                ):
                    rows[stretch] = rows[stretch].copy()
                    rows[stretch][places[:common]] = rows[first][its_places[:common]]
                    break
    return rows
