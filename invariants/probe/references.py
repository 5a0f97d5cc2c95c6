"""Name the user's own objects in recorded lines, and say how a script gets hold of them.

A script imports them, or has their source. It never holds a value of their globals or closures.
"""

import ast
import inspect
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from functools import cache, lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ..roles.withheld import IN_SCRIPTS, withheld
from ..runtime.inputs import Overridden
from ..runtime.launchers import exporting
from ..scripts.names import merged_imports, remove_annotations
from ..subjects.binding import Binding
from ..subjects.declaration import MARK, Subject, declared, factory_name, public_module
from ..subjects.imports import file_of, import_root, is_installed, module_files
from .arguments import config_reference

LONGEST_CARRIED = 5  # lines of a user's function


def references(binding: Binding) -> Iterator[tuple[str, Any, Subject, str]]:
    """Give each name with its object, the subject that holds it, and the way from there to the object."""
    for level in binding.levels:
        yield level.reference, level.subject.factory, level.subject, ".factory"
    for parameter in (*binding.everywhere, *binding.unread):
        kinds = (kind for _, kind in parameter.owners if kind is not Overridden)
        yield from ((config_reference(kind), kind, binding.subject, "") for kind in kinds)
    for level in reversed(binding.levels):
        for name in ("rows", "batches"):
            if callable(promise := getattr(level.subject.promises, name)):
                yield f"promised_{name}", promise, level.subject, f".promises.{name}"
        for parameter in level.parameters:
            if isinstance(parameter.options, list):
                way = f".promises.params[{parameter.name!r}]"
                yield f"{parameter.key}_options", parameter.options, level.subject, way


def import_lines(binding: Binding, code: str, home: Path | None = None) -> list[str]:
    """Write lines that define every reference which `code` uses, for a script in the folder `home`.

    With no `home` they are for another interpreter, which is sent a copy of what it cannot import.
    """
    imports, lines = _Imports(), dict[str, str]()
    for name, value, subject, way in references(binding):
        if re.search(rf"\b{name}\b", code):
            lines[name] = (
                imports.by_own_name(value, name)
                or imports.through(subject, way, value, name)
                or imports.as_members(value, name)
                or (home and (imports.by_any_name(value, name) or imports.by_source(value, name)))
                or _left_to_fill_in(value, name)
            )
    is_withheld = any("fill_in(" in text for text in (code, *lines.values()))
    return [
        *(imports.path_lines(home) if home else ()),
        *([IN_SCRIPTS] if is_withheld else ()),
        *(_as_a_rank(binding) if home and binding.learned.modules else ()),
        *merged_imports(lines.values()),
    ]


def _as_a_rank(binding: Binding) -> list[str]:
    """Write lines that set a rank, without which a module that reads one on import may fail."""
    return ["import os", exporting(binding.learned.variables, 0, 1)]


@lru_cache(maxsize=8)
def imported_again(binding: Binding) -> str:
    """Write one line that imports the subject anew, as a rank's own process would."""
    modules = binding.learned.modules
    if binding.learned.imports_a_library:
        forgetting = f"swap_modules({modules!r})"
    else:
        forgetting = f"[sys.modules.pop(name, None) for name in {modules!r}]"
    names = [level.reference for level in binding.levels]
    names += [config_reference(kind) for parameter in binding.everywhere for _, kind in parameter.owners]
    lines = [line for line in import_lines(binding, " ".join(names)) if "fill_in" not in line]
    return "; ".join([forgetting, *lines]).replace("\n", "; ")


def definition_of(function: Any, name: str) -> str:
    """Write a user's function: its source if that is short and stands alone, or else its import."""
    return _definition(function, name) or _left_to_fill_in(function, name)


@cache
def _definition(function: Any, name: str) -> str | None:
    imports = _Imports()
    text = imports.by_source(function, name)
    if text and not imports.folders and text.count("\n") < LONGEST_CARRIED:
        return text
    text = imports.by_own_name(function, name) or text
    return text and "\n".join([*imports.path_lines(Path.cwd() / ".samplercheck"), text])


def _left_to_fill_in(value: Any, name: str) -> str:
    what = f"the {type(value).__name__} that was given for {name}"
    with suppress(OSError, TypeError, AttributeError):
        kind, file = "class" if inspect.isclass(value) else "function", Path(inspect.getfile(value))
        what = f"the {kind} {value.__qualname__} of {file.name}, which it cannot import"
    return f"{name} = {withheld(what, lambda: value)}"


class _Imports:
    """Each method names an object in a script in one way, and gives its lines, or None if it cannot."""

    def __init__(self) -> None:
        self.roots: list[Path] = []  # the folders that those lines import from

    @property
    def folders(self) -> list[Path]:
        """List the roots that a script must add to its path."""
        return list(filter(_is_off_the_path, self.roots))

    def by_own_name(self, value: Any, name: str) -> str | None:
        module, own_name = sys.modules.get(public_module(value)), factory_name(value)
        found = getattr(module, own_name, None)
        is_it = found is value or getattr(declared(found), "factory", None) is value
        return self._fetch(module, own_name, name) if is_it else None

    def through(self, subject: Subject, way: str, value: Any, name: str) -> str | None:
        """Reach a value through the subject that declares it. A promise given to `check` is not there."""
        promises = subject.origin.promises
        held = (subject.factory, promises.rows, promises.batches, *promises.params.values())
        if not subject.variable or not any(candidate is value for candidate in held):
            return None
        line = self._fetch(sys.modules.get(subject.declared_in or ""), subject.variable, name)
        return f"{line}\n{name} = {name}.{MARK}{way}" if line and way != ".factory" else line

    def as_members(self, value: Any, name: str) -> str | None:
        """List all members of an Enum, which are the guesses for a parameter that takes one."""
        kind: Any = type(value[0]) if type(value) is list and value else None
        is_enum: bool = isinstance(kind, EnumType)
        line = is_enum and value == list(kind) and self.by_own_name(kind, name)
        return f"{line}\n{name} = list({name})" if line else None

    def by_any_name(self, value: Any, name: str) -> str | None:
        """Import a lambda or a local class from any module of the user's that has a name for it."""
        for module in (sys.modules[own] for own, file in module_files() if not is_installed(file)):
            for attribute, candidate in list(vars(module).items()):
                is_its_name = candidate is value and attribute.isidentifier()
                if is_its_name and (line := self._fetch(module, attribute, name)):
                    return line
        return None

    def by_source(self, function: Any, name: str) -> str | None:
        if type(function) is not FunctionType or not (node := _node_of(function)):
            return None
        try:
            outside, lines = inspect.getclosurevars(function).nonlocals, []
        except ValueError:  # a variable of its closure has no value yet
            return None
        for used in sorted(_names_from_outside(node) & {*outside, *function.__globals__}):
            value = outside[used] if used in outside else function.__globals__[used]
            module = None if used in outside else sys.modules.get(function.__module__)
            if isinstance(value, ModuleType):
                self._add_root(value)
                lines.append(f"import {value.__name__}" + (f" as {used}" if used != value.__name__ else ""))
            elif line := self.by_own_name(value, used) or self._fetch(module, used, used):
                lines.append(line)
            else:
                return None
        lines = merged_imports(lines)
        if isinstance(node, ast.Lambda):
            return "\n".join([*lines, f"{name} = {ast.unparse(node)}"])
        node.name = name
        return "\n".join([*lines, ast.unparse(node)])

    def path_lines(self, home: Path) -> list[str]:
        if not self.folders:
            return []
        # What the user's file imports may lie in any folder of the project that is on the path now.
        on_path = (Path(entry).absolute() for entry in sys.path)
        folders = [*self.folders, *(folder for folder in on_path if folder.is_relative_to(Path.cwd()))]
        own = [folder for folder in dict.fromkeys(folders) if folder.is_dir() and _is_off_the_path(folder)]
        # From the current folder, and from the script's own, so that it runs in any checkout.
        ways = [repr(os.path.relpath(folder)) for folder in own]
        ways += [
            f"sys.path[0] + {'/' + os.path.relpath(folder, home)!r}"
            for folder in own
            if folder.is_relative_to(home.parent)
        ]
        return ["import sys", f"sys.path[:0] = [{', '.join(ways)}]"]

    def _fetch(self, module: ModuleType | None, attribute: str, name: str) -> str | None:
        file = file_of(module)
        if not module or module.__name__ in ("__main__", "__mp_main__") or not (file or module.__spec__):
            return None
        self._add_root(module)
        if file and not import_root(module.__name__):
            return f"import runpy\n{name} = runpy.run_path({os.path.relpath(file)!r})[{attribute!r}]"
        return f"from {module.__name__} import {attribute}" + (f" as {name}" if name != attribute else "")

    def _add_root(self, module: ModuleType) -> None:
        if file := file_of(module):
            self.roots.append(import_root(module.__name__) or file.parent)


def _node_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda | None:
    """Give a function's source without annotations, where that alone makes the same function."""
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return None
    nodes = [
        candidate
        for candidate in ast.walk(tree)
        if isinstance(candidate, ast.FunctionDef | ast.Lambda)
        and (candidate.lineno, getattr(candidate, "name", "<lambda>")) == (code.co_firstlineno, code.co_name)
    ]
    if len(nodes) != 1:
        return None
    (node,) = nodes
    defaults = (*node.args.defaults, *node.args.kw_defaults)
    if not all(isinstance(default, ast.Constant | None) for default in defaults):
        return None
    remove_annotations(node)
    return node


def _names_from_outside(node: ast.AST) -> set[str]:
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
    own = {variable.id for variable in names if not isinstance(variable.ctx, ast.Load)}
    own |= {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
    return {variable.id for variable in names} - own


def _is_off_the_path(folder: Path) -> bool:
    """Say whether a new interpreter would not look there by itself."""
    from_variable = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    known = (*sysconfig.get_paths().values(), *from_variable, str(Path(__file__).absolute().parents[3]))
    return folder.resolve() not in {Path(entry).resolve() for entry in known}
