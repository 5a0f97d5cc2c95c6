"""What an invariant needs of a subject. Each need gives the reason to skip, or None."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from ..subjects.binding import Binding


@dataclass(frozen=True)
class Facts:
    protocol: str  # "index", "load request", "dataset" or "object"
    roles: frozenset[str]
    binding: Binding
    processes: bool


Need = Callable[[Facts], str | None]


def passes(facts: Facts) -> str | None:
    return "what it returns has no passes" if facts.protocol == "object" else None


def rows(facts: Facts) -> str | None:
    return passes(facts) or ("a dataset has no row numbers" if facts.protocol == "dataset" else None)


def an_end(facts: Facts) -> str | None:
    return 'it declares length="endless"' if facts.binding.promises.length == "endless" else None


def processes(facts: Facts) -> str | None:
    return None if facts.processes else "it runs only with --processes"


def protocol(name: str) -> Need:
    return lambda facts: None if facts.protocol == name else f"it does not follow the {name} protocol"


def role(*keys: str, lacking: str = "") -> Need:
    return lambda facts: None if facts.roles & set(keys) else f"it takes no {lacking or ' or '.join(keys)}"


def package(name: str) -> Need:
    return lambda facts: None if find_spec(name) else f"{name} is not installed"


def when(test: Callable[[Binding], object], otherwise: str) -> Need:
    return lambda facts: None if test(facts.binding) else otherwise
