"""The versions of the libraries that may decide an order."""

import inspect
import platform
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..subjects.binding import Binding


def of_binding(binding: Binding) -> dict[str, str]:
    """Python, numpy, torch, and the libraries that its class comes from or its factory names."""
    used = [each for level in binding.levels for each in _named_by(level.subject.factory)]
    modules = (each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", "") for each in used)
    names = {"python", "numpy", "torch", *(str(each).partition(".")[0] for each in modules)}
    return {name: found for name in sorted(names - sys.stdlib_module_names) if (found := installed(name))}


def installed(name: str) -> str | None:
    if name == "python":
        return ".".join(platform.python_version_tuple()[:2])
    found = getattr(sys.modules.get(name), "__version__", None)
    with suppress(PackageNotFoundError, ValueError):
        found = found or version(name)
    return str(found).partition("+")[0] if found else None  # the build, such as +cpu, orders alike


def changes(pinned: dict[str, str]) -> str:
    """In words; empty where nothing has changed."""
    now = {name: installed(name) for name in pinned}
    return ", ".join(
        f"{name} {now[name]} in place of {old}"
        for name, old in pinned.items()
        if now[name] not in (old, None)
    )


def _named_by(factory: Any) -> list[Any]:
    if inspect.isfunction(factory):
        return [factory, *(factory.__globals__.get(name) for name in factory.__code__.co_names)]
    return list(getattr(factory, "__mro__", [factory]))
