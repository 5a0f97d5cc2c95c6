"""Running a layout: every rank in a process of its own, as in training."""

import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from ...config.settings import Settings
from ...errors import CannotCheck, described
from ...runtime.refusals import is_refusal
from ...search.messages import Stall
from ...search.pool import Job, Pool, Send
from ..probe.journal import Journal
from ..probe.record import Crash, Mistake
from .pipeline import Layout, Pipeline
from .reading import Reader

T = TypeVar("T")


@dataclass
class Failed(Exception):
    """A rank did not reach its end."""

    message: str
    kind: str = "crash"  # or "refusal", or the kind of a stall
    frames: tuple[str, ...] = ()
    rank: int = 0
    epoch: int = 0
    beginning: tuple[str, ...] = ()

    def __reduce__(self) -> Any:
        return Failed, tuple(vars(self).values())


@dataclass(frozen=True)
class _Result(Generic[T]):
    value: T


def failure_of(error: BaseException) -> Failed:
    frames = Crash(error, []).frames
    is_own = isinstance(error, ValueError | NotImplementedError | AssertionError) and is_refusal(error)
    shown = tuple(each.rstrip() for each in traceback.format_list(frames[-8:]))
    return Failed(described(error), "refusal" if is_own else "crash", shown)


class Runs:
    def __init__(self, settings: Settings, journal: Journal, on_rows: Callable[[int], None]) -> None:
        self.settings, self.journal, self.on_rows = settings, journal, on_rows

    def of(
        self, pipeline: Pipeline, layout: Layout, work: Callable[[Reader], T], nudged: str = ""
    ) -> list[T]:
        """What `work` gives on each rank. Raises Failed."""
        # The pool that this process runs in removes its folder.
        folder, results, failures = Path(tempfile.mkdtemp()), dict[int, T](), list[Exception]()

        def serve(rank: int, journal: Journal, send: Send) -> None:
            reader = Reader(pipeline, layout, rank, folder, journal, send, nudged)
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
                    failures.append(message)
                case _:
                    self.on_rows(message)

        def end(rank: int, ending: Stall | CannotCheck | None) -> None:
            if ending:
                failures.append(
                    Failed(ending.message, ending.kind, rank=rank) if isinstance(ending, Stall) else ending
                )

        def tick() -> None:
            self.journal.rest()
            if failures:
                raise failures[0]

        # Ranks that form a group wait for each other.
        jobs = max(self.settings.jobs, layout.world_size if pipeline.joins_group else 1)
        pool = Pool(replace(self.settings, jobs=jobs))
        for rank in range(layout.world_size):
            pool.queue.append(Job(partial(serve, rank), partial(receive, rank), partial(end, rank)))
        pool.run(tick)
        return [results[rank] for rank in range(layout.world_size)]
