"""Record calls that depend on a number, such as a seed, so that a script can loop over them."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .record import Record
from .value import Value

SEEDS_KEPT = 30  # several tests read the first seeds, and later ones would only take memory


@dataclass(frozen=True)
class Function:
    name: Value[Any]
    record: Record
    results: dict[int, Any] | None = field(default=None, repr=False)  # of the first seeds, if it keeps them

    def __str__(self) -> str:
        return self.name.source

    def __call__(self, number: int) -> Any:
        kept = self.results if self.results is not None and number <= SEEDS_KEPT else {}
        if number not in kept:
            kept[number] = self.record.look(f"{self}({number})", partial(self.name.value, number))
        return kept[number]
