"""Write a parameter's default into a script. Text that is not in the subject's source may be a secret."""

from functools import lru_cache
from typing import Any

from ..roles.values import is_plain, source
from ..roles.withheld import withheld
from .binding import Binding
from .signature import source_text


def default_source(binding: Binding, name: str, value: Any) -> str | None:
    """Write a default as source. Returns None for an object, which no literal can spell."""
    if not isinstance(value, str) and not is_plain(value):
        return None
    if all(f"'{text}'" in code_of(binding) or f'"{text}"' in code_of(binding) for text in _texts(value)):
        return source(value)
    return withheld(f"the default of {name}", lambda: value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | tuple | dict):
        parts = value.items() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [value] if isinstance(value, str) and value else []


@lru_cache(maxsize=8)
def code_of(binding: Binding) -> str:
    """Return the source of the subject's factories and config classes, with that of their bases."""
    configs = [base for one in binding.everywhere for _, kind in one.owners for base in kind.__mro__]
    return "\n".join(map(source_text, [*binding.bases, *configs]))
