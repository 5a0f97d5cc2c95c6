"""Note the files that are saved and loaded, which place a resumed run's checkpoint in the run before.

Any file may be a checkpoint, whatever wrote it, so all that are written after training began are noted.
"""

import os
import stat
import sys
import threading
from contextlib import suppress
from typing import Any

from ..trace.fingerprints import digest
from ..trace.plain import attributes, is_a, library_of
from . import sites
from .guards import after, around, guarded, thread, uncompiled
from .options import LAUNCH, MOST_BATCHES
from .process import at_exit, at_fork, current

EDGE_BYTES = 32768  # So much is read at each end of a file. That of torch.save ends in the CRCs of its parts.
MOST_READS, MOST_UNFINISHED, MOST_WRITTEN = 256, 32, 1024
_NO_CHECKPOINTS = (".py", ".pyc", ".so", ".log", ".png", ".jpg", ".jpeg", ".lock")
_NO_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", os.path.dirname(LAUNCH) + os.sep)
_WRITES = os.O_WRONLY | os.O_RDWR


class _Checkpoints:
    def __init__(self) -> None:
        self.reads: dict[str, None] = {}  # before training began, and not yet noted
        self.unfinished: dict[str, int] = {}  # files that may still be open, each with its event's number
        self.written: dict[str, None] = {}  # by a dry run
        self.trainer = 0  # the thread that trains
        self.is_reading = False


_state = _Checkpoints()
at_fork.append(_state.__init__)  # type: ignore[misc]


def hook_torch(torch: Any) -> None:
    def load(original: Any, /, *arguments: Any, **options: Any) -> Any:
        _loading(options.get("f", arguments[0] if arguments else None))
        return original(*arguments, **options)

    after(torch, "save", lambda *given, **options: _saved(options.get("f", [*given, None][1])))
    around(torch, "load", load)
    # pickle finds a function by its module and name, and must find the same one.
    torch.serialization.save, torch.serialization.load = torch.save, torch.load
    sys.addaudithook(_audit)
    at_exit.append(_finish)


def hook_safetensors(module: Any) -> None:
    """Note the files of safetensors, which opens them in Rust and so raises no audit event."""
    after(module, "save_file", lambda *given, **options: _saved(options.get("filename", [*given, None][1])))
    after(module, "load_file", lambda *given, **options: _loading(options.get("filename", [*given, None][0])))


@uncompiled
def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        if not _state.is_reading and (arguments[2] & _WRITES or not current().has_trained):
            _opened(arguments[0], arguments[2])
    elif event == "os.rename" and (_state.unfinished or _state.written):
        _renamed(*arguments[:2])


def _path(file: Any) -> str | None:
    if library_of(file) in ("_io", "tempfile"):
        file = getattr(file, "name", None)
    elif library_of(file) == "fsspec":
        file = attributes(file).get("path")
    if not is_a(file, str | bytes) and library_of(file) != "pathlib":
        return None
    with suppress(OSError):  # the current folder may be gone
        path = os.path.abspath(os.fsdecode(file))
        is_other = path.startswith(_NO_FOLDERS) or "__pycache__" in path or "site-packages" in path
        return None if is_other else path
    return None


def _content(path: str) -> int | None:
    _state.is_reading = True
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return None
        with open(path, "rb", buffering=0) as file:
            start = file.read(EDGE_BYTES)
            file.seek(max(len(start), status.st_size - EDGE_BYTES))
            return digest(b"%d" % status.st_size + start + file.read(EDGE_BYTES))
    except (OSError, ValueError):
        return None
    finally:
        _state.is_reading = False


def _name(path: str) -> int:
    return digest(os.fsencode(path))


def _is_reading_rows() -> bool:
    return thread.is_fetching or sys.modules["torch"].utils.data.get_worker_info() is not None


@guarded
def _opened(file: Any, flags: int) -> None:
    if not (path := _path(file)):
        return
    if flags & _WRITES:
        _note_written(path)
        if not flags & os.O_APPEND and not path.endswith(_NO_CHECKPOINTS):
            _saving(path, is_state=False)
    elif not _is_reading_rows() and not path.endswith(_NO_CHECKPOINTS):
        if len(_state.reads) >= MOST_READS:
            del _state.reads[next(iter(_state.reads))]
        _state.reads[path] = None


def _note_written(path: str) -> None:
    if MOST_BATCHES and len(_state.written) < MOST_WRITTEN:
        _state.written[path] = None


def _saved(file: Any) -> None:
    """Note that a library saved a state.

    With no path, it went to a buffer, and the file that follows is seen.
    """
    if path := _path(file):
        _note_written(path)
        _saving(path, is_state=True)
        _settle()
    elif current().has_trained:
        current().describe("has saved")


def _saving(path: str, is_state: bool) -> None:
    process = current()
    if not process.has_trained or _is_reading_rows():
        return
    process.write_block()
    if len(_state.unfinished) >= MOST_UNFINISHED or path in _state.unfinished:
        _settle()
    _state.unfinished[path] = number = int.from_bytes(os.urandom(6), "little")
    # A thread of its own may write a state that was taken many steps ago.
    is_late = threading.get_ident() != _state.trainer
    process.event("save", number=number, name=_name(path), is_late=is_late, is_state=is_state)


@guarded
def _renamed(old: Any, new: Any) -> None:
    if not (source := _path(old)) or not (target := _path(new)):
        return
    for path in [
        path for path in {**_state.unfinished, **_state.written} if f"{path}/".startswith(f"{source}/")
    ]:
        moved = target + path.removeprefix(source)
        _note_written(moved)
        if path in _state.unfinished:
            current().event(
                "saved", number=_state.unfinished[path], name=_name(moved), content=_content(path)
            )
            _state.unfinished[moved] = _state.unfinished.pop(path)


def _settle(are_closed: bool = False) -> None:
    """Fingerprint the files that were written. They are looked at again, until training has gone on."""
    for path, number in list(_state.unfinished.items()):
        current().event("saved", number=number, name=_name(path), content=_content(path))
    if are_closed or len(_state.unfinished) >= MOST_UNFINISHED:
        _state.unfinished.clear()


def note_training() -> None:
    _state.trainer = threading.get_ident()
    if _state.reads:
        note_reads()
    if _state.unfinished:
        _settle(are_closed=True)


@guarded
def _loading(file: Any) -> None:
    if not current().has_trained and not _is_reading_rows():
        current().describe("has loaded")
        if path := _path(file):
            _note_load(path, is_state=True)


def note_reads() -> None:
    reads, _state.reads = _state.reads, {}
    for path in reads:
        _note_load(path, is_state=False)


def _note_load(path: str, is_state: bool) -> None:
    if content := _content(path):
        current().event("load", name=_name(path), content=content, is_state=is_state)


@guarded
def _finish() -> None:
    note_reads()
    _settle()
    if kept := [sites.shown_path(path) for path in _state.written if os.path.isfile(path)]:
        current().event("wrote", files=kept)
