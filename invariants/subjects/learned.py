"""How a subject is to be built and read, as the survey found out. A declaration wins over any of this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..runtime.passes import read_packs
from ..runtime.snapshots import read_ids
from .observed import Observed


@dataclass(frozen=True)
class Learned:
    container: str = "list"  # for labels, weights, lengths and indices
    # A parameter whose name misleads, with its real role, a name that suits it, or None.
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    seed_form: str = ""  # the kind of generator that it takes, where its name suggests another
    attributes: tuple[str, ...] | None = None  # what the dataset offers; None for a plain list
    items: str = ""  # what the dataset holds, in place of row numbers
    streams: str = ""  # its data comes as streams, which are "whole" in every worker or "split" among them
    needs_torch_batch_sampler: bool = False  # it looks into the batch sampler that it wraps
    group: bool = False  # it asks torch.distributed for its rank
    environment: bool = False  # or a launcher's variables
    variables: tuple[str, ...] = ()  # those that it was heard to read
    modules: tuple[str, ...] = ()  # that keep a rank from their import, and so are imported again for each
    implied: frozenset[str] = frozenset()  # roles that no parameter takes
    # What it is set to, where it takes no such parameter: a loader's drop_last, say.
    settings: Mapping[str, Any] = field(default_factory=dict)
    real_workers: bool = False  # its workers cannot be simulated, so few cases have any
    options: Mapping[str, list[Any]] = field(default_factory=dict)  # values to try, by parameter
    observed: Observed = field(default_factory=Observed)
    suffix: str = ""  # of the files that it reads, where its code suggests another
    takes_dicts: bool = False  # for its classes or sources
    epoch_method: str = ""  # that gives it a new order, where it has no set_epoch
    reader: str = ""  # how rows are read from an item
    # With an example, either the checker's own rows stand in for the call's data, or that is left alone.
    varies_size: bool = False
    fewest_rows: int = 1  # that the call's other numbers need, where the size varies
    n_rows: int | None = None  # of the call's data, where it is left alone
    notes: tuple[str, ...] = ()  # each of the above, in words

    @property
    def imports_a_library(self) -> bool:
        """Whether each new rank costs an import of many modules."""
        return len(self.modules) > 8

    @property
    def reads_ids(self) -> bool:
        """Whether its rows are known by digests of their content, and not by numbers."""
        return self.reader == read_ids.__name__

    @property
    def has_packs(self) -> bool:
        """A batch holds lists of rows, and its size counts those."""
        return self.reader == read_packs.__name__
