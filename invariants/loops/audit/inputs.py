"""Read the values of `--set`: literals, files and objects."""

import ast
import csv
import os
import re
import sys
from collections.abc import Sized
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import CannotCheck, described, nearest
from ...roles.values import Loaded, is_plain
from ...runtime.inputs import object_named
from .files import values_in

_NUMBERS = ("lengths", "weights", "class_weights", "indices", "sizes", "shares")


def assignments(texts: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise CannotCheck(f"--set takes NAME=VALUE, such as batch_size=32, got {text!r}")
        if name in found:
            raise CannotCheck(f"--set gives {name} twice")
        found[name] = value
    return found


def value_of(name: str, text: str, role: str) -> Any:
    """Read one value of `--set`. A literal is given as it is, and a file or an object as `Loaded`."""
    if not text.startswith("@"):
        return _checked(name, _literal(name, text), role)
    place = text[1:]
    if not Path(place).exists() and re.fullmatch(r"[\w./]+:[\w.]+", place):
        module, _, attribute = place.partition(":")
        place = f"{module.removesuffix('.py').replace('/', '.').strip('.')}:{attribute}"
        loaded = Loaded(name, text, f"object_named({place!r})", _object(place))
    else:
        values = _file(place, role)
        loaded = Loaded(name, text, _loading(place, values), values)
    _checked(name, loaded.value, role)
    is_literal = isinstance(loaded.value, int | float | str | None) and is_plain(loaded.value)
    return loaded.value if is_literal else loaded


def _loading(file: str, values: Any) -> str:
    """Give the expression with which a script loads the same values from the file."""
    if isinstance(values, np.ndarray):
        return f"np.load({file!r}).astype({values.dtype.str!r})"
    kinds, opened = set(map(type, values)), f"open({file!r}, encoding='utf-8-sig')"
    value = "int(float({}))" if kinds == {int} else "float({})" if kinds <= {int, float} else "{}"
    if Path(file).suffix.lower() == ".json":
        return f"[{value.format('value')} for value in json.load({opened})]"
    cells = f"[row[0].strip() for row in csv.reader({opened}) if ''.join(row).strip()]"
    return f"[{value.format('cell')} for cell in {cells}[-{len(values)}:]]"  # all but a header


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        advice = f"for text, write \"{name}='...'\""
        if text.lower() in ("true", "false", "none"):
            advice = f"write {text.title()}"
        elif os.path.isfile(text):
            advice = f"for a file, write @{text}"
        raise CannotCheck(f"--set {name}: {text!r} is not a Python literal; {advice}") from None


def _object(place: str) -> Any:
    try:
        with redirect_stdout(sys.stderr):
            return object_named(place)
    except (Exception, SystemExit) as error:
        raise CannotCheck(f"@{place} cannot be loaded: {described(error)}") from None


def _file(place: str, role: str) -> Any:
    try:
        with np.errstate(invalid="ignore"):
            return values_in(place, role)
    except FileNotFoundError:
        guess = nearest(Path(place).name, (path.name for path in Path(place).parent.glob("*")))
        problem = f"there is no file {place}" + (f"; did you mean {guess!r}?" if guess else "")
    except OSError as error:
        problem = f"{place} cannot be read: {error.strerror}"
    except UnicodeError:
        problem = f"{place} is not UTF-8 text; save it so, or as .npy"
    except (ValueError, EOFError, RecursionError, csv.Error) as error:
        problem = f"{place}: {error}"
        if "allow_pickle" in problem:
            problem = f"{place} holds Python objects, which are never unpickled; save numbers or text"
    raise CannotCheck(problem)


def _checked(name: str, value: Any, role: str) -> Any:
    if role in ("n", "world_size", "batch_size", "num_samples") and (type(value) is not int or value < 1):
        raise CannotCheck(f"{name} must be a whole number above 0, in digits, got {str(value)[:60]}")
    if role in ("shuffle", "drop_last", "replacement") and value not in (True, False):
        raise CannotCheck(f"{name} must be True or False, got {str(value)[:60]}")
    if role not in (*_NUMBERS, "labels"):
        return value
    if not isinstance(value, Sized) or isinstance(value, str | dict | set) or getattr(value, "ndim", 1) != 1:
        shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
        raise CannotCheck(f"{name} must be one list of values, got a {type(value).__name__}{shape}")
    if not len(value):
        raise CannotCheck(f"{name} holds no values")
    kinds = (int, float, np.number, *([str] if role == "labels" else []))
    if isinstance(value, list) and not all(issubclass(kind, kinds) for kind in set(map(type, value))):
        at = next(at for at, item in enumerate(value) if not isinstance(item, kinds))
        raise CannotCheck(f"{name}[{at}] is {value[at]!r:.60}, which is not a number")
    if role in _NUMBERS:
        numbers, is_whole = np.asarray(value), role in ("indices", "sizes")
        if numbers.dtype.kind not in ("iu" if is_whole else "iuf"):
            raise CannotCheck(f"{name} must hold {'whole ' if is_whole else ''}numbers")
        for at in np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))[:1]:
            raise CannotCheck(f"{name}[{at}] is {numbers[at]}, but must be a finite number, 0 or more")
    return value
