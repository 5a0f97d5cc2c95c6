"""Find the attributes that a factory reads from one of its arguments, such as a trainer or a plain config."""

import ast
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..runtime.inputs import Overridden
from .signature import tree_of


@dataclass(frozen=True)
class Uses:
    """This is what the source of a factory does with one argument."""

    read: dict[str, Any]  # the attributes, with their values in the call
    asks: list[str]  # the methods whose results it uses, as in `seed = fabric.broadcast(seed)`


def uses_of(factory: Any, name: str, holder: Any) -> Uses:
    """Follow an argument through a factory and its base classes, by its name and those that it is given."""
    trees = filter(None, map(tree_of, getattr(factory, "__mro__", [factory])))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = _aliases(nodes, name)
    called = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    unused = {node.value for node in nodes if isinstance(node, ast.Expr)}
    read, asks = dict[str, Any](), list[str]()
    for node in nodes:
        match node:
            case ast.Attribute() if node in called:
                is_its_own = any(f"{ast.unparse(node)}.".startswith(f"{one}.") for one in names)
                asks += [node.attr] if is_its_own and called[node] not in unused else []
            case ast.Attribute(owner, attribute, ast.Load()) | ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(attribute)), *_]
            ) if ast.unparse(owner) in names:
                with suppress(Exception):
                    read[attribute] = getattr(holder, attribute)
    return Uses(read, asks)


def _aliases(nodes: list[ast.AST], name: str) -> set[str]:
    names, pairs = {name}, list[tuple[str, str]]()
    for node in nodes:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs += zip(map(ast.unparse, targets), map(ast.unparse, values), strict=False)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                pairs.append((ast.unparse(target), ast.unparse(value)))
    while more := {target for target, value in pairs if value in names} - names:
        names |= more
    return names


def can_override(holder: Any, values: dict[str, Any]) -> bool:
    """Say whether a copy of the object takes other values for these attributes, as a frozen one does not."""
    others = {name: value + 1 for name, value in values.items() if type(value) is int}
    with suppress(Exception):
        copy = Overridden(holder, **values | others)
        return all(getattr(copy, name) == value != getattr(holder, name) for name, value in others.items())
    return False
