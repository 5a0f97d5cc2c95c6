"""Define the keywords of `subject()`, and check their values."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

from ..errors import CannotCheck, spelled

COVERAGES = ("exact", "padded", "dropped", "subset", "any")
_CHOICES = {
    "coverage": COVERAGES,
    "length": ("exact", "estimate", "endless"),
    "batches": ("one_class",),
    "shares": ("balanced",),
    "order": ("fixed",),
}
_MAY_BE_FUNCTIONS = {"coverage", "equal_steps", "batches", "uniform", "shares", "repeats"}
_MAY_BE_FUNCTIONS |= {"rows", "assume", "inner", "example"}  # these can be nothing else
_METHOD = r"([A-Za-z_]\w*\.)*[A-Za-z_]\w*(\((epoch)?\))?"
_FLAGS = {"equal_steps", "uniform", "process_group", "strict", "elastic", "cursor"}
_FLAGS |= {"empty_batches", "larger_batches", "windows", "draws_go_on", "caller_clears_start", "leaves_out"}


@dataclass(frozen=True)
class Promises:
    coverage: Any = None
    equal_steps: Any = None
    length: str | None = None
    batches: Any = None
    uniform: Any = False
    rows: Callable[[Any], Any] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    assume: Callable[[Any], Any] | None = None
    inner: Any = None
    process_group: bool = False
    strict: bool = False
    max_bytes_per_row: float | None = None
    known: Mapping[str, str] = field(default_factory=dict)
    shares: Any = None
    invariants: tuple[Any, ...] = ()
    elastic: bool = False
    cursor: bool = False
    repeats: Any = None
    next_epoch: str | None = None  # the method that begins an epoch, where that is not set_epoch
    example: Any = None  # a function that makes one real call, or the `Example` of a call that was heard
    empty_batches: bool | None = None
    larger_batches: bool = False  # a batch may hold more rows than the batch size
    windows: bool = False  # each item is a run of consecutive rows, and they may overlap
    draws_go_on: bool = False  # set_epoch does not rewind its generator
    caller_clears_start: bool = False  # a start offset stays until the training loop resets it
    leaves_out: bool | None = None  # the rows that its real call never yields are not due
    order: str | None = None  # "fixed", where all epochs are meant to have one

    @property
    def next_epoch_call(self) -> str:
        name = self.next_epoch or ""
        return f"{name}()" if name and "(" not in name else name

    def updated(self, keywords: Mapping[str, Any]) -> "Promises":
        changes = {}
        for keyword, value in keywords.items():
            name = spelled("promise", keyword, PROMISES)
            if value is not None:
                changes[name] = _checked(name, value)
        return replace(self, **changes)


PROMISES = tuple(promise.name for promise in fields(Promises))


def is_strategy(value: Any) -> bool:
    return any(base.__name__ == "SearchStrategy" for base in type(value).__mro__)


def checked_known(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise CannotCheck(f"known must map each invariant to a reason, got {value!r}")
    for name, reason in value.items():
        if not isinstance(reason, str) or not reason.strip():
            raise CannotCheck(f"known finding {name!r} needs a reason as text, got {reason!r}")
    return dict(value)


def _checked(name: str, value: Any) -> Any:
    if (name in _MAY_BE_FUNCTIONS and callable(value)) or (name in _FLAGS and isinstance(value, bool)):
        return value
    if name in _CHOICES:
        return spelled(f"value of {name}", value, _CHOICES[name])
    if name == "invariants":
        listed = tuple(value) if isinstance(value, list | tuple) else (value,)
        if all(isinstance(item, str) or callable(item) for item in listed):
            return listed
    if name == "repeats" and type(value) is int and value > 0:
        return value
    if name == "next_epoch" and isinstance(value, str) and re.fullmatch(_METHOD, value):
        return value
    if name == "known":
        return checked_known(value)
    if name == "params" and isinstance(value, Mapping):
        return {parameter: _options(parameter, options) for parameter, options in value.items()}
    if name == "max_bytes_per_row" and isinstance(value, Real) and float(value) > 0:
        return value
    kinds = {
        "True or False": name in _FLAGS,
        "a function that makes the call, as in lambda: Sampler(...)": name == "example",
        "a class or function": name in _MAY_BE_FUNCTIONS - {"example"},
        "a list of invariants, or of their ids": name == "invariants",
        'the name of a method, as "reshuffle" or "reshuffle(epoch)"': name == "next_epoch",
        "a dict of lists": name == "params",
        "a whole number above 0": name == "repeats",
        "a positive number": name == "max_bytes_per_row",
    }
    raise CannotCheck(f"{name} must be {', or '.join(k for k, fits in kinds.items() if fits)}, got {value!r}")


def _options(parameter: str, options: Any) -> Any:
    if is_strategy(options):
        return options
    if isinstance(options, Iterable) and not isinstance(options, str | Mapping) and (values := list(options)):
        return values
    raise CannotCheck(
        f"params[{parameter!r}] must be a list of values to try or a Hypothesis strategy, got {options!r}"
    )
