"""What a stored trace holds, once it has been read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...trace.model import Ending, Numbers
from . import layout


@dataclass(frozen=True)
class Facts:
    """What a recorder saw of a loader, before any batch."""

    line: str
    callers: int
    dataset: str
    framework: str = "torch"
    workers: int = 0
    samplers: list[str] = field(default_factory=list)  # the classes, outermost first
    is_stock: bool = False  # all of them are torch's own
    shuffles: bool = False
    draws_freely: bool = False  # with replacement, or by weights
    is_capped: bool = False  # it was asked for a number of samples
    repeats: bool = False  # a sampler has a count of repeats above 1
    skips: bool = False
    drops_last: bool = False
    shards: list[int] = field(default_factory=list)  # how many shares each sampler makes, where it says
    is_stream: bool = False
    held: int | None = None  # the length of the data that a stream holds
    size: int | None = None  # the rows that the sampler may choose from
    bases: list[list[Any]] = field(
        default_factory=list
    )  # each dataset's number, first row, size and signature
    contents: str = "items"  # or "columns": where the fingerprints of content come from
    # How many times its size the array has that its data is a view of; None for data that is no array.
    cut_from: float | None = 1.0
    subset: str | None = None  # the file that lists its rows, where they are not all of its bases'
    has_repeats: bool = False  # the dataset holds some row twice

    @property
    def may_choose_rows(self) -> bool:
        """Its order comes from a list of indices, or from a sampler that is not torch's."""
        return not self.is_stock or self.samplers[-1:] == ["BatchSampler"]


@dataclass(frozen=True)
class Placement:
    rank: int = 0
    world_size: int = 1
    job: int = 0
    groups: list[list[int]] = field(default_factory=list)  # those that are smaller than the world
    replicas: list[int] | str | None = None  # DistributedDataParallel's ranks, or "all"
    is_sharded: bool = False  # by FSDP
    joins: bool = False
    leading_sizes: list[int] = field(default_factory=list)  # of the activations in the first backward pass

    @property
    def averages_gradients(self) -> bool:
        return self.replicas is not None or self.is_sharded


@dataclass(eq=False)
class RecordedPass:
    process: "Recording"
    facts: Facts
    tick: int
    backwards: int
    fit: int = 0
    length: int | None = None
    epoch: int | None = None  # what its sampler's `set_epoch` was given
    cycled: bool = False
    in_thread: bool = False
    weights: list[int | None] = field(default_factory=list)  # at its start, and at its end
    steps: NDArray[Any] = field(default_factory=lambda: np.zeros(0, layout.STEP_FIELDS))
    indices: Numbers = field(default_factory=lambda: np.zeros(0, np.int32))
    contents: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))  # 0 where one is not known
    fields: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, layout.N_FIELDS), np.uint8))
    descends: bool = False
    draws: dict[int, dict[str, list[Any]]] = field(default_factory=dict)  # by step, and by generator
    end: dict[str, Any] | None = None
    # The backward passes that directly followed each batch that was loaded, and the pass's end.
    credits: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    is_training: bool = False

    @property
    def rank(self) -> int:
        return self.process.placement.rank

    @property
    def ending(self) -> Ending:
        """Lightning counts up to the length, and never asks for the batch that is not there."""
        if self.end:
            return "finished" if self.end["ending"] == "finished" else "cut"
        return "finished" if len(self.steps) == self.length else "left"

    @property
    def loaded(self) -> NDArray[Any]:
        """Its steps, less those of a dry run that were only drawn."""
        return self.steps[: np.count_nonzero(self.steps["flags"] & layout.NOT_LOADED == 0)]

    def asks(self, name: str) -> Numbers:
        """A counter's value each time the loop asked for a batch, the time that there was none included."""
        return np.append(self.loaded[name], [self.end[name]] if self.end else []).astype(np.int64)


@dataclass
class Save:
    at: int  # the count of ticks at the backward pass before it
    is_late: bool
    names: set[int]
    contents: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Recording:
    """Of one process."""

    started: float = 0
    placement: Placement = field(default_factory=Placement)
    passes: list[RecordedPass] = field(default_factory=list)
    saves: dict[int, Save] = field(default_factory=dict)
    loads: list[dict[str, Any]] = field(default_factory=list)
    backwards: int = 0
    has_exited: bool = False  # of its own accord, and with no error
    had_enough: bool = False  # --epochs ended it


@dataclass
class Run:
    recordings: list[Recording]
    launches: list[dict[str, Any]]
    subsets: dict[str, Numbers] = field(default_factory=dict)
    damage: list[str] = field(default_factory=list)  # why it is not whole
    notes: list[str] = field(default_factory=list)
