"""Noticing that a feed with no loader begins again, and whether its random numbers do so too."""

import sys
import zlib
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from ..trace import layout
from ..trace.generators import state_of
from ..trace.plain import bytes_of
from .passes import OpenPass
from .process import Entry
from .randomness import Window, is_a_generator

FIRST_STEPS = 3  # that must come again together. One batch of a few rows may do so by chance


class _Step(NamedTuple):
    number: int
    entry: Entry
    states: list[int]  # of the generators that are followed


class Laps:
    """This compares each step's signature with the first ones, as soon as a device has given it."""

    def __init__(self) -> None:
        self.length = 0  # the steps after which the first batches came again
        self.has_looked = False
        self.picks = False  # whole numbers were drawn for the second batch
        self.generators: list[Any] = []  # those that moved while the second batch was picked
        self.before: list[tuple[Any, int]] = []
        self.first: list[_Step] = []
        self.latest: deque[_Step] = deque(maxlen=FIRST_STEPS)

    def follow(self, held: Iterable[Any]) -> None:
        """Note the states of the generators in sight, after the first call."""
        self.before = [(generator, _fingerprint(generator)) for generator in filter(is_a_generator, held)]

    def add(self, recording: OpenPass, entry: Entry, gap: Window | None) -> None:
        if self.length:
            return
        number = recording.steps - 1
        if number == 1 and gap and gap.flags & layout.PICKED:
            moved = [generator for generator, state in self.before if _fingerprint(generator) != state]
            self.picks, self.generators = True, [*moved, *gap.met]
        self.before = []
        step = _Step(number, entry, list(map(_fingerprint, self.generators)))
        recording.after_reads(partial(self._compare, step))

    def _compare(self, step: _Step) -> None:
        """Flag the step at which the first batches have come again, if no generator in sight has."""
        (self.first if len(self.first) < FIRST_STEPS else self.latest).append(step)
        if not self.length and self._begins_again():
            self.length = self.latest[0].number
            step.entry[1] |= layout.DRAWS_WENT_ON * (self.picks and self._have_gone_on())

    def wants_look(self, n_steps: int) -> bool:
        """Say whether a lap has just ended, for the first time since its length is known."""
        is_first_end = bool(self.length) and not self.has_looked and n_steps % self.length == 0
        self.has_looked |= is_first_end
        return is_first_end

    def _begins_again(self) -> bool:
        signatures = [step.entry[6] for step in self.first]
        return len(set(signatures)) > 1 and [step.entry[6] for step in self.latest] == signatures

    def _have_gone_on(self) -> bool:
        """A generator that stands still has been replaced, by one that may have its first seed."""
        states = zip(self.first[-1].states, self.latest[-2].states, self.latest[-1].states, strict=True)
        return all(len(set(own)) == len(own) for own in states)


def _fingerprint(generator: Any) -> int:
    if type(generator) is sys.modules["torch"].Generator:  # that of a device has its state on the host too
        state = generator.get_state()
        return zlib.crc32(bytes_of(state) or b"")
    return state_of(generator).fingerprint


def generators_of_devices() -> list[Any]:
    """Give the generator of each GPU. There are none until the run itself has started CUDA."""
    return list(sys.modules["torch"].cuda.default_generators)
