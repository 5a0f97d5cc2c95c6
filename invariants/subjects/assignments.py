"""Read the statements that set a module's globals, in a form in which each could run again by itself."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from types import ModuleType
from typing import NamedTuple

from ..runtime.launchers import LAUNCHER_VARIABLES
from .imports import file_of

NAMES_A_VARIABLE = re.compile(rf"""["']({"|".join(LAUNCHER_VARIABLES)})["']""")
_LIBRARIES = {"samplercheck", "torch", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
_WITHOUT_EFFECT = re.compile(r"int|bool|len|max|min|range|list|math\.\w+|(os\.)?(getenv|environ\.get)")


class Assignment(NamedTuple):
    source: str  # with the conditions that it stands under
    uses: list[str]  # globals, which may be dotted
    is_safe: bool = True  # it calls nothing that may have an effect, and holds no text
    is_literal: bool = False
    origin: ModuleType | None = None  # that it imports from


def module_with_source(name: str | None) -> ModuleType | None:
    """Give a module that is the user's, or of a library other than those that every sampler uses."""
    file = file_of(module := sys.modules.get(name or ""))
    return module if file and file.suffix == ".py" and str(name).partition(".")[0] not in _LIBRARIES else None


@cache
def _tree(module: ModuleType) -> ast.Module:
    with suppress(OSError, SyntaxError):
        return ast.parse(inspect.getsource(module))
    return ast.Module([], [])


def is_rebound(module: ModuleType, name: str) -> bool:
    """Say whether a function of the module may set this global."""
    return any(isinstance(node, ast.Global) and name in node.names for node in ast.walk(_tree(module)))


@cache
def assignments_of(module: ModuleType) -> dict[str, list[Assignment]]:
    """Give the statements that set each global, and each attribute of a class, in their order."""
    found: dict[str, list[Assignment]] = {}
    for name, assignment in _of_block(module, _tree(module).body, []):
        found.setdefault(name, []).append(assignment)
    return found


def _of_block(
    module: ModuleType, block: list[ast.stmt], tests: list[ast.expr]
) -> Iterator[tuple[str, Assignment]]:
    for node in block:
        match node:
            case ast.If(test, body, otherwise):
                for branch, condition in ((body, test), (otherwise, ast.UnaryOp(ast.Not(), test))):
                    # Every rank takes the branch that reads the launcher's variables, and the script's guard.
                    is_taken = bool(NAMES_A_VARIABLE.search("".join(map(ast.unparse, branch))))
                    is_taken = is_taken or (branch is body and "__name__" in ast.unparse(test))
                    yield from _of_block(module, branch, tests if is_taken else [*tests, condition])
            case ast.Try(body) | ast.With(_, body):
                yield from _of_block(module, body, tests)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                names = map(ast.unparse, getattr(target, "elts", [target]))
                yield from ((name, _assignment(ast.unparse(node), [value], tests)) for name in names)
            case ast.AugAssign(target, _, value):
                yield ast.unparse(target), _assignment(ast.unparse(node), [target, value], tests)
            case ast.ClassDef():
                for name, inner in _of_block(module, node.body, []) if not tests else ():
                    if inner.source.startswith((f"{name} = ", f"{name}: ")):
                        yield f"{node.name}.{name}", inner._replace(source=f"{node.name}.{inner.source}")
            case ast.ImportFrom():
                yield from _imported(module, node)


def _assignment(source: str, values: list[ast.expr], tests: list[ast.expr]) -> Assignment:
    nodes = [node for value in (*values, *tests) for node in ast.walk(value)]
    dotted = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)]
    uses = [*(node.id for node in nodes if isinstance(node, ast.Name)), *map(ast.unparse, dotted)]
    calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str]
    is_safe = all(map(_WITHOUT_EFFECT.fullmatch, calls))
    is_safe &= all(text in LAUNCHER_VARIABLES or text.lstrip("-").isdigit() for text in texts)
    condition = " and ".join(f"({ast.unparse(test)})" for test in tests)
    is_literal = not any(isinstance(node, ast.Name) for value in values for node in ast.walk(value))
    return Assignment(f"if {condition}: {source}" if tests else source, uses, is_safe, is_literal)


def _imported(module: ModuleType, node: ast.ImportFrom) -> Iterator[tuple[str, Assignment]]:
    with suppress(ImportError, KeyError):
        origin = sys.modules[resolve_name("." * node.level + (node.module or ""), module.__package__)]
        for alias in node.names:
            source = ast.unparse(ast.ImportFrom(node.module, [alias], node.level))
            yield alias.asname or alias.name, Assignment(source, [alias.name], is_literal=True, origin=origin)
