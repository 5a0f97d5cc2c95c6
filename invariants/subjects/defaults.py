"""A parameter's default as source. Text that is no literal of its signature may be a secret."""

import inspect
from functools import lru_cache
from typing import Any

from ..roles.values import is_plain, source
from ..roles.withheld import withheld
from .binding import Binding


def default_source(binding: Binding, name: str, value: Any) -> str | None:
    """Write a default as source. It gives None for an object, which no line can spell out."""
    if not isinstance(value, str) and not is_plain(value):
        return None
    if all(f"'{each}'" in code_of(binding) or f'"{each}"' in code_of(binding) for each in _texts(value)):
        return source(value)
    return withheld(f"the default of {name}", lambda: value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | tuple | dict):
        parts = value.items() if isinstance(value, dict) else value
        return [text for each in parts for text in _texts(each)]
    return [value] if isinstance(value, str) and value else []


@lru_cache(maxsize=8)
def code_of(binding: Binding) -> str:
    """The source of the subject's factories and config classes, with that of their bases."""
    kinds = [each.subject.factory for each in binding.levels]
    kinds += [kind for each in binding.everywhere for _, kind in each.owners]
    return "\n".join(_source(base) for each in kinds for base in getattr(each, "__mro__", [each]))


def _source(value: Any) -> str:
    try:
        return inspect.getsource(value)
    except (OSError, TypeError, SyntaxError):
        return ""
