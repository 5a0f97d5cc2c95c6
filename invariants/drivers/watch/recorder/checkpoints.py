"""Files that are saved and loaded. A resumed run's checkpoint is placed by its fingerprint.

Any file may be a checkpoint, whatever wrote it, so all that are written after training began are noted.
"""

import os
import stat
import sys
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from ....trace.fingerprints import digest
from .process import LAUNCH, current, fetching, guarded

EDGE = 32768  # bytes that are read at each end of a file. That of torch.save ends in the CRCs of its parts.
MOST_READS, MOST_UNFINISHED = 64, 32
_NO_CHECKPOINTS = (".py", ".pyc", ".so", ".log", ".png", ".jpg", ".jpeg", ".lock")
_NO_FOLDERS = ("/proc/", "/sys/", "/dev/", os.path.dirname(LAUNCH) + os.sep)

_reads: deque[str] = deque(maxlen=MOST_READS)  # before the first backward pass
unfinished: dict[str, int] = {}  # files that may still be open, each with the number of its event
_thread = threading.local()


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        _opened(*arguments)
    elif event == "os.rename":
        _renamed(*arguments[:2])


def _path(file: Any) -> str | None:
    name = file if isinstance(file, str | bytes | os.PathLike) else getattr(file, "name", None)
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    with suppress(OSError):  # the current folder may be gone
        path = os.path.abspath(os.fsdecode(name))
        is_other = path.endswith(_NO_CHECKPOINTS) or path.startswith(_NO_FOLDERS) or "__pycache__" in path
        return None if is_other else path
    return None


def _content(path: str) -> int | None:
    _thread.is_reading = True
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return None
        with open(path, "rb", buffering=0) as file:
            start = file.read(EDGE)
            file.seek(max(len(start), status.st_size - EDGE))
            return digest(b"%d" % status.st_size + start + file.read(EDGE))
    except (OSError, ValueError):
        return None
    finally:
        _thread.is_reading = False


def _name(path: str) -> int:
    return digest(os.fsencode(path))


@guarded
def _opened(file: Any, _: Any, flags: int) -> None:
    is_written, has_trained = bool(flags & (os.O_WRONLY | os.O_RDWR)), bool(current().backwards)
    if is_written != has_trained or flags & os.O_APPEND or getattr(_thread, "is_reading", False):
        return
    if path := _path(file):
        if is_written:
            saving(path)
        elif not _is_reading_rows():
            _reads.append(path)


def _is_reading_rows() -> bool:
    in_worker = sys.modules["torch"].utils.data.get_worker_info() is not None
    return in_worker or getattr(fetching, "is_busy", False)


@guarded
def saving(file: Any) -> None:
    process = current()
    if not process.backwards or not (path := _path(file)):
        return
    process.flush()
    if len(unfinished) >= MOST_UNFINISHED or path in unfinished:
        settle()
    unfinished[path] = number = int.from_bytes(os.urandom(6), "little")
    # A thread of its own may write a state that was taken many steps ago.
    is_late = threading.get_ident() != process.thread_of_backward
    process.event("save", number=number, name=_name(path), at=process.tick_of_backward, is_late=is_late)


@guarded
def _renamed(old: Any, new: Any) -> None:
    if unfinished and (source := _path(old)) and (target := _path(new)):
        for path in [each for each in unfinished if each == source or each.startswith(source + os.sep)]:
            moved = target + path.removeprefix(source)
            current().event("saved", number=unfinished[path], name=_name(moved), content=_content(path))
            unfinished[moved] = unfinished.pop(path)


@guarded
def settle(are_closed: bool = False) -> None:
    """Fingerprints the files that were written. They are looked at again, until training has gone on."""
    for path, number in list(unfinished.items()):
        current().event("saved", number=number, name=_name(path), content=_content(path))
    if are_closed or len(unfinished) >= MOST_UNFINISHED:
        unfinished.clear()


@guarded
def loading(file: Any) -> None:
    if not current().backwards and not _is_reading_rows() and (path := _path(file)):
        _note_load(path, by_torch=True)


@guarded
def note_reads() -> None:
    while _reads:
        if (path := _reads.popleft()) not in _reads and "site-packages" not in path:
            _note_load(path, by_torch=False)


def _note_load(path: str, by_torch: bool) -> None:
    if content := _content(path):
        current().event("load", name=_name(path), content=content, by_torch=by_torch)
