"""What a row is, among the passes of one feed: an index, or a fingerprint of its content."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...trace.model import Numbers, Pass, Trace
from .recordings import RecordedPass, Run

MOST_COMPARED = 2**16  # rows of a pass, to find out what a row is
FEWEST_BITS = 24  # that a sequence of labels must hold, for two equal ones to be no accident
START = 24  # rows by which equal sequences are looked up


class Abbreviations(Mapping[int, Any]):
    """Names for fingerprints, such as #3fa9c."""

    def __getitem__(self, row: int) -> Any:
        return _Bare(f"#{row >> 8 & 0xFFFFF:05x}")

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 1


class _Bare(str):
    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Rows:
    by_pass: dict[RecordedPass, Numbers]
    expected: range | Numbers | None = None
    are_indices: bool = True

    def as_pass(self, one: RecordedPass, **facts: Any) -> Pass:
        usual: dict[str, Any] = {"rank": one.rank, "length": one.length, "ending": one.ending}
        # A sampler's indices are not divided among workers, whichever of them loads a batch.
        usual |= {
            "n_workers": one.facts.workers if one.facts.is_stream else 0,
            "workers": one.steps["worker"],
        }
        return Pass(self.by_pass[one], one.steps["size"].astype(np.int32), **(usual | facts))

    def trace(self, passes: Sequence[Pass], world_size: int = 0) -> Trace:
        world_size = world_size or len({each.rank for each in passes})
        return Trace(passes, self.expected, world_size, {} if self.are_indices else Abbreviations())

    def of_epochs(self, epochs: Sequence[Sequence[RecordedPass]], **facts: Any) -> Trace:
        passes = [self.as_pass(each, epoch=at, **facts) for at, ranks in enumerate(epochs) for each in ranks]
        return self.trace(passes)


def rows_of(passes: Sequence[RecordedPass], run: Run, trusts_indices: bool = False) -> Rows:
    if passes[0].facts.is_stream:
        return Rows(_seen_through_noise(passes), are_indices=False)
    if share_their_data(passes) or (trusts_indices and _are_alike_but_for_noise(passes)):
        return by_index(passes, run)
    if all(each.contents.all() for each in passes):
        return Rows({each: each.contents for each in passes}, are_indices=False)
    return by_own_index(passes, run)


def expected_of(one: RecordedPass, run: Run) -> range | Numbers | None:
    if one.facts.subset:
        return run.subsets.get(one.facts.subset)
    size = one.facts.size
    is_inside = size is not None and (
        not len(one.indices) or 0 <= one.indices.min() <= one.indices.max() < size
    )
    return range(size or 0) if is_inside else None


def by_index(passes: Sequence[RecordedPass], run: Run) -> Rows:
    found = [expected_of(each, run) for each in passes]
    distinct = list({each if isinstance(each, range) else id(each): each for each in found}.values())
    expected = distinct[0]
    if any(each is None for each in distinct):
        expected = None
    elif distinct[1:]:
        expected = np.unique(np.concatenate([np.asarray(each) for each in distinct]))
    return Rows({each: each.indices for each in passes}, expected)


def by_own_index(passes: Sequence[RecordedPass], run: Run) -> Rows:
    """Each dataset is taken for another, and their rows are numbered through."""
    starts: dict[Any, int] = {}
    parts: list[Any] = []
    total = 0
    for each in passes:
        if _dataset(each) not in starts:
            starts[_dataset(each)], own = total, expected_of(each, run)
            parts.append(None if own is None else np.asarray(own) + total)
            total += sum(size for _, _, size, _ in each.facts.bases) or 2**40
    expected = None if any(each is None for each in parts) else np.concatenate(parts)
    return Rows({each: each.indices + np.int64(starts[_dataset(each)]) for each in passes}, expected)


def _dataset(one: RecordedPass) -> tuple[Any, ...]:
    return one.rank, *((size, signature or number) for number, _, size, signature in one.facts.bases)


def share_their_data(passes: Sequence[RecordedPass]) -> bool:
    """Whether an index means the same row in all of them."""
    if len({str([each[1:] for each in one.facts.bases]) for one in passes}) > 1:
        return False
    first = passes[0]
    if first.facts.contents == "columns":
        return True
    others = [
        each for each in passes if (each.process, each.facts.bases) != (first.process, first.facts.bases)
    ]
    answers = [answer for each in others[:8] if (answer := _agree(first, each)) is not None]
    if answers:
        return all(answers)
    # Nothing shows it. A sampler that takes a share of the data is meant for data that all ranks have.
    return not others or bool(first.facts.shards) or not _have_common_indices(first, others[0])


def _are_alike_but_for_noise(passes: Sequence[RecordedPass]) -> bool:
    """Each process has one dataset, of one size, and it is the only rank or its sampler takes a share."""
    first = passes[0]
    is_one_each = len({(each.process, str(each.facts.bases)) for each in passes}) == len(
        {p.process for p in passes}
    )
    is_same_size = len({str([base[1:] for base in each.facts.bases]) for each in passes}) == 1
    return (
        is_one_each and is_same_size and (bool(first.facts.shards) or not any(each.rank for each in passes))
    )


def _have_common_indices(one: RecordedPass, other: RecordedPass) -> bool:
    return len(np.intersect1d(one.indices[:MOST_COMPARED], other.indices[:MOST_COMPARED])) >= START


def _agree(one: RecordedPass, other: RecordedPass) -> bool | None:
    """On the content of the indices that both have, or at least on their labels, which noise leaves alone."""
    _, mine, its = np.intersect1d(
        one.indices[:MOST_COMPARED], other.indices[:MOST_COMPARED], return_indices=True
    )
    first, second = one.contents[mine], other.contents[its]
    are_known = (first > 0) & (second > 0)
    first, second = first[are_known], second[are_known]
    if len(first) < 8:
        return None
    if np.mean(first == second) > 0.9:
        return True
    labels = (first & 255).astype(np.uint8)
    if not np.array_equal(labels, second & 255):
        return False
    return True if _is_irregular(labels) else None


def _is_irregular(labels: Any) -> bool:
    """Sorted or periodic labels are equal in many different shares of the data."""
    labels = labels[:1024]
    counts = np.unique(labels, return_counts=True)[1]
    if -(counts * np.log2(counts / len(labels))).sum() < FEWEST_BITS:
        return False
    shuffled = np.random.default_rng(0).permutation(labels)
    return len(zlib.compress(labels.tobytes())) >= 0.85 * len(zlib.compress(shuffled.tobytes()))


def _seen_through_noise(passes: Sequence[RecordedPass]) -> dict[RecordedPass, Numbers]:
    """Where two workers, ranks or epochs yield one irregular sequence of labels, they yield the same rows."""
    rows = {each: each.contents for each in passes}
    firsts: dict[tuple[int, bytes], tuple[RecordedPass, Numbers]] = {}
    for each in passes:
        workers = np.repeat(each.steps["worker"], each.steps["size"])
        for places in (np.flatnonzero(workers == worker) for worker in np.unique(each.steps["worker"])):
            for column in range(each.fields.shape[1] if len(places) >= START else 0):
                key = column, each.fields[places[:START], column].tobytes()
                first, its_places = firsts.setdefault(key, (each, places))
                if its_places is places:
                    continue
                mine, its = places[: len(its_places)], its_places[: len(places)]
                labels = each.fields[mine, column]
                if _is_irregular(labels) and np.array_equal(labels, first.fields[its, column]):
                    rows[each] = rows[each].copy()
                    rows[each][mine] = rows[first][its]
                    break
    return rows


def n_repeats(rows: Numbers) -> int:
    ordered = np.sort(rows)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
