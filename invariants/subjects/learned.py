"""What the gate infers of a subject by trying it. A declaration always wins over any of this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..runtime.passes import read_packs


@dataclass(frozen=True)
class Learned:
    container: str = "list"  # for labels, weights, lengths and indices
    # A parameter whose name misleads, with its real role or None.
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    seed_form: str = ""  # the kind of generator that it takes, where its name suggests another
    attributes: tuple[str, ...] | None = None  # what the dataset offers; None for a plain list
    items: str = ""  # what the dataset holds, in place of row numbers
    group: bool = False  # it asks torch.distributed for its rank
    environment: bool = False  # or RANK and WORLD_SIZE
    implied: frozenset[str] = frozenset()  # roles that no parameter takes
    # What it is set to, where it takes no such parameter: a loader's drop_last, say.
    settings: Mapping[str, Any] = field(default_factory=dict)
    real_workers: bool = False  # its workers cannot be simulated, so few cases have any
    options: Mapping[str, list[Any]] = field(default_factory=dict)  # values to try, by parameter
    neutral: Mapping[str, Any] = field(default_factory=dict)  # where a parameter repeats and loses no row
    of_the_tail: frozenset[str] = frozenset()  # those of them that only pad or cut the last step
    is_partition: bool = False
    sets_the_pass: str = ""  # a parameter that decides how long a pass is
    goes_on: bool = False  # a new pass starts where the last one was left
    is_endless: bool = False
    reader: str = ""  # how rows are read from an item
    plain_item: str = ""  # the same as a person would write it, for a script
    is_batched: bool = False
    notes: tuple[str, ...] = ()  # each of the above, in words

    @property
    def has_packs(self) -> bool:
        """A batch holds lists of rows, and its size counts those."""
        return self.reader == read_packs.__name__
