"""The parameters of a class or factory, following **kwargs into its body and its parent classes."""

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


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, but None. Nothing where it says nothing."""
    if get_origin(annotation) in (Union, UnionType):
        return [each for part in get_args(annotation) for each in alternatives(part)]
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    is_silent = any(annotation is each for each in (Parameter.empty, Any, None, NoneType))
    return [] if is_silent or isinstance(annotation, str) else [annotation]


def signature_of(function: Any) -> list[Parameter]:
    return _named(_resolved(function))


def _named(parameters: list[Parameter]) -> list[Parameter]:
    """A mixture may take its sources one by one, as in `*datasets`."""
    has_sources = any(
        each.kind is Parameter.VAR_POSITIONAL and each.name in SIZES.names for each in parameters[:1]
    )
    return [
        each for at, each in enumerate(parameters) if each.kind not in _VARIADIC or (has_sources and not at)
    ]


def _resolved(function: Any) -> list[Parameter]:
    """Each annotation that is written as text is evaluated, where its names can be found."""
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    names = getattr(inspect.unwrap(function), "__globals__", None) or getattr(module, "__dict__", {})
    parameters = list(_signature(function).parameters.values())
    for at, each in enumerate(parameters):
        if isinstance(text := getattr(each.annotation, "__forward_arg__", each.annotation), str):
            parameters[at] = each.replace(annotation=text)
            with suppress(Exception):
                parameters[at] = each.replace(annotation=eval(text, dict(names)))
    return parameters


def parameters_of(factory: Callable[..., Any]) -> list[Parameter]:
    initialisers = [
        vars(base)["__init__"]
        for base in getattr(factory, "__mro__", ())
        if inspect.isfunction(vars(base).get("__init__")) and base.__module__ != "typing"
    ]
    # A class whose fields are its parameters, as a pydantic model, states its own signature.
    if not initialisers or isinstance(getattr(factory, "__signature__", None), inspect.Signature):
        try:
            return _with_looked_up({each.name: each for each in signature_of(factory)}, [factory])
        except (TypeError, ValueError) as error:
            raise CannotCheck(f"cannot read the signature of {factory!r}; wrap it in a function") from error

    found: dict[str, Parameter] = {}
    n_filled, filled = 0, set[str]()
    for at, initialiser in enumerate(initialisers):
        own_list = _resolved(initialiser)[1:]
        named = _named(own_list)
        filled |= {each.name for each in named[:n_filled]}
        found |= {each.name: each for each in named if each.name not in filled | found.keys()}
        forwarding = any(each.kind is Parameter.VAR_KEYWORD for each in own_list) and _parent_call(
            initialiser
        )
        if not forwarding:
            del initialisers[at + 1 :]
            break
        n_filled, by_name = forwarding
        filled |= by_name
    return [each for each in _with_looked_up(found, initialisers) if each.name not in filled - found.keys()]


def _with_looked_up(found: dict[str, Parameter], functions: list[Any]) -> list[Parameter]:
    looked_up = {each.name: each for function in functions[::-1] for each in _looked_up(function)}
    return [*found.values(), *(each for name, each in looked_up.items() if name not in found)]


def _looked_up(function: Any) -> Iterator[Parameter]:
    """The options that it takes out of its **kwargs, as in `kwargs.get("rank", 0)`."""
    match _tree(function):
        case ast.Module(body=[ast.FunctionDef(args=ast.arguments(kwarg=ast.arg(arg=kwargs))) as definition]):
            calls = [each for each in ast.walk(definition) if isinstance(each, ast.Call)]
        case _:
            return
    # What is only read is handed on with the rest, to something that may not take it.
    hands_on = any(ast.unparse(each) == f"**{kwargs}" for call in calls for each in call.keywords)
    for call in calls:
        if ast.unparse(call.func) in (f"{kwargs}.pop", *([f"{kwargs}.get"] if not hands_on else [])):
            with suppress(ValueError, TypeError):
                name, default, *_ = *map(ast.literal_eval, call.args), None
                yield Parameter(name, Parameter.KEYWORD_ONLY, default=default)


def _tree(function: Any) -> ast.Module | None:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError, TypeError):
        return None


def _parent_call(initialiser: Callable[..., Any]) -> tuple[int, set[str]] | None:
    """What the initialiser itself gives its parent: a number of positions, and names."""
    if not (tree := _tree(initialiser)):
        return 0, set()
    for call in ast.walk(tree):
        if not (isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "__init__"):
            continue
        if any(keyword.arg is None for keyword in call.keywords):
            positions = [each for each in call.args if not isinstance(each, ast.Starred)]
            passes_self = not ast.unparse(call.func).startswith("super(")
            return len(positions) - passes_self, {each.arg for each in call.keywords if each.arg}
    return None
