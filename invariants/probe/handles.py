"""These handles stand for a built sampler and its passes. Each operation runs a recorded line or two."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from ..cases.case import Case
from ..roles.values import source
from .arguments import ConstructorCall, excused
from .protocols import Offers, offering_epoch, state_methods
from .record import Record
from .value import Value

Methods = tuple[str, str] | None  # that save and load a state


class Steps(Value[list[Any]]):
    """This is the recorded value of what a pass yielded."""

    __slots__ = ()

    def count(self) -> Value[int]:
        """Give the number of items, or of batches in load requests."""
        return Value(f"count_of({self})", self.record)

    def rows(self) -> Value[list[Any]]:
        """Give every row, in one list."""
        return Value(f"rows_of({self})", self.record)

    def batches(self) -> Value[list[list[Any]]]:
        """Give a list of rows for each batch."""
        return Value(f"batches_of({self})", self.record)

    def __add__(self, other: Any) -> "Steps":
        return Steps(f"{self.source} + {source(other)}", self.record, binds=3)


@dataclass(repr=False)
class Sampler:
    name: Value[Any]
    record: Record
    offers: Offers
    case: Case
    call: ConstructorCall
    has_begun: bool = False  # until then, the sampler may refuse its configuration
    is_inner: bool = False
    loader: Value[Any] | None = None  # what a stream is iterated through, where it has workers

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def reader(self) -> Value[Any]:
        binding, protocol = self.case.binding, self.offers.protocol
        if binding.promises.rows and not protocol.no_rows:
            return Value("read_with(promised_rows)", self.record)
        learned = binding.learned.reader.format(sizes=self.case.sizes) if not self.is_inner else ""
        return Value(learned or protocol.reader.__name__, self.record)

    @property
    def fed(self) -> Value[Any]:
        """Give what a training loop iterates and saves."""
        return self.name if self.loader is None else self.loader

    def in_workers(self, keeps_state: bool = False, is_torchs: bool = True) -> "Sampler":
        kind, dataset = "DataLoader", self if is_torchs else f"Streamed({self})"
        if keeps_state:
            kind = "StatefulDataLoader" if find_spec("torchdata") else "SimulatedStatefulLoader"
        call = f"{kind}({dataset}, batch_size=None, num_workers={self.case.n_workers})"
        self.loader = self.record.assign("loader", call)
        return self

    def open(self) -> "PassHandle":
        # One that must be told each epoch may refuse any pass for which it was not, or was out of turn.
        self.has_begun &= not self.case.binding.learned.needs_epoch
        guard = "" if self.has_begun else f"may_refuse({excused(self.case)})"
        opening = self.offers.protocol.open.format(sampler=self.fed, n=self.case.n)
        return PassHandle(self.record.assign("pass", opening, guard), self)

    def full_pass(self, read: Value[Any] | None = None) -> Steps:
        """Take one whole pass. Of an endless sampler, take enough to hold every row a few times."""
        return self.open().rest(read)

    def length(self) -> Value[int | None]:
        """Ask for `len` or `n_batches`. The value is None where the sampler has neither."""
        return self.record.assign("length", self.offers.protocol.length.format(sampler=self, n=self.case.n))

    def validate(self) -> None:
        if self.offers.validate:
            self.record.run(f"{self}.validate({self.case.n})", "" if self.has_begun else "may_refuse()")

    def set_epoch(self, epoch: int | Value[int]) -> None:
        """Tell the epoch, through `set_epoch` or the declared `next_epoch`, if the sampler has either."""
        if self.offers.set_epoch:
            self.record.run(f"{self}{self.offers.epoch_owner}.set_epoch({epoch})")
        elif not self.is_inner:
            self.begin_epoch(self.case.binding.promises.next_epoch_call, epoch)

    def begin_epoch(self, method: str, epoch: int | Value[int]) -> None:
        """Call a method that a training loop calls between epochs, written as for `next_epoch=`."""
        line = f"{self}.{method.replace('(epoch)', f'({epoch})')}" + ("" if "(" in method else "()")
        if method and isinstance(epoch, Value):
            self.record.run(f"if {epoch}: {line}")
        elif method and epoch:
            self.record.run(line)

    def offer_epoch(self, epoch: int) -> None:
        """Call `set_epoch`, in the script also on a sampler that has gained the method as its fix."""
        if self.offers.set_epoch or self.case.binding.promises.next_epoch:
            return self.set_epoch(epoch)
        self.record.run(offering_epoch(str(self), self.offers.protocol.epoch_owners, epoch))

    def on(self, record: Record) -> "Sampler":
        """Give the same sampler, for calls that another record holds."""
        return replace(self, record=record)

    def mask(self) -> Value[slice | None]:
        return self.record.assign("mask", f"{self}.mask")

    def try_mask(self, mask: slice | Value[Any] | None) -> Value[str | None]:
        """Assign the mask, and give the error that this raises, or None."""
        return self.record.assign("error", f"attempt(setattr, {self}, 'mask', {source(mask)})")

    def reseed(self, seed: int) -> None:
        """Seed the generator that the sampler was given, or else assign its `rng`."""
        if self.call.generator is not None:
            self.record.run(f"{self.call.generator}.manual_seed({seed})")
        else:
            self.record.run(f"{self}.rng = np.random.default_rng({seed})")

    def copy(self, way: str) -> "Sampler":
        expression = f"pickle.loads(pickle.dumps({self}))" if way == "pickle" else f"{way}({self})"
        name = self.record.assign("copied", expression, "may_refuse(Exception)")
        return replace(self, name=name, call=replace(self.call, generator=None))

    @property
    def state_methods(self) -> tuple[str, str] | None:
        return self.offers.state if self.loader is None else state_methods(self.loader.value)

    def save(self, is_copied: bool = True) -> "SavedState":
        """Give its state, which is nothing where it offers none."""
        return SavedState(_state(self.fed, self.state_methods, self.record, is_copied), None)

    def load(self, saved: "SavedState") -> None:
        self.has_begun = True
        _load(self.fed, self.state_methods, saved.of_sampler, self.record)

    def resumed(self, saved: "SavedState") -> "PassHandle":
        """Load in the order that torchdata's StatefulDataLoader does: sampler, new pass, its state."""
        self.load(saved)
        opened = self.open()
        _load(opened.name, opened.state_methods, saved.of_pass, self.record)
        return opened


@dataclass(frozen=True)
class SavedState:
    of_sampler: Value[Any] | None
    of_pass: Value[Any] | None


@dataclass(repr=False)
class PassHandle:
    name: Value[Any]
    sampler: Sampler
    n_taken: int = 0

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def state_methods(self) -> tuple[str, str] | None:
        live, sampler = self.name.value, self.sampler
        is_in_a_loader = sampler.offers.protocol.has_workers or sampler.loader is not None
        is_apart = not (sampler.state_methods and is_in_a_loader)
        return state_methods(live) if is_apart and live is not sampler.name.value else None

    def take(self, count: int | None, read: Value[Any] | None = None) -> Steps:
        sampler, parts = self.sampler, [str(self), *([] if count is None else [str(count)])]
        if (reader := str(sampler.reader if read is None else read)) != "read_rows":
            parts.append(f"read={reader}")
        if not sampler.has_begun and count != 0:
            parts.append("refusal=any_error" if excused(sampler.case) else "refusal=is_refusal")
            sampler.has_begun = True
        self.n_taken += count or 0
        name = sampler.record.assign("steps", f"take({', '.join(parts)})")
        return Steps(name.source, name.record)

    def rest(self, read: Value[Any] | None = None) -> Steps:
        prefix = endless_prefix(self.sampler.case)
        return self.take(None if prefix is None else max(0, prefix - self.n_taken), read)

    def close(self) -> None:
        """Close the pass where it can be closed, and otherwise drop it."""
        self.sampler.record.run(f"{self}.close() if hasattr({self}, 'close') else ({self} := None)")

    def drop(self) -> None:
        self.sampler.record.run(f"del {self}; gc.collect()")

    def save(self, is_copied: bool = True) -> SavedState:
        """Give the state of the sampler and of this pass, for `resumed`."""
        of_sampler = self.sampler.save(is_copied).of_sampler
        return SavedState(of_sampler, _state(self.name, self.state_methods, self.sampler.record, is_copied))


def _state(owner: Value[Any], methods: Methods, record: Record, is_copied: bool) -> Value[Any] | None:
    if not methods:
        return None
    call = f"deepcopy({owner}.{methods[0]}())" if is_copied else f"{owner}.{methods[0]}()"
    return record.assign("state", call, "may_refuse(NotImplementedError)")


def _load(owner: Value[Any], methods: Methods, state: Value[Any] | None, record: Record) -> None:
    if methods and state is not None:
        record.run(f"{owner}.{methods[1]}(deepcopy({state}))")


def joined(parts: list[Steps]) -> Steps:
    """Join the parts of a pass, in an expression that stays short however many there are."""
    return parts[0] if len(parts) == 1 else Steps(f"sum({source(parts)}, [])", parts[0].record)


def endless_prefix(case: Case) -> int | None:
    """Give how many steps are read of an endless pass: every row about three times, up to 1,000 rows."""
    return 3 * min(case.n or 0, 1000) + 8 if case.binding.promises.length == "endless" else None
