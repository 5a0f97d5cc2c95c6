"""Find the modules that may keep a rank from their import, in a constant, a default or a cache."""

import re
import sys
from contextlib import suppress
from importlib.util import resolve_name

from ..subjects.assignments import NAMES_A_VARIABLE, module_with_source
from ..subjects.binding import Binding
from ..subjects.imports import file_of, is_installed

INSTALLED_DEPTH = 3  # imports that are followed into a library
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)


def keeping_a_rank(binding: Binding) -> list[tuple[str, ...]]:
    """Give each module that names a launcher's variable, and those through which the subject reaches it.

    Then the same with the rest of the user's modules, one of which may be a registry that takes a name once.
    """
    pending = [(getattr(base, "__module__", None) or "", 0) for base in binding.bases]
    pending += [(level.subject.declared_in or "", 0) for level in binding.levels]
    imports, found = dict[str, set[str]](), set[str]()
    for name, depth in pending:
        if name in imports or name == "__main__" or not (file := file_of(module_with_source(name))):
            continue
        with suppress(OSError):
            source = file.read_text(errors="replace")
            imports[name] = _imported_by(name, source)
            if NAMES_A_VARIABLE.search(source):
                found.add(name)
            if (deeper := depth + is_installed(file)) < INSTALLED_DEPTH:
                pending += [(imported, deeper) for imported in sorted(imports[name])]
    while more := {name for name, others in imports.items() if others & found} - found:
        found |= more
    own = {name for name in imports if not is_installed(file_of(sys.modules[name]) or "")}
    return list(dict.fromkeys(map(_with_packages, (found, found | own)))) if found else []


def _with_packages(names: set[str]) -> tuple[str, ...]:
    """Add the packages of these modules, which hold them and their names as attributes."""
    return tuple(sorted({name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}))


def _imported_by(name: str, source: str) -> set[str]:
    names = set()
    for origin, listed in _IMPORT.findall(source):
        with suppress(ImportError):
            base = origin and resolve_name(origin, sys.modules[name].__package__)
            names |= {base, *(f"{base}.{member}".lstrip(".") for member in re.findall(r"[\w.]+", listed))}
    return names & sys.modules.keys()
