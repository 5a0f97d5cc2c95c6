"""Run a layout of a real pipeline, with the recorder on in each rank."""

import math
import re
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..config.settings import Settings
from ..errors import CannotCheck, described
from ..probe.journal import Journal
from ..probe.record import Crash, Mistake
from ..runtime.refusals import is_refusal
from ..search.pool import Send
from .launching import RankFailed, run_ranks
from .pipeline import Layout, Pipeline
from .reading import Dry, Reader
from .recording import load_recorder, start_recorder

T = TypeVar("T")
_NEEDS_GROUP = re.compile(
    r"(?i)process.group|distributed.*initiali[sz]|KeyError: '((LOCAL_)?RANK|WORLD_SIZE)'"
)


@dataclass
class Failed(Exception):
    """A rank did not reach its end."""

    message: str
    kind: str = "crash"  # or "refusal", "violation", or the kind of a stall
    frames: tuple[str, ...] = ()
    signature: str = ""  # tells one failure from another
    needs_group: bool = False  # the error is one that a process group would prevent
    rank: int = 0
    epoch: int = 0
    beginning: tuple[str, ...] = ()

    def __reduce__(self) -> Any:
        return Failed, tuple(vars(self).values())


@dataclass(frozen=True)
class _Result(Generic[T]):
    value: T


def failure_of(error: BaseException) -> Failed:
    is_own = isinstance(error, ValueError | NotImplementedError | AssertionError) and is_refusal(error)
    text, kind = described(error), "refusal" if is_own else "crash"
    return Failed(
        text, kind, Crash(error, []).shown_frames, re.sub(r"\d+", "", text), bool(_NEEDS_GROUP.search(text))
    )


class Runs:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self.settings, self.journal = settings, journal
        self.on_rows: Callable[[int], None] = lambda _: None  # is told of the rows that were read

    def of(
        self, pipeline: Pipeline, layout: Layout, work: Callable[[Reader], T], dry: Dry | None = None
    ) -> list[T]:
        """Give what `work` returns on each rank, or raise Failed."""
        # The pool that this process runs in removes its folder.
        folder, results = Path(tempfile.mkdtemp()), dict[int, T]()
        recorder = load_recorder(Path(tempfile.gettempdir()))  # here, so that no rank imports it again

        def serve(rank: int, journal: Journal, send: Send) -> None:
            own = start_recorder(recorder, folder, rank)
            reader = Reader(pipeline, layout, rank, folder, journal, send, own, dry)
            try:
                send(_Result(work(reader)))
            except Mistake as mistake:
                raise CannotCheck(str(mistake)) from None
            except (CannotCheck, MemoryError):
                raise
            except (Exception, SystemExit) as error:
                if not Crash(error, []).frames and "<recorded>" not in traceback.format_exc():
                    raise  # it is none of the pipeline's doing
                lines = pipeline.beginning(reader.names["loader"]) if "loader" in reader.names else []
                send(
                    replace(failure_of(error), rank=rank, epoch=reader.names["epoch"], beginning=tuple(lines))
                )

        def receive(rank: int, message: Any) -> None:
            match message:
                case _Result(value):
                    results[rank] = value
                case Failed():
                    raise message
                case _:
                    self.on_rows(message)

        try:
            run_ranks(
                layout.world_size, self.settings, serve, receive, self.journal.rest, pipeline.joins_group
            )
        except RankFailed as stalled:
            stall = stalled.cause
            raise Failed(stall.message, stall.kind, signature=stall.kind, rank=stalled.rank) from None
        finally:
            self.journal.expect_progress(math.inf)  # judging runs none of the user's code, and may take long
        return [results[rank] for rank in range(layout.world_size)]
