"""Config objects, whose fields are bound as parameters are."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

from .signature import alternatives, signature_of

Owners = tuple[tuple[str, Any], ...]  # each config around a field, from the outside in: its name and class
_USUAL_NAMES = ("config", "cfg", "conf", "args", "opt", "opts", "options", "hparams")


def flattened(
    factory: Any, parameters: list[Parameter], opens: Callable[[Parameter], bool], owners: Owners = ()
) -> Iterator[tuple[Owners, Parameter]]:
    """Each parameter, or its fields where it is a config object that `opens` allows."""
    for each in parameters:
        kind, fields = _config(factory, each) if opens(each) else (None, [])
        if fields and all(kind is not other for _, other in owners):
            yield from flattened(kind, fields, opens, (*owners, (each.name, kind)))
        else:
            yield owners, each


def _config(factory: Any, parameter: Parameter) -> tuple[Any, list[Parameter]]:
    kinds = alternatives(parameter.annotation)
    for kind in kinds:
        marks = ("__attrs_attrs__", "model_fields", "__fields__", "_fields")
        if isinstance(kind, type) and (
            dataclasses.is_dataclass(kind) or any(hasattr(kind, m) for m in marks)
        ):
            # An instance that is the default holds the defaults.
            usual = parameter.default if isinstance(parameter.default, kind) else None
            return kind, [
                each.replace(default=getattr(usual, each.name, each.default)) for each in signature_of(kind)
            ]
    is_plain = all(getattr(each, "__name__", "").endswith("Namespace") for each in kinds)
    if is_plain and parameter.name in _USUAL_NAMES and parameter.default is Parameter.empty:
        return SimpleNamespace, [
            Parameter(name, Parameter.KEYWORD_ONLY) for name in _read(factory, parameter)
        ]
    return None, []


def _read(factory: Any, parameter: Parameter) -> list[str]:
    """The attributes that the source reads from an object with no class to say so."""
    try:
        text = inspect.getsource(factory)
    except (OSError, TypeError):
        return []
    return list(dict.fromkeys(re.findall(rf"\b_?{parameter.name}\.([A-Za-z]\w*)\b(?![(.])", text)))
