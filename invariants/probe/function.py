"""Recorded calls that depend on a number, such as a seed. A script loops over them."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .record import Record
from .value import Value

SEEDS_KEPT = 30


@dataclass(frozen=True)
class Function:
    name: Value[Any]
    record: Record
    results: dict[int, Any] | None = field(
        default=None, repr=False
    )  # of the first seeds, where they are kept

    def __str__(self) -> str:
        return self.name.source

    def __call__(self, number: int) -> Any:
        if self.results is None or number > SEEDS_KEPT:
            return self._anew(number)
        if number not in self.results:
            self.results[number] = self._anew(number)
        return self.results[number]

    def _anew(self, number: int) -> Any:
        return self.record.look(f"{self.name.source}({number})", partial(self.name.value, number))
