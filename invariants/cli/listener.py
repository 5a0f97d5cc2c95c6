"""This runs inside the user's command, waits for a sampler to be built, and forks at that call.

The fork has the call's arguments as they were, whether or not they can be copied, and checks the sampler
while the command waits. So a file that the command made for the call is still there. A sampler that does not
run as it was built, or is told its rank later, is followed to its first pass. It is then checked again with
the calls that prepared it.
"""

import dis
import inspect
import os
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

from ..subjects.calls import (
    Call,
    FactoryId,
    call_in,
    class_being_built,
    first_argument,
    identity_of,
    method_call_in,
)
from ..subjects.discovery import is_sampler
from ..subjects.imports import is_installed
from .exchange import VARIABLE, CallResult, CallStatus, Exchange

MOST_FORKS = 20  # for one class, whose calls may all be meant to fail
GO = b"g"
_BEGIN_A_PASS = {"__iter__", "sample"}
_RANKS = {"rank", "global_rank", "dp_rank", "process_index", "shard_id"}
_LEAVES_WITHOUT_ERROR = ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "RESUME")


@dataclass(frozen=True)
class _Fork:
    pid: int
    pipe: int  # it tells the fork to begin, and ends the fork if it closes
    claim: Path
    number: int  # of the call, among those of its class
    call: Call


def listen() -> None:
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("LOCAL_RANK", "0") != "0":
        return  # or a race among torchrun's ranks would decide whose call is checked
    on_event = Listener(Exchange(Path(os.environ[VARIABLE]))).profile_function()
    threading.setprofile(on_event)
    sys.setprofile(on_event)


class Listener:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange, self.request = exchange, exchange.request()
        self.on_return: dict[FrameType, Callable[[FrameType], None]] = {}
        self.n_forks = Counter[FactoryId]()
        self.names = {"__init__", *(name.rpartition(".")[2] for _, name in self.request.wanted)}
        self.followed: dict[int, tuple[Any, _Fork, set[str]]] = {}  # those that may yet be prepared, by id
        self.wanted_classes: dict[int, tuple[type, bool]] = {}  # by id, since a class may have no hash

    def profile_function(self) -> Any:
        """Make the function that Python calls at every call in the command. It must be quick."""
        names, on_return = self.names, self.on_return

        def on_event(frame: FrameType, event: str, _: Any) -> None:
            if event == "call":
                if frame.f_code.co_name in names:
                    self._on_call(frame)
            elif on_return and event == "return" and frame in on_return:
                on_return.pop(frame)(frame)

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
        if self.followed and id(first_argument(frame)) in self.followed:
            return self._on_method(frame)
        if frame.f_code.co_name == "__init__" and not self._is_wanted(class_being_built(frame)):
            return
        call = call_in(frame, self.request.home)
        if not call or not (call.kind or call.identity in self.request.wanted):
            return
        if self.n_forks[call.identity] < MOST_FORKS and (
            claim := self.exchange.claim(call.identity, _shape(call), self.request.most_calls)
        ):
            self.n_forks[call.identity] += 1
            self.on_return[frame] = partial(self._on_built, self._fork(call, *claim))

    def _fork(self, call: Call, claim: Path, number: int) -> _Fork:
        reading, writing = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid:
            os.close(reading)
            return _Fork(pid, writing, claim, number, call)
        try:
            os.close(writing)
            threading.setprofile(None)
            sys.setprofile(None)
            sys.settrace(None)
            if os.read(reading, 1) == GO:
                serve = import_module(".forked", __package__).serve
                # Python calls no profile function from within one, and the survey sets its own.
                os._exit(sys.call_tracing(serve, (self.exchange, call, number, reading)))
        finally:
            os._exit(1)

    def _on_built(self, fork: _Fork, frame: FrameType) -> None:
        """Start the fork's check if the call has worked. A test may make one that is meant to fail."""
        has_worked = _has_worked(frame)
        runs = self._checked(fork, has_worked)
        if has_worked and fork.call.kind and (methods := _preparing_methods(fork.call, runs)):
            self.followed[id(first_argument(frame))] = first_argument(frame), fork, methods
            self.names |= _BEGIN_A_PASS | methods

    def _on_method(self, frame: FrameType) -> None:
        """Note a call on a sampler that is followed, and check it again as its first pass begins."""
        key, method = id(first_argument(frame)), frame.f_code.co_name
        sampler, fork, methods = self.followed[key]
        if method in _BEGIN_A_PASS:
            del self.followed[key]
            if fork.call.setup:
                fork.claim.touch()
                self._checked(self._fork(fork.call, fork.claim, fork.number), has_worked=True)
        elif method in methods and (step := method_call_in(frame, self.request.home)):
            self.on_return[frame] = partial(_note_setup, fork.call, step, sampler, _parts_of(sampler))

    def _checked(self, fork: _Fork, has_worked: bool) -> bool:
        """Let the fork begin or end, wait for it, and say whether there is nothing more to try."""
        try:
            os.write(fork.pipe, GO if has_worked else b"-")
            status = os.waitstatus_to_exitcode(os.waitpid(fork.pid, 0)[1])
        finally:
            os.close(fork.pipe)
        identity = fork.call.identity
        if not has_worked or status == CallStatus.UNSUITABLE:
            fork.claim.unlink()
        elif status not in list(CallStatus):
            error = f"the check of {identity[1]} ended with status {status}, in a fork of the command"
            self.exchange.answer(CallResult(identity, RuntimeError(error)))
        return status not in (CallStatus.UNSUITABLE, CallStatus.ALWAYS_CRASHES)


def _has_worked(frame: FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in _LEAVES_WITHOUT_ERROR


def _note_setup(call: Call, step: Call, sampler: Any, before: list[Any], frame: FrameType) -> None:
    """Keep a call only if it changed the sampler. Another may write a file, and must not be made again."""
    after = _parts_of(sampler)
    if _has_worked(frame) and list(map(id, before)) != list(map(id, after)):
        # Its rank is varied, so the last of several calls that give one will do.
        is_replaced = not _RANKS.isdisjoint(step.named)
        call.setup[:] = [one for one in call.setup if not (is_replaced and one.identity == step.identity)]
        call.setup.append(step)


def _parts_of(sampler: Any) -> list[Any]:
    parts: list[Any] = import_module("..trace.plain", __package__).parts_of(sampler)  # it imports numpy
    return parts


def _preparing_methods(call: Call, runs: bool) -> set[str]:
    """Name its public methods. If it runs as it is built, only one that first tells it a rank matters."""
    found = set()
    for name, method in inspect.getmembers_static(call.kind, inspect.isfunction):
        taken = set(inspect.getargs(method.__code__).args)
        gives_a_rank = taken & _RANKS and taken.isdisjoint(call.named) and not _RANKS & call.named.keys()
        if not name.startswith("_") and (gives_a_rank or not runs):
            found.add(name)
    return found


def _shape(call: Call) -> object:
    """Return what tells calls apart: their parameters, their types, and words such as a mode."""

    def kind(value: Any) -> str:
        is_word = type(value) is str and value.isidentifier()
        return value if is_word else value.name if isinstance(value, Enum) else type(value).__name__

    return [(name, kind(value)) for name, value in call.named.items()], len(call.extra)
