"""Find the user's own line that a feed is named after."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from glob import escape, glob
from types import FrameType
from typing import Any, NamedTuple

from ..trace.fingerprints import digest
from ..trace.plain import attributes, library_of
from .options import ROOT

# The first of these that is on the stack drives the loop.
FRAMEWORKS = {
    "transformers": "transformers",
    "lightning": "lightning",
    "pytorch_lightning": "lightning",
    "lightning_fabric": "lightning",
    "accelerate": "accelerate",
}
_LIBRARIES = {"torch", "torchdata", "lightning_utilities", "samplercheck", "_samplercheck", *FRAMEWORKS}
_STANDARD = sysconfig.get_path("stdlib")
MOST_CALLERS = 4


class CallPlace(NamedTuple):
    line: str  # as file:number
    callers: int  # a fingerprint of the user's lines that led there, since one function may build all loaders
    is_users: bool  # the user's line itself built the loader, and no library did so on its behalf


def frames() -> Iterator[tuple[str, FrameType]]:
    """Give the frames of this thread that are not the recorder's, innermost first, each with its package."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "_samplercheck":
            yield package, frame
        frame = frame.f_back


def _is_users(package: str, frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file or _is_installed(package)
    return not (package in _LIBRARIES or is_installed or file.startswith((_STANDARD, "<frozen")))


@cache
def _is_installed(package: str) -> bool:
    """Say whether a package is a library.

    pip may have put it into any folder, beside the metadata of what it installed there.
    """
    file = attributes(sys.modules.get(package)).get("__file__")
    if type(file) is not str or os.path.basename(file) != "__init__.py":
        return False
    folder = os.path.dirname(os.path.dirname(os.path.realpath(file)))
    return folder != ROOT and bool(glob(f"{escape(folder)}/*.dist-info"))


def shown_path(path: str) -> str:
    """Give a path from the project's root, or only the name of a file that lies elsewhere."""
    path = os.path.realpath(path)
    return os.path.relpath(path, ROOT) if path.startswith(os.path.join(ROOT, "")) else os.path.basename(path)


def site() -> CallPlace:
    # Lightning wraps the constructor of every loader.
    found = [
        (package, frame)
        for package, frame in frames()
        if package not in ("torch", "torchdata")
        and not (package in FRAMEWORKS and frame.f_code.co_name == "wrapper")
    ]
    own = [frame for package, frame in found if _is_users(package, frame)]
    own = own or [frame for package, frame in found if package not in _LIBRARIES][:1] or [sys._getframe()]
    lines = [f"{shown_path(frame.f_code.co_filename)}:{frame.f_lineno}" for frame in own[:MOST_CALLERS]]
    return CallPlace(lines[0], digest(" ".join(lines).encode()), bool(found) and found[0][1] is own[0])


def is_frameworks(value: Any) -> bool:
    return library_of(value) in FRAMEWORKS


def framework() -> str:
    packages = {package for package, _ in frames()}
    state = attributes(sys.modules.get("accelerate.state")).get("AcceleratorState", object)
    if vars(state).get("_shared_state"):
        packages.add("accelerate")  # there is an Accelerator, though it may not have prepared this loader
    return next((name for package, name in FRAMEWORKS.items() if package in packages), "torch")
