"""The user's own objects that recorded lines name, and how a script gets hold of them."""

import ast
import builtins
import inspect
import os
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from ...subjects.binding import Binding
from ...subjects.declaration import MARK, Subject, declared, factory_name, public_module
from .arguments import config_reference


def references(binding: Binding) -> Iterator[tuple[str, Any, Subject, str]]:
    """Each name with its object, the subject that holds it, and the way from there to the object."""
    for level in binding.levels:
        yield level.reference, level.subject.factory, level.subject, ".factory"
    for each in binding.everywhere:
        yield from ((config_reference(kind), kind, binding.subject, "") for _, kind in each.owners)
    for level in reversed(binding.levels):
        for name in ("rows", "batches"):
            if callable(promise := getattr(level.subject.promises, name)):
                yield f"promised_{name}", promise, level.subject, f".promises.{name}"
        for each in level.parameters:
            if isinstance(each.options, list):
                yield f"{each.key}_options", each.options, level.subject, f".promises.params[{each.name!r}]"


def import_lines(binding: Binding, code: str, home: Path | None = None) -> list[str]:
    """Lines that define every reference which `code` uses, for a script in the folder `home`."""
    lines: dict[str, str] = {}
    folders: list[Path] = []
    for name, value, subject, way in references(binding):
        if not re.search(rf"\b{name}\b", code):
            continue
        module, own_name = sys.modules.get(public_module(value)), factory_name(value)
        found = getattr(module, own_name, None)
        is_it = found is value or getattr(declared(found), "factory", None) is value
        holder = sys.modules.get(subject.declared_in or "")
        if module and is_it and _has_source(module):
            lines[name] = _fetch(module, own_name, name, folders)
        elif holder and subject.variable and _has_source(holder) and _holds(subject.origin, value):
            lines[name] = _fetch(holder, subject.variable, name, folders)
            lines[name] += "" if way == ".factory" else f"\n{name} = {name}.{MARK}{way}"
        else:
            lines[name] = _frozen_copy(name, value)
            folders += [top for each in (module, holder) if each and (top := _top_folder(each))]
    return [*(_path_lines(folders, home) if home else ()), *lines.values()]


@cache
def definition_of(function: Any, name: str) -> str:
    """Lines that define a user's function: its source, where that needs nothing else, or else its import."""
    with suppress(OSError, TypeError, SyntaxError):
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - vars(builtins).keys()
        if isinstance(node, ast.FunctionDef) and not (
            used & function.__globals__.keys() or function.__closure__
        ):
            node.name = name
            return ast.unparse(node)
    module, folders = sys.modules.get(public_module(function)), list[Path]()
    if module and _has_source(module) and getattr(module, factory_name(function), None) is function:
        line = _fetch(module, factory_name(function), name, folders)
    else:
        line, folders = _frozen_copy(name, function), [top] if module and (top := _top_folder(module)) else []
    return "\n".join([*_path_lines(folders, Path.cwd() / ".samplercheck"), line])


def _holds(subject: Subject, value: Any) -> bool:
    """False for a promise that was added at the call of `check`."""
    promises = subject.promises
    return any(
        each is value
        for each in (subject.factory, promises.rows, promises.batches, *promises.params.values())
    )


def _has_source(module: ModuleType) -> bool:
    return module.__name__ != "__main__" and (module.__spec__ is not None or hasattr(module, "__file__"))


def _frozen_copy(name: str, value: Any) -> str:
    note = f"# {name} cannot be imported, so this is a copy of it. Define it in a module to test a fix."
    try:
        return f"{note}\nimport pickle\n{name} = pickle.loads({cloudpickle.dumps(value)!r})"
    except Exception:
        return f"raise ImportError('{name} cannot be imported or copied; define it here')"


def _fetch(module: ModuleType, attribute: str, name: str, folders: list[Path]) -> str:
    top, file = _top_folder(module), getattr(module, "__file__", None)
    if file and not top:
        folders.append(Path(file).parent)
        return f"import runpy\n{name} = runpy.run_path({os.path.relpath(file)!r})[{attribute!r}]"
    folders += [top] if top else []
    return f"from {module.__name__} import {attribute}" + (f" as {name}" if name != attribute else "")


def _top_folder(module: ModuleType) -> Path | None:
    """The folder from which the module's name leads to its file."""
    if not (file := getattr(module, "__file__", None)):
        return None
    path = Path(file).absolute()
    path = path.parent if path.stem == "__init__" else path.with_name(path.name.partition(".")[0])
    parts = tuple(module.__name__.split("."))
    fits = path.parts[-len(parts) :] == parts and all(part.isidentifier() for part in parts)
    return path.parents[len(parts) - 1] if fits else None


def _path_lines(folders: list[Path], home: Path) -> list[str]:
    own = [each for each in dict.fromkeys(folders) if each.resolve() not in _installed()]
    if not own:
        return []
    here = Path.cwd()
    # What the user's file imports may lie in any folder of the project that is on the path now.
    own += [
        each
        for each in map(Path.absolute, map(Path, sys.path))
        if each.is_relative_to(here) and each.is_dir()
    ]
    own = [each for each in dict.fromkeys(own) if each.resolve() not in _installed()]
    # From the current folder, and from the script's own, so that it runs in any checkout.
    ways = [repr(os.path.relpath(each)) for each in own]
    ways += [
        f"sys.path[0] + {'/' + os.path.relpath(each, home)!r}"
        for each in own
        if each.is_relative_to(home.parent)
    ]
    return ["import sys", f"sys.path[:0] = [{', '.join(ways)}]"]


@cache
def _installed() -> set[Path]:
    from_variable = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    own = str(Path(__file__).absolute().parents[4])
    return {Path(each).resolve() for each in (*sysconfig.get_paths().values(), *from_variable, own)}
