"""Find the parameters of a class or factory, following **kwargs into its body and its parent classes."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from ..errors import CannotCheck
from ..roles.mixtures import SIZES

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Annotations are evaluated on demand, and a name imported under TYPE_CHECKING would raise.
    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class LookedUp(Parameter):
    """This is an option that no signature shows, and that a function takes out of its **kwargs."""


def alternatives(annotation: Any) -> list[Any]:
    """List the types that an annotation allows, other than None. It is empty for an unknown type."""
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in alternatives(part)]
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    is_silent = any(annotation is silent for silent in (Parameter.empty, Any, None, NoneType))
    return [] if is_silent or isinstance(annotation, str) else [annotation]


def signature_of(function: Any) -> list[Parameter]:
    return _named(_resolved(function))


def _named(parameters: list[Parameter]) -> list[Parameter]:
    """Leave out *args and **kwargs, except where a mixture takes its sources as `*datasets`."""
    first = parameters[:1]
    sources = [one for one in first if one.kind is Parameter.VAR_POSITIONAL and one.name in SIZES.names]
    return sources + [one for one in parameters if one.kind not in _VARIADIC]


def _resolved(function: Any) -> list[Parameter]:
    """List a function's parameters, and evaluate each annotation in quotes whose names can be found."""
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    names = getattr(inspect.unwrap(function), "__globals__", None) or getattr(module, "__dict__", {})
    parameters = list(_signature(function).parameters.values())
    for at, parameter in enumerate(parameters):
        if isinstance(text := getattr(parameter.annotation, "__forward_arg__", parameter.annotation), str):
            parameters[at] = parameter.replace(annotation=text)
            with suppress(Exception):
                parameters[at] = parameter.replace(annotation=eval(text, dict(names)))
    return parameters


def parameters_of(factory: Callable[..., Any]) -> list[Parameter]:
    """List what a caller can pass, with the parameters of parents that **kwargs is handed on to."""
    bases = (base for base in getattr(factory, "__mro__", ()) if base.__module__ != "typing")
    initialisers = list(filter(inspect.isfunction, (vars(base).get("__init__") for base in bases)))
    # A class whose fields are its parameters, as a pydantic model, states its own signature.
    if not initialisers or isinstance(getattr(factory, "__signature__", None), inspect.Signature):
        try:
            return _with_looked_up({one.name: one for one in signature_of(factory)}, [factory])
        except (TypeError, ValueError) as error:
            raise CannotCheck(f"cannot read the signature of {factory!r}; wrap it in a function") from error

    found: dict[str, Parameter] = {}
    n_filled, filled = 0, set[str]()
    for at, initialiser in enumerate(initialisers):
        own_list = _resolved(initialiser)[1:]
        named = _named(own_list)
        filled |= {parameter.name for parameter in named[:n_filled]}
        found |= {one.name: one for one in named if one.name not in filled | found.keys()}
        has_kwargs = any(one.kind is Parameter.VAR_KEYWORD for one in own_list)
        if not (forwarding := has_kwargs and _parent_call(initialiser)):
            del initialisers[at + 1 :]
            break
        n_filled, by_name = forwarding
        filled |= by_name
    return [one for one in _with_looked_up(found, initialisers) if one.name not in filled - found.keys()]


def _with_looked_up(found: dict[str, Parameter], functions: list[Any]) -> list[Parameter]:
    looked_up = {one.name: one for function in functions[::-1] for one in _looked_up(function)}
    return [*found.values(), *(parameter for name, parameter in looked_up.items() if name not in found)]


def _looked_up(function: Any) -> Iterator[Parameter]:
    """Yield the options that a function takes out of its **kwargs, as in `kwargs.get("rank", 0)`."""
    match tree_of(function):
        case ast.Module(body=[ast.FunctionDef(args=ast.arguments(kwarg=ast.arg(arg=kwargs))) as definition]):
            calls = [node for node in ast.walk(definition) if isinstance(node, ast.Call)]
        case _:
            return
    # An option that is read and not popped is handed on with the rest, to a callee that may reject it.
    hands_on = any(ast.unparse(keyword) == f"**{kwargs}" for call in calls for keyword in call.keywords)
    for call in calls:
        if ast.unparse(call.func) in (f"{kwargs}.pop", *([f"{kwargs}.get"] if not hands_on else [])):
            with suppress(ValueError, TypeError):
                name, default, *_ = *map(ast.literal_eval, call.args), None
                yield LookedUp(name, Parameter.KEYWORD_ONLY, default=default)


def source_text(value: Any) -> str:
    """Return the source of a class or function, or "" where Python cannot find it."""
    try:
        return inspect.getsource(value)
    except (OSError, SyntaxError, TypeError):
        return ""


def tree_of(function: Any) -> ast.Module | None:
    with suppress(SyntaxError):
        return ast.parse(textwrap.dedent(text)) if (text := source_text(function)) else None
    return None


def _parent_call(initialiser: Callable[..., Any]) -> tuple[int, set[str]] | None:
    """Return how many positions and which names an `__init__` fills when it hands on **kwargs.

    It is None if **kwargs does not reach the parent's `__init__`.
    """
    if not (tree := tree_of(initialiser)):
        return 0, set()
    for call in ast.walk(tree):
        if not (isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "__init__"):
            continue
        if any(keyword.arg is None for keyword in call.keywords):
            positions = [argument for argument in call.args if not isinstance(argument, ast.Starred)]
            passes_self = not ast.unparse(call.func).startswith("super(")
            named = {keyword.arg for keyword in call.keywords if keyword.arg}
            return len(positions) - passes_self, named | set(_overwritten(tree, call))
    return None


def _overwritten(tree: ast.Module, call: ast.Call) -> Iterator[str]:
    """Yield the options that an `__init__` always sets before this call, as in `kwargs["seed"] = 0`."""
    handed_on = [ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg is None]
    for statement in getattr(tree.body[0], "body", ()):
        match statement:
            case ast.Assign(targets=[ast.Subscript(ast.Name(owner), ast.Constant(str(name)))], value=value):
                if owner in handed_on and owner not in ast.unparse(value):
                    yield name
