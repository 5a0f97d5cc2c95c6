"""Run the user's command with the recorder on its path."""

import json
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..errors import CannotCheck
from ..history.attempts import attempts_of
from ..stored.files import write_atomically
from ..trace import layout
from ..trace.reading import TraceReader, read, read_launches
from ..trace.recordings import Launch, Run

BOOT = Path(__file__).parents[1] / "recorder/boot"
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")  # Windows lacks most of them
PASSED_ON = tuple(getattr(signal, name) for name in _SIGNALS if hasattr(signal, name))
OTHER_MACHINES_SECONDS = 30.0  # that a machine which is done waits for the others, before it judges
GROUP_SECONDS = 0.25  # within which a signal to the whole job reaches each of its processes
POLL_SECONDS, STOP_SECONDS = 0.25, 60.0  # a command that is told to stop gets this long to save and leave


def environment(stem: Path, compared: Sequence[Run] = (), **options: Any) -> dict[str, str]:
    """Give the variables that make a Python record into the launch with this path."""
    launches = read_launches(stem.parent, [])
    options |= {"batches": launches[stem.name].batches, "epochs": launches[stem.name].epochs}
    # A stream is compared with a trace of format 1 by the fingerprints of that format.
    known = [*launches.values(), *(launch for run in compared for launch in run.launches.values())]
    options["whole_items"] = any(launch.format == 1 for launch in known)
    return recording_variables(stem, options)


def recording_variables(stem: Path, options: dict[str, Any]) -> dict[str, str]:
    """Give the variables that switch the recorder on, with just these options."""
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")])),
        layout.LAUNCH: str(stem),
        layout.OPTIONS: json.dumps(options).encode().hex(),
    }


def begin(folder: Path, launch: Launch) -> Path:
    """Make the launch's files, and give their path without an ending."""
    if folder.exists() and not folder.is_dir():
        raise CannotCheck(f"--trace needs a folder, and {folder} is a file")
    if folder.exists() and not launch.is_appended:
        _require_unused(folder)
    stem = folder.resolve() / f"launch-{secrets.token_hex(6)}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        stem.with_suffix(".whole").touch(0o600)
        _describe(stem, launch)
    except OSError as error:
        raise CannotCheck(f"the trace cannot be written to {folder}: {error.strerror}") from None
    return stem


def _describe(stem: Path, launch: Launch) -> None:
    usual = os.umask(0o077)
    try:
        write_atomically(stem.with_suffix(".json"), json.dumps(asdict(launch)))
    finally:
        os.umask(usual)


def end(stem: Path, launch: Launch, status: int) -> None:
    with suppress(OSError):  # on a full disk it stays a run that did not end, and its recorders say the rest
        _describe(stem, replace(launch, status=status))


def run(command: list[str], stem: Path, variables: dict[str, str], wants_stop: Callable[[], bool]) -> int:
    """Give the command's status. `wants_stop` is asked now and then while it runs."""
    with _Signals() as signals:
        try:
            child = signals.child = subprocess.Popen(command, env=os.environ | variables, close_fds=False)
        except OSError as error:
            for ending in (".json", ".whole"):
                stem.with_suffix(ending).unlink()
            raise CannotCheck(f"{command[0]} cannot be run: {error.strerror}") from None
        while (status := _waited(child, POLL_SECONDS)) is None:
            if wants_stop():
                return _stop(child)
    return status


def wait_for_other_machines(stem: Path) -> None:
    """Wait for the launches that share this folder.

    A machine that is done first would take the others' ranks for unfinished.
    """

    def running() -> set[str]:
        return {name for name, launch in read_launches(stem.parent, []).items() if launch.status is None}

    attempts = attempts_of(TraceReader(stem.parent, checks_rows=False).read()) if running() else []
    beside = next(
        (attempt.launches for attempt in reversed(attempts) if stem.name in attempt.launches), set()
    )
    deadline = time.monotonic() + OTHER_MACHINES_SECONDS
    while beside & running() and time.monotonic() < deadline:
        time.sleep(0.1)


def _waited(child: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        return child.wait(seconds)
    return None


def _stop(child: "subprocess.Popen[bytes]") -> int:
    """Stop the command. A shell passes no signal on, so the processes that it leaves behind are told too."""
    others = _descendants(child.pid)
    child.terminate()
    if _waited(child, STOP_SECONDS) is None:
        child.kill()
    status = child.wait()
    for pid in others:
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)
    return status


def _descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        for path in Path(f"/proc/{parent}/task").glob("*/children"):
            with suppress(OSError):
                found += map(int, path.read_text().split())
    return found[1:]


class _Signals:
    """This passes on a signal that was sent to `watch` alone.

    A terminal, `timeout` and a scheduler signal every process of the job, and a second signal may cost the
    command its checkpoint. So an idle process stands beside the command: if that got the signal, so did it.
    """

    child: "subprocess.Popen[bytes] | None" = None

    def __enter__(self) -> "_Signals":
        numbers = [number for number in PASSED_ON if signal.getsignal(number) is not signal.SIG_IGN]
        self.bystander = self._bystander()
        self.usual = {number: signal.signal(number, self._pass_on) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self.usual.items():
            signal.signal(number, handler)
        self.bystander.communicate()

    @staticmethod
    def _bystander() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(["/bin/sh", "-c", "ulimit -c 0; read _"], stdin=subprocess.PIPE)

    def _pass_on(self, number: int, _: Any) -> None:
        bystander, deadline = self.bystander, time.monotonic() + GROUP_SECONDS
        while bystander.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        is_shared = bystander.returncode is not None
        if is_shared and bystander is self.bystander:
            self.bystander = self._bystander()
            bystander.communicate()
        with suppress(ProcessLookupError):
            if self.child and (not is_shared or os.getpgid(self.child.pid) != os.getpgrp()):
                os.kill(self.child.pid, number)


def _require_unused(folder: Path) -> None:
    """Refuse a folder that holds another run.

    The other machines of this run may be there already. They cannot all be, and none can have ended.
    """
    launches = read_launches(folder, [])
    if not launches and not any(folder.glob("*.steps")):
        return
    has_ended = any(launch.status is not None for launch in launches.values())
    places = [] if has_ended else [process.placement for process in read(folder).recordings if process.passes]
    if has_ended or any(len({place.rank for place in places}) >= first.world_size for first in places):
        raise CannotCheck(
            f"{folder} holds the trace of another run; give --trace a new folder, "
            "or add --append if this launch goes on with that job"
        )
