"""The names that recorded lines can use, as objects for running and as source for scripts."""

import ast
import builtins
import inspect
import re
from functools import cache
from typing import Any

from ..plain import generators, inputs, judgements, memory, orders, passes, processes, snapshots, statistics

_MODULES = (passes, snapshots, generators, inputs, judgements, orders, statistics, memory, processes)
_IMPORTS = {
    "deepcopy": "from copy import deepcopy",
    "copy": "from copy import copy",
    "SimpleNamespace": "from types import SimpleNamespace",
    "gc": "import gc",
    "np": "import numpy as np",
    "pickle": "import pickle",
}


@cache
def namespace() -> dict[str, Any]:
    names: dict[str, Any] = {}
    for module in _MODULES:
        names |= {name: value for name, value in vars(module).items() if not name.startswith("_")}
    exec("\n".join(_IMPORTS.values()), names)
    return names


def is_helper(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return function is namespace().get(name, vars(builtins).get(name))


def source_for(code: str, max_items: int) -> tuple[list[str], list[str]]:
    """The imports and the definitions that `code` needs."""
    imports, definitions = _catalogue()
    definitions = definitions | {"MAX_ITEMS": f"MAX_ITEMS = {max_items}"}
    needed: set[str] = set()
    pending = [code]
    while pending:
        for name in _names(pending.pop()) - needed:
            needed.add(name)
            pending += [definitions[name]] if name in definitions else []
    used = sorted(
        {imports[name] for name in needed if name in imports}, key=lambda line: (line[0] == "f", line)
    )
    return used, [text for name, text in definitions.items() if name in needed]


def _names(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


class _WithoutTypes(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value or ast.Constant(None), lineno=0)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Subscript) and re.fullmatch(
            "list|set|Counter", ast.unparse(node.func.value)
        ):
            node.func = node.func.value
        return self.generic_visit(node)


@cache
def _catalogue() -> tuple[dict[str, str], dict[str, str]]:
    imports, definitions = dict(_IMPORTS), {}
    for module in _MODULES:
        for node in _WithoutTypes().visit(ast.parse(inspect.getsource(module))).body:
            match node:
                case ast.Import(names=[alias]):
                    imports[alias.asname or alias.name] = ast.unparse(node)
                case ast.ImportFrom(level=0):
                    imports |= {each.name: f"from {node.module} import {each.name}" for each in node.names}
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                ):
                    definitions[name] = ast.unparse(node)
    return imports, definitions
