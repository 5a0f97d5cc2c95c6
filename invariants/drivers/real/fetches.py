"""What a DataLoader knows only where it makes a batch, which may be in a worker: indices and generators.

It is written to a file, so that the batches and the loader stay as they are.
"""

import os
import pickle
import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.torch_private import wrap_fetchers
from ...trace.fingerprints import fingerprint
from ...trace.generators import Draws, generators_of

_GLOBAL_STATES = {
    "random": "random.getstate()",
    "numpy.random": "pickle.dumps(np.random.get_state())",
    "torch": "torch.get_rng_state().numpy().tobytes()",
}


class Fetch(NamedTuple):
    key: int  # the batch's fingerprint
    indices: list[int] | None  # in the dataset that any Subset is of
    extent: int  # that dataset's length
    is_ascending: bool  # as the sampler gave them


class Drawn(NamedTuple):
    """A generator that one worker drew from for its first batches."""

    generator: str
    worker: int
    draws: int
    may_order: bool  # a stream may draw its order from it
    first: Fetch
    state: str  # an expression for its state, where `dataset` is the worker's


class Fetches:
    def __init__(self, path: Path, nudged: str = "") -> None:
        """A number is drawn from the generator `nudged` before each batch, to see what that changes."""
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._file, self._nudged = path.open("rb"), nudged
        self._waiting: dict[int, deque[Fetch]] = defaultdict(deque)
        self._drawn: list[Drawn] = []
        if "torch.utils.data" in sys.modules:
            wrap_fetchers(self._noting)

    def of(self, batch: Any) -> Fetch | None:
        """None for a stream, and for a batch that was changed on its way here."""
        self._read()
        if not self._waiting or (key := fingerprint(batch)) not in self._waiting:
            return None
        found = self._waiting[key].popleft()
        if not self._waiting[key]:
            del self._waiting[key]
        return found

    def end_pass(self) -> list[Drawn]:
        self._read()
        drawn, self._drawn = self._drawn, []
        self._waiting.clear()
        return drawn

    def _read(self) -> None:
        while True:
            at = self._file.tell()
            try:
                note = pickle.load(self._file)
            except (EOFError, pickle.UnpicklingError):  # a worker is writing it
                self._file.seek(at)
                return
            if isinstance(note, Drawn):
                self._drawn.append(note)
            elif len(self._waiting) < 4096:  # more are never asked for
                self._waiting[note.key].append(note)

    def _noting(self, fetch: Callable[[Any, Any], Any], is_stream: bool) -> Callable[[Any, Any], Any]:
        def noting(fetcher: Any, indices: Any) -> Any:
            own = vars(fetcher)
            draws = own.setdefault("_samplercheck_draws", Draws(fetcher.dataset, fetcher.collate_fn))
            if self._nudged:
                _nudge(generators_of(**draws.roots).get(self._nudged))
            if is_early := len(draws.states) < 4:
                draws.look()
            batch = fetch(fetcher, indices)
            if is_stream and not is_early:
                return batch
            note = Fetch(fingerprint(batch), *((None, 0, False) if is_stream else _rows(fetcher, indices)))
            notes: list[Fetch | Drawn] = [] if is_stream else [note]
            if is_early:
                draws.look()
                notes += _drawn(draws, own.setdefault("_samplercheck_first", note), is_stream)
            os.write(self._descriptor, b"".join(map(pickle.dumps, notes)))
            return batch

        return noting


def _rows(fetcher: Any, given: Any) -> tuple[list[int] | None, int, bool]:
    from torch.utils.data import Subset

    given = given.tolist() if hasattr(given, "tolist") else given
    indices, dataset = list(given) if isinstance(given, list | tuple) else [given], fetcher.dataset
    if not all(isinstance(each, Integral) for each in indices) or not hasattr(dataset, "__len__"):
        return None, 0, False
    is_ascending = indices == sorted(indices)
    while isinstance(dataset, Subset):
        indices, dataset = [dataset.indices[each] for each in indices], dataset.dataset
    return list(map(int, indices)), len(dataset), is_ascending


def _drawn(draws: Draws, first: Fetch, is_stream: bool) -> list[Drawn]:
    if len(draws.states) < 4:
        return []
    info, found = sys.modules["torch.utils.data"].get_worker_info(), generators_of(**draws.roots)
    return [
        Drawn(name, info.id if info else 0, number, may_order and is_stream, first, state)
        for name, (number, may_order) in draws.of_two_batches().items()
        if (state := _state_source(name, found[name].generator, draws.roots))
    ]


def _state_source(name: str, generator: Any, roots: dict[str, Any]) -> str:
    if name in _GLOBAL_STATES:
        return _GLOBAL_STATES[name]
    way = f"__import__({generators_of.__module__!r}, fromlist=['']).generators_of"
    way += f"(dataset=dataset, collate_fn=collate_fn)[{name!r}].generator"
    with suppress(LookupError, AttributeError, TypeError):  # its name need not be a way to it
        if (
            re.fullmatch(r"(dataset|collate_fn)(\.\w+|\[\d+\])*", name)
            and eval(name, dict(roots)) is generator
        ):
            way = name
    return (
        f"{way}.get_state().numpy().tobytes()"
        if hasattr(generator, "manual_seed")
        else f"pickle.dumps({way})"
    )


def _nudge(found: Any) -> None:
    if found and hasattr(found.generator, "manual_seed"):
        sys.modules["torch"].rand((), generator=found.generator)
    elif found:
        found.generator.random()
