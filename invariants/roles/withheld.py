"""Keep objects out of scripts and reports, where a copy of one could reveal a secret.

A recorded line has `fill_in("what it is")` in the place of one. In a worker, and in the interpreters that it
starts, that call gives the object. In a script it tells the user what to put there.
"""

import pickle
from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import cloudpickle

IN_SCRIPTS = """\
def fill_in(what):
    raise SystemExit(f'In the place of fill_in(...), this script needs {what}')"""

_OBJECTS: dict[str, Callable[[], Any]] = {}


def withheld(description: str, get: Callable[[], Any]) -> str:
    """Register a way to get an object, and return the expression that stands for it in a script."""
    _OBJECTS[description] = get
    return f"fill_in({description!r})"


def fill_in(description: str) -> Any:
    return _OBJECTS[description]()


def with_copies(code: str) -> str:
    """Embed a pickled copy of each withheld object in code for another interpreter.

    The result must never be recorded or shown.
    """
    if IN_SCRIPTS not in code:
        return code
    copies = {text: cloudpickle.dumps(get()) for text, get in _OBJECTS.items() if repr(text) in code}
    return code.replace(IN_SCRIPTS, f"import pickle; fill_in = lambda what: pickle.loads({copies!r}[what])")


def is_public(value: Any) -> bool:
    """Say whether a value is made only of numbers and importable classes, so that it is safe to show."""
    if value is None or type(value) in (bool, int, float):
        return True
    if type(value) in (list, tuple, set, frozenset):
        return all(map(is_public, value))
    if isinstance(value, Enum):
        return is_public(type(value)) and is_public(value.value)
    if is_dataclass(value) and not isinstance(value, type):
        return is_public(type(value)) and hasattr(value, "__dict__") and is_public([*vars(value).values()])
    if isinstance(value, type) and value.__module__ != "__main__":
        try:
            return bool(pickle.dumps(value))  # which holds a class by its name
        except (pickle.PicklingError, AttributeError):
            return False
    return False
