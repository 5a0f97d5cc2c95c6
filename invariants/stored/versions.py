"""Find the versions of the libraries that may decide an order."""

import inspect
import platform
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..subjects.binding import Binding


def of_binding(binding: Binding) -> dict[str, str]:
    """Give the versions of Python, numpy, torch, and the libraries that the subject's code uses."""
    used = [value for level in binding.levels for value in _named_by(level.subject.factory)]
    modules = (
        value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "") for value in used
    )
    names = {"python", "numpy", "torch", *(str(module).partition(".")[0] for module in modules)}
    return {name: found for name in sorted(names - sys.stdlib_module_names) if (found := installed(name))}


def installed(name: str) -> str | None:
    if name == "python":
        return ".".join(platform.python_version_tuple()[:2])
    found = getattr(sys.modules.get(name), "__version__", None)
    with suppress(PackageNotFoundError, ValueError):
        found = found or version(name)
    return str(found).partition("+")[0] if found else None  # the build, such as +cpu, orders alike


def changes(pinned: dict[str, str]) -> str:
    """Say which versions differ from the pinned ones. The text is empty where none does."""
    now = {name: installed(name) for name in pinned}
    changed = [name for name, old in pinned.items() if now[name] not in (old, None)]
    return ", ".join(f"{name} {now[name]} in place of {pinned[name]}" for name in changed)


def _named_by(factory: Any) -> list[Any]:
    if inspect.isfunction(factory):
        return [factory, *(factory.__globals__.get(name) for name in factory.__code__.co_names)]
    return list(getattr(factory, "__mro__", [factory]))
