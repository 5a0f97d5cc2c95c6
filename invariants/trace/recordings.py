"""A recording is a stored trace that has been read. It is all observation, and no conclusion."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import layout
from .model import Numbers


@dataclass(frozen=True)
class Facts:
    """This says what a recorder saw of a feed as one of its passes began."""

    line: str
    callers: int
    dataset: str
    framework: str = "torch"
    workers: int = 0
    samplers: list[str] = field(default_factory=list)  # the classes, outermost first
    is_stock: bool = False  # all of them are torch's, or a trainer's wrappers
    draws_freely: bool = False  # one of those draws with replacement, or by weights
    has_weights: bool = False  # a sampler of the user's own was seen to draw by weights
    n_weights: int | None = None  # that it draws by
    is_capped: bool = False  # one of them was asked for a number of samples, or to skip some
    drops_last: bool = False
    listed: int | None = None  # the length of a list of indices that stands in for a sampler
    shards: list[list[Any]] = field(default_factory=list)  # each sampler's number of shares, and its own
    is_shard_sure: bool = False  # those are libraries' classes, which are known to take their share
    is_stream: bool = False  # its rows have no index
    site: int | None = None  # there is no loader, and its batches are the inputs of this site's calls
    held: int | None = None  # the length of the data that a stream holds
    size: int | None = None  # of the dataset that the sampler chooses from
    bases: list[list[Any]] = field(default_factory=list)  # each dataset's number, first row, size, signature
    held_kind: str | None = None  # of the column that tells their rows apart
    holds_keys: bool = False  # that column says where a row is, which may be alike for other rows elsewhere
    # How many times its size the array has that its data is a view of. None for text and lists.
    cut_from: float | None = 1.0
    subset: int | str | None = None  # a signature of its rows, where they are not all of its bases'

    @property
    def has_loader(self) -> bool:
        return self.site is None


@dataclass(frozen=True)
class Placement:
    rank: int = 0
    world_size: int = 1
    has_group: bool = False  # torch.distributed says so, and not only the environment
    job: int = 0
    restarts: int = 0  # as torchrun counts them
    time: float = 0
    joins: bool = False


@dataclass(frozen=True)
class Site:
    """This is a line that calls a model."""

    line: str
    model: int
    shape: list[int]  # of the largest input of its first call
    others: Sequence[list[int]] = ()  # the shapes of its other inputs
    signed: int = 0  # the part of the model whose weight its calls have a fingerprint of

    @property
    def module(self) -> int:
        """Give a number that is alike for the sites whose calls sign the same weight."""
        return self.signed << 32 | self.model


class Lookups(NamedTuple):
    """This says what a wrapper that holds a list of rows asked its dataset for, in one batch."""

    n_rows: int = 0
    n_listed: int = 0  # of them, for which it asked for the row in its list
    n_unchanged: int = 0  # and for which it passed the sampler's index on


class Insides(NamedTuple):
    """This says what happened in `__getitem__` and the collate function, in a worker's first batches."""

    n_items: int
    n_replaced: int  # that answered an error with another row
    states: dict[str, list[int]]  # in which the items left each generator that they had made
    batch_states: dict[str, list[int]]  # the same for whole batches
    lookups: Lookups


class Block(NamedTuple):
    """This holds numbers of one column. They stay in the file until they are wanted."""

    first: int
    width: int
    size: int  # in bytes
    place: int | bytes  # in the file, or the bytes themselves

    @property
    def stop(self) -> int:
        return self.first + self.size // self.width

    def part(self, start: int, stop: int) -> "Block":
        """Give its numbers of these rows."""
        low, high = (
            (row - self.first) * self.width for row in (max(start, self.first), min(stop, self.stop))
        )
        place = self.place[low:high] if isinstance(self.place, bytes) else self.place + low
        return Block(max(start, self.first), self.width, high - low, place)


@dataclass(eq=False)
class RecordedPass:
    process: "Recording"
    facts: Facts
    at: int  # the number of entries before it began
    loader: int | None = None  # a number for the object that it iterates
    length: int | None = None  # what the run's own call of len() gave
    epoch: int | None = None  # what its sampler's `set_epoch` was given
    in_thread: bool = False
    ending: str | None = None  # "finished" or "cut"; None where it was left
    ended_at: int | None = None
    fields: list[list[Any]] = field(default_factory=list)  # the name, the kind and the shape of each
    shapes: list[list[int]] = field(default_factory=list)  # of the arrays in its first batch
    held_as: int | None = None  # the field that came just as the dataset holds it
    n_held: int = 0  # the rows of a column that its own came from, where len() of the dataset gives fewer
    unread_loader: str = ""  # the line of one that was built before it began, and not read by then
    has_items: bool = False  # its fields were read before they were collated
    altered: list[int] = field(default_factory=list)  # what some rows held, before their fetch changed that
    draws_of_laps: str = ""  # what its draws did as its first batches came again, if it has no loader
    insides: list[Insides] = field(default_factory=list)
    draws: dict[int, dict[str, list[Any]]] = field(default_factory=dict)  # by step, and by generator
    ids: list[tuple[int, list[Any]]] = field(default_factory=list)  # as promised, each from a first row
    waited: float = 0
    seconds: float = 0
    blocks: dict[int, list[Block]] = field(default_factory=dict)
    tail_blocks: dict[int, list[Block]] = field(default_factory=dict)
    steps: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))  # the entry of each batch
    is_cycled: bool = False  # `itertools.cycle` holds its iterator
    fit: int | None = None  # the optimizer that it fed. Only format 1 has it, since that saw no model

    @property
    def rank(self) -> int:
        return self.process.placement.rank

    @property
    def sizes(self) -> Numbers:
        return self.process.entries["value"][self.steps].astype(np.int64)

    @property
    def flags(self) -> Numbers:
        return self.process.entries["flags"][self.steps]

    def has(self, column: int) -> bool:
        return column in self.blocks or column in self.tail_blocks

    def column(self, column: int, start: int = 0, stop: int | None = None) -> Numbers:
        """Give a number for each of these rows, and 0 where none was stored."""
        stop = int(self.sizes.sum()) if stop is None else stop
        blocks = [*self.tail_blocks.get(column, ()), *self.blocks.get(column, ())]
        blocks = [block.part(start, stop) for block in blocks if start < block.stop and block.first < stop]
        is_narrow = column == layout.INDEX and all(block.width <= 4 for block in blocks)
        numbers = np.zeros(stop - start, np.uint32 if is_narrow else np.int64)
        for block, values in zip(blocks, self.process.load(blocks), strict=True):
            numbers[block.first - start :][: len(values)] = values
        return (
            numbers.view(np.int32)
            if is_narrow and numbers.max(initial=0) < 2**31
            else numbers.astype(np.int64, copy=False)
        )

    def keep_steps_with_indices(self) -> None:
        """End the pass where its indices do. An interrupt may strike while the recorder holds some."""
        if self.facts.is_stream:
            return
        n_rows = 0
        for block in sorted(
            [*self.blocks.get(layout.INDEX, ()), *self.tail_blocks.get(layout.INDEX, ())], key=itemgetter(0)
        ):
            if block.first <= n_rows:
                n_rows = max(n_rows, block.stop)
        if n_rows < (sizes := self.process.entries["value"][self.steps]).sum():
            self.steps, self.ending = self.steps[np.cumsum(sizes) <= n_rows], None

    def grams(self, column: int, wanted: set[int]) -> tuple[Numbers, Numbers]:
        """Give the fingerprints of the n-grams of these steps, and the step of each."""
        both = [*self.tail_blocks.get(column, ()), *self.blocks.get(column, ())]
        blocks = list({block.first: block for block in both if block.first in wanted}.values())
        values = [np.zeros(0, np.int64), *self.process.load(blocks)]
        steps = np.repeat([0, *(block.first for block in blocks)], list(map(len, values)))
        return np.concatenate(values), steps


@dataclass
class Save:
    at: int
    is_late: bool  # another thread than the training loop's wrote it
    is_state: bool  # a library's function for checkpoints wrote it
    names: set[int]
    contents: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Recording:
    """This says what one process observed."""

    path: Path
    format: int = layout.FORMAT
    started: float = 0
    last_seen: float = 0
    placement: Placement = field(default_factory=Placement)
    entries: NDArray[Any] = field(default_factory=lambda: np.zeros(0, layout.ENTRY_FIELDS))
    passes: list[RecordedPass] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    # For each model and each call that was weighed: its leaves' weights, and the collectives so far.
    weighings: dict[int, dict[int, tuple[tuple[int, ...], int]]] = field(default_factory=dict)
    # For each model's first call, and each leaf: a signature of its input, and the first two sizes of that.
    leaf_inputs: dict[int, list[list[int]]] = field(default_factory=dict)
    saves: dict[int, Save] = field(default_factory=dict)
    loads: list[dict[str, Any]] = field(default_factory=list)
    n_barriers: int = 0
    last_barrier: int | None = None  # the number of entries before it
    has_saved: bool = False  # a state, even if only to a buffer
    has_loaded: bool = False  # a state, before it trained
    written: list[str] = field(default_factory=list)  # the files that a dry run wrote
    unread: list[str] = field(default_factory=list)  # where the recorder met something that it cannot read
    bad_promises: list[str] = field(default_factory=list)
    ending: str | None = None  # "exited" or "failed"; None where it is running, or was killed
    had_enough: bool = False  # --epochs ended it
    leading_sizes: list[int] = field(default_factory=list)  # in format 1, of the first activations

    @cached_property
    def launch(self) -> str:
        return self.path.stem.rpartition("-")[0]

    def load(self, blocks: list[Block]) -> list[Numbers]:
        file = os.open(self.path, os.O_RDONLY) if any(type(block.place) is int for block in blocks) else -1
        try:
            data = (
                b.place if isinstance(b.place, bytes) else os.pread(file, b.size, b.place) for b in blocks
            )
            return [unpacked(part, block.width) for part, block in zip(data, blocks, strict=True)]
        finally:
            if file >= 0:
                os.close(file)

    def find_steps(self) -> None:
        """Give each pass the entries of its batches."""
        batches = np.flatnonzero(self.entries["kind"] == layout.BATCH)
        sources, batches = self.entries["source"][batches], batches.astype(np.int32)
        order = np.argsort(sources, kind="stable")
        starts = np.searchsorted(sources[order], np.arange(len(self.passes) + 1)).tolist()
        for number, recorded in enumerate(self.passes):
            recorded.steps = batches[order[starts[number] : starts[number + 1]]]


@dataclass(frozen=True)
class Launch:
    """This is one `watch` command."""

    status: int | None = None  # None where it is running, or was killed
    batches: int | None = None
    epochs: int | None = None
    is_appended: bool = False
    format: int = layout.FORMAT


@dataclass
class Run:
    recordings: list[Recording]
    launches: dict[str, Launch]
    damage: list[str] = field(default_factory=list)  # why it is not whole
    notes: list[str] = field(default_factory=list)


def unpacked(data: bytes, width: int) -> Numbers:
    """Give the numbers of which only the lowest `width` bytes were stored."""
    count = len(data) // width
    overlapping = np.ndarray(count, "<i8", data + bytes(8), strides=(width,))
    numbers: Numbers = overlapping & (-1 if width == 8 else (1 << 8 * width) - 1)
    return numbers


def known_fields(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Give those values that the dataclass has fields for."""
    return {name: value for name, value in values.items() if name in kind.__dataclass_fields__}
