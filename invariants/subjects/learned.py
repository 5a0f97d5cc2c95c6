"""This holds what the survey found out about building and reading a subject. A declaration overrides it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..runtime.passes import read_packs
from ..runtime.snapshots import read_ids
from .observed import Observed

FEW_MODULES = 8  # importing more than this again for each rank is slow, so cases then get few ranks


@dataclass(frozen=True)
class Learned:
    container: str = "list"  # for labels, weights, lengths and indices
    # For each parameter whose name misleads: its real role, a name that suits it, or None for no role.
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    seed_form: str = ""  # the kind of generator that it takes, where its name suggests another
    attributes: tuple[str, ...] | None = None  # what the dataset offers; None for a plain list
    items: str = ""  # what the dataset holds, in place of row numbers
    streams: str = ""  # its data comes as streams, which are "whole" in every worker or "split" among them
    needs_torch_batch_sampler: bool = False  # it looks into the batch sampler that it wraps
    group: bool = False  # it asks torch.distributed for its rank
    environment: bool = False  # it reads its rank from a launcher's variables
    variables: tuple[str, ...] = ()  # the launcher's variables that it was seen to read
    modules: tuple[str, ...] = ()  # those that read the rank at import, and so are imported again for each
    constants: str = ""  # a line that sets a module's constants from the rank, in place of such an import
    keeps_ranks: bool = False  # it reads a rank from a global that cannot be set
    implied: frozenset[str] = frozenset()  # roles that no parameter takes
    # Settings that are no parameters, and were read from the built object, such as a loader's drop_last.
    settings: Mapping[str, Any] = field(default_factory=dict)
    real_workers: bool = False  # its workers cannot be simulated, so few cases have any
    options: Mapping[str, list[Any]] = field(default_factory=dict)  # values to try, by parameter
    observed: Observed = field(default_factory=Observed)
    suffix: str = ""  # the format of the files that it reads
    takes_dicts: bool = False  # it takes its classes or sources in a dict
    epoch_method: str = ""  # the method that gives it a new order, where it has no set_epoch
    needs_epoch: str = ""  # the method by which a real call tells it the epoch, and without which it refuses
    reader: str = ""  # how rows are read from an item
    # With an example, either the checker's own rows stand in for the call's data, or that is left alone.
    varies_size: bool = False
    unread: frozenset[str] = frozenset()  # the fields of the call's configs that it never reads
    fewest_rows: int = 1  # the fewest that the call's other numbers allow, where the size varies
    n_rows: int | None = None  # the size of the call's data, where that is left alone
    notes: tuple[str, ...] = ()  # what was learned, in words for the report

    @property
    def imports_a_library(self) -> bool:
        """Say whether each new rank costs an import of many modules."""
        return len(self.modules) > FEW_MODULES

    @property
    def reads_ids(self) -> bool:
        """Say whether its rows are known by digests of their content, and not by numbers."""
        return self.reader == read_ids.__name__

    @property
    def has_packs(self) -> bool:
        """Say whether a batch holds lists of rows, so that its size counts those lists."""
        return self.reader == read_packs.__name__
