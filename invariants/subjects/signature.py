"""The parameters of a class or factory, following **kwargs into parent classes."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from ..errors import CannotCheck

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def parameters_of(factory: Callable[..., Any]) -> list[Parameter]:
    initialisers = [
        vars(base)["__init__"]
        for base in getattr(factory, "__mro__", ())
        if inspect.isfunction(vars(base).get("__init__")) and base.__module__ != "typing"
    ]
    if not initialisers:
        try:
            own = inspect.signature(factory).parameters.values()
        except (TypeError, ValueError) as error:
            raise CannotCheck(f"cannot read the signature of {factory!r}; wrap it in a function") from error
        return [each for each in own if each.kind not in _VARIADIC]

    found: dict[str, Parameter] = {}
    n_filled, filled = 0, set[str]()
    for initialiser in initialisers:
        own_list = list(inspect.signature(initialiser).parameters.values())[1:]
        named = [each for each in own_list if each.kind not in _VARIADIC]
        filled |= {each.name for each in named[:n_filled]}
        found |= {each.name: each for each in named if each.name not in filled | found.keys()}
        forwarding = any(each.kind is Parameter.VAR_KEYWORD for each in own_list) and _parent_call(
            initialiser
        )
        if not forwarding:
            break
        n_filled, by_name = forwarding
        filled |= by_name
    return list(found.values())


def _parent_call(initialiser: Callable[..., Any]) -> tuple[int, set[str]] | None:
    """What the initialiser itself gives its parent: a number of positions, and names."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(initialiser)))
    except (OSError, SyntaxError):
        return 0, set()
    for call in ast.walk(tree):
        if not (isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "__init__"):
            continue
        if any(keyword.arg is None for keyword in call.keywords):
            positions = [each for each in call.args if not isinstance(each, ast.Starred)]
            passes_self = not ast.unparse(call.func).startswith("super(")
            return len(positions) - passes_self, {each.arg for each in call.keywords if each.arg}
    return None
