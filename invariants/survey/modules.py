"""Find the modules that may keep a rank from their import, in a constant, a default or a cache."""

import ast
import inspect
import re
import sys
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from ..runtime.launchers import LAUNCHER_VARIABLES
from ..subjects.binding import Binding
from ..subjects.imports import file_of, is_installed
from ..trace.generators import names_in

INSTALLED_DEPTH = 3  # imports that are followed into a library
_NEVER = {"__main__", "samplercheck", "torch", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
_NAMES_A_VARIABLE = re.compile(rf"""["']({"|".join(LAUNCHER_VARIABLES)})["']""")
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)


def keeping_a_rank(binding: Binding) -> list[tuple[str, ...]]:
    """Give each module that names a launcher's variable, and those through which the subject reaches it.

    Then the same with the rest of the user's modules, one of which may be a registry that takes a name once.
    """
    pending = [(getattr(base, "__module__", None) or "", 0) for base in binding.bases]
    pending += [(level.subject.declared_in or "", 0) for level in binding.levels]
    imports, found = dict[str, set[str]](), set[str]()
    for name, depth in pending:
        if name in imports or not (file := _source_file(name)):
            continue
        with suppress(OSError):
            source = file.read_text(errors="replace")
            imports[name] = _imported_by(name, source)
            if _NAMES_A_VARIABLE.search(source):
                found.add(name)
            if (deeper := depth + is_installed(file)) < INSTALLED_DEPTH:
                pending += [(imported, deeper) for imported in sorted(imports[name])]
    while more := {name for name, others in imports.items() if others & found} - found:
        found |= more
    own = {name for name in imports if not is_installed(file_of(sys.modules[name]) or "")}
    return list(dict.fromkeys(map(_with_packages, (found, found | own)))) if found else []


def rank_constants(binding: Binding) -> list[str]:
    """Name the constants that a base class's methods read, and its module sets from a launcher's variable."""
    found = []
    for base in filter(inspect.isclass, binding.bases):
        if not (file := _source_file(name := base.__module__)):
            continue
        with suppress(OSError, SyntaxError):
            lines = (line for line in ast.parse(file.read_bytes()).body if isinstance(line, ast.Assign))
            of_rank = (line.targets[0] for line in lines if _NAMES_A_VARIABLE.search(ast.unparse(line)))
            constants = [node.id for one in of_rank for node in ast.walk(one) if isinstance(node, ast.Name)]
            methods = filter(inspect.isfunction, vars(base).values())
            read = {used for method in methods for used in names_in(method.__code__)}
            found += [f"{name}.{constant}" for constant in constants if constant in read]
    return found


def _source_file(name: str) -> Path | None:
    """Give the source of a module that may be imported again."""
    file = file_of(sys.modules.get(name))
    return file if file and file.suffix == ".py" and name.partition(".")[0] not in _NEVER else None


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
