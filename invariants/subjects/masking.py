"""Hide the content of a real call's arguments where an error's text quotes it."""

import gc
import re
from functools import cache
from inspect import isclass, ismodule, isroutine
from pathlib import PurePath
from typing import Any

from .binding import Binding
from .defaults import code_of
from .examples import Example

MOST_OBJECTS = 500_000  # the search of the arguments for text stops here, to bound its time
SHORTEST_WORD = 3  # a shorter one stands in any message by chance
_WORD = re.compile(r"[^\W_]+")
# What Python quotes, lists of values, and numbers too long to be a size or a line.
_VALUES = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<!\w)[\[{].*[\]}]|\d[\d.]{4,}""", re.DOTALL)


def masked(text: str, binding: Binding) -> str:
    """Put *** for each quoted value and each word of the arguments, unless the subject's source has it."""
    if not binding.example or not binding.keeps_objects:
        return text
    own, words = code_of(binding), _words_of(binding.example)

    def value(found: re.Match[str]) -> str:
        return found[0] if (name := found[0].strip("'\"")).isidentifier() and name in own else "***"

    text = _VALUES.sub(value, text)
    return _WORD.sub(
        lambda word: "***" if word[0].casefold() in words and word[0] not in own else word[0], text
    )


@cache
def _words_of(example: Example) -> set[str]:
    pending, visited, words = list(example.objects.values()), set[int](), set[str]()
    for value in pending:
        if id(value) in visited or isclass(value) or ismodule(value) or isroutine(value):
            continue
        visited.add(id(value))
        if isinstance(value, str | bytes | PurePath):
            words.update(_WORD.findall(str(value)))
        elif len(pending) < MOST_OBJECTS:
            pending += _parts(value)
    return {word.casefold() for word in words if len(word) >= SHORTEST_WORD}


def _parts(value: Any) -> list[Any]:
    """List what an object holds. The garbage collector misses the items of arrays, and keys that are text."""
    is_column = hasattr(type(value), "dtype") and hasattr(type(value), "tolist")
    if is_column and getattr(value.dtype, "kind", "") in ("U", "S", "O", "T"):
        return [value.tolist()]
    return [*value, *value.values()] if type(value) is dict else gc.get_referents(value)
