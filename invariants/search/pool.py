"""Fork the workers. Nothing that a sampler does in one can hang the gate, end it or turn it green."""

import faulthandler
import gc
import logging
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from ..cases.generated import stand_alone
from ..config.settings import Settings
from ..errors import CannotCheck
from ..probe.journal import Journal
from ..probe.stopwatch import family_of, queued_in_family
from ..runtime.accelerators import hide_accelerators
from ..runtime.launchers import forget_rank
from ..runtime.memory import MEGABYTE
from ..runtime.processes import lead_group, limit_memory, openmp_runtimes, use_one_thread
from ..runtime.torch_private import let_loaders_watch_their_own
from .messages import Stall

Send = Callable[[Any], None]


class Fatal(BaseException):
    """Raising this ends a worker that cannot be trusted, or afforded, after the present case."""


@dataclass(frozen=True)
class Job:
    work: Callable[[Journal, Send], None]  # runs in the worker, and the others in the parent
    receive: Callable[[Any], None]
    end: Callable[[Stall | CannotCheck | None], None]
    is_wanted: Callable[[], bool] = lambda: True
    most_processes: int | None = None  # at one time, beyond which it is stopped as if it hung


@dataclass(frozen=True)
class _End:
    cause: tuple[str, str] | CannotCheck | None


@dataclass
class _Worker:
    job: Job
    pid: int
    journal: Journal
    inbox: Connection
    lifeline: int
    end: _End | None = None
    status: int | None = None
    # A deadline, and the time that each process had been queued when it was seen again.
    call: tuple[float, dict[int, float] | None] = (0, None)

    def is_overdue(self) -> bool:
        """Say whether a call has passed its deadline, not counting time that was spent waiting for a core."""
        deadline, before = self.call
        if deadline != self.journal.deadline:
            self.call = self.journal.deadline, None
        elif before is None:
            self.call = deadline, queued_in_family(self.pid)
        elif (late := time.monotonic() - deadline) > 0:
            return all(late > now - before.get(pid, 0) for pid, now in queued_in_family(self.pid).items())
        return False

    def is_crowded(self) -> bool:
        return self.job.most_processes is not None and len(family_of(self.pid)) > self.job.most_processes

    def reap(self, options: int = 0) -> None:
        if self.status is None and (ended := os.waitpid(self.pid, options))[0]:
            self.status = os.waitstatus_to_exitcode(ended[1])


def require_fork() -> None:
    if not hasattr(os, "fork"):
        raise CannotCheck("samplers run in forked processes, which this system lacks; on Windows, use WSL")


class Pool:
    def __init__(self, settings: Settings) -> None:
        require_fork()
        self.settings = settings
        self.queue, self.width = deque[Job](), settings.jobs  # so many run at once
        self._workers: list[_Worker] = []

    @property
    def has_room(self) -> bool:
        return len(self._workers) + len(self.queue) < self.width

    @cached_property
    def _runtimes(self) -> list[Any]:
        """Find the OpenMP runtimes once, in the parent, since that takes milliseconds."""
        with warnings.catch_warnings(action="ignore"):
            return openmp_runtimes()

    def run(self, tick: Callable[[], None] = lambda: None, until: float = float("inf")) -> None:
        """Run jobs until none is left. `tick`, and a job's `end`, may queue more."""
        with tempfile.TemporaryDirectory(prefix="samplercheck-", ignore_cleanup_errors=True) as scratch:
            try:
                while (self.queue or self._workers) and time.monotonic() < until:
                    while self.queue and len(self._workers) < self.width:
                        if (job := self.queue.popleft()).is_wanted():
                            self._start(job, scratch)
                        else:
                            job.end(None)
                    wait([worker.inbox for worker in self._workers], 0.05 if self._workers else 0)
                    for worker in list(self._workers):
                        self._attend(worker)
                    tick()
            finally:
                for worker in list(self._workers):
                    self._stop(worker)

    def _start(self, job: Job, scratch: str) -> None:
        journal, (inbox, outbox) = Journal(self.settings.timeout), Pipe(duplex=False)
        runtimes, lifeline = self._runtimes, os.pipe()
        journal.rest()
        # Until the worker is on the list, Ctrl-C would leave it behind.
        held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                detach = partial(self._detach, lifeline, runtimes, scratch)
                _serve(job, journal, outbox, self.settings, detach)
            with suppress(OSError):
                os.setpgid(pid, pid)
            self._workers.append(_Worker(job, pid, journal, inbox, lifeline[1]))
            os.close(lifeline[0])
            outbox.close()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def _attend(self, worker: _Worker) -> None:
        worker.reap(os.WNOHANG)
        status = worker.status  # before the inbox is read, which then holds all that a dead worker sent
        with suppress(EOFError, OSError):
            while not worker.end and worker.inbox.poll():
                if isinstance(message := worker.inbox.recv(), _End):
                    worker.end = message
                else:
                    self._deliver(worker, message)
        if not (worker.end or status is not None or worker.is_overdue() or worker.is_crowded()):
            return
        # One that waits for other ranks is asleep, where a loop that never ends would be running.
        is_overdue = not worker.end and status is None
        waits = is_overdue and worker.journal.builds_on_ranks and _is_asleep(worker.pid)
        self._stop(worker)
        cause = worker.end.cause if worker.end else self._cause(status)
        worker.job.end(Stall(*cause, *worker.journal.read(), waits) if isinstance(cause, tuple) else cause)

    def _deliver(self, worker: _Worker, message: Any) -> None:
        try:
            worker.job.receive(message)
        except OSError as error:  # or it would pass for the end of the pipe
            raise CannotCheck(str(error)) from error

    def _cause(self, status: int | None) -> tuple[str, str]:
        if status is None:
            return "hang", f"it hangs: one call is still running after {self.settings.timeout:g} s"
        if status < 0:
            return "death", f"its process is killed by signal {-status} ({signal.strsignal(-status)})"
        return "death", f"it ends its process, with status {status}"

    def _stop(self, worker: _Worker) -> None:
        for kill in (os.killpg, os.kill) if worker.status is None else (os.killpg,):
            with suppress(ProcessLookupError, PermissionError):
                kill(worker.pid, signal.SIGKILL)
        self._workers.remove(worker)
        worker.inbox.close()
        os.close(worker.lifeline)
        worker.reap()

    def _detach(self, lifeline: tuple[int, int], runtimes: list[Any], scratch: str) -> None:
        """Make the verdict independent of the caller's state, and the caller of the sampler's doings."""
        for other in self._workers:
            os.close(other.lifeline)
        lead_group(lifeline)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, set())
        nowhere = open(os.devnull, "w+")  # noqa: SIM115
        for descriptor in range(3):
            os.dup2(nowhere.fileno(), descriptor)
        gc.freeze()  # a collection would otherwise walk, and so copy, all of the parent's objects
        sys.stdout = sys.stderr = nowhere
        sys.stdin = open(os.devnull)  # noqa: SIM115  # its own file, since a DataLoader worker closes it
        faulthandler.disable()
        logging.disable()
        warnings.simplefilter("ignore")
        tempfile.tempdir = scratch
        stand_alone(scratch)
        forget_rank()  # the check itself may run in a job of SLURM's
        use_one_thread(runtimes)
        hide_accelerators()
        let_loaders_watch_their_own()
        limit_memory(self.settings.max_memory * MEGABYTE)


def _serve(
    job: Job, journal: Journal, outbox: Connection, settings: Settings, detach: Callable[[], None]
) -> NoReturn:
    try:
        reserve = bytes(16 * MEGABYTE)  # given back when memory has run out, to be able to say so
        cause: tuple[str, str] | CannotCheck | None = None
        try:
            detach()
            job.work(journal, outbox.send)
        except Fatal as fatal:
            cause = fatal.args
        except MemoryError:
            del reserve
            cause = "memory", f"it takes more than {settings.max_memory:,} MB"
        except CannotCheck as error:
            cause = error
        except BaseException:
            cause = CannotCheck(f"the check itself failed:\n{traceback.format_exc()}")
        outbox.send(_End(cause))
    finally:
        os._exit(1)


def _is_asleep(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[0] == b"S"
    return False
