"""Keep the recorder's errors and its code from reaching the run."""

import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, wraps
from threading import local
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

from ..runtime import torch_private
from .process import current

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

FOLLOWER = "_samplercheck_follower"  # an attribute of each iterator that is followed


class _Thread(local):
    is_fetching = False  # it is making a batch, so what it reads or calls belongs to that
    depth = 0  # of the calls of modules that it is in
    weighing: Any = None  # collects the weights that the leaves of the current call see
    captured: Any = None  # the notes for the CUDA graph that it is capturing


thread = _Thread()
_waiting: list[CodeType] = []  # to be hidden from the compiler, once there is a torch
_switches: tuple[Any, Any] | None = None


def hide_from_compiler() -> None:
    global _switches
    _switches = torch_private.compiler_switch(), type(torch_private.without_torch_functions())
    while _waiting:
        torch_private.never_compile(_waiting.pop())


@cache
def _passed_over(code: CodeType) -> CodeType:
    """Rename the code's file, since `warnings` and `logging` skip only frames that look like importlib's."""
    name = f"<samplercheck {os.path.basename(code.co_filename)}, skipped like importlib._bootstrap>"
    return code if code.co_filename.startswith("<") else code.replace(co_filename=name)


def uncompiled(function: F) -> F:
    """Hide a function from the compiler, and from the search for the line that a warning names.

    `torch.compile` would take a hook that runs after a graph break for a part of the model.
    """
    function.__code__ = _passed_over(function.__code__)
    if _switches:
        torch_private.never_compile(function.__code__)
    else:
        _waiting.append(function.__code__)
    return function


@uncompiled
def _call(function: Callable[..., T], arguments: Any, options: Any) -> T | None:
    process = current()
    if not process.is_on:
        return None
    switches = _switches
    compiler = switches[0](None) if switches else None
    try:
        with process.lock:
            if not switches:
                return function(*arguments, **options)
            with switches[1]():  # a mode or a subclass of Tensor would run the user's code
                return function(*arguments, **options)
    except Exception as error:
        if _is_from_a_signal(error):
            raise
        with suppress(Exception), process.lock:
            if (name := function.__qualname__) not in process.told:
                process.told[name] = True
                process.event("unread", where=name, error=type(error).__name__)
        return None
    finally:
        if switches:
            switches[0](compiler)


def guarded(function: Callable[P, T]) -> Callable[P, T | None]:
    """Make an error in the function cost only what it would have recorded. It then gives None."""

    @wraps(function)
    @uncompiled
    def guard(*arguments: P.args, **options: P.kwargs) -> T | None:
        return _call(function, arguments, options)

    return guard


def _is_from_a_signal(error: Exception) -> bool:
    """Say whether a signal's handler raised this error.

    A script's handler may raise wherever the main thread happens to be, and that error is its own.
    """
    return has_a_handler(walk_tb(error.__traceback__))


def has_a_handler(stack: Iterable[tuple[FrameType, int]]) -> bool:
    """Say whether one of these frames is of a signal's handler."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in stack)


def around(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Replace a function or a method. The hook is given the original, and then the arguments."""
    original, torch = getattr(owner, name), sys.modules.get("torch")
    is_traced = torch.compiler.is_dynamo_compiling if torch and _switches else bool
    uncompiled(hook)

    @wraps(original)
    @uncompiled
    def hooked(*arguments: Any, **options: Any) -> Any:
        return original(*arguments, **options) if is_traced() else hook(original, *arguments, **options)

    setattr(owner, name, hooked)


def after(owner: Any, name: str, note: Callable[..., Any]) -> None:
    """Have `note` called with the arguments of each call of a function or a method that returns."""
    noting = guarded(note)

    def hook(original: Any, /, *arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        noting(*arguments, **options)
        return result

    around(owner, name, hook)
