"""Read the arguments of a real call from its stack frame, so that nothing of the user's is patched.

This module is also loaded into the user's own command, so it imports nothing heavy.
"""

import inspect
import os
import sys
from dataclasses import dataclass, field, replace
from traceback import walk_stack
from types import FrameType
from typing import Any

from .imports import file_of

FactoryId = tuple[str, str]  # the file that defines a class or function, and its qualified name
# A decorator, or a subclass's own helper, may stand between two `__init__` methods of one object.
_FRAMES_BETWEEN_INITIALISERS = 4


@dataclass(frozen=True)
class Call:
    """This is a call that has just begun, so that its arguments are still as the caller gave them."""

    identity: FactoryId
    kind: type | None  # the class that is being built; None for a function
    named: dict[str, Any]  # with the defaults of what was left out
    extra: tuple[Any, ...]  # what `*args` took
    place: str  # the caller's file and line
    name: str = field(default_factory=lambda: os.urandom(8).hex())  # tells it from all other calls
    setup: list["Call"] = field(default_factory=list)  # the calls that changed it before its first pass


def identity_of(factory: Any) -> FactoryId:
    """Return a factory's file and name, which are the same whether its script is run or imported."""
    if code := getattr(inspect.unwrap(factory), "__code__", None):
        return os.path.realpath(code.co_filename), code.co_qualname
    module = getattr(factory, "__module__", "")
    file = file_of(sys.modules.get(module))
    return os.path.realpath(file) if file else module, getattr(factory, "__qualname__", "")


def class_being_built(frame: FrameType) -> type | None:
    """Return the class that an `__init__` frame builds, or None in a base class's `__init__`."""
    if (built := first_argument(frame)) is None:
        return None
    caller = frame.f_back
    for _ in range(_FRAMES_BETWEEN_INITIALISERS):
        if caller and caller.f_code.co_name == "__init__" and first_argument(caller) is built:
            return None
        caller = caller and caller.f_back
    return type(built)


def call_in(frame: FrameType, root: str) -> Call | None:
    """Read the call that this frame begins. Its place is given relative to the folder `root`."""
    code, is_initialiser = frame.f_code, frame.f_code.co_name == "__init__"
    kind = class_being_built(frame) if is_initialiser else None
    is_class_body = not code.co_flags & inspect.CO_OPTIMIZED  # its code has the name of the class
    if is_class_body or (is_initialiser and not kind):
        return None
    names, of_extra, of_keywords, values = inspect.getargvalues(frame)
    without_self = names[1:] if is_initialiser else names
    # A generator that goes on may have deleted some.
    named = {name: values[name] for name in without_self if name in values} | values.get(
        of_keywords or "", {}
    )
    identity = identity_of(kind) if kind else (os.path.realpath(code.co_filename), code.co_qualname)
    return Call(identity, kind, named, values.get(of_extra or "", ()), _place(frame.f_back or frame, root))


def method_call_in(frame: FrameType, root: str) -> Call | None:
    """Read the call of a method that this frame begins, unless its object made that itself."""
    built, code = first_argument(frame), frame.f_code
    is_own = any(first_argument(caller) is built for caller, _ in walk_stack(frame.f_back))
    if is_own or code.co_flags & inspect.CO_GENERATOR or not (call := call_in(frame, root)):
        return None
    by_position = tuple(call.named.values())[1 : code.co_posonlyargcount]
    return replace(call, named=dict(list(call.named.items())[1:]), extra=by_position + call.extra)


def first_argument(frame: FrameType) -> Any:
    return frame.f_locals.get(frame.f_code.co_varnames[0]) if frame.f_code.co_argcount else None


def _place(caller: FrameType, root: str) -> str:
    file = caller.f_code.co_filename
    shown = os.path.relpath(file, root) if file.startswith(root + os.sep) else os.path.basename(file)
    return f"{shown}:{caller.f_lineno}"
