"""The user's own line that a feed is named after."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from ....trace.fingerprints import digest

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
_START = os.getcwd()


class Site(NamedTuple):
    line: str  # as file:number
    callers: int  # a fingerprint of the user's lines that led there, since one function may build all loaders
    is_users: bool  # the user's line itself built the loader, and no library did so on its behalf


def _frames() -> Iterator[tuple[str, FrameType]]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "_samplercheck":
            yield package, frame
        frame = frame.f_back


def _is_users(package: str, frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (package in _LIBRARIES or is_installed or file.startswith((_STANDARD, "<frozen")))


def _line(frame: FrameType) -> str:
    file = os.path.abspath(frame.f_code.co_filename)
    shown = os.path.relpath(file, _START) if file.startswith(_START + os.sep) else os.path.basename(file)
    return f"{shown}:{frame.f_lineno}"


def site() -> Site:
    # Lightning wraps the constructor of every loader.
    frames = [
        (package, frame)
        for package, frame in _frames()
        if package not in ("torch", "torchdata") and not (package in FRAMEWORKS and _is_wrapper(frame))
    ]
    own = [frame for package, frame in frames if _is_users(package, frame)]
    own = own or [frame for package, frame in frames if package not in _LIBRARIES][:1]
    own = own or [sys._getframe()]
    lines = [_line(each) for each in own[:4]]
    return Site(lines[0], digest(" ".join(lines).encode()), bool(frames) and frames[0][1] is own[0])


def _is_wrapper(frame: FrameType) -> bool:
    return frame.f_code.co_name == "wrapper"


def framework() -> str:
    packages = {package for package, _ in _frames()}
    if vars(getattr(sys.modules.get("accelerate.state"), "AcceleratorState", object)).get("_shared_state"):
        packages.add("accelerate")  # there is an Accelerator, though it may not have prepared this loader
    return next((name for package, name in FRAMEWORKS.items() if package in packages), "torch")


def is_cycled() -> bool:
    """Whether the code that asks for an iterator may hand it to itertools.cycle, which has no frame."""
    caller = next(frame for package, frame in _frames() if package not in _LIBRARIES or not frame.f_back)
    return "cycle" in caller.f_code.co_names
