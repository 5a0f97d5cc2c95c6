"""samplercheck and the user's command talk through a private folder, which holds no call's arguments."""

import os
import pickle
from argparse import Namespace
from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256
from pathlib import Path
from time import time_ns
from typing import Any

from ..subjects.calls import FactoryId

VARIABLE = "SAMPLERCHECK_CALLS"  # names the folder, in the command's environment


@dataclass(frozen=True)
class Request:
    """This tells the user's command which calls to stop at, and what to do with them."""

    arguments: Namespace  # of the samplercheck command
    home: str  # the folder that it was started in
    wanted: frozenset[FactoryId]
    project: str | None  # with no target, the folder whose own samplers are wanted too
    most_calls: int  # of one class
    for_call: str  # names the function that is run on each, so that the command need not import it


class CallStatus(IntEnum):
    """This says how far the check of one call got. It is also the exit status of its fork."""

    CHECKED = 0
    UNSUITABLE = 3  # it could not be checked from this call, and another may do
    ALWAYS_CRASHES = 4  # which is a finding, unless the command goes on to prepare the sampler


@dataclass(frozen=True)
class CallResult:
    """This is the result of checking one call."""

    identity: FactoryId
    result: Any  # what `search_call` or its like returned, or an exception
    is_suitable: bool = True
    call: str = ""  # names the call, whose later answer replaces an earlier one


@dataclass(frozen=True)
class Exchange:
    folder: Path

    def ask(self, request: Request) -> None:
        (self.folder / "request").write_bytes(pickle.dumps(request))

    def request(self) -> Request:
        request: Request = pickle.loads((self.folder / "request").read_bytes())
        return request

    def claim(self, identity: FactoryId, shape: object, most: int) -> tuple[Path, int] | None:
        """Claim the right to check a call, and return the claim's file and the call's number.

        Only one process gets it for calls of one shape, and only for the first `most` shapes of a class.
        """
        taken = list(self.folder.glob(f"{_digest(identity)}-*.claim"))
        if (path := self.folder / f"{_digest(identity)}-{_digest(shape)}.claim") in taken:
            return None
        try:
            (path if len(taken) < most else path.with_suffix(".left")).touch(exist_ok=False)
        except FileExistsError:
            return None
        return (path, len(taken) + 1) if len(taken) < most else None

    def n_left_out(self, identity: FactoryId) -> int:
        return len(list(self.folder.glob(f"{_digest(identity)}-*.left")))

    def answer(self, answer: CallResult) -> None:
        path = self.folder / f"{time_ns()}-{os.getpid()}"
        path.write_bytes(pickle.dumps(answer))
        path.rename(path.with_suffix(".answer"))

    def answers(self) -> list[CallResult]:
        answers = (pickle.loads(path.read_bytes()) for path in sorted(self.folder.glob("*.answer")))
        return list({(answer.identity, answer.call): answer for answer in answers}.values())


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]
