"""What tells the rows of a pipeline apart, as its own passes show.

A column does so if both epochs of one rank hold the same values in it, and no other run holds a new one.
Lost and repeated rows bring no new value. Noise, padding and packing do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...trace.fingerprints import mixed
from ...trace.model import Numbers, Pass
from .columns import Column
from .reading import INDEX, Read

BLOCK = 2**14
Epoch = Sequence[Read]  # of every rank
DRAWN = "one rank with no workers yields other rows in each epoch, as when they are drawn or made at random"


def joined(reads: Epoch, columns: Sequence[int]) -> Any:
    """A fingerprint of these columns for each row."""
    rows, at = np.zeros(sum(each.n_rows for each in reads), np.uint64), 0
    for read in reads:
        for number in columns:
            values = read.column(number)
            for start in range(0, len(values), BLOCK):
                part = rows[at + start : at + min(start + BLOCK, len(values))]
                part[:] = mixed(part + values[start : start + BLOCK])
        at += read.n_rows
    return rows


def _sorted(reads: Epoch, columns: Sequence[int]) -> Any:
    rows = joined(reads, columns)
    rows.sort()
    return rows


def _beyond(rows: Any, others: Any) -> tuple[int, int]:
    """How many rows have no match left among the others, and how many never had one. Both are sorted."""
    unmatched = new = 0
    for at in range(0, len(rows), BLOCK):
        part = rows[at : at + BLOCK]
        copies = np.searchsorted(others, part, "right") - np.searchsorted(others, part)
        unmatched += int((at + np.arange(len(part)) - np.searchsorted(rows, part) >= copies).sum())
        new += int((copies == 0).sum())
    return unmatched, new


@dataclass(frozen=True)
class Baseline:
    """The two epochs of one rank with no workers."""

    columns: list[Column]
    first: Read
    second: Read

    @cached_property
    def whole(self) -> Read:
        """The first, unless that lacks rows which the second has."""
        return self.second if self.second.n_rows > 1.1 * self.first.n_rows else self.first

    @cached_property
    def batch_size(self) -> int:
        return int(self.first.sizes().max(initial=1))

    @cached_property
    def may_drop(self) -> bool:
        is_full = self.first.n_rows == self.first.steps * self.batch_size
        return bool(self.first.drops) or (self.first.drops is None and is_full and self.batch_size > 1)

    @cached_property
    def numbers(self) -> list[int]:
        content = [at for at, each in enumerate(self.columns) if each.kind != "opaque"]
        return [*content, INDEX] if self.first.extent and self.second.extent != 0 else content

    def distinct(self, *columns: int) -> int:
        rows = _sorted([self.whole], columns)
        return int(np.count_nonzero(rows[1:] != rows[:-1])) + 1

    def is_telling(self, *columns: int) -> bool:
        return bool(columns) and 2 * self.distinct(*columns) > self.whole.n_rows

    def beyond(self, epoch: Epoch, *columns: int) -> tuple[int, int]:
        if INDEX in columns and any(each.steps and each.extent != self.whole.extent for each in epoch):
            return self.whole.n_rows, self.whole.n_rows  # each rank has a dataset of its own
        return _beyond(_sorted(epoch, columns), _sorted([self.whole], columns))

    @cached_property
    def changes(self) -> dict[int, tuple[int, int]]:
        other = self.first if self.whole is self.second else self.second
        return {number: self.beyond([other], number) for number in self.numbers}

    @cached_property
    def tail(self) -> int:
        """The rows that it may have dropped, and that another pass may therefore bring."""
        unseen = (self.first.extent or self.first.n_rows + self.batch_size) - self.first.n_rows
        return max(0, min(self.batch_size - 1, unseen)) if self.may_drop else 0

    @cached_property
    def stable(self) -> list[int]:
        tail = min(self.tail, self.changes.get(INDEX, (self.tail,))[0])
        return [number for number, (unmatched, _) in self.changes.items() if unmatched <= tail]

    @cached_property
    def tokens(self) -> int | None:
        """The column whose tokens are the same in both epochs, however they are cut into rows."""
        kinds = {
            at: np.count_nonzero(self.first.tokens(at)) for at, each in enumerate(self.columns) if each.width
        }
        ranked = sorted(
            (at for at in kinds if kinds[at] > 2), key=lambda at: (self.columns[at].is_counter, -kinds[at])
        )
        for at in ranked[:1]:
            lost, gained = self.token_changes(self.second, at)
            # Tokens that are drawn or masked leave their number as it is. Those that a packer loses do not.
            if (
                min(lost, gained) <= self.token_tail(at)
                or abs(self.first.n_rows - self.second.n_rows) > self.tail + 1
            ):
                return at
        return None

    def token_counts(self, read: Read, column: int) -> Numbers:
        """Without padding, of which there is more or less as the rows happen to fit."""
        counts = read.tokens(column)
        counts[[each for each in self.padding_tokens(column) if each < len(counts)]] = 0
        return counts

    def padding_tokens(self, column: int) -> list[int]:
        counts, known = self.first.tokens(column), self.columns[column].padding
        commonest = [int(counts.argmax())] if counts.max() > 2 * np.median(counts[counts > 0]) else []
        return sorted({*commonest, *([] if known is None or known < 0 else [int(known)])})

    def token_changes(self, read: Read, column: int) -> tuple[int, int]:
        due, got = (self.token_counts(each, column) for each in (self.first, read))
        matched = int(np.minimum(due[: len(got)], got[: len(due)]).sum())
        return int(due.sum()) - matched, int(got.sum()) - matched

    def token_tail(self, column: int, n_workers: int = 1) -> int:
        """One short block for each worker, or one short batch of blocks."""
        blocks = n_workers * (self.batch_size if self.may_drop else 1)
        own = self.columns[column]
        return blocks * (own.width + 1) + (self.first.n_rows if own.is_shifted else 0)

    def is_permuted_in(self, read: Read) -> bool:
        """Whether that pass has the same data, in whatever order."""
        if INDEX in self.stable or self.is_telling(*self.stable) or self.tokens is None:
            return all(self.beyond([read], each)[0] <= self.tail for each in self.stable)
        return min(self.token_changes(read, self.tokens)) <= self.token_tail(self.tokens)


class Name(str):
    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Identity(Mapping[int, Name]):
    """A row's number is its position in the baseline. As a mapping, this gives each number its name."""

    baseline: Baseline
    columns: tuple[int, ...] = ()  # none, where rows can only be counted
    tokens: int | None = None  # the column whose tokens are conserved, in place of rows
    unjudged: str = ""  # why no coverage can be expected
    may_gain: bool = False  # ranks or workers bring rows that one rank does not have

    @cached_property
    def _known(self) -> tuple[Any, Numbers]:
        rows = joined([self.baseline.whole], self.columns)
        order = np.argsort(rows, kind="stable").astype(np.int32)
        rows.sort()
        return rows, order

    def numbered(self, read: Read) -> Numbers:
        (known, order), rows = self._known, joined([read], self.columns)
        numbers = np.empty(len(rows), np.int32)
        for at in range(0, len(rows), BLOCK):
            part = rows[at : at + BLOCK]
            places = np.minimum(np.searchsorted(known, part), len(known) - 1)
            strays = len(known) + part % np.uint64(2**31 - 1 - len(known))
            numbers[at : at + BLOCK] = np.where(known[places] == part, order[places], strays.astype(np.int32))
        return numbers

    def as_pass(self, read: Read, **facts: Any) -> Pass:
        sizes = None if read.steps == read.n_rows else read.sizes()
        known: dict[str, Any] = {
            "rank": read.rank,
            "epoch": read.epoch,
            "length": read.length,
            "ending": read.ending,
        }
        return Pass(self.numbered(read), sizes, n_workers=read.n_workers, **known | facts)

    @cached_property
    def _label(self) -> int | None:
        columns, among = self.baseline.columns, self.baseline.stable or self.columns
        short = [
            at
            for at in among
            if at != INDEX and (columns[at].kind in ("number", "text") or columns[at].width)
        ]
        return max(short, key=lambda at: (self.baseline.distinct(at), not columns[at].width), default=None)

    def __getitem__(self, number: int) -> Name:
        base = self.baseline
        if not self.columns or number >= base.whole.n_rows:
            return Name("a row" if not self.columns else "another row")
        label = "" if self._label is None else base.whole.name(self._label, number)
        if self._label is not None and base.is_telling(self._label) and not base.columns[self._label].width:
            return Name(label)
        if INDEX in base.stable and (INDEX in self.columns or base.is_telling(*self.columns)):
            index = np.fromfile(base.whole.path(INDEX), np.int64, 1, offset=8 * number)[0]
            return Name(f"dataset[{index}]")
        if label and (self.columns == (self._label,) or base.is_telling(self._label or 0)):
            return Name(label)
        return Name(f"row {number} of one rank's pass")

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return self.baseline.whole.n_rows

    @property
    def in_words(self) -> str:
        columns = self.baseline.columns
        if self.tokens is not None:
            return (
                f"its rows are cut from a stream, so the tokens of {columns[self.tokens].source} are counted"
            )
        parts = ["their index in the dataset" if at == INDEX else columns[at].source for at in self.columns]
        if parts:
            return f"rows are told apart by {', '.join(parts)}"
        return (
            "no part of a row stays the same, so rows are only counted; rows= can say what tells them apart"
        )


def identity_of(base: Baseline, others: Sequence[Epoch], repeat: Read | None) -> Identity:
    """`repeat` is a pass of the baseline under other global seeds."""
    if base.first.ending == "cut":
        reason = (
            f"only the first {base.first.n_rows:,} rows of a pass were read, which cannot show what it lacks"
        )
        return Identity(base, _for_order(base, others, repeat), unjudged=reason)

    def is_kept(*columns: int) -> bool:
        return all(base.beyond(epoch, *columns)[1] <= base.tail for epoch in others)

    kept = [each for each in base.stable if is_kept(each)]
    content = [each for each in kept if each != INDEX]
    varied = [each for each in content if base.distinct(each) > 1]
    is_whole = len(content) == len(base.numbers) - (INDEX in base.numbers)
    if INDEX in base.numbers and INDEX not in base.stable:
        return Identity(base, _for_order(base, others, repeat), unjudged=DRAWN)
    if varied and (is_whole or base.is_telling(*varied)) and is_kept(*varied):
        return Identity(base, tuple(varied))
    if INDEX in kept and is_kept(*varied, INDEX):
        return Identity(base, (*varied, INDEX))
    if telling := [each for each in kept if base.is_telling(each)]:
        # They disagree, so one counts or marks rows. It is not the one under which rows are in place.
        best = min(telling, key=lambda at: sum(base.beyond(epoch, at)[0] for epoch in others))
        return Identity(base, (best,))
    if base.tokens is not None and (INDEX not in base.numbers or not varied):
        return Identity(base, (base.tokens,), base.tokens)
    recurring = [
        at for at, (_, new) in base.changes.items() if at not in base.stable and new < base.second.n_rows
    ]
    is_redrawn = any(base.whole.n_rows / 4 < base.distinct(at) < 0.9 * base.whole.n_rows for at in recurring)
    has_tokens = any(each.width for each in base.columns)
    if is_redrawn or (not varied and INDEX not in base.stable and (recurring or has_tokens)):
        return Identity(base, _for_order(base, others, repeat), unjudged=DRAWN)
    if varied:
        return Identity(base, tuple(varied) if is_kept(*varied) else (max(varied, key=base.distinct),))
    return Identity(base, may_gain=any(each != INDEX and base.distinct(each) > 1 for each in base.stable))


def _for_order(base: Baseline, others: Sequence[Epoch], repeat: Read | None) -> tuple[int, ...]:
    """Where passes need not have the same rows, only an index or content without noise shows an order."""
    extents = {each.extent for epoch in others for each in epoch if each.steps}
    if INDEX in base.numbers and extents <= {base.first.extent}:
        return (INDEX,)
    content = [each for each in base.numbers if each != INDEX and base.distinct(each) > 1]
    if not base.first.drawn and not base.second.drawn and INDEX not in base.numbers:
        common = min(base.first.n_rows, repeat.n_rows) if repeat else 0
        return tuple(
            at
            for at in content
            if repeat and np.array_equal(*(e.column(at)[:common] for e in (base.first, repeat)))
        )
    return tuple(at for at in content if base.columns[at].kind == "text" or _is_label(base, at))


def _is_label(base: Baseline, column: int) -> bool:
    """It has the same values in another epoch, as far as a part of one can show."""
    return base.columns[column].kind == "number" and (
        column in base.stable or base.changes[column][1] < base.second.n_rows / 2
    )


def with_all_content(identity: Identity) -> Identity:
    """Passes that agree in this are copies, whatever noise they hold."""
    content = tuple(each for each in identity.baseline.numbers if each != INDEX)
    return replace(identity, columns=content)
