"""Note rows that stand in for others, and generators made on the spot, in a pass's first batches.

Neither leaves a trace in the dataset, so Python's profiling hook looks on.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from types import FrameType
from typing import Any

from ..trace.fingerprints import digest
from ..trace.generators import is_generator, state_of
from .datasets import as_indices, is_dataset
from .guards import guarded, uncompiled

MOST_EVENTS = 50_000  # after which a slow batch goes on at full speed
MOST_STATES = 16  # of one generator
_MAKERS = frozenset({"default_rng", "RandomState", "Random", "Generator"})  # only such code is searched
_SEEDERS = frozenset({("random", "seed"), ("torch.random", "manual_seed")})  # numpy's is compiled


class ItemWindow:
    """This window may be entered once for each batch. `held` are the generators that outlive an item."""

    def __init__(self, held: Iterable[Any]) -> None:
        self.held = {id(generator): generator for generator in held}
        self.n_events = self.n_items = self.n_replaced = 0
        # In which each item left a generator, and each batch one that was made outside `__getitem__`.
        self.states: dict[str, list[int]] = defaultdict(list)
        self.batch_states: dict[str, list[int]] = defaultdict(list)
        self.calls: list[tuple[Any, Any]] = []  # of `__getitem__` that are under way: the owner and the index
        # The indices that inner datasets were asked for in the latest batch, by class.
        self.asked: dict[str, list[int]] = defaultdict(list)
        self.is_replaced = False
        self.error: BaseException | None = None  # that was being handled already

    def seen(self) -> dict[str, Any]:
        states = {"states": dict(self.states), "batch_states": dict(self.batch_states)}
        return {"items": self.n_items, "replaced": self.n_replaced, "asked": dict(self.asked), **states}

    @uncompiled
    def __enter__(self) -> None:
        self.calls, self.error = [], sys.exception()
        self.asked.clear()
        if sys.getprofile() is None and self.n_events < MOST_EVENTS:  # a user's profiler stays
            sys.setprofile(self._see)

    @uncompiled
    def __exit__(self, *_: object) -> None:
        self.calls, self.error = [], None
        if sys.getprofile() == self._see:
            sys.setprofile(None)

    @uncompiled
    def _see(self, frame: FrameType, event: str, _: Any) -> None:
        self.n_events += 1
        if self.n_events > MOST_EVENTS:
            sys.setprofile(None)
        elif event == "call":
            if frame.f_code.co_name == "__getitem__":
                self._begin_item(frame)
            elif (frame.f_globals.get("__name__"), frame.f_code.co_name) in _SEEDERS:
                self._note_seed(frame)
        elif event == "return":
            if not _MAKERS.isdisjoint(frame.f_code.co_names):
                self._note_generators(frame)
            if frame.f_code.co_name == "__getitem__" and self.calls:
                self._end_item()

    @uncompiled
    def _begin_item(self, frame: FrameType) -> None:
        """Note a call of `__getitem__`.

        A dataset that asks itself for another row while it handles an error answers with that row.
        """
        code = frame.f_code
        owner, index = [*map(frame.f_locals.get, code.co_varnames[: code.co_argcount][:2]), None, None][:2]
        if (error := sys.exception()) is not None and error is not self.error:
            self.is_replaced |= self._asks_for_another(owner, index) or False
        if self.calls:
            self._note_inner_index(owner, index)
        self.calls.append((owner, index))

    @guarded
    def _note_inner_index(self, owner: Any, index: Any) -> None:
        if is_dataset(owner):
            self.asked[type(owner).__name__] += as_indices(index)

    @guarded
    def _asks_for_another(self, owner: Any, index: Any) -> bool:
        """Say whether a dataset asks itself for another row than it was asked for.

        A retry, and a cache that has just been filled, ask for the same row.
        """
        outer = [asked for other, asked in self.calls if other is owner]
        return bool(outer) and as_indices(outer[0]) != as_indices(index)

    @uncompiled
    def _end_item(self) -> None:
        self.calls.pop()
        if not self.calls:
            self.n_items, self.n_replaced = self.n_items + 1, self.n_replaced + self.is_replaced
            self.is_replaced = False

    def _states_of(self, generator: str) -> list[int]:
        return (self.states if self.calls else self.batch_states)[generator]

    @guarded
    def _note_seed(self, frame: FrameType) -> None:
        own, name = frame.f_locals, frame.f_globals["__name__"].partition(".")[0]
        seed, is_global = own.get("a", own.get("seed")), own.get("self", random._inst) is random._inst
        if is_global and type(seed) is int and len(states := self._states_of(name)) < MOST_STATES:
            states.append(digest(b"%d" % seed))

    @guarded
    def _note_generators(self, frame: FrameType) -> None:
        for name, value in list(frame.f_locals.items()):
            if id(value) not in self.held and is_generator(value):
                states = self._states_of(f"{name} in {frame.f_code.co_qualname}")
                if len(states) < MOST_STATES and not (state := state_of(value)).is_fresh:
                    states.append(state.fingerprint)
