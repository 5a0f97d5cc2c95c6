"""Run code in other interpreters, each with a hash seed and imports of its own.

`cross-process` compares their passes with ours, and real ranks run in them. An interpreter is a fork of a
template that has made the slow imports, so a new one costs little, and workers can share a template.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from .launchers import launcher_variables
from .refusals import Refused

OTHER_HASH_SEED, RANK = "other hash seed", "rank"  # what a set of interpreters is for
SECONDS_AFTER_A_FAILURE = 1  # for the others to answer, since they may wait for that one in a collective
# A request holds a process group and a connection. Its fork serves that, under a parent that reports its end.
_TEMPLATE = """
import gc, os, signal, socket, sys, traceback
from multiprocessing.connection import Connection

def serve(connection):
    connection.send(os.getpid())
    names = vars(sys.modules["__main__"])
    while True:
        sys.path[:], code = connection.recv()
        try:
            exec(code, names)
            answer = "result", names.pop("result", None)
        except BaseException as error:
            kind = "refused" if type(error).__name__ == "Refused" else "error"
            answer = kind, traceback.format_exception_only(error)[-1].strip()
        connection.send(answer)

first = Connection(os.dup(0))
requests = socket.socket(fileno=os.dup(0))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
gc.set_threshold(100_000)  # imports make many objects and little garbage
sys.path[:], imports = first.recv()
try:
    exec(imports, {})
except BaseException:
    pass  # the code that needs those imports will meet the error too
gc.freeze()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
while (request := socket.recv_fds(requests, 10, 1))[0]:
    if not os.fork():
        try:
            os.setpgid(0, int(request[0]))
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            connection = Connection(request[1][0])
            if not os.fork():
                serve(connection)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            connection.send(("death", f"its process ended with status {status}"))
        finally:
            os._exit(1)
    os.close(request[1][0])
"""


class FailedElsewhere(RuntimeError):
    """Code that another interpreter was running raised an error, or ended it."""


class _Template:
    """A template is a new Python that runs `imports`, and then only forks."""

    def __init__(self, number: int, imports: str) -> None:
        ours, theirs = Pipe()
        variables = {"PYTHONHASHSEED": str(number + 1), "OMP_NUM_THREADS": "1"}
        variables["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # or asking for a GPU would keep a fork from it
        if "WORLD_SIZE" in os.environ:  # a script that is imported would wait for the other ranks
            variables |= launcher_variables(0, 1)
        with ours, theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _TEMPLATE],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | variables,
            )
            ours.send((sys.path, imports))
            self.requests = socket.socket(fileno=os.dup(ours.fileno()))


class _Interpreter:
    """An interpreter joins the process group of the worker that asks for it, so that the two end together."""

    def __init__(self, template: _Template) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            socket.send_fds(template.requests, [b"%10d" % os.getpgrp()], [theirs.fileno()])
        self.pid: int = self.connection.recv()


_templates: dict[tuple[str, int], _Template] = {}
_running: dict[str, list[_Interpreter]] = {OTHER_HASH_SEED: [], RANK: []}


class _TorchWatcher:
    """This import finder finds no module, but starts the first template when torch is imported."""

    def __init__(self, imports: str) -> None:
        self.imports, self.pid = imports, os.getpid()

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "torch" and not _templates and os.getpid() == self.pid:
            _templates[OTHER_HASH_SEED, 0] = _Template(0, self.imports)


@contextmanager
def sharing_torch(also: str) -> Iterator[None]:
    """If this block imports torch, have a template import it and the module `also` meanwhile."""
    forgetting = f"from {__package__}.launchers import forget_rank; forget_rank()"  # as each worker does
    watcher: Any = _TorchWatcher(f"{forgetting}; import torch, {also}")
    sys.meta_path.insert(0, watcher)
    try:
        yield
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not watcher]
        if template := _templates.pop((OTHER_HASH_SEED, 0), None):
            template.requests.close()
            template.process.kill()
            template.process.wait()


def start_interpreters(purpose: str, count: int, imports: str) -> None:
    """Have so many interpreters running. Real ranks form one gloo group on loopback."""
    running = _running[purpose]
    if len(running) == count or (purpose != RANK and len(running) > count):
        return
    _end(purpose)
    if purpose == RANK:
        imports += f"\nimport torch.distributed\nfrom {__package__}.processes import join_real_group"
    for number in range(count):
        if (purpose, number) not in _templates:
            _templates[purpose, number] = _Template(number, imports)
    running += [_Interpreter(_templates[purpose, number]) for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        joining = f"\njoin_real_group(rank, {count}, {folder!r})" if purpose == RANK else ""
        try:
            in_interpreters(purpose, [f"rank = {at}\n{imports}{joining}" for at in range(count)])
        except BaseException:
            _end(purpose)
            raise


def in_interpreters(purpose: str, codes: list[str]) -> list[Any]:
    """Run each code in its own interpreter, all at once, and give each one's `result`. They stay alive."""
    interpreters = _running[purpose]
    waiting: dict[Any, int] = {interpreters[at].connection: at for at in range(len(codes))}
    for connection, at in waiting.items():
        connection.send((sys.path, codes[at]))
    answers, patience = dict[int, tuple[str, Any]](), None
    while waiting and (ready := wait(waiting, patience)):
        at = waiting.pop(ready[0])
        answers[at] = interpreters[at].connection.recv()
        if answers[at][0] != "result":
            patience = SECONDS_AFTER_A_FAILURE
    deaths = {at: answer for at, answer in answers.items() if answer[0] == "death"}
    if waiting or deaths:
        interpreters[:] = [one for at, one in enumerate(interpreters) if at not in deaths]
        _end(purpose)
    for at, (kind, text) in (deaths or answers).items():
        if kind == "refused":
            raise Refused
        if kind != "result":
            raise FailedElsewhere(f"{purpose} {at} failed: {text}")
    return [answers[at][1] for at in range(len(codes))]


def _end(purpose: str) -> None:
    while _running[purpose]:
        with suppress(ProcessLookupError):
            os.kill(_running[purpose].pop().pid, signal.SIGKILL)
