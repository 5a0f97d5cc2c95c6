"""Identify the rows of a stream by their keys and labels, where noise changes the rest of them."""

import zlib

import numpy as np

from ..trace import layout
from ..trace.counting import distinct, n_repeats
from ..trace.model import Numbers
from .stretches import Stretch

MOSTLY, SELDOM = 0.9, 0.1  # shares of the rows, which leave room for natural duplicates
FEWEST_LABELS = 24  # of a sequence, by which equal sequences are looked up
FEWEST_BITS = 24  # that a sequence must hold, for two equal ones to be no accident
MOST_LABELS = 1024  # of a sequence, that are searched for a pattern
MOST_STRETCHES = 16  # that are searched for a key
# A sequence with no pattern compresses at best to this share of the size of a shuffled one.
PATTERNLESS_RATIO = 0.85


def is_irregular(labels: Numbers) -> bool:
    """Say whether a sequence has enough entropy, and no pattern, for another to equal it only as a copy."""
    values, codes, counts = np.unique(labels[:MOST_LABELS], return_inverse=True, return_counts=True)
    if -(counts * np.log2(counts / len(codes))).sum() < FEWEST_BITS or counts_up(labels):
        return False
    marks = codes.astype(np.uint8 if len(values) <= 256 else np.uint16)
    shuffled = np.random.default_rng(0).permutation(marks)
    return len(zlib.compress(marks.tobytes())) >= PATTERNLESS_RATIO * len(zlib.compress(shuffled.tobytes()))


def counts_up(values: Numbers) -> bool:
    """Say whether these are positions, which are alike whatever the rows are."""
    start = values[:MOST_LABELS]
    return bool(len(start) > 2 and start[0] <= layout.SMALL and np.mean(np.diff(start) > 0) > MOSTLY)


def key_field(stretches: list[Stretch], first: Stretch, names: list[str]) -> str | None:
    """Give a field that tells rows apart, and is a name or recurs with the same labels."""
    whole = [stretch for stretch in stretches[:MOST_STRETCHES] if all(name in stretch for name in names)]
    starts = [stretch.first_rows() for stretch in whole]
    columns = {name: np.concatenate([start[name] for start in starts]) for name in names} if starts else {}
    labels = [column for column in columns.values() if len(distinct(column)) < SELDOM * len(column)]
    for name, column in columns.items():
        keys = first.of_one_worker(name)
        if len(keys) < FEWEST_LABELS or len(distinct(keys)) < MOSTLY * len(keys):
            continue
        if n_repeats(column) <= SELDOM * len(keys):
            # Noise changes numbers, and seldom a key or a path.
            if any(field.column == name and field.kind in ("key", "path") for field in first.fields):
                return name
            continue
        order = np.argsort(column, kind="stable")
        is_again = column[order][1:] == column[order][:-1]
        if all(np.mean((label[order][1:] == label[order][:-1])[is_again]) > MOSTLY for label in labels):
            return name
    return None


def joined_by_labels(rows: dict[Stretch, Numbers]) -> dict[Stretch, Numbers]:
    """Give the same numbers to the rows of workers, ranks or epochs whose irregular labels agree."""
    firsts: dict[tuple[str, bytes], tuple[Numbers, Numbers]] = {}  # the labels, and the rows that had them
    for stretch in list(rows):
        workers = np.repeat(stretch.workers, stretch.sizes)
        names = [
            field.column for field in stretch.fields if field.kind != "array" and field.column in stretch
        ]
        columns = {name: stretch[name] for name in names}
        shares = (np.flatnonzero(workers == worker) for worker in np.unique(workers))
        for places in (places for places in shares if len(places) >= FEWEST_LABELS):
            for name, column in columns.items():
                labels = column[places]
                key = name, labels[:FEWEST_LABELS].tobytes()
                earlier, earlier_rows = firsts.setdefault(key, (labels, rows[stretch][places]))
                common = min(len(labels), len(earlier))
                is_copy = earlier is not labels and np.array_equal(labels[:common], earlier[:common])
                if is_copy and is_irregular(labels[:common]):
                    rows[stretch] = rows[stretch].copy()
                    rows[stretch][places[:common]] = earlier_rows[:common]
                    break
    return rows
