"""Make the arguments that have no literal: labels with categories, and samplers to wrap."""

import pkgutil
import random
import sys
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any


def categorical(labels: list[int]) -> Any:
    import pandas as pd

    return pd.Categorical.from_codes(labels, [f"class {label:04}" for label in range(max(labels) + 1)])


def series(values: dict[Any, float]) -> Any:
    import pandas as pd

    return pd.Series(values)


def object_named(name: str) -> Any:
    sys.path.insert(0, "")
    return pkgutil.resolve_name(name)


def prepared(sampler: Any, **calls: dict[str, Any]) -> Any:
    """Call each of these methods with its arguments, and give the sampler."""
    for method, arguments in calls.items():
        getattr(sampler, method)(**arguments)
    return sampler


class Overridden:
    """Calling this gives a copy of an object, or a subclass of a class, with other values for attributes."""

    def __new__(cls, holder: Any, /, **values: Any) -> Any:
        if isinstance(holder, type):
            return type(holder.__name__, (holder,), values)
        other, kind = copy(holder), type(holder)
        if any(isinstance(getattr(kind, name, None), property) for name in values):
            again = {"__reduce_ex__": lambda *_: (partial(cls, **values), (holder,))}
            other.__class__ = type(kind.__name__, (kind,), values | again)
        for name, value in values.items():
            try:
                setattr(other, name, value)
            except Exception:  # it is frozen
                vars(other)[name] = value
        return other


def unread(**fields: Any) -> dict[str, Any]:
    """Mark the fields of a config that a script leaves out."""
    return fields


def chances(weights: list[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]


def sources(sizes: list[int]) -> list[list[int]]:
    return [list(range(sum(sizes[:at]), sum(sizes[: at + 1]))) for at in range(len(sizes))]


class StandInBase:
    """A class that derives from this can be given another base later, as one of `object` cannot."""


class StandInRows(list, StandInBase):  # type: ignore[type-arg]
    """This dataset offers the attributes that its sampler reads."""

    def __init__(self, rows: Any, **offered: Any) -> None:
        super().__init__(rows)
        vars(self).update(offered)


class StandIn(StandInBase):
    """This sampler yields rows in order, or shuffled if it has a seed, and in batches if it has a size."""

    def __init__(
        self,
        n: int,
        seed: int | None = None,
        batch_size: int | None = None,
        drop_last: bool = False,
        first: int = 0,
    ) -> None:
        self.data_source, self.seed, self.epoch, self._passes = range(n), seed, 0, 0
        self._rows, self._batch_size, self._drop_last = range(first, n), batch_size, drop_last
        if batch_size:
            self.batch_size, self.drop_last = batch_size, drop_last

    def set_epoch(self, epoch: int) -> None:
        self.epoch, self._passes = epoch, 0

    def __len__(self) -> int:
        full, rest = divmod(len(self._rows), self._batch_size or 1)
        return full + bool(rest and not self._drop_last)

    def __iter__(self) -> Iterator[Any]:
        rows, size = list(self._rows), self._batch_size
        if self.seed is not None:
            random.Random(f"{self.seed} {self.epoch + self._passes}").shuffle(rows)
            self._passes += 1
        yield from [rows[i * size : (i + 1) * size] for i in range(len(self))] if size else rows


def derive_from_torch(_: str, data: Any) -> None:
    """Make the stand-ins subclasses of those in `torch.utils.data`. Some samplers accept nothing else."""
    StandIn.__bases__ += (data.Sampler,)
    StandInRows.__bases__ += (data.Dataset,)


class Afresh:
    """This iterable calls a generator function once for each pass."""

    def __init__(self, call: Callable[[], Iterator[Any]]) -> None:
        self.call = call

    def __iter__(self) -> Iterator[Any]:
        return self.call()
