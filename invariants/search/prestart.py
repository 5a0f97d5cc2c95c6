"""`cross-process` needs another interpreter. It can import torch while this one does, on an idle core."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..runtime.processes import INTERPRETERS, OTHER_HASH_SEED, send_to_interpreter, start_interpreter

HELPERS = f"{__package__.rpartition('.')[0]}.probe.namespace"
_waiting: list[subprocess.Popen[bytes]] = []


class _Watcher:
    """This import finder finds no module, but starts the other interpreter when torch is imported."""

    process: Any = None
    pid = os.getpid()

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "torch" and not self.process and os.getpid() == self.pid:
            self.process = start_interpreter(0, stderr=subprocess.DEVNULL)
            send_to_interpreter(
                self.process, f"import gc; gc.set_threshold(100_000); import torch, {HELPERS}"
            )
            _waiting.append(self.process)


@contextmanager
def following_imports(is_wanted: bool) -> Iterator[None]:
    watcher: Any = _Watcher()
    sys.meta_path[:0] = [watcher] if is_wanted else []
    try:
        yield
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not watcher]
        _waiting.clear()
        if watcher.process:
            watcher.process.kill()


def claim() -> subprocess.Popen[bytes] | None:
    """Take the interpreter that was started early, for the one job that is to use it."""
    return _waiting.pop() if _waiting else None


def adopt(process: Any) -> None:
    """Move that interpreter into this worker's process group, so that the two end together."""
    try:
        pickle.load(process.stdout)  # its answer to the import
        pickle.load(send_to_interpreter(process, f"import os; os.setpgid(0, {os.getpgrp()})"))
    except (EOFError, OSError):  # it has ended with an earlier worker
        return
    INTERPRETERS[OTHER_HASH_SEED, 0] = process
