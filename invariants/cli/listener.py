"""Runs inside the user's command, waits for a sampler to be built, and forks at that call.

The fork has the call's arguments as they were, whether or not they can be copied, and checks the sampler
while the command waits. So a file that the command made for the call is still there.
"""

import dis
import os
import sys
import threading
import warnings
from collections import Counter
from dataclasses import dataclass
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

from ..subjects.calls import Call, FactoryId, call_in, class_being_built, identity_of
from ..subjects.discovery import is_sampler
from ..subjects.imports import is_installed
from .exchange import VARIABLE, Answer, Exchange

MOST_FORKS = 20  # for one class, whose calls may all be meant to fail
GO = b"g"
UNSUITABLE = 3  # the exit status of a fork whose call was no use
_LEAVES_WITHOUT_ERROR = ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "RESUME")


@dataclass(frozen=True)
class _Fork:
    pid: int
    pipe: int  # it tells the fork to begin, and ends the fork if it closes
    claim: Path
    identity: FactoryId


def listen() -> None:
    on_event = Listener(Exchange(Path(os.environ[VARIABLE]))).profile_function()
    threading.setprofile(on_event)
    sys.setprofile(on_event)


class Listener:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange, self.request = exchange, exchange.request()
        self.forks: dict[FrameType, _Fork] = {}
        self.n_forks = Counter[FactoryId]()
        self.wanted_classes: dict[int, tuple[type, bool]] = {}  # by id, since a class may have no hash

    def profile_function(self) -> Any:
        """Make the function that Python calls at every call in the command. It must be quick."""
        names, forks = {"__init__", *(name.rpartition(".")[2] for _, name in self.request.wanted)}, self.forks

        def on_event(frame: FrameType, event: str, _: Any) -> None:
            if event == "call":
                if frame.f_code.co_name in names:
                    self._on_call(frame)
            elif forks and event == "return" and frame in forks:
                self._on_return(frame)

        return on_event

    def _is_wanted(self, kind: type | None) -> bool:
        if kind is not None and id(kind) not in self.wanted_classes:
            self.wanted_classes[id(kind)] = kind, self._is_named_or_of_project(kind)
        return kind is not None and self.wanted_classes[id(kind)][1]

    def _is_named_or_of_project(self, kind: type) -> bool:
        file, name = identity = identity_of(kind)
        if identity in self.request.wanted or not self.request.project:
            return identity in self.request.wanted
        is_own = file.startswith(self.request.project + os.sep) and not is_installed(file)
        is_of_a_test = os.path.basename(file).startswith(("test_", "conftest.")) or "<locals>" in name
        return (
            is_own
            and not is_of_a_test
            and not kind.__module__.startswith("samplercheck.")
            and is_sampler(kind)
        )

    def _on_call(self, frame: FrameType) -> None:
        if frame.f_code.co_name == "__init__" and not self._is_wanted(class_being_built(frame)):
            return
        call = call_in(frame, self.request.home)
        if not call or not (call.kind or call.identity in self.request.wanted):
            return
        if self.n_forks[call.identity] < MOST_FORKS and (
            claim := self.exchange.claim(call.identity, _shape(call), self.request.most_calls)
        ):
            self.n_forks[call.identity] += 1
            self.forks[frame] = self._fork(call, *claim)

    def _fork(self, call: Call, claim: Path, number: int) -> _Fork:
        reading, writing = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid:
            os.close(reading)
            return _Fork(pid, writing, claim, call.identity)
        try:
            os.close(writing)
            threading.setprofile(None)
            sys.setprofile(None)
            sys.settrace(None)
            if os.read(reading, 1) == GO:
                serve = import_module(".forked", __package__).serve
                # Python calls no profile function from within one, and the survey sets its own.
                is_suitable = sys.call_tracing(serve, (self.exchange, call, number, reading))
                os._exit(0 if is_suitable else UNSUITABLE)
        finally:
            os._exit(1)

    def _on_return(self, frame: FrameType) -> None:
        """Start the fork's check if the call has worked. A test may make one that is meant to fail."""
        fork = self.forks.pop(frame)
        has_worked = dis.opname[frame.f_code.co_code[frame.f_lasti]] in _LEAVES_WITHOUT_ERROR
        try:
            os.write(fork.pipe, GO if has_worked else b"-")
            status = os.waitstatus_to_exitcode(os.waitpid(fork.pid, 0)[1])
        finally:
            os.close(fork.pipe)
        if not has_worked or status == UNSUITABLE:
            fork.claim.unlink()
        elif status:
            error = f"the check of {fork.identity[1]} ended with status {status}, in a fork of the command"
            self.exchange.answer(Answer(fork.identity, RuntimeError(error)))


def _shape(call: Call) -> object:
    """Return what tells calls apart: their parameters, their types, and words such as a mode."""

    def kind(value: Any) -> str:
        is_word = type(value) is str and value.isidentifier()
        return value if is_word else value.name if isinstance(value, Enum) else type(value).__name__

    return [(name, kind(value)) for name, value in call.named.items()], len(call.extra)
