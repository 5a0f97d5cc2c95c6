"""Save states during a rank's epochs, and go on from each of them in a new loader."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from ..judges.loops import Moment
from ..probe.protocols import is_lack_of_state, state_methods
from ..runtime.generators import generator_states, restore_generators
from .reading import Reader
from .rows.reads import Read
from .runs import Failed, failure_of

OPENING_ROWS = 64  # So many rows show how a pass begins.


@dataclass(frozen=True)
class Saver:
    """This names the object that has a state and its two methods, as a script spells them."""

    owner: str
    save: str
    load: str


@dataclass
class Resumption:
    moment: Moment
    saved: Read
    step: int
    unbroken: list[Read]  # the epochs after that one
    # What came after the restart. Where a loop may go on in several ways, one of them has to be right.
    ways: list[list[Read]]


@dataclass
class Restarted:
    epochs: list[Read]
    saver: Saver | None = None
    restarts: list[Resumption] = field(default_factory=list)
    failure: Failed | None = None


def saver_of(reader: Reader) -> Saver | None:
    """Find the object that has a state. A pass must be open, since that may be its iterator."""
    owners = {"loader": reader.loader, "batches": reader.names["batches"]}
    if reader.pipeline.is_stream and not reader.layout.num_workers:
        owners = {"loader.dataset": reader.loader.dataset} | owners
    return next(
        (Saver(name, *pair) for name, owner in owners.items() if (pair := state_methods(owner))), None
    )


def saved(reader: Reader, saver: Saver) -> Any:
    """Give a copy of the state, or None. A wrapper has these methods even if what it wraps has no state."""
    try:
        return deepcopy(eval(f"{saver.owner}.{saver.save}()", reader.names))
    except (NotImplementedError, AttributeError) as error:
        if isinstance(error, NotImplementedError) or is_lack_of_state(error, reader.loader):
            return None
        raise


def resume(
    reader: Reader, saver: Saver, state: Any, epoch: int, generators: Any = None, loads_first: bool = False
) -> None:
    """Load a state into a new loader and open a pass. `generators` restores the global ones."""
    reader.start()
    reader.names["state"], load = deepcopy(state), f"{saver.owner}.{saver.load}(state)"
    if generators:
        restore_generators(generators)
    if loads_first:
        reader.run(load)
    reader.begin(epoch)
    if not loads_first and saver.owner != "batches":
        reader.run(load)
    reader.open()
    if saver.owner == "batches":
        reader.run(load)


class Saving:
    """This reads one epoch, and keeps the states that it saves on the way."""

    def __init__(self, reader: Reader, epoch: int, n_steps: int, most_rows: int) -> None:
        self.reader, self.most_rows, self.generators = reader, most_rows, generator_states()
        # Late, so that little is left to read, and odd, so that it is not the first worker's turn.
        self.middle = max(1, min(2 * n_steps // 3 | 1, n_steps - 2))
        self.states: dict[int, Any] = {}
        self.failure: Failed | None = None
        reader.begin(epoch)
        reader.open()
        self.saver = saver_of(reader)
        self.read = reader.rest(
            most_rows, lambda step: self.save(step) if step in (self.middle, n_steps) else None
        )

    def save(self, key: int) -> None:
        try:
            self.states[key] = self.saver and saved(self.reader, self.saver)
        except Exception as error:
            self.failure = failure_of(error)

    def restarts(self, following: list[Read]) -> list[Resumption]:
        reader, saver, read, middle = self.reader, self.saver, self.read, self.middle
        if not saver or self.states.get(middle) is None or read.steps <= middle:
            return []
        most_rows = self.most_rows if read.ending == "finished" else OPENING_ROWS
        resume(reader, saver, self.states[middle], read.epoch, self.generators)
        passes = [reader.rest(most_rows, lambda step: self.save(-1) if step == 1 else None)]
        passes += [reader.epoch(later.epoch, most_rows) for later in following]
        found = [Resumption("middle", read, middle, following, [passes])]
        if -1 in self.states and read.steps > middle + 1:
            resume(reader, saver, self.states[-1], read.epoch, self.generators)
            found.append(Resumption("twice", read, middle + 1, [], [[reader.rest(OPENING_ROWS)]]))
        if following and self.states.get(read.steps) is not None:
            resume(reader, saver, self.states[read.steps], read.epoch, self.generators)
            rest = reader.rest(OPENING_ROWS)
            passes = [rest] if rest.steps else [rest, reader.epoch(read.epoch + 1, OPENING_ROWS)]
            found.append(Resumption("last step", read, read.steps, following, [passes]))
        return found


def one_epoch(reader: Reader, n_steps: int, most_rows: int) -> Restarted:
    reader.start()
    saving = Saving(reader, 0, n_steps, most_rows)
    result = Restarted([saving.read], saving.saver)
    with _noting_crashes(result, saving):
        result.restarts += saving.restarts([])
    return result


def two_epochs(reader: Reader, most_rows: int) -> Restarted:
    """Run two epochs, or three if the loader can save its state, then resume from each checkpoint."""
    reader.start()
    first = Saving(reader, 0, 0, most_rows)
    if has_end := first.read.ending == "finished":
        first.save(-1)
    second = Saving(reader, 1, first.read.steps, most_rows)
    result, saver = Restarted([first.read, second.read], second.saver), second.saver
    has_state = any(state is not None for state in second.states.values())
    following = (
        [reader.epoch(2, most_rows)] if has_state and has_end and saver and saver.owner != "batches" else []
    )
    with _noting_crashes(result, second):
        result.restarts += second.restarts(following)
        # A stream may end its resumed pass at once. It is for its loader to go on from there.
        if not reader.pipeline.is_stream and following and saver and first.states.get(-1) is not None:
            ways = []
            for loads_first in (True, False):
                resume(reader, saver, first.states[-1], 1, second.generators, loads_first)
                ways.append([reader.rest(OPENING_ROWS)])
            result.restarts.append(
                Resumption("after the end", first.read, first.read.steps, [second.read], ways)
            )
    return result


@contextmanager
def _noting_crashes(result: Restarted, saving: Saving) -> Iterator[None]:
    """Note a crash in saving or loading, so that the epochs before it can still be judged."""
    try:
        yield
        result.failure = saving.failure
    except MemoryError:
        raise
    except Exception as error:
        result.failure = failure_of(error)
