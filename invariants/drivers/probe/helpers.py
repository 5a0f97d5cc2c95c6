"""The names that recorded lines can use, as objects for running and as source for scripts."""

import ast
import builtins
import inspect
import re
from functools import cache, lru_cache
from typing import Any

from ...runtime import (
    columns,
    generators,
    inputs,
    judgements,
    launchers,
    memory,
    orders,
    passes,
    pinning,
    processes,
    refusals,
    snapshots,
    statistics,
    torch_private,
    workers,
)
from .collectives import join_guarded_group

_MODULES = (
    refusals,
    passes,
    snapshots,
    generators,
    inputs,
    judgements,
    orders,
    statistics,
    memory,
    torch_private,
    launchers,
    processes,
    workers,
    pinning,
    columns,
)
# Imported when a line first names them.
_HEAVY = {
    "torch": "import torch",
    "ConcatDataset": "from torch.utils.data import ConcatDataset",
    "DataLoader": "from torch.utils.data import DataLoader",
    "StatefulDataLoader": "from torchdata.stateful_dataloader import StatefulDataLoader",
}
_IMPORTS = {
    "deepcopy": "from copy import deepcopy",
    "copy": "from copy import copy",
    "SimpleNamespace": "from types import SimpleNamespace",
    "deque": "from collections import deque",
    "partial": "from functools import partial",
    "getitem": "from operator import getitem",
    "suppress": "from contextlib import suppress",
    "gc": "import gc",
    "np": "import numpy as np",
    "pickle": "import pickle",
}


class _Builtins(dict[str, Any]):
    """Every record's lines fall back on these names, so none has to copy them."""

    def __missing__(self, name: str) -> Any:
        exec(_HEAVY[name], found := dict[str, Any]())
        self[name] = found[name]
        return self[name]


@cache
def namespace() -> dict[str, Any]:
    names = _Builtins(vars(builtins))
    for module in _MODULES:
        names.update({name: value for name, value in vars(module).items() if not name.startswith("_")})
    exec("\n".join(_IMPORTS.values()), {}, names)
    names["join_group"] = join_guarded_group
    return names


def is_helper(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return function is namespace().get(name)


def source_for(code: str, max_items: int) -> tuple[list[str], list[str]]:
    """The imports and the definitions that `code` needs."""
    imports, definitions = _catalogue()
    definitions = definitions | {"MAX_ITEMS": ast.parse(f"MAX_ITEMS = {max_items}").body[0]}
    named = _names(ast.parse(code))
    needed, pending = set(named), list(named)
    while pending:
        if (name := pending.pop()) in definitions:
            pending += (more := _untyped(definitions[name])[1] - needed)
            needed |= more
    needed -= _HEAVY.keys() - named  # a helper imports these itself, and only where it needs them
    used = sorted(
        {imports[name] for name in needed if name in imports}, key=lambda line: (line[0] == "f", line)
    )
    return used, [_untyped(node)[0] for name, node in definitions.items() if name in needed]


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


@lru_cache(maxsize=256)
def _untyped(definition: ast.AST) -> tuple[str, set[str]]:
    """Its source, and the names that it uses."""
    node = _WithoutTypes().visit(definition)
    return ast.unparse(node), _names(node)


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
            "list|set|Counter|deque", ast.unparse(node.func.value)
        ):
            node.func = node.func.value
        return self.generic_visit(node)


@cache
def _catalogue() -> tuple[dict[str, str], dict[str, ast.stmt]]:
    imports, definitions = _IMPORTS | _HEAVY, dict[str, ast.stmt]()
    for module in _MODULES:
        for node in ast.parse(inspect.getsource(module)).body:
            match node:
                case ast.Import(names=[alias]):
                    imports[alias.asname or alias.name] = ast.unparse(node)
                case ast.ImportFrom(level=0):
                    imports |= {each.name: f"from {node.module} import {each.name}" for each in node.names}
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    definitions[name] = node
    return imports, definitions
