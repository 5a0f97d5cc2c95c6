"""Find the folders with pins and saved cases, from whichever folder a run starts."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ..errors import CannotCheck
from ..subjects.declaration import Subject
from ..subjects.identity import source_file

_OWN_PACKAGE = Path(__file__).resolve().parents[1]


def guard_folders(own: Path, subjects: list[Subject]) -> list[Path]:
    """Give `own`, and each folder of its name that lies above the current folder or a subject's file."""
    here = Path.cwd().resolve()
    files = (file for subject in subjects if (file := source_file(subject)))
    starts = [here, *(file.parent for file in files if not file.is_relative_to(_OWN_PACKAGE))]
    above = (folder / own.name for start in dict.fromkeys(starts) for folder in _up_to_the_project(start))
    return list({folder.resolve(): folder for folder in reversed([own, *above])}.values())[::-1]


def json_files(folder: Path) -> list[Path]:
    """List a folder's JSON files. Unlike a glob, this tells an absent folder from an unreadable one."""
    try:
        return sorted(folder / name for name in os.listdir(folder) if name.endswith(".json"))
    except NotADirectoryError:
        return []
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.path.lexists(folder):
            return []
        raise CannotCheck(
            f"{os.path.relpath(folder)} cannot be read, so it guards nothing: {error.strerror}. "
            "Restore it, or remove it"
        ) from None


def _up_to_the_project(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        # What lies in a folder such as /tmp is anybody's.
        if folder != start and (folder.stat().st_mode & stat.S_ISVTX or not os.access(folder, os.R_OK)):
            return
        yield folder
        if (folder / ".git").exists() or _declares_a_project(folder / "pyproject.toml"):
            return


def _declares_a_project(path: Path) -> bool:
    """Say whether this pyproject.toml is a project's own.

    One in a subfolder may only configure another tool.
    """
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return any(table in text for table in ("[project]", "[build-system]", "[tool.samplercheck"))
