"""A setup holds what the probes of one subject share within a worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from ..cases.case import Case
from ..errors import blamed
from ..judges.verdicts import Undecided
from ..roles.withheld import fill_in
from ..runtime.workers import SimulatedLoader, SimulatedStatefulLoader
from ..stored.pins import Pin
from ..subjects.binding import Binding
from .journal import Journal
from .namespace import namespace
from .pacing import paced_take
from .protocols import Offers
from .record import Mistake, Record
from .references import references


@dataclass
class Setup:
    binding: Binding
    journal: Journal
    offers: Offers | None = None  # as the survey saw them
    has_mask: bool = False
    is_torchs: bool = True  # whether a DataLoader takes it as it is
    real_ranks: bool = False
    real_workers: bool = False
    only_worker: int | None = None  # a stream is read as this worker reads it, with no loader
    pin: Pin | None = None
    failed: frozenset[str] = frozenset()  # invariants that are already known to fail
    minor_kinds: set[str] = field(default_factory=set)  # that are reported, and so no longer looked for
    cut_short: set[str] = field(default_factory=set)  # the invariants that lost cases to a time limit
    records: list[Record] = field(default_factory=list)  # of the case in hand
    notes: set[str] = field(default_factory=set)
    questions: dict[str, Undecided] = field(default_factory=dict)  # by invariant
    memo: dict[str, Any] = field(default_factory=dict)
    looks: WeakKeyDictionary[Case, dict[object, Any]] = field(default_factory=WeakKeyDictionary, init=False)

    def let_go(self) -> None:
        """Free what the last case built. Left to the collector, a loader waits seconds for each worker."""
        for record in self.records:
            if record.names and record is not self.memo.get("record"):
                record.names.clear()
        self.records.clear()
        if self.binding.example:
            self.binding.example.forget_copies()

    def forget_passes(self) -> None:
        """Make the next invariant run its case anew, and not read the passes that another has made."""
        self.memo["observed case"] = None

    def use_real_workers(self, are_real: bool) -> None:
        self.real_workers = are_real
        self.forget_passes()
        self.looks.clear()
        vars(self).pop("names", None)

    @contextmanager
    def in_real_workers(self) -> Iterator[None]:
        were_real = self.real_workers
        self.use_real_workers(True)
        try:
            yield
        finally:
            self.use_real_workers(were_real)

    @cached_property
    def names(self) -> dict[str, Any]:
        """Give the names that every record begins with."""
        if self.binding.example:
            self.binding.example.offer_copies()
        names = {"__builtins__": namespace(), "fill_in": fill_in, "take": paced_take(self.journal)}
        if not (self.real_workers or self.binding.learned.real_workers):
            names |= {"DataLoader": SimulatedLoader, "StatefulDataLoader": SimulatedStatefulLoader}
        for name, value, *_ in references(self.binding):
            names[name] = _blaming(name, value) if name.startswith("promised_") else value
        return names


def _blaming(name: str, promise: Callable[..., Any]) -> Callable[..., Any]:
    def blaming(*arguments: Any) -> Any:
        try:
            result = promise(*arguments)
            return list(result) if name == "promised_rows" else bool(result)
        except Exception as error:
            raise Mistake(blamed(f"the function given as {name.removeprefix('promised_')}=", error)) from None

    return blaming
