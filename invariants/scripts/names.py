"""The names in recorded lines: those that a line assigns, such as `sampler_2`, and those that it imports."""

import ast
import builtins
import keyword
from collections import Counter
from collections.abc import Iterable

IMPORTS = {
    **{each: f"import {each}" for each in ("csv", "gc", "json", "multiprocessing", "os", "pickle")},
    **{each: f"import {each}" for each in ("pkgutil", "random", "resource", "signal", "sys")},
    **{each: f"import {each}" for each in ("io", "tarfile", "tempfile", "traceback", "tracemalloc")},
    **{each: f"from copy import {each}" for each in ("copy", "deepcopy")},
    **{each: f"from itertools import {each}" for each in ("islice", "repeat")},
    **{each: f"from operator import {each}" for each in ("getitem", "length_hint")},
    **{each: f"from collections import {each}" for each in ("Counter", "deque")},
    "ProcessPoolExecutor": "from concurrent.futures import ProcessPoolExecutor",
    "SimpleNamespace": "from types import SimpleNamespace",
    "datetime": "from datetime import datetime",
    "cache": "from functools import cache",
    "Path": "from pathlib import Path",
    "partial": "from functools import partial",
    "patch": "from unittest.mock import patch",
    "sha256": "from hashlib import sha256",
    "suppress": "from contextlib import suppress",
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "torch": "import torch",
    "dist": "import torch.distributed as dist",
    **{
        each: f"from torch.utils.data import {each}"
        for each in ("BatchSampler", "ConcatDataset", "DataLoader")
    },
    "StatefulDataLoader": "from torchdata.stateful_dataloader import StatefulDataLoader",
}
_DISCARDED = {"steps", "length", "result", "error", "peak"}  # an open pass must keep its name, to stay open
_NOTHING = ast.dump(ast.parse("_ = []").body[0])


def stem(name: str) -> str:
    """`sampler` for `sampler_2`, and nothing for a name with no number."""
    start, _, number = name.rpartition("_")
    return start if number.isdigit() else ""


def used(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def assigned(*nodes: ast.AST) -> list[str]:
    """The numbered names that they define, in order."""
    found = (
        each.name if isinstance(each, ast.FunctionDef) else each.id
        for node in nodes
        for each in ast.walk(node)
        if isinstance(each, ast.FunctionDef) or (isinstance(each, ast.Name) and type(each.ctx) is ast.Store)
    )
    return list(dict.fromkeys(filter(stem, found)))


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Substitution(ast.NodeTransformer):
    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not (text := self.texts.get(node.id)):
            return node
        return ast.Name(text, node.ctx) if text.isidentifier() else expression(text)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name = self.texts.get(node.name, node.name)
        return self.generic_visit(node)


def substituted(statements: Iterable[ast.stmt], texts: dict[str, str]) -> list[ast.stmt]:
    """With an expression in the place of each of these names. The statements are changed in place."""
    return list(map(_Substitution(texts).visit, statements))


def with_plain_names(statements: list[ast.stmt], taken: set[str]) -> list[ast.stmt]:
    """`sampler` where there is one, and `sampler_1` and `sampler_2` where there are two."""
    names, taken = assigned(*statements), taken | used(*statements) | {*vars(builtins), *IMPORTS}
    nodes = (node for each in statements for node in ast.walk(each))
    read = {each.id for each in nodes if isinstance(each, ast.Name) and type(each.ctx) is not ast.Store}
    plain = {name: "_" for name in names if name not in read and stem(name) in _DISCARDED}
    names = [each for each in names if each not in plain]
    totals, so_far = Counter(map(stem, names)), Counter[str]()
    for name in names:
        so_far[start := stem(name)] += 1
        is_free = totals[start] == 1 and start not in taken and not keyword.iskeyword(start)
        plain[name] = start if is_free else f"{start}_{so_far[start]}"
    return [each for each in substituted(statements, plain) if ast.dump(each) != _NOTHING]
