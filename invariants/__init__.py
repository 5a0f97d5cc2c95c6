"""Check a sampler against every invariant that applies to it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.calls import check, run
    from .api.pytest_items import parametrize_with_invariants
    from .errors import CannotCheck
    from .probe.probe import Probe
    from .reports.model import Report
    from .scenarios.registry import invariant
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
_MODULES = {
    "CannotCheck": "errors",
    "Probe": "probe.probe",
    "Report": "reports.model",
    "check": "api.calls",
    "invariant": "scenarios.registry",
    "parametrize_with_invariants": "api.pytest_items",
    "run": "api.calls",
    "subject": "subjects.declaration",
}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
