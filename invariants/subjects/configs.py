"""Open config objects, so that their fields can be bound as parameters are."""

import re
from collections.abc import Callable, Iterator
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

from .signature import alternatives, signature_of, source_text

Enclosing = tuple[tuple[str, Any], ...]  # each config around a field, from the outside in: its name and class
_USUAL_NAMES = ("config", "cfg", "conf", "args", "opt", "opts", "options", "hparams")


def flattened(
    factory: Any, parameters: list[Parameter], opens: Callable[[Parameter], bool], owners: Enclosing = ()
) -> Iterator[tuple[Enclosing, Parameter]]:
    """Yield each parameter with its owners. A config object that `opens` accepts yields its fields."""
    for parameter in parameters:
        kind, fields = _config(factory, parameter) if opens(parameter) else (None, [])
        if fields and all(kind is not other for _, other in owners):
            yield from flattened(kind, fields, opens, (*owners, (parameter.name, kind)))
        else:
            yield owners, parameter


def has_fields(kind: type) -> bool:
    """Say whether it is a dataclass, an attrs class, a pydantic model or a NamedTuple."""
    marks = ("__dataclass_fields__", "__attrs_attrs__", "model_fields", "__fields__", "_fields")
    return any(hasattr(kind, mark) for mark in marks)


def _config(factory: Any, parameter: Parameter) -> tuple[Any, list[Parameter]]:
    """Return the class and the fields of a parameter that takes a config object, or else (None, [])."""
    kinds = alternatives(parameter.annotation)
    for kind in kinds:
        if isinstance(kind, type) and has_fields(kind):
            # Where the parameter's default is an instance, its fields' values are the defaults.
            usual = parameter.default if isinstance(parameter.default, kind) else None
            fields = signature_of(kind)
            return kind, [one.replace(default=getattr(usual, one.name, one.default)) for one in fields]
    is_plain = all(getattr(allowed, "__name__", "").endswith("Namespace") for allowed in kinds)
    if is_plain and parameter.name in _USUAL_NAMES and parameter.default is Parameter.empty:
        read = re.findall(rf"\b_?{parameter.name}\.([A-Za-z]\w*)\b(?![(.])", source_text(factory))
        return SimpleNamespace, [Parameter(name, Parameter.KEYWORD_ONLY) for name in dict.fromkeys(read)]
    return None, []
