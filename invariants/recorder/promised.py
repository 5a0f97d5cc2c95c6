"""Read the promises that the recorder needs: a feed's `rows` function, and its role in a dry run."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .options import PROMISES, ROOT
from .process import current


def promise_of(facts: dict[str, Any], name: str) -> Any:
    """Give a feed's promise of this name.

    The promises come with the most general first, so the last that fits wins.
    """
    file, _, line = facts["line"].rpartition(":")
    found = None
    for promise in PROMISES:
        fits = promise["file"] in ("", file) and promise["line"] in ("", line)
        if fits and promise["dataset"] in ("", facts["dataset"]):
            found = promise.get(name) or found
    return found


def rows_function(facts: dict[str, Any]) -> Callable[[Any], Any] | None:
    if not (target := promise_of(facts, "rows")):
        return None
    module, _, name = target.partition(":")
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    sys.path.append(ROOT)
    try:
        # Importing the running script a second time would train again.
        is_script = f"/{script}".endswith(f"/{module.replace('.', '/')}.py")
        function: Callable[[Any], Any] = getattr(import_module("__main__" if is_script else module), name)
    except Exception as error:
        _refuse(f"{target} cannot be imported: {type(error).__name__}: {error}")
        return None
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(ROOT)]
    return function


def ids(function: Callable[[Any], Any], batch: Any, n_rows: int) -> list[int | str] | None:
    try:
        given = function(batch)
        values = [_plain(value) for value in (given.tolist() if hasattr(given, "tolist") else given)]
    except Exception as error:
        _refuse(f"the rows function raised {type(error).__name__}")
        return None
    if len(values) != n_rows:
        _refuse("the rows function does not give one id for each row of a batch")
        return None
    return values


def _plain(value: Any) -> int | str:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if type(value) is int else str(value)


def _refuse(reason: str) -> None:
    current().describe("bad promise", reason=reason)
