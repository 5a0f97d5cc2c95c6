"""Find what tells the rows of a pipeline apart, as its own passes show.

A column does so if both epochs of one rank hold the same values in it, and no other run holds a new one.
Lost and repeated rows bring no new value. Noise, padding and packing do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...trace.fingerprints import mixed
from ...trace.model import Numbers, Pass
from .baseline import BLOCK_ROWS, KEY_SHARE, Baseline, EpochReads, joined
from .reads import INDEX, Read

DRAWN = "one rank with no workers yields other rows in each epoch, as when they are drawn or made at random"
# Draws with replacement bring about 63% different rows. A label has far fewer values, and a key has all.
FEWEST_DRAWN, MOST_DRAWN = 0.25, 0.9
MOST_DEVIATIONS = 8  # by which the numbers of rows that a random filter keeps can differ
# A table of all indices is worth its memory up to so many indices for each row that is read.
MOST_INDICES_A_ROW = 8


class Name(str):
    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Identity(Mapping[int, Name]):
    """This numbers each row by its position in the baseline. As a mapping, it gives each number's name."""

    baseline: Baseline
    columns: tuple[int, ...] = ()  # none, where rows can only be counted
    tokens: int | None = None  # the column whose tokens are conserved, in place of rows
    unjudged: str = ""  # why no coverage can be expected
    may_gain: bool = False  # ranks or workers bring rows that one rank does not have
    may_be_drawn: bool = False  # its labels may be of other rows, since other layouts bring other content

    @cached_property
    def _known(self) -> tuple[Any, Numbers]:
        rows = joined([self.baseline.whole], self.columns)
        order = np.argsort(rows, kind="stable").astype(np.int32)
        rows.sort()
        return rows, order

    @cached_property
    def _positions(self) -> Numbers | None:
        """Give each index's first position in the baseline, or -1, for rows known by index alone."""
        whole = self.baseline.whole
        if self.columns != (INDEX,) or not whole.extent or whole.extent > MOST_INDICES_A_ROW * whole.n_rows:
            return None
        indices, positions = whole.column(INDEX), np.full(whole.extent, whole.n_rows, np.int32)
        if indices.max() >= whole.extent:
            return None
        np.minimum.at(positions, indices.view(np.int64), np.arange(len(indices), dtype=np.int32))
        positions[positions == whole.n_rows] = -1
        return positions

    def numbered(self, read: Read) -> Numbers:
        """Give each row's number. A row that the baseline lacks gets a higher one, from its fingerprint."""
        read = self._known_part(read)
        if self._positions is not None:
            indices = read.column(INDEX)
            if len(indices) == read.n_rows and indices.max(initial=0) < len(self._positions):
                numbers: Numbers = self._positions[indices.view(np.int64)]
                strays = np.flatnonzero(numbers < 0)
                numbers[strays] = self._stray_numbers(mixed(indices[strays]))
                return numbers
        return self._searched_numbers(read)

    def _known_part(self, read: Read) -> Read:
        return read if self.baseline.columns else read.whole

    @property
    def is_weak(self) -> bool:
        """Say whether it only counts the rows, or those of each label."""
        is_telling = INDEX in self.columns or self.baseline.is_telling(*self.columns)
        return not (is_telling or self.tokens is not None or self.unjudged)

    def _stray_numbers(self, fingerprints: Any) -> Numbers:
        n_rows = self.baseline.whole.n_rows
        numbers: Numbers = (n_rows + fingerprints % np.uint64(2**31 - 1 - n_rows)).astype(np.int32)
        return numbers

    def _searched_numbers(self, read: Read) -> Numbers:
        (known, order), rows = self._known, joined([read], self.columns)
        numbers = np.empty(len(rows), np.int32)
        for at in range(0, len(rows), BLOCK_ROWS):
            part = rows[at : at + BLOCK_ROWS]
            places = np.minimum(np.searchsorted(known, part), len(known) - 1)
            numbers[at : at + BLOCK_ROWS] = np.where(
                known[places] == part, order[places], self._stray_numbers(part)
            )
        return numbers

    def as_pass(self, read: Read, **facts: Any) -> Pass:
        read = self._known_part(read)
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
    def evidence(self) -> str:
        """Give the words for what is compared, as in "4,800 rows, by index"."""
        base = self.baseline
        if self.tokens is not None:
            return f"{int(base.token_counts(base.first, self.tokens).sum()):,} tokens"
        if self.is_weak:
            how = "their labels alone" if self.columns else "their number alone"
        else:
            how = "index" if INDEX in self.columns else "content"
        return f"{base.whole.n_rows:,} rows, by {how}"

    @property
    def in_words(self) -> str:
        columns = self.baseline.columns
        if self.tokens is not None:
            return (
                f"its rows are cut from a stream, so the tokens of {columns[self.tokens].source} are counted"
            )
        parts = ["their index in the dataset" if at == INDEX else columns[at].source for at in self.columns]
        if parts:
            return f"rows are told apart by {' and '.join(parts)}"
        return (
            "no part of a row stays the same, so rows are only counted; rows= can say what tells them apart"
        )


def identity_of(
    base: Baseline, others: Sequence[EpochReads], repeat: Read | None, draws: bool = False
) -> Identity:
    """Choose the columns that tell rows apart.

    `repeat` is a pass of the baseline under other global seeds. `draws` says that its rows are made with
    random numbers.
    """
    if base.first.ending == "cut":
        reason = (
            f"only the first {base.first.n_rows:,} rows of a pass were read, which cannot show what it lacks"
        )
        return Identity(base, _for_order(base, others, repeat, draws), unjudged=reason)

    def most_new(epoch: EpochReads) -> int:
        """Give how many rows an epoch may bring that the baseline lacks.

        Where every rank reads all the data, each also brings the rows that the baseline dropped.
        """
        return base.tail * (round(sum(read.n_rows for read in epoch) / base.whole.n_rows) or 1)

    @cache
    def is_kept(*columns: int) -> bool:
        return all(base.beyond(epoch, *columns)[1] <= most_new(epoch) for epoch in others)

    kept = [column for column in base.stable if is_kept(column)]
    n_others = max((base.distinct(at) for at in set(base.stable) - {*kept, INDEX}), default=0)
    has_other_content = n_others > FEWEST_DRAWN * base.whole.n_rows
    if n_others > KEY_SHARE * base.whole.n_rows:
        # Other layouts group the rows anew, and a number that counts the steps then names other ones.
        kept = [at for at in kept if at == INDEX or base.columns[at].width or not base.columns[at].is_counter]
    content = [column for column in kept if column != INDEX]
    varied = [column for column in content if base.distinct(column) > 1]
    is_whole = len(content) == len(base.numbers) - (INDEX in base.numbers)
    if INDEX in base.numbers and INDEX not in base.stable:
        return Identity(base, _for_order(base, others, repeat, draws), unjudged=DRAWN)
    if varied and (is_whole or base.is_telling(*varied)) and is_kept(*varied):
        return Identity(base, tuple(varied))
    if INDEX in kept and is_kept(*varied, INDEX):
        return Identity(base, (*varied, INDEX))
    if telling := [column for column in kept if base.is_telling(column)]:
        # They disagree, so one counts or marks rows. It is not the one under which rows are in place.
        best = min(telling, key=lambda at: sum(base.beyond(epoch, at)[0] for epoch in others))
        return Identity(base, (best,))
    if base.tokens is not None and (INDEX not in base.numbers or not varied):
        return Identity(base, (base.tokens,), base.tokens)
    recurring = [
        at for at, (_, new) in base.changes.items() if at not in base.stable and new < base.second.n_rows
    ]
    is_redrawn = any(FEWEST_DRAWN < base.distinct(at) / base.whole.n_rows < MOST_DRAWN for at in recurring)
    # A random filter keeps a few rows more or fewer in each pass, and those as they are.
    sizes = {read.n_rows for read in (base.first, base.second, repeat) if read}
    is_filtered = 0 < max(sizes) - min(sizes) < MOST_DEVIATIONS * max(sizes) ** 0.5
    is_redrawn |= is_filtered and any(base.is_telling(at) and base.recurs(at) for at in recurring)
    has_tokens = any(column.width for column in base.columns)
    if is_redrawn or (not varied and INDEX not in base.stable and (recurring or has_tokens)):
        return Identity(base, _for_order(base, others, repeat, draws), unjudged=DRAWN)
    if varied:
        labels = tuple(varied) if is_kept(*varied) else (max(varied, key=base.distinct),)
        return Identity(base, labels, may_be_drawn=has_other_content and INDEX not in base.numbers)
    return Identity(
        base, may_gain=any(column != INDEX and base.distinct(column) > 1 for column in base.stable)
    )


def _for_order(
    base: Baseline, others: Sequence[EpochReads], repeat: Read | None, draws: bool
) -> tuple[int, ...]:
    """Choose columns that show an order where passes need not share rows: an index, or steady content."""
    extents = {read.extent for epoch in others for read in epoch if read.steps}
    if INDEX in base.numbers and extents <= {base.first.extent}:
        return (INDEX,)
    content = [column for column in base.numbers if column != INDEX and base.distinct(column) > 1]
    if not draws and INDEX not in base.numbers:
        common = min(base.first.n_rows, repeat.n_rows) if repeat else 0
        return tuple(
            at
            for at in content
            if repeat and np.array_equal(*(e.column(at)[:common] for e in (base.first, repeat)))
        )
    return tuple(at for at in content if base.columns[at].kind == "text" or _is_label(base, at))


def _is_label(base: Baseline, column: int) -> bool:
    """Say whether a column holds numbers that recur in another epoch, as far as a part of one can show."""
    return base.columns[column].kind == "number" and (
        column in base.stable or base.changes[column][1] < base.second.n_rows / 2
    )


def with_all_content(identity: Identity) -> Identity:
    """Give an identity of every column, noisy or not. Passes that agree in it are copies."""
    content = tuple(column for column in identity.baseline.numbers if column != INDEX)
    return replace(identity, columns=content)
