"""Following a DataLoader's iterator: what its sampler gave, and what it delivered."""

import pickle
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary, ref

from ....runtime.torch_private import LoaderIterator
from ..layout import NOT_LOADED, WITHOUT_GRAD
from . import ranks, samplers, sites
from .datasets import Layout
from .items import Note, Noted, NotingCollate
from .passes import RecordedPass, as_indices, end_the_run, has_had_its_epochs
from .process import MOST_BATCHES, MOST_EPOCHS, current, fetching, guarded

PASSES_WITH_DRAWS = 16  # of each loader
LAPS = 4  # of the dataset, after which a dry run takes a sampler for endless

_sites: WeakKeyDictionary[Any, sites.Site] = WeakKeyDictionary()  # of loaders and their samplers
_sites_of_datasets: dict[int, sites.Site] = {}
lengths: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # what len() last said of each loader
_n_passes: dict[sites.Site, int] = {}


@guarded
def note_attribute(loader: Any, name: str, value: Any) -> None:
    """A loader that a framework builds is named after the user's loader that it replaces."""
    with suppress(TypeError):  # it cannot be hashed
        if name == "dataset":
            here = sites.site()
            keys = [id(value), id(samplers.attributes(value).get("dataset"))]
            earlier = [_sites_of_datasets[key] for key in keys if key in _sites_of_datasets]
            if len(_sites_of_datasets) > 256:
                _sites_of_datasets.clear()
            _sites[loader] = earlier[0]._replace(is_users=False) if earlier and not here.is_users else here
            _sites_of_datasets[id(value)] = _sites[loader]
        elif loader in _sites and _sites[loader].is_users:
            _sites[value] = _sites[loader]


def _site_of(loader: Any, parts: list[Any]) -> sites.Site:
    found = []
    for each in (loader, *parts):
        with suppress(TypeError, KeyError):
            found.append(_sites[each])
    return next((each for each in found if each.is_users), found[0] if found else sites.site())


class Follower:
    """Lives on one iterator, and holds no reference to it, so that its workers end when they would have."""

    def __init__(self, iterator: LoaderIterator, loader: Any) -> None:
        self.is_stream = isinstance(loader.dataset, sys.modules["torch"].utils.data.IterableDataset)
        self.n_workers, self.has_grad = loader.num_workers, sys.modules["torch"].is_grad_enabled
        self.collate: NotingCollate | None = None
        self.begin(iterator, loader)
        if iterator.is_plain or not self.n_workers:
            self.collate = NotingCollate(
                iterator.collate, iterator.is_batched, self.is_stream, bool(self.n_workers)
            )
            self.collate.wants_contents = not (self.layout and self.layout.has_columns)
            self.collate.wants_draws = _n_passes[self.site] <= PASSES_WITH_DRAWS
            iterator.collate = self.collate

    def begin(self, iterator: LoaderIterator, loader: Any) -> None:
        ranks.describe()
        self.parts = samplers.parts_of(loader.dataset if self.is_stream else iterator.sampler)
        self.site = _site_of(loader, self.parts)
        _n_passes[self.site] = _n_passes.get(self.site, 0) + 1
        self.layout = None if self.is_stream else Layout(loader.dataset, samplers.chosen_indices(self.parts))
        self.facts = {
            "line": self.site.line,
            "callers": self.site.callers,
            "framework": sites.framework(),
            "workers": self.n_workers,
            **samplers.design_of(self.parts, self.is_stream),
            **(self.layout.facts if self.layout else _stream_facts(loader, self.parts)),
        }
        self.is_cycled, self.sampler = sites.is_cycled(), iterator.sampler
        self.loader = ref(loader)
        self.restart()

    def restart(self) -> None:
        self.recorded: RecordedPass | None = None
        self.pending: deque[tuple[int, Any]] = deque()  # indices that were drawn, and not yet delivered
        self.n_drawn = 0
        # No worker, no limit and nothing to note of its items: then the latest index is all that is needed.
        self.is_plain = False
        self.index: Any = None

    def is_dry(self) -> bool:
        """Under --batches: it has drawn all that are to be loaded."""
        return 0 < MOST_BATCHES <= self.n_drawn and not self.is_stream

    @guarded
    def note_index(self, task: int, index: Any) -> None:
        self.n_drawn += 1
        if not self.is_stream:
            self.pending.append((task, as_indices(index)))
        if self.collate and self.collate.draws and not self.n_workers:
            self.collate.before_batch()

    def fetch(self, iterator: Any, next_batch: Callable[[Any], Any]) -> Any:
        if getattr(fetching, "is_busy", False):  # a loader that another feed reads from is no feed itself
            return _opened(next_batch(iterator))[0]
        if self.recorded is None and self._open_pass():
            end_the_run()
        if MOST_BATCHES and self.recorded and self.recorded.has_ended:
            raise StopIteration
        asked_at, fetching.is_busy = perf_counter(), True
        try:
            batch, note = _opened(next_batch(iterator)) if self.n_workers else (next_batch(iterator), None)
        except StopIteration:
            self._end("finished")
            raise
        except Exception:
            self._take_index(iterator)  # a script may skip a batch that fails
            raise
        finally:
            fetching.is_busy = False
        if self.is_plain:
            self._delivered_plainly(asked_at)
            return batch
        if self._delivered(iterator, note, asked_at):
            end_the_run()
        if MOST_BATCHES and self.recorded and self.recorded.steps >= MOST_BATCHES:
            self._draw_the_rest(LoaderIterator(iterator))
        return batch

    @guarded
    def _open_pass(self) -> bool:
        """Whether --epochs ends the run instead."""
        if has_had_its_epochs(self.facts):
            current().event("enough")
            return True
        length = None
        with suppress(TypeError):  # the loader is gone, or cannot be hashed
            length = lengths.get(self.loader())
        # The len() of another sampler may draw from a generator, so it counts only if the script asks for it.
        if not self.is_stream and samplers.is_stock(self.parts):
            with suppress(TypeError):
                length = len(self.sampler)
        epoch = samplers.epoch_of(self.parts)
        self.recorded = RecordedPass(
            self.facts, self.layout, length=length, epoch=epoch, cycled=self.is_cycled
        )
        self.has_length = length is not None
        return False

    def _take_index(self, iterator: Any) -> Any:
        if self.n_workers:
            for at, (task, index) in enumerate(self.pending):
                if not LoaderIterator(iterator).awaits(task):
                    del self.pending[at]
                    return index
        return self.pending.popleft()[1] if self.pending else None

    @guarded
    def _delivered_plainly(self, asked_at: float) -> None:
        if self.recorded:
            self.recorded.add(as_indices(self.index), None, asked_at, 0 if self.has_grad() else WITHOUT_GRAD)

    @guarded
    def _delivered(self, iterator: Any, note: bytes | None, asked_at: float) -> bool:
        """Whether --epochs ends the run, as it does in a pass that has no end."""
        if not self.recorded:
            return False
        values = pickle.loads(note) if note else None
        own = Note(*values) if values else self.collate.note if self.collate else None
        index = None if self.is_stream else self._take_index(iterator) or as_indices([])
        self.recorded.add(index, own, asked_at, 0 if self.has_grad() else WITHOUT_GRAD)
        if self.collate and not (self.n_workers or self.pending or MOST_BATCHES or MOST_EPOCHS):
            self.is_plain = self.collate.is_idle = not (self.collate.wants_contents or self.collate.draws)
        if not MOST_EPOCHS or self.has_length or not self.recorded.is_counted or not self.facts.get("size"):
            return False
        if self.recorded.n_rows * ranks.describe() <= (MOST_EPOCHS + 0.5) * self.facts["size"]:
            return False
        current().event("enough")
        return True

    @guarded
    def _end(self, ending: str) -> None:
        if self.recorded:
            self.recorded.end(ending)

    def _draw_the_rest(self, iterator: LoaderIterator) -> None:
        if self.is_stream or not self.recorded:
            return self._end("cut")
        most_rows = LAPS * (self.facts["size"] or 2**20)
        for index in iterator.indices:
            if not self._add_unloaded(index) or self.recorded.n_rows > most_rows:
                return self._end("cut")
        return self._end("finished")

    @guarded
    def _add_unloaded(self, index: Any) -> bool:
        if self.recorded:
            self.recorded.add(as_indices(index), None, perf_counter(), NOT_LOADED)
        return True


def _opened(data: Any) -> tuple[Any, bytes | None]:
    return (data.batch, data.note) if type(data) is Noted else (data, None)


def _stream_facts(loader: Any, parts: list[Any]) -> dict[str, Any]:
    own = [each for each in parts if type(each).__module__.partition(".")[0] not in sites.FRAMEWORKS]
    return {
        "dataset": type((own or parts)[0]).__name__,
        "is_stream": True,
        "held": samplers.held_size(parts),
        "drops_last": bool(loader.drop_last),
    }
