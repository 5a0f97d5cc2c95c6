"""Check a sampler against every invariant that applies to it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import check, run
    from .errors import CannotCheck
    from .probe.probe import Probe
    from .pytest_items import parametrize_with_invariants
    from .reports.model import Report
    from .rules.registry import invariant
    from .subjects.declaration import subject

__all__ = [
    "CannotCheck",
    "Probe",
    "Report",
    "check",
    "invariant",
    "parametrize_with_invariants",
    "run",
    "subject",
]

# Imported on first use, so that `--help`, and a library that only declares subjects, stay quick.
_HOMES = {
    "CannotCheck": "errors",
    "Probe": "probe.probe",
    "Report": "reports.model",
    "check": "api",
    "invariant": "rules.registry",
    "parametrize_with_invariants": "pytest_items",
    "run": "api",
    "subject": "subjects.declaration",
}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
