"""Run samplercheck's command on one real call, in a fork of the user's process that made the call."""

import os
import signal
import sys
import tempfile
import traceback
import warnings
from contextlib import chdir
from dataclasses import replace
from importlib.util import spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ..config import pyproject
from ..errors import CannotCheck
from ..runtime.inherited import forget_ranks
from ..runtime.processes import lead_group
from ..subjects.calls import Call, identity_of
from ..subjects.declaration import as_subject
from ..subjects.discovery import is_marked_as_sampler
from ..subjects.examples import from_call
from ..subjects.imports import file_of, root_and_name
from ..subjects.targets import Target
from .choosing import chosen_targets, settings_of
from .exchange import VARIABLE, CallResult, CallStatus, Exchange, Request


def serve(exchange: Exchange, call: Call, number: int, lifeline: int) -> CallStatus:
    """Check the call, and leave the answer in the exchange."""
    request = exchange.request()
    try:
        _detach(exchange, lifeline)
        with chdir(request.home):
            target, settings = _target(request, call, number), settings_of(request.arguments)
        result, outcome = resolve_name(request.for_call)(request, target, settings)
    except CannotCheck as error:
        result, outcome = error, CallStatus.UNSUITABLE
    except Exception:
        result, outcome = (
            RuntimeError(f"the check itself failed:\n{traceback.format_exc()}"),
            CallStatus.CHECKED,
        )
    exchange.answer(CallResult(call.identity, result, outcome is not CallStatus.UNSUITABLE, call.name))
    return CallStatus(outcome)


def _detach(exchange: Exchange, lifeline: int) -> None:
    """Cut the fork loose from the user's command: its signals, output, temporary files and ranks."""
    lead_group((lifeline, os.dup(lifeline)))
    del os.environ[VARIABLE]  # or the interpreters that a check starts would listen too
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    warnings.simplefilter("ignore")
    tempfile.tempdir = str(exchange.folder)
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115  # the command's tests may read theirs
    forget_ranks()


def _target(request: Request, call: Call, number: int) -> Target:
    _name_the_script()
    targets = chosen_targets(request.arguments) if call.identity in request.wanted else []
    named = [target for target in targets if identity_of(target.subject.factory) == call.identity]
    if named:
        target = named[0]
    else:
        subject = as_subject(call.kind)
        target = pyproject.find(Path.cwd()).with_known(Target(subject.name, subject))
    example = from_call(call.kind or target.subject.factory, call)
    example.may_be_no_sampler = not named and not is_marked_as_sampler(call.kind)
    if example.may_be_no_sampler:
        target = replace(target, discovered=True, is_optional=True)
    subject = target.subject.with_example(call.kind or target.subject.factory, example)
    name = target.name if number == 1 else f"{target.name} (call {number})"
    return replace(
        target, name=name, subject=subject, is_guarded=number == 1, left_out=(), is_from_command=True
    )


def _name_the_script() -> None:
    """Make the running script the module of its file's name, so that its classes are not defined twice."""
    script: Any = sys.modules["__main__"]
    if not (file := file_of(script)) or file.stem == "__main__" or not file.is_file():
        return
    name = root_and_name(file)[1]
    if name in sys.modules:
        return
    script.__spec__, sys.modules[name] = spec_from_file_location(name, file), script
    # Other interpreters import the module that a class names, which would run a script that has no guard.
    if b"__main__" not in file.read_bytes():
        return
    script.__name__ = name
    for value in list(vars(script).values()):
        if callable(value) and getattr(value, "__module__", None) == "__main__":
            value.__module__ = name
