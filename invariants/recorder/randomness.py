"""See whether random numbers are drawn while some code runs, from whichever generator.

A shuffle often makes its generator on the spot, so no state can be compared. Python's profiling hook sees
the draws themselves. It is set only while the first batches of a pass are chosen.
"""

import random
import sys
import threading
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.generators import TWISTER_WORDS, is_generator, reached
from ..trace.plain import is_a
from .guards import guarded, uncompiled

MOST_EVENTS = 200_000  # after which a slow first batch goes on at full speed
MOST_GENERATORS = 16
FEWEST_PICKS = 8  # of Python's. Fewer, as for a few shards, may well give one order twice
# The functions of torch that draw whole numbers, and those that draw fractions.
_PICKS = {"randperm", "randint", "randint_like", "multinomial", "random_"}
_DRAWS = {"rand", "randn", "rand_like", "randn_like", "normal", "normal_", "uniform_", "bernoulli"}
_SEEDS = {"manual_seed", "set_state", "seed", "setstate"}  # the methods of torch's generators, and Python's
_LOADER = "torch.utils.data.dataloader"  # it draws a seed for its workers, whether or not it shuffles


class Window:
    """While this is entered, it notes draws in `flags`, and what each `__len__` gave in `lengths`.

    `sight` is given each further generator that comes into sight, and whether it has been drawn from.
    """

    def __init__(self, held: Iterable[Any] = (), sight: Callable[[Any, bool], Any] | None = None) -> None:
        self.sight, self.depth = sight, 0  # of the functions that began meanwhile
        self.flags, self.n_events, self.n_picks = 0, 0, 0
        self.has_weights = False  # torch drew by weights
        self.sought, self.is_sure = layout.PICKED, False  # the flags after which nothing more is looked for
        self.lengths: dict[int, tuple[Any, int]] = {}  # by id, with the object, so that the id stays its own
        # numpy's methods are compiled, so the hook does not see them. Its generators' states are compared.
        self.generators = {id(value): (value, _state(value)) for value in held if _is_numpys(value)}
        self.outer: Any = None
        self.set_profile = sys.setprofile  # the module's names are gone while Python shuts down
        self.is_open, self.thread = False, threading.get_ident()

    @uncompiled
    def is_this_threads(self) -> bool:
        return self.thread == threading.get_ident()

    @uncompiled
    def __enter__(self) -> "Window":
        outer = sys.getprofile()
        if outer is None or is_a(getattr(outer, "__self__", None), Window):  # a user's profiler stays
            self.outer, self.is_open = outer, True
            _open.append(self)
            _replace_in_numpy(_ORIGINALS, _STAND_INS)
            sys.setprofile(self._see)
        return self

    @uncompiled
    def __exit__(self, *_: object) -> None:
        if self.is_open:
            if sys.getprofile() == self._see:
                sys.setprofile(None)
            self.is_open = False
            _open.remove(self)
            if not _open:
                _replace_in_numpy(_STAND_INS, _ORIGINALS)
            self._compare_states()
            if self.outer and self.outer.__self__.is_open:
                self.outer.__self__.flags |= self.flags  # as where a feed reads from a loader that shuffles
                sys.setprofile(self.outer)

    @uncompiled
    def _compare_states(self) -> None:
        for key, (generator, before) in self.generators.items():
            if (now := _state(generator)) != before:
                # A bit generator other than MT19937 keeps half a word aside only for whole numbers.
                self.flags |= layout.DREW | (layout.PICKED if now[1] is None or now[1] != before[1] else 0)
                self.generators[key] = generator, now

    @uncompiled
    def _see(self, frame: FrameType, event: str, value: Any) -> None:
        self.n_events += 1
        try:
            if event == "c_call":
                self._see_call(frame, value)
                self.is_sure = self.flags & self.sought == self.sought
            elif event == "call":
                self.depth += 1
            elif event == "return":
                self.depth = max(0, self.depth - 1)
                self._see_return(frame, value)
        except (AttributeError, TypeError, KeyError, ValueError):  # it would be raised in the user's code
            self.is_sure = True
        if self.n_events > MOST_EVENTS or self.is_sure:
            self.set_profile(None)

    @uncompiled
    def _see_call(self, frame: FrameType, function: Any) -> None:
        name = function.__name__
        if name in _PICKS or name in _DRAWS:
            is_torchs = "torch" in f"{function.__module__} {type(function.__self__).__module__}"
            if is_torchs and frame.f_globals.get("__name__") != _LOADER:
                self.flags |= layout.DREW | (layout.PICKED if name in _PICKS else layout.NOISE)
                self.has_weights |= name == "multinomial"
                # Python keeps locals that were once read until their function ends, which may be never.
                if name in _PICKS and self.sight and self.depth:
                    _sight_locals(frame, self.sight)
        elif name in _SEEDS and is_a_generator(function.__self__):
            self.flags |= layout.SEEDED
            if self.sight:
                self.sight(function.__self__, True)
        elif name == "urandom" and frame.f_globals.get("__name__") == "random":
            self.flags |= layout.DREW | layout.SEEDED  # numpy calls it for each new RandomState
        elif name in ("random", "getrandbits") and is_a(function.__self__, random.Random):
            self.n_picks += name == "getrandbits"
            if self.sight:
                self.sight(function.__self__, True)
            self.flags |= layout.DREW | (layout.PICKED if self.n_picks >= FEWEST_PICKS else 0)

    @uncompiled
    def _see_return(self, frame: FrameType, value: Any) -> None:
        code = frame.f_code
        if code.co_name == "__len__" and type(value) is int and code.co_argcount:
            owner = frame.f_locals.get(code.co_varnames[0])
            self.lengths[id(owner)] = owner, value
        elif len(self.generators) < MOST_GENERATORS and code.co_name != "<module>":
            for local in list(frame.f_locals.values()):
                if _is_numpys(local) and id(local) not in self.generators:
                    self.generators[id(local)] = local, _first_state(local)
                    if self.sight:
                        self.sight(local, True)


_open: list[Window] = []
_ORIGINALS: dict[str, Any] = {"default_rng": np.random.default_rng, "seed": np.random.seed}


@uncompiled
def _noting_default_rng(*arguments: Any, **options: Any) -> Any:
    generator = _ORIGINALS["default_rng"](*arguments, **options)
    for window in _open[-1:]:
        window.flags |= layout.SEEDED
        if len(window.generators) < MOST_GENERATORS:
            window.generators.setdefault(id(generator), (generator, _state(generator)))
        if window.sight:
            window.sight(generator, False)
    return generator


@uncompiled
def _noting_seed(*arguments: Any, **options: Any) -> None:
    """Count draws from the new state. One seed before the same draws leaves the old state behind again."""
    _ORIGINALS["seed"](*arguments, **options)
    generator = np.random.mtrand._rand
    for window in _open[-1:]:
        window.flags |= layout.SEEDED
        window.generators[id(generator)] = generator, _state(generator)
        if window.sight:
            window.sight(generator, True)


_STAND_INS = {"default_rng": _noting_default_rng, "seed": _noting_seed}


@uncompiled
def _replace_in_numpy(old: dict[str, Any], new: dict[str, Any]) -> None:
    for name, function in old.items():
        if getattr(np.random, name) is function:
            setattr(np.random, name, new[name])


@guarded
def _sight_locals(frame: FrameType, sight: Callable[[Any, bool], Any]) -> None:
    for _, generator, _ in reached(dict(frame.f_locals), is_a_generator):
        sight(generator, False)


@uncompiled
def is_a_generator(value: Any) -> bool:
    """Say whether it is a generator of any library, on any device."""
    return is_generator(value) or type(value) is sys.modules["torch"].Generator


@uncompiled
def _is_numpys(value: Any) -> bool:
    return type(value) is np.random.Generator or type(value) is np.random.RandomState


@uncompiled
def _state(generator: Any) -> tuple[str, int | None]:
    """Give the state as text, and the half word that is kept aside."""
    is_legacy = type(generator) is np.random.RandomState
    state = generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state
    inner = state["state"]
    return str((inner["pos"], inner["key"][1]) if "pos" in inner else inner), state.get("uinteger")


@uncompiled
def _first_state(generator: Any) -> tuple[str, int | None]:
    """Give the state that a generator, which was made out of sight, had before its first draw."""
    if type(generator) is np.random.RandomState:
        state = generator.get_state(legacy=False)["state"]
        return str((TWISTER_WORDS, state["key"][1])) if "pos" in state else "", None
    bits = generator.bit_generator
    return _state(np.random.Generator(type(bits)(bits.seed_seq)) if bits.seed_seq else generator)
