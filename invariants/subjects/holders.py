"""Find the attributes that a factory reads from one of its arguments, such as a trainer or a plain config."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from inspect import getattr_static
from typing import Any

from ..runtime.inputs import Overridden
from .signature import tree_of

UNLIKELY = 7919  # as the value of a seed, a rank or a switch


@dataclass(frozen=True)
class Uses:
    """This is what the source of a factory does with one object."""

    read: dict[str, Any]  # the attributes, with their values in the call
    asks: list[str]  # the methods whose results it uses, as in `seed = fabric.broadcast(seed)`


@dataclass(frozen=True)
class SourceOf:
    """This is the source of a factory and of its base classes."""

    factory: Any

    @cached_property
    def nodes(self) -> list[ast.AST]:
        trees = filter(None, map(tree_of, getattr(self.factory, "__mro__", [self.factory])))
        return [node for tree in trees for node in ast.walk(tree)]

    @cached_property
    def assignments(self) -> list[tuple[str, str]]:
        """Give each target with its value, both as source."""
        pairs = list[tuple[ast.expr, ast.expr]]()
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    pairs += zip(targets, values, strict=False)
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    pairs.append((target, value))
        named = (pair for pair in pairs if isinstance(pair[1], ast.Name | ast.Attribute))
        return [(ast.unparse(target), ast.unparse(value)) for target, value in named]

    @cached_property
    def words(self) -> set[object]:
        """Give each attribute and constant that it names."""
        constants = {node.value for node in self.nodes if isinstance(node, ast.Constant)}
        return constants | {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    def names_of(self, path: list[str]) -> set[str]:
        """Give each way in which the source names an argument, or an attribute of one."""
        names = {f"{owner}.{path[-1]}" for owner in self.names_of(path[:-1])} if path[1:] else set(path)
        while more := {target for target, value in self.assignments if value in names} - names:
            names |= more
        return names

    def uses(self, path: list[str], holder: Any) -> Uses:
        names, read, asks = self.names_of(path), dict[str, Any](), list[str]()
        called = {node.func: node for node in self.nodes if isinstance(node, ast.Call)}
        unused = {node.value for node in self.nodes if isinstance(node, ast.Expr)}
        for node in self.nodes:
            match node:
                case ast.Attribute() if node in called:
                    is_its_own = ast.unparse(node).startswith(tuple(f"{name}." for name in names))
                    asks += [node.attr] if is_its_own and called[node] not in unused else []
                case ast.Attribute(owner, attribute, ast.Load()) | ast.Call(
                    ast.Name("getattr"), [owner, ast.Constant(str(attribute)), *_]
                ) if ast.unparse(owner) in names:
                    with suppress(Exception):
                        read[attribute] = getattr(holder, attribute)
        return Uses(read, asks)


def can_override(holder: Any, names: Iterable[str]) -> bool:
    """Say whether a copy of the object takes other values for these attributes."""
    with suppress(Exception):
        values = dict.fromkeys(names, UNLIKELY)
        # An object with its own `__setattr__` may write to something that a shallow copy shares.
        is_plain = (
            isinstance(holder, type) or getattr_static(type(holder), "__setattr__") is object.__setattr__
        )
        copy = Overridden(holder if is_plain else deepcopy(holder), **values)
        return all(getattr(copy, name) == value != getattr(holder, name) for name, value in values.items())
    return False
