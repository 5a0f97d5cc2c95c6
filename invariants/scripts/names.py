"""Find the names that recorded lines assign, such as `sampler_2`, and those that they import."""

import ast
import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterable

_OF_TORCH_DATA = ("BatchSampler", "ConcatDataset", "DataLoader", "IterableDataset", "get_worker_info")
IMPORTS = {
    **{name: f"import {name}" for name in ("csv", "gc", "json", "multiprocessing", "os", "pickle")},
    **{name: f"import {name}" for name in ("pkgutil", "random", "resource", "signal", "sys")},
    **{name: f"import {name}" for name in ("io", "tarfile", "tempfile", "traceback", "tracemalloc")},
    **{name: f"from copy import {name}" for name in ("copy", "deepcopy")},
    **{name: f"from itertools import {name}" for name in ("islice", "repeat")},
    **{name: f"from operator import {name}" for name in ("getitem", "length_hint")},
    **{name: f"from collections import {name}" for name in ("Counter", "deque")},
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
    **{name: f"from torch.utils.data import {name}" for name in _OF_TORCH_DATA},
    "StatefulDataLoader": "from torchdata.stateful_dataloader import StatefulDataLoader",
}
_DISCARDED = {"steps", "length", "result", "error", "peak"}  # an open pass must keep its name, to stay open
_NOTHING = ast.dump(ast.parse("_ = []").body[0])


def stem(name: str) -> str:
    """Give `sampler` for `sampler_2`, and nothing for a name with no number."""
    start, _, number = name.rpartition("_")
    return start if number.isdigit() else ""


def used(*nodes: ast.AST) -> set[str]:
    return {child.id for node in nodes for child in ast.walk(node) if isinstance(child, ast.Name)}


def assigned(*nodes: ast.AST) -> list[str]:
    """Give the numbered names that these nodes define, in order."""
    found = (
        child.name if isinstance(child, ast.FunctionDef) else child.id
        for node in nodes
        for child in ast.walk(node)
        if isinstance(child, ast.FunctionDef)
        or (isinstance(child, ast.Name) and type(child.ctx) is ast.Store)
    )
    return list(dict.fromkeys(filter(stem, found)))


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def remove_annotations(node: ast.AST) -> None:
    for part in ast.walk(node):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, ast.FunctionDef):
            part.returns = None


def merged_imports(lines: Iterable[str]) -> list[str]:
    """Give the lines, with one at the end for all the names that are imported from one module."""
    others, names = list[str](), dict[str, list[str]]()
    for line in lines:
        if found := re.fullmatch(r"from (\S+) import (.+)", line):
            names.setdefault(found[1], []).append(found[2])
        else:
            others.append(line)
    return [*others, *(f"from {module} import {', '.join(own)}" for module, own in names.items())]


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
    """Put an expression in the place of each of these names. The statements are changed in place."""
    return list(map(_Substitution(texts).visit, statements))


def with_plain_names(statements: list[ast.stmt], taken: set[str]) -> list[ast.stmt]:
    """Renumber the names: `sampler` where there is one, `sampler_1` and `sampler_2` where there are two."""
    names, taken = assigned(*statements), taken | used(*statements) | {*vars(builtins), *IMPORTS}
    nodes = (node for statement in statements for node in ast.walk(statement))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is not ast.Store}
    plain = {name: "_" for name in names if name not in read and stem(name) in _DISCARDED}
    names = [name for name in names if name not in plain]
    totals, so_far = Counter(map(stem, names)), Counter[str]()
    for name in names:
        so_far[start := stem(name)] += 1
        is_free = totals[start] == 1 and start not in taken and not keyword.iskeyword(start)
        plain[name] = start if is_free else f"{start}_{so_far[start]}"
    return [statement for statement in substituted(statements, plain) if ast.dump(statement) != _NOTHING]
