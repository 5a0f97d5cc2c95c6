"""Write a file so that it is either whole or absent, and tell users how to delete one."""

import os
import shlex
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # a device or a pipe must not be replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def removal(*paths: Path) -> str:
    """Give the command that deletes these files."""
    return shlex.join(["rm", *map(os.path.relpath, paths)])
