"""Say what an invariant needs of a subject. Each need gives the reason to skip, or None."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from ..probe.protocols import Protocol
from ..subjects.binding import Binding


@dataclass(frozen=True)
class SubjectFacts:
    adapter: Protocol
    binding: Binding
    processes: bool
    has_mask: bool = False
    is_pinned: bool = False

    @property
    def protocol(self) -> str:
        return self.adapter.name

    @property
    def roles(self) -> frozenset[str]:
        return self.binding.roles


Need = Callable[[SubjectFacts], str | None]
NO_PIN = "it has no pin; write one with `samplercheck pin`"
NEEDS_REAL_DATA = "it needs real labels, which `audit`, `watch` and a pipeline over real data have"
NO_SHUFFLE = "it does not shuffle"


def already_fail(invariant: str) -> str:
    """Give the reason to skip a case whose failure is that invariant's finding."""
    return f"its cases already fail {invariant}"


def passes(facts: SubjectFacts) -> str | None:
    return facts.adapter.no_passes or None


def rows(facts: SubjectFacts) -> str | None:
    return facts.adapter.no_rows or None


def samples(facts: SubjectFacts) -> str | None:
    return None if rows(facts) and not passes(facts) else "it does not follow the dataset protocol"


def requests(facts: SubjectFacts) -> str | None:
    return None if facts.adapter.is_told_size else "it does not follow the load request protocol"


def two_passes(facts: SubjectFacts) -> str | None:
    return "a loader has one pass at a time" if facts.adapter.has_workers else passes(facts)


def an_object(facts: SubjectFacts) -> str | None:
    return "it is built anew for each pass" if facts.adapter.is_built_for_each_pass else None


def no_workers(facts: SubjectFacts) -> str | None:
    return "its passes run in workers" if facts.binding.learned.settings.get("num_workers") else None


def an_end(facts: SubjectFacts) -> str | None:
    return "its passes have no end" if facts.binding.promises.length == "endless" else None


def processes(facts: SubjectFacts) -> str | None:
    return None if facts.processes else "it runs only with --processes"


def real_data(facts: SubjectFacts) -> str | None:
    return NEEDS_REAL_DATA


def a_pin(facts: SubjectFacts) -> str | None:
    return None if facts.is_pinned else NO_PIN


def role(*keys: str, lacking: str = "") -> Need:
    def need(facts: SubjectFacts) -> str | None:
        if {*keys} & (facts.roles | (facts.binding.learned.settings.keys() & {"num_workers"})):
            return None
        if facts.binding.example:
            return f"no argument of its call is varied as {' or '.join(keys)}"
        return f"it takes no {lacking or ' or '.join(keys)}"

    return need


def package(name: str) -> Need:
    return lambda facts: None if find_spec(name) else f"{name} is not installed"


def when(test: Callable[[Binding], object], otherwise: str) -> Need:
    return lambda facts: None if test(facts.binding) else otherwise
