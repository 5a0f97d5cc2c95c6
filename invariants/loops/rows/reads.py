"""Keep a pass over real data in files, as one fingerprint for each row of each column."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...trace.model import Ending, Numbers
from .columns import Column

if TYPE_CHECKING:
    from ...recorder.loops import Fetch

INDEX = -1  # in place of a column's number
NAME_BYTES = 64  # of the text by which a finding names a row
LARGEST_TOKEN = 2**22  # above any vocabulary; a larger number is counted by its remainder


@dataclass
class Read:
    """This describes one pass that was read. Whatever grows with its rows is in files."""

    stem: Path
    rank: int
    epoch: int
    n_workers: int
    length: int | None
    beginning: list[str]  # the lines that began its epoch
    drops: bool | None  # what drop_last says, where the loader makes the batches or some part drops
    is_of_a_loader: bool = False  # the loop read a DataLoader's own iterator
    steps: int = 0
    n_rows: int = 0
    ending: Ending = "finished"
    extent: int | None = None  # the length of the dataset that its indices are of; 0 where it has none
    entries: tuple[int, int] = (0, 0)  # of the recording, at which it began and ended
    # The whole pass as indices alone, if it was dry or its batches show no rows.
    indexed: "Read | None" = None

    @property
    def whole(self) -> "Read":
        return self.indexed or self

    def path(self, part: object) -> Path:
        return self.stem.with_suffix(f".{part}")

    def column(self, number: int) -> Any:
        return np.fromfile(self.path(number), np.uint64)

    def sizes(self) -> Numbers:
        return np.fromfile(self.path("sizes"), np.int32)

    def tokens(self, number: int) -> Numbers:
        """Give how often each token came in this column."""
        return np.fromfile(self.path(f"tokens{number}"), np.int64)

    def name(self, number: int, position: int) -> str:
        with self.path(f"names{number}").open("rb") as file:
            file.seek(position * NAME_BYTES)
            return file.read(NAME_BYTES).rstrip(b"\0").decode(errors="ignore")


class Writer:
    def __init__(self, read: Read, columns: list[Column], stack: ExitStack, with_names: bool = False) -> None:
        self.read, self.columns = read, columns
        named = [at for at, column in enumerate(columns) if column.kind in ("number", "text") or column.width]
        self.named = named if with_names else []
        parts = [INDEX, "sizes", *range(len(columns)), *(f"names{at}" for at in self.named)]
        self.files = {part: stack.enter_context(read.path(part).open("wb")) for part in parts}
        self.tokens = {at: np.zeros(1024, np.int64) for at, column in enumerate(columns) if column.width}

    def add(self, values: list[Any], fetch: "Fetch | None", size: int = 1) -> None:
        read = self.read
        size = next((len(value) for value in values if hasattr(value, "__len__")), size)
        for at, (column, batch) in enumerate(zip(self.columns, values, strict=True)):
            numbers, texts = np.zeros(size, np.uint64), [""] * size
            try:
                if size and len(batch) == size:
                    numbers = column.fingerprints(batch)
                    texts = column.texts(batch) if at in self.named else texts
                    self._count(at, column.tokens(batch)) if column.width else None
            except (TypeError, ValueError, IndexError):  # it is unlike the first items
                pass
            self.files[at].write(numbers.tobytes())
            if at in self.named:
                encoded = [text.encode(errors="replace") for text in texts]
                self.files[f"names{at}"].write(np.array(encoded, f"S{NAME_BYTES}").tobytes())
        if fetch and len(fetch.indices) == size and read.extent != 0:
            self.files[INDEX].write(np.array(fetch.indices, np.int64).tobytes())
            read.extent = fetch.extent
        else:
            read.extent = 0
        self.files["sizes"].write(np.int32(size).tobytes())
        read.steps, read.n_rows = read.steps + 1, read.n_rows + size

    def add_indices(self, fetch: "Fetch | None") -> None:
        self.add([], fetch, len(fetch.indices) if fetch else 0)

    def _count(self, at: int, tokens: Any) -> None:
        tokens = tokens[tokens >= 0].astype(np.int64) % LARGEST_TOKEN  # what is negative is no token
        if len(tokens) and (top := int(tokens.max())) >= len(self.tokens[at]):
            self.tokens[at] = np.pad(self.tokens[at], (0, 2 * top - len(self.tokens[at])))
        np.add.at(self.tokens[at], tokens, 1)

    def finish(self) -> None:
        for at, counts in self.tokens.items():
            np.trim_zeros(counts, "b").tofile(self.read.path(f"tokens{at}"))
