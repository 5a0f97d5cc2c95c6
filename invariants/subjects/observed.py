"""This holds what a subject did when its parameters were varied. Its contract is settled from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal


class Kind(Enum):
    """This says what a parameter turned out to be."""

    INERT = "inert"
    SEED = "seed"
    EPOCH = "epoch"
    DROP_LAST = "drop_last"
    SHUFFLE = "shuffle"
    REPEATS = "repeats"  # each row comes that many times
    CAP = "cap"  # the size of a pass follows it, and any row may be in that pass
    RATE = "rate"  # the chance that a row is in a batch, as in Poisson sampling
    SELECTION = "selection"  # an offset, a window or a stride, which chooses the rows of every pass
    OFFSET = "offset"  # a selection that leaves out the start of the pass
    MULTIPLE = "multiple"  # a pass is rounded to a multiple of it
    TAIL = "tail"  # a switch: a short tail goes, stays or is padded
    FILTER = "filter"  # rows that are longer than it, or shorter, are left out
    BALANCE = "balance"  # whole classes or sources are drawn more often, or less
    ENDLESS = "endless"  # a switch: the pass ends, or does not
    SHARDING = "sharding"  # a switch: the ranks divide the rows, or each takes them all
    OTHER = "other"  # it changes the pass, in no way that allows a row to be lost or repeated


@dataclass(frozen=True)
class Effect:
    """This says what one parameter was seen to do to a pass."""

    kind: Kind
    because: str = ""
    neutral: tuple[Any, ...] = ()  # the value at which it does nothing, if there is one
    coverage: Mapping[Any, str] = field(default_factory=dict)  # by value, and under None for any other
    uneven: tuple[bool, ...] = ()  # the values of a switch at which ranks take unequal steps
    in_order: tuple[Any, ...] = ()  # those at which it turns the shuffle off
    is_upper_bound: bool = False  # a filter leaves out the longer rows, and not the shorter
    is_across_ranks: bool = False  # its repeats are on other ranks, as under tensor parallelism
    requires: Mapping[str, bool] = field(default_factory=dict)  # switches without which it does nothing
    has_finished: bool = True  # no value of it hung the experiment, or ended it

    def coverage_at(self, value: Any) -> str:
        """Return the coverage that this value leads to, or "" if it leaves the rows as they are."""
        return "" if value in self.neutral else self.coverage.get(value, self.coverage.get(None, ""))


# "extreme": the rows are few, and the longest, the shortest, the first or the last.
# "scattered": nothing that was seen explains them. "undrawn": the same, where it draws its rows.
Pattern = Literal["", "extreme", "scattered", "undrawn"]


@dataclass(frozen=True)
class LeftOut:
    """This holds the rows of a call's data that it yields under no seed and in no epoch."""

    rows: tuple[int, ...]
    ruled_out: tuple[int, ...]  # those of them that an argument, or a mark in the data, singles out
    pattern: Pattern  # of the others, if there are any
    length_agrees: bool

    @property
    def unexplained(self) -> list[int]:
        return sorted(set(self.rows).difference(self.ruled_out))


@dataclass(frozen=True)
class Observed:
    effects: Mapping[str, Effect] = field(default_factory=dict)  # by parameter
    ignored_roles: frozenset[str] = frozenset()  # such as labels, whose values change nothing
    is_partition: bool = False  # it takes labels or weights, and yet gives every row once
    drops_tail: bool = False  # it has no drop_last, and its len() leaves out other rows in each epoch
    shuffles: bool = False
    keeps_order: bool = False  # it keeps the order of the sampler that it wraps, so it adds no shuffle
    has_cursor: bool = False  # a new pass starts where the last one was left
    is_endless: bool = False
    # The rest is seen only in a real call.
    drawn: str = ""  # the coverage of a call whose own passes draw or pad their rows
    is_one_share: bool = False  # the call is of one rank among several, and no other can be built
    may_draw: str = ""  # the same, where batches of one row give each row once, so that it may be a fault
    repeats: int = 1  # how often the call gives each of its rows, where len() agrees
    n_tails: int = 1  # the buckets or groups in the call's own data, each of which may end on a short step
    larger_batches: bool = False  # on one rank its batches exceed the batch size, and len() agrees
    caps_draws: bool = False  # num_samples is the most that it yields, and len() agrees
    left_out: LeftOut | None = None
    row_sizes: tuple[float, ...] = field(default=(), repr=False)  # that a budget sums

    @property
    def goes_round(self) -> bool:
        """Say whether a parameter sets the length of a pass, and rows come again until that is reached."""
        return any(one.kind is Kind.CAP and one.coverage_at(None) == "any" for one in self.effects.values())
