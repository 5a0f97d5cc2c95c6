"""Build the loader in a rank's own process, and read its passes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..probe.journal import Journal
from ..probe.protocols import reached
from ..probe.setup import Setup
from ..runtime.launchers import export_rank
from ..runtime.passes import length_of
from ..runtime.processes import join_real_group
from .pipeline import Layout, Pipeline
from .rows.reads import Read, Writer

if TYPE_CHECKING:
    from ..recorder.loops import Fetch, LoopRecorder

ROWS_A_REPORT = 256  # between two reports of progress
TIMEOUTS_TO_START = 5  # more, for building a loader and for its first batch, which may list or fill much
SAMPLERS = (".sampler", ".batch_sampler", ".batch_sampler.sampler")


class Dry(NamedTuple):
    """A dry pass loads only its first rows, and then runs the sampler on for its indices."""

    most_loaded: int
    first_epoch: int = 0
    extent: int | None = None  # they must choose from a dataset of this length


class Reader:
    def __init__(
        self,
        pipeline: Pipeline,
        layout: Layout,
        rank: int,
        folder: Path,
        journal: Journal,
        report: Callable[[int], None],
        recorder: "LoopRecorder",
        dry: Dry | None = None,
    ) -> None:
        """`report` is told of the rows that were read, now and then."""
        self.pipeline, self.layout, self.rank, self.journal = pipeline, layout, rank, journal
        self.folder, self.report, self._numbers = folder, report, count()
        self.names = Setup(pipeline.binding, journal, real_workers=True).names | asdict(layout)
        self.names |= {repr(value): value.value for value in pipeline.loaded}
        self.names |= {"rank": rank, "epoch": 0}
        self.recorder, self.dry = recorder, dry
        self._batches: Iterator[Any] = iter(())
        self._began = 0
        self._codes = [compile(column.source, "<recorded>", "eval") for column in pipeline.columns]
        if pipeline.asks_for_rank or pipeline.binding.learned.environment:
            export_rank(rank, layout.world_size)
        if pipeline.joins_group:
            join_real_group(rank, layout.world_size, str(folder))

    @property
    def loader(self) -> Any:
        return self.names["loader"]

    def run(self, *lines: str) -> None:
        self.journal.expect_progress(TIMEOUTS_TO_START * self.journal.timeout)
        exec(compile("\n".join(lines), "<recorded>", "exec"), self.names)

    def start(self, epoch: int = 0) -> None:
        self._close()
        self.names["epoch"] = epoch
        self.run(*self.pipeline.starting())

    def begin(self, epoch: int) -> None:
        self.names["epoch"] = epoch
        self.run(*self.pipeline.beginning(self.loader))

    def _close(self) -> None:
        """Drop the last pass's iterator, which ends its workers."""
        self.names.pop("batches", None)
        self._batches = iter(())

    def open(self) -> None:
        def make_iterator() -> Any:
            self.run("batches = iter(loader)")
            return self.names["batches"]

        self._close()
        self.names["length"], self._began = length_of(self.loader), self.recorder.position()
        self._batches = self.recorder.begin(self.loader, make_iterator, self.pipeline.is_followed)

    def items(self) -> Iterator[Any]:
        """Yield the items of the open pass, with a new timeout for each step."""
        self.journal.expect_progress(TIMEOUTS_TO_START * self.journal.timeout)
        while (item := next(self._batches, self)) is not self:
            yield item
            self.journal.expect_progress()

    def epoch(self, epoch: int, most_rows: int, with_names: bool = False) -> Read:
        self.begin(epoch)
        self.open()
        return self.rest(most_rows, with_names=with_names)

    def rest(
        self, most_rows: int, after_step: Callable[[int], None] = lambda _: None, with_names: bool = False
    ) -> Read:
        """Read the rest of the open pass. It is cut once it has gone beyond `most_rows`."""
        stem, lines = self.folder / f"{self.rank}-{next(self._numbers)}", self.pipeline.beginning(self.loader)
        epoch, length = self.names["epoch"], self.names["length"]
        read = Read(stem, self.rank, epoch, self.layout.num_workers, length, lines, _drops(self.loader))
        read.is_of_a_loader = bool(self.recorder.follower)
        with ExitStack() as stack:
            writer, reported = Writer(read, self.pipeline.columns, stack, with_names), 0
            of_indices: Writer | None = None
            for item in self.items():
                writer.add(self._values(item), fetch := self.recorder.fetch_of(item))
                # A collate function may flatten or stack its rows, so that a batch counts as one.
                if fetch and read.steps == read.n_rows == 1 < len(fetch.indices):
                    of_indices = Writer(
                        replace(_for_indices(read), steps=0, n_rows=0, extent=None), [], stack
                    )
                if of_indices:
                    of_indices.add_indices(fetch)
                after_step(read.steps)
                if read.n_rows >= reported + ROWS_A_REPORT:
                    self.report(read.n_rows - reported)
                    reported = read.n_rows
                if max(read.n_rows, read.steps) > most_rows or self._goes_on_dry(read):
                    read.ending = "cut"
                    break
            writer.finish()
        self.report(read.n_rows - reported)
        if of_indices and of_indices.read.extent and read.ending == "finished":
            read.indexed = of_indices.read
        elif read.ending == "cut" and self._goes_on_dry(read):
            read.indexed = self._indices_to_the_end(read)
        read.entries = self._began, self.recorder.position()
        return read

    def _goes_on_dry(self, read: Read) -> bool:
        if not (self.dry and self.recorder.follower and read.extent):
            return False
        most_loaded, first_epoch, extent = self.dry
        return read.n_rows > most_loaded and read.epoch >= first_epoch and extent in (None, read.extent)

    def _indices_to_the_end(self, read: Read) -> Read | None:
        """Give the whole pass as indices, or None where the sampler has no end."""
        whole = _for_indices(read)
        with ExitStack() as stack:
            writer = Writer(whole, [], stack)
            for part, file in writer.files.items():
                file.write(read.path(part).read_bytes())

            def take(fetch: "Fetch | None") -> None:
                writer.add_indices(fetch)
                self.journal.expect_progress()

            has_ended = self.recorder.draw_the_rest(self.names["batches"], take)
        return whole if has_ended and whole.extent else None

    def _values(self, item: Any) -> list[Any]:
        self.names["batch"], values = item, list[Any]()
        for code in self._codes:
            try:
                values.append(eval(code, self.names))
            except (LookupError, AttributeError, TypeError, ValueError):  # it is unlike the first items
                values.append(None)
        return values


def _for_indices(read: Read) -> Read:
    return replace(read, stem=read.stem.with_name(f"{read.stem.name}-whole"), ending="finished")


def _drops(loader: Any) -> bool | None:
    if any(getattr(reached(loader, way), "drop_last", None) is True for way in ("", *SAMPLERS, ".dataset")):
        return True
    return (
        False
        if isinstance(getattr(loader, "batch_size", None), int) and hasattr(loader, "drop_last")
        else None
    )
