"""Write a real pipeline as lines of Python, which our loop runs and a finding's script repeats."""

import math
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from ..cases.case import Case, Config
from ..probe.arguments import Options, write_call
from ..probe.journal import Journal
from ..probe.protocols import LOADER, Offers, has, reached
from ..probe.record import Record
from ..probe.value import Value
from ..roles.values import Choice, Loaded, is_plain
from ..runtime.launchers import LOCAL_RANKS
from ..subjects.binding import Binding
from ..subjects.constants import constants_of
from ..subjects.naming import REQUIRED
from .rows.columns import Column

USUAL = {"batch_size": 8, "shuffle": True, "drop_last": False, "replacement": False}
_VARIED = ("world_size", "num_workers", "seed", "persistent_workers")


@dataclass(frozen=True)
class Layout:
    """This holds the settings that differ from one run of a pipeline to another."""

    world_size: int = 1
    num_workers: int = 0
    seed: int = 1
    persistent_workers: bool = False
    global_seed: int = 0


@dataclass(frozen=True)
class Pipeline:
    binding: Binding
    given: dict[str, Any]  # what stays the same in every run
    has_pin_of_format_1: bool = False  # whose digests are of rows as that format split them
    # The rest is learnt from a first look.
    offers: Offers | None = None
    columns: list[Column] = field(default_factory=list)
    other_columns: list[Column] = field(default_factory=list)  # if each item should be a batch after all
    imports: tuple[str, ...] = ()  # heavy libraries that it loads, which no rank should have to load again
    has_state: bool = False
    epoch_method: str = ""  # that may be meant to begin an epoch, where it has no set_epoch
    length: int | None = None  # in rows, where len() tells
    counts_steps: bool = False  # that length is in steps, since nothing states a batch size
    own_workers: int = 0  # that a loader over a stream has, where no parameter says so
    inner_loader: str | None = None  # the way from the loader to the DataLoader that does the work
    is_followed: bool = False  # no hook of the recorder sees its batches, so the loop hands them over
    generators: dict[str, str] = field(default_factory=dict)  # an expression for the state of each
    asks_for_rank: bool = False  # torch.distributed, or the environment
    variables: tuple[str, ...] = ()  # of a launcher, that it reads
    may_ignore_rank: bool = False  # only a library was heard to ask, which may be to log or to refuse
    shares_globals: bool = False  # its data is made from the global generators, so ranks must agree on them

    @classmethod
    def of(cls, binding: Binding, given: dict[str, Any] | None = None) -> "Pipeline":
        values = dict(given or {})
        for parameter in binding.everywhere:
            if parameter.key is None or parameter.key in (*values, *_VARIED):
                continue
            if isinstance(parameter.options, list) and parameter.source != "both ways":
                values[parameter.key] = (
                    parameter.options[0] if is_plain(parameter.options[0]) else Choice(parameter.key, 0)
                )
            elif parameter.default is REQUIRED and parameter.key in USUAL:
                values[parameter.key] = USUAL[parameter.key]
        kept = {key: value for key, value in values.items() if key not in _VARIED}
        line, _, note = constants_of(binding)
        if note and note not in binding.learned.notes:
            binding = binding.learning(note, constants=line)
        return cls(binding, kept, asks_for_rank=bool(line))

    @property
    def can_be_built(self) -> bool:
        required = [parameter.key for parameter in self.binding.everywhere if parameter.default is REQUIRED]
        return all(key in (*self.given, *_VARIED) for key in required)

    def takes(self, role: str) -> bool:
        return role in self.binding.by_key

    @property
    def is_stream(self) -> bool:
        """Say whether the subject is a bare stream, which our loop puts in a DataLoader."""
        return bool(self.offers and self.offers.protocol.runs_in_workers)

    @property
    def has_ranks(self) -> bool:
        return "world_size" in self.binding.roles or self.asks_for_rank

    @property
    def asks_for_local_rank(self) -> bool:
        """Say whether it reads what differs from its rank only on a second machine."""
        return self.asks_for_rank and not set(LOCAL_RANKS).isdisjoint(self.variables)

    @property
    def has_workers(self) -> bool:
        return self.takes("num_workers") or self.is_stream or bool(self.own_workers)

    @property
    def joins_group(self) -> bool:
        asks = self.asks_for_rank or self.binding.promises.process_group or self.binding.learned.group
        return asks and bool(find_spec("torch"))

    def config(self, layout: Layout) -> Config:
        """Give the case that a report shows for this layout."""
        varied = {key: getattr(layout, key) for key in _VARIED if self.takes(key)}
        varied |= {"world_size": layout.world_size} if self.has_ranks else {}
        varied |= {"num_workers": layout.num_workers} if self.has_workers else {}
        return Config(self.given | varied, is_real=True)

    @property
    def loaded(self) -> list[Loaded]:
        return [value for value in self.given.values() if isinstance(value, Loaded)]

    def building(self) -> list[str]:
        """Give the lines that make `loader` from `rank`, `epoch` and the fields of a layout."""
        record, binding = Record(None, Journal(math.inf)), self.binding
        variables = {key: Value[Any](key, record) for key in _VARIED if self.takes(key)}
        if epoch := self.binding.epoch_parameter:
            own = replace(epoch, key=epoch.key or epoch.name)
            parameters = tuple(own if parameter is epoch else parameter for parameter in binding.parameters)
            binding = replace(binding, parameters=parameters)
            variables[str(own.key)] = Value("epoch", record)
        case = Case(Config(self.given | variables), binding)
        call = write_call(record, binding, case, Options(Value("rank", record))).source
        if self.is_stream:
            assert self.offers
            kind = "StatefulDataLoader" if self.offers.state and find_spec("torchdata") else "DataLoader"
            call = f"{kind}({call}, batch_size=None, num_workers=num_workers)"
        lines = [*filter(None, [binding.learned.constants]), *record.lines, f"loader = {call}"]
        return [*lines, "loader.num_workers = num_workers"] if self.own_workers else lines

    def starting(self) -> list[str]:
        """Give the lines that seed a new process and build the loader.

        What the factory seeds is left alone.
        """
        if self.shares_globals:
            return ["seed_globals(global_seed)", *self.building(), "seed_globals(global_seed + 1 + rank)"]
        return ["seed_globals(global_seed + rank)", *self.building()]

    def beginning(self, loader: Any) -> list[str]:
        """Give the lines that tell this loader that `epoch` begins."""
        if call := self.binding.promises.next_epoch_call:
            return [f"if epoch: loader{'.dataset' if self.is_stream else ''}.{call}"]
        ways = [
            way
            for way in (*LOADER.epoch_owners, ".dataset.dataset")
            if has(reached(loader, way), "set_epoch")
        ]
        # A loader passes the epoch on by itself. A sampler and a dataset are each told by the loop.
        owners = {id(reached(loader, way)): way for way in reversed(ways[:1] if "" in ways else ways)}
        samplers = [way for way in ways if "sampler" in way and way in owners.values()]
        told = [f"loader{way}.set_epoch(epoch)" for way in owners.values() if way not in samplers[1:]]
        is_spent = self.offers and self.offers.protocol.is_built_for_each_pass
        return [*self.building(), *told] if self.binding.epoch_parameter or is_spent else told
