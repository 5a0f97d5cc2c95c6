"""Running the user's command with the recorder on its path, into a folder that no other run has used."""

import json
import os
import secrets
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import CannotCheck
from ...stored.files import write_atomically
from . import layout
from .reading import read, read_launches

BOOT = Path(__file__).with_name("boot")
PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


def launch(command: list[str], folder: Path, batches: int | None, epochs: int | None) -> None:
    _require_unused(folder)
    stem = folder.resolve() / f"launch-{secrets.token_hex(6)}"
    facts = {"format": layout.FORMAT, "batches": batches, "epochs": epochs, "status": None}
    try:
        write_atomically(stem.with_suffix(".json"), json.dumps(facts))
        stem.with_suffix(".whole").touch()
    except OSError as error:
        raise CannotCheck(f"the trace cannot be written to {folder}: {error.strerror}") from None
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")])),
        layout.LAUNCH: str(stem),
        layout.BATCHES: str(batches or 0),
        layout.EPOCHS: str(epochs or 0),
    }
    try:
        status = _run(command, os.environ | variables)
    except OSError as error:
        for ending in (".json", ".whole"):
            stem.with_suffix(ending).unlink()
        raise CannotCheck(f"{command[0]} cannot be run: {error.strerror}") from None
    with suppress(OSError):  # on a full disk it stays a run that did not end, and its recorders say the rest
        write_atomically(stem.with_suffix(".json"), json.dumps(facts | {"status": status}))


def _require_unused(folder: Path) -> None:
    """The other machines of this run may be there already. They cannot all be, and none can have ended."""
    if folder.exists() and not folder.is_dir():
        raise CannotCheck(f"--trace needs a folder, and {folder} is a file")
    launches = read_launches(folder) if folder.exists() else {}
    if not launches and not any(folder.glob("*.steps")):
        return
    has_ended = any(each.get("status") is not None for each in launches.values())
    places = [] if has_ended else [each.placement for each in read(folder).recordings if each.passes]
    if has_ended or any(len({each.rank for each in places}) >= one.world_size for one in places):
        raise CannotCheck(f"{folder} holds the trace of another run; give --trace a new folder")


def _run(command: list[str], variables: dict[str, str]) -> int:
    child = subprocess.Popen(command, env=variables, close_fds=False)

    def pass_on(number: int, _: Any) -> None:
        # A terminal has sent its own keys' signals to the command already.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_foreground():
            child.send_signal(number)

    usual = {each: signal.signal(each, pass_on) for each in PASSED_ON}
    try:
        return child.wait()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    for stream in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
