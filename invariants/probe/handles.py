"""A built sampler and its passes. Every operation runs one or two recorded lines."""

from dataclasses import dataclass, replace
from typing import Any

from ..cases.case import Case
from ..values import source
from .arguments import Call, refusal
from .protocols import Offers
from .record import Record
from .value import Value


class Steps(Value[list[Any]]):
    """What a pass yielded."""

    def count(self) -> Value[int]:
        """The number of items, or of batches in load requests."""
        return Value(f"count_of({self})", self.record)

    def rows(self) -> Value[list[Any]]:
        """Every row, in one list."""
        return Value(f"rows_of({self})", self.record)

    def batches(self) -> Value[list[list[Any]]]:
        """A list of rows for each batch."""
        return Value(f"batches_of({self})", self.record)

    def __add__(self, other: Any) -> "Steps":
        return Steps(f"{self.source} + {source(other)}", self.record, is_compound=True)


@dataclass(repr=False)
class Sampler:
    name: Value[Any]
    record: Record
    offers: Offers
    case: Case
    call: Call
    has_begun: bool = False  # until then, a ValueError is the sampler refusing its configuration

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def reader(self) -> Value[Any]:
        by_promise = self.case.binding.promises.rows and not self.offers.protocol.no_rows
        return Value(
            "read_with(promised_rows)" if by_promise else self.offers.protocol.reader.__name__, self.record
        )

    def spelled(self, template: str) -> str:
        return template.format(sampler=self.name, n=self.case.n)

    def open(self) -> "Pass":
        guard = "" if self.has_begun else refusal(self.case, "may_refuse(ValueError)")
        return Pass(self.record.assign("pass", self.spelled(self.offers.protocol.open), guard), self)

    def full_pass(self, read: Value[Any] | None = None) -> Steps:
        """One whole pass; of an endless sampler, enough to hold every row a few times."""
        return self.open().rest(read)

    def length(self) -> Value[int | None]:
        """`len` or `n_batches`; None where the sampler has none."""
        return self.record.assign("length", self.spelled(self.offers.protocol.length))

    def validate(self) -> None:
        if self.offers.validate:
            self.record.run(f"{self}.validate({self.case.n})", "" if self.has_begun else "may_refuse()")

    def set_epoch(self, epoch: int | Value[int]) -> None:
        """Does nothing where the sampler has no `set_epoch`."""
        if self.offers.set_epoch:
            self.record.run(f"{self}.set_epoch({epoch})")

    def on(self, record: Record) -> "Sampler":
        """The same sampler, for calls that another record holds."""
        return replace(self, record=record)

    def mask(self) -> Value[slice | None]:
        return self.record.assign("mask", f"{self}.mask")

    def try_mask(self, mask: slice | Value[Any] | None) -> Value[str | None]:
        """The error that assigning the mask raises, or None."""
        return self.record.assign("error", f"attempt(setattr, {self}, 'mask', {source(mask)})")

    def reseed(self, seed: int) -> None:
        """Through the generator that it was given, or else by assigning `rng`."""
        if self.call.generator is not None:
            self.record.run(f"{self.call.generator}.manual_seed({seed})")
        else:
            self.record.run(f"{self}.rng = np.random.default_rng({seed})")

    def copy(self, way: str) -> "Sampler":
        expression = f"pickle.loads(pickle.dumps({self}))" if way == "pickle" else f"{way}({self})"
        name = self.record.assign("copied", expression, "may_refuse(Exception)")
        return replace(self, name=name, call=replace(self.call, generator=None))

    def save(self) -> "Saved":
        return Saved(_state(self.name, self.record) if self.offers.state else None, None)

    def load(self, saved: "Saved") -> None:
        self.has_begun = True
        if saved.of_sampler is not None:
            self.record.run(f"{self}.load_state_dict(deepcopy({saved.of_sampler}))")

    def resumed(self, saved: "Saved") -> "Pass":
        """Loads in the order that torchdata's StatefulDataLoader does: sampler, new pass, its state."""
        self.load(saved)
        opened = self.open()
        if saved.of_pass is not None:
            self.record.run(f"{opened}.load_state_dict(deepcopy({saved.of_pass}))")
        return opened


@dataclass(frozen=True)
class Saved:
    of_sampler: Value[Any] | None
    of_pass: Value[Any] | None


@dataclass(repr=False)
class Pass:
    name: Value[Any]
    sampler: Sampler
    n_taken: int = 0

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def has_state(self) -> bool:
        live = self.name.value
        return live is not self.sampler.name.value and all(
            hasattr(live, m) for m in ("state_dict", "load_state_dict")
        )

    def take(self, count: int | None, read: Value[Any] | None = None) -> Steps:
        sampler, parts = self.sampler, [str(self), *([] if count is None else [str(count)])]
        if (reader := str(sampler.reader if read is None else read)) != "read_rows":
            parts.append(f"read={reader}")
        if not sampler.has_begun and count != 0:
            parts.append(refusal(sampler.case, "refusal=ValueError"))
            sampler.has_begun = True
        self.n_taken += count or 0
        name = sampler.record.assign("steps", f"take({', '.join(parts)})")
        return Steps(name.source, name.record)

    def rest(self, read: Value[Any] | None = None) -> Steps:
        prefix = endless_prefix(self.sampler.case)
        return self.take(None if prefix is None else max(0, prefix - self.n_taken), read)

    def close(self) -> None:
        """Closes the pass where it can be closed, and otherwise drops it."""
        self.sampler.record.run(f"{self}.close() if hasattr({self}, 'close') else ({self} := None)")

    def drop(self) -> None:
        self.sampler.record.run(f"del {self}; gc.collect()")

    def save(self) -> Saved:
        return Saved(
            self.sampler.save().of_sampler, _state(self.name, self.sampler.record) if self.has_state else None
        )


def _state(owner: Value[Any], record: Record) -> Value[Any]:
    return record.assign("state", f"deepcopy({owner}.state_dict())", "may_refuse(NotImplementedError)")


def endless_prefix(case: Case) -> int | None:
    return 3 * min(case.n or 0, 1000) + 8 if case.binding.promises.length == "endless" else None
