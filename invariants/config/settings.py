"""Settings are the options of a run, whether they come from flags, keywords or pyproject.toml."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import CannotCheck, spelled

OPTIONS = ("only", "seed", "jobs", "timeout", "max_items", "max_memory", "processes", "fail_on")
ITEMS_PER_ROW = 16  # that a pass may yield, where that comes to more than max_items
_BOUNDS = {"seed": (0, 2**63), "jobs": (1, 1024), "max_items": (1, 10**12), "max_memory": (1, 10**9)}


@dataclass(frozen=True)
class Settings:
    only: tuple[str, ...] | None = None
    seed: int = 0
    jobs: int = 1
    spare_jobs: int = 0  # workers beyond `jobs`, for a subject that mostly waits; 0 if the user chose `jobs`
    timeout: float = 10  # seconds for one call of the sampler's, such as a pass
    max_items: int = 1_000_000  # in one pass
    max_memory: int = 2048  # megabytes that a worker may add
    processes: bool = False  # it also runs the checks that need real processes
    fail_on: str = "edge"  # the least severity that fails the gate
    replays: tuple[Path, ...] = ()  # saved cases to try, in place of a search
    folder: Path = field(default_factory=lambda: Path(".samplercheck").absolute())

    def most_items(self, *sizes: int | None) -> int:
        """Return how many items a pass over data of these sizes may yield before it counts as endless."""
        return max(self.max_items, *(ITEMS_PER_ROW * (size or 0) for size in sizes))

    def updated(self, options: Mapping[str, Any]) -> "Settings":
        chosen = {name: _checked(name, value) for name, value in options.items() if value is not None}
        return replace(self, **chosen, spare_jobs=0 if "jobs" in chosen else self.spare_jobs)


def _checked(name: str, value: Any) -> Any:
    if name == "only":
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list | tuple | set | frozenset) and all(isinstance(item, str) for item in names):
            return tuple(names)
        wanted = "a list of invariants"
    elif name == "processes":
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif name == "fail_on":
        return spelled("value of fail-on", value, ("edge", "fault"))
    elif name == "timeout":
        return checked_seconds(name, value)
    else:
        low, high = _BOUNDS[name]
        if type(value) is int and low <= value <= high:
            return value
        wanted = f"a whole number from {low} to {high:,}"
    raise CannotCheck(f"{name.replace('_', '-')} must be {wanted}, got {value!r}")


def checked_seconds(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise CannotCheck(f"{name} must be a number of seconds above 0, got {value!r}")
    return float(value)
