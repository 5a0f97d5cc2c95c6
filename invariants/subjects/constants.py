"""Find the module-level constants from which a subject reads its rank, and the lines that set them."""

import ast
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import cache
from importlib.util import resolve_name
from itertools import groupby, pairwise
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ..roles.options import AS_RANK
from ..roles.role import AS_IS
from ..runtime.launchers import LAUNCHER_VARIABLES, launcher_variables
from .binding import Binding
from .definitions import module_level
from .imports import file_of, is_installed
from .naming import half_of_ranks

NAMES_A_VARIABLE = re.compile(rf"""["']({"|".join(LAUNCHER_VARIABLES)})["']""")
FROM_CONSTANTS = "it reads its rank from constants of a module, so those are set again for each rank"
_LIBRARIES = {"samplercheck", "torch", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
Statement = ast.Assign | ast.AnnAssign | ast.ImportFrom


class Line(NamedTuple):
    module: ModuleType
    source: str


def setting_line(binding: Binding) -> str:
    """Write a line that sets those constants from the environment, if a world size is among them."""
    lines, factory = _lines(tuple(binding.bases)), binding.subject.factory
    first, last = launcher_variables(0, 2), launcher_variables(1, 2)
    places = {(first[name], last[name]) for name in variables_behind(binding)}
    takes_rank = any(half_of_ranks(parameter.name) is AS_RANK for parameter in binding.parameters)
    if ("2", "2") not in places or not (takes_rank or ("0", "1") in places):
        return ""
    own = sys.modules.get(getattr(factory, "__module__", ""))
    written = []
    for module, group in groupby(lines, lambda line: line.module):
        name = f"{binding.reference}.__module__" if module is own else repr(module.__name__)
        source = "\n".join(line.source for line in group)
        written.append(f"exec({source!r}, vars(sys.modules[{name}]))")
    return "; ".join(written)


def variables_behind(binding: Binding) -> tuple[str, ...]:
    sources = "\n".join(line.source for line in _lines(tuple(binding.bases)))
    return tuple(dict.fromkeys(NAMES_A_VARIABLE.findall(sources)))


@cache
def _lines(factories: tuple[Any, ...]) -> list[Line]:
    reads = dict.fromkeys(_globals_read(factories))
    return list(dict.fromkeys(line for read in reads for line in _setting(*read, set())))


def _globals_read(factories: tuple[Any, ...]) -> Iterator[tuple[ModuleType, str]]:
    """Yield each global that these read, also through the user's own functions and classes that they name."""
    pending = list(factories)
    for owner in pending:
        if not (module := module_with_source(getattr(owner, "__module__", None))):
            continue
        members = vars(owner) if inspect.isclass(owner) else {}
        yield from ((module, f"{owner.__name__}.{name}") for name in members if type(members[name]) is int)
        for member in members.values() or [owner]:
            function = inspect.unwrap(getattr(member, "fget", member))
            for name in _names_loaded(function.__code__) if inspect.isfunction(function) else ():
                home, value = _resolved(module, name)
                if not callable(value):
                    yield home, name if home is module else name.partition(".")[2]
                elif value not in pending and not is_installed(file_of(inspect.getmodule(value)) or ""):
                    pending += getattr(value, "__mro__", [value])


def _names_loaded(code: CodeType) -> Iterator[str]:
    """Yield each global name that the code loads, alone and with the attribute that it takes from that."""
    for one, following in pairwise(dis.get_instructions(code)):
        if one.opname == "LOAD_GLOBAL":
            yield one.argval
            yield from [f"{one.argval}.{following.argval}"] * following.opname.endswith(("_ATTR", "_METHOD"))
    for inner in code.co_consts:
        yield from _names_loaded(inner) if isinstance(inner, CodeType) else ()


def _resolved(module: ModuleType, name: str) -> tuple[ModuleType, Any]:
    """Give the module that holds what a name such as `RANK` or `config.RANK` stands for, and its value."""
    first, _, attribute = name.partition(".")
    value = vars(module).get(first, len)  # a builtin is no constant
    if not attribute:
        return module, value
    return value if inspect.ismodule(value) else module, inspect.getattr_static(value, attribute, None)


def _setting(module: ModuleType, name: str, seen: set[tuple[ModuleType, str]]) -> list[Line]:
    """Give the lines that set a name from the rank, after those of the names that they use."""
    value = _resolved(module, name)[1]
    is_constant = not (callable(value) or inspect.ismodule(value)) and module_with_source(module.__name__)
    if (module, name) in seen or not is_constant:
        return []
    lines = []
    for statement in _statements(module).get(name, ()):
        uses = _uses(module, statement)
        before = [line for used in uses for line in _setting(*used, seen | {(module, name)})]
        if before or NAMES_A_VARIABLE.search(ast.unparse(statement)):
            lines += [*before, Line(module, ast.unparse(statement))]
    # It may come from a helper that cannot be called twice, as in `rank, world_size = set_up_ranks()`.
    if not lines and type(value) is int and (variable := _variable_named(name.rpartition(".")[2])):
        return [Line(module, f"import os; {name} = int(os.environ[{variable!r}])")]
    return lines


def _variable_named(name: str) -> str | None:
    if (name := name.strip("_")).upper() in LAUNCHER_VARIABLES:
        return name.upper()
    form = half_of_ranks(re.sub("world$", "world_size", name.lower().removeprefix("ddp_")))
    return {AS_RANK: "RANK", AS_IS: "WORLD_SIZE"}.get(form) if form else None


def _uses(module: ModuleType, statement: Statement) -> Iterator[tuple[ModuleType, str]]:
    if isinstance(statement, ast.ImportFrom):
        with suppress(ImportError, KeyError):
            origin = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
            yield sys.modules[origin], statement.names[0].name
        return
    for node in ast.walk(statement.value or statement):
        if isinstance(node, ast.Name) or isinstance(getattr(node, "value", None), ast.Name):
            home, _ = _resolved(module, used := ast.unparse(node))
            yield home, used if home is module else used.partition(".")[2]


@cache
def _statements(module: ModuleType) -> dict[str, list[Statement]]:
    """Give the statements that set each global, and each attribute of a class, as they could run again."""
    found: dict[str, list[Statement]] = {}
    with suppress(OSError, SyntaxError):
        for node in module_level(ast.parse(inspect.getsource(module)).body):
            for name, statement in _assignments(node):
                found.setdefault(name, []).append(statement)
    return found


def _assignments(node: ast.AST) -> Iterator[tuple[str, Statement]]:
    match node:
        case ast.Assign([target, *_]) | ast.AnnAssign(target, _, ast.expr()):
            yield from ((ast.unparse(one), node) for one in getattr(target, "elts", [target]))
        case ast.ImportFrom():
            for alias in node.names:
                (single := copy(node)).names = [alias]
                yield alias.asname or alias.name, single
        case ast.ClassDef():
            for inner in node.body:
                match inner:
                    case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                        ast.Name(name), _, ast.expr() as value
                    ):
                        yield from _assignments(
                            ast.parse(f"{node.name}.{name} = {ast.unparse(value)}").body[0]
                        )


def module_with_source(name: str | None) -> ModuleType | None:
    """Give a module that is the user's, or of a library other than those that every sampler uses."""
    file = file_of(module := sys.modules.get(name or ""))
    return module if file and file.suffix == ".py" and str(name).partition(".")[0] not in _LIBRARIES else None
