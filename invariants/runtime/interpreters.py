"""Running code in other interpreters, each with a hash seed and imports of its own.

`cross-process` compares their passes with ours, and real ranks run in them. An interpreter is a fork of a
template, so the workers of a run can share one template that has imported torch already.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from .refusals import Refused
from .torch_private import process_groups

OTHER_HASH_SEED, RANK = "other hash seed", "rank"  # what a set of interpreters is for
SECONDS_AFTER_A_FAILURE = 1  # for the others to answer, since they may wait for that one in a collective
# A request holds a process group and a connection. Its fork serves that, under a parent that reports its end.
_TEMPLATE = """
import os, signal, socket, sys, traceback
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

requests = socket.socket(fileno=os.dup(0))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
try:
    exec(sys.argv.pop(), {})
except Exception:
    pass  # the code that needs those imports will meet the error too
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

    def __init__(self, number: int, imports: str = "") -> None:
        self.requests, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _TEMPLATE, imports],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONHASHSEED": str(number + 1), "OMP_NUM_THREADS": "1"},
            )


class _Interpreter:
    """An interpreter joins the process group of the worker that asks for it, so that the two end together."""

    def __init__(self, purpose: str, number: int) -> None:
        if (purpose, number) not in _templates:
            _templates[purpose, number] = _Template(number)
        self.connection, theirs = Pipe()
        with theirs:
            socket.send_fds(_templates[purpose, number].requests, [b"%10d" % os.getpgrp()], [theirs.fileno()])
        self.pid: int = self.connection.recv()
        self.world_size = 0  # of the group of real ranks that it has joined


_templates: dict[tuple[str, int], _Template] = {}
_running: dict[str, list[_Interpreter]] = {OTHER_HASH_SEED: [], RANK: []}


class _TorchWatcher:
    """This import finder finds no module, but starts the first template when torch is imported."""

    def __init__(self, also: str) -> None:
        self.also, self.pid = also, os.getpid()

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "torch" and not _templates and os.getpid() == self.pid:
            imports = [
                f"import gc, sys; gc.set_threshold(100_000); sys.path[:] = {list(map(str, sys.path))}",
                f"from {__package__}.launchers import forget_rank; forget_rank()",
                f"import torch, {self.also}; gc.freeze()",
            ]
            _templates[OTHER_HASH_SEED, 0] = _Template(0, "\n".join(imports))


@contextmanager
def sharing_torch(also: str) -> Iterator[None]:
    """If this block imports torch, have a template import it and the module `also` meanwhile."""
    watcher: Any = _TorchWatcher(also)
    sys.meta_path.insert(0, watcher)
    try:
        yield
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not watcher]
        if template := _templates.pop((OTHER_HASH_SEED, 0), None):
            template.process.kill()
            template.requests.close()


def in_interpreters(purpose: str, codes: list[str]) -> list[Any]:
    """Run each code in its own interpreter, all at once, and give each one's `result`. They stay alive."""
    interpreters = _running[purpose]
    interpreters += [_Interpreter(purpose, number) for number in range(len(interpreters), len(codes))]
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
        _end(purpose, ended=[interpreters[at] for at in deaths])
    for at, (kind, text) in (deaths or answers).items():
        if kind == "refused":
            raise Refused
        if kind != "result":
            raise FailedElsewhere(f"{purpose} {at} failed: {text}")
    return [answers[at][1] for at in range(len(codes))]


def _end(purpose: str, ended: list[_Interpreter]) -> None:
    for interpreter in _running[purpose]:
        if interpreter not in ended:
            with suppress(ProcessLookupError):
                os.kill(interpreter.pid, signal.SIGKILL)
    _running[purpose].clear()


def start_ranks(world_size: int, setup: str) -> None:
    """Start real processes in one gloo group on loopback. A group of this size that is up is kept."""
    ranks = _running[RANK]
    if [rank.world_size for rank in ranks[:world_size]] == [world_size] * world_size:
        return
    leave = f"from {__name__} import leave_groups\nresult = leave_groups()"
    if ranks and not all(in_interpreters(RANK, [leave] * world_size)):
        _end(RANK, ended=[])
    with tempfile.TemporaryDirectory() as folder:
        join = f"from {__package__}.processes import join_real_group\n"
        join += f"join_real_group(rank, {world_size}, {folder!r})"
        in_interpreters(RANK, [f"{setup}\nrank = {rank}\n{join}" for rank in range(world_size)])
    for rank in ranks[:world_size]:
        rank.world_size = world_size


def leave_groups() -> bool:
    """Leave every process group, and say whether they are gone. Code may have kept one."""
    import torch.distributed as dist

    groups = [weakref.ref(group) for group in process_groups()]
    if dist.is_initialized():
        dist.destroy_process_group()
    if any(group() for group in groups):
        gc.collect()
    return not any(group() for group in groups)
