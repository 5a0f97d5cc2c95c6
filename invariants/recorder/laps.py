"""Notice that a feed with no loader begins again, and whether its random numbers do so too.

A feed that draws whole numbers for each batch may choose its rows by them, or only its negatives or masks.
Where its batches come again, the generators' states one lap apart tell which.
"""

import sys
import zlib
from collections import deque
from functools import partial
from typing import Any

from ..trace import layout
from ..trace.generators import state_of
from ..trace.plain import bytes_of
from .guards import guarded
from .passes import OpenPass
from .process import Entry
from .randomness import MOST_GENERATORS

FIRST_STEPS = 3  # that must come again together. One batch of a few rows may do so by chance
WATCHED_GAPS = 2  # between the first calls, in which every such feed is watched for draws
LAST_GAP = 1024  # States are noted in the gaps up to here whose number is a power of two


class Laps:
    """This follows one feed. Gap n lies between its calls n and n + 1, which count from 1."""

    def __init__(self, recording: OpenPass, is_without_grad: bool) -> None:
        self.recording, self.is_without_grad = recording, is_without_grad
        self.length = 0  # the steps after which the first batches came again
        self.picks = False  # whole numbers were drawn in the first gap
        self.first: list[Entry] = []
        self.latest: deque[Entry] = deque(maxlen=FIRST_STEPS)
        self.sighted: dict[int, tuple[Any, int]] = {}  # in the open gap, by id, each with its state then
        self.states: dict[int, set[int]] = {}  # by gap, of the generators that moved in it
        self.flags = 0  # of the draws in the open gap
        self.has_seen_an_end = self.has_compared = False

    def begin_gap(self) -> bool:
        """Say whether anything can be learnt in the gap that begins now."""
        gap = self.recording.steps
        is_an_end = bool(self.length) and not self.has_seen_an_end and gap % self.length == 0
        self.has_seen_an_end |= is_an_end
        return gap <= WATCHED_GAPS or is_an_end or self._wants_states(gap)

    def _wants_states(self, gap: int) -> bool:
        if not self.picks or self.has_compared:
            return False
        return gap % self.length in self.states if self.length else gap <= LAST_GAP and gap.bit_count() == 1

    @guarded
    def sight(self, generator: Any, has_moved: bool) -> None:
        if (has_moved or id(generator) not in self.sighted) and len(self.sighted) < 2 * MOST_GENERATORS:
            self.sighted[id(generator)] = generator, -1 if has_moved else _fingerprint(generator)

    def add(self, entry: Entry) -> None:
        """Add the step that ends a gap."""
        gap, sighted, self.sighted = self.recording.steps - 1, self.sighted.values(), {}
        entry[1], self.flags = entry[1] | self.flags, 0
        self.picks |= gap == 1 and bool(entry[1] & layout.PICKED)
        if sighted and self.picks:
            states = {now for generator, before in sighted if (now := _fingerprint(generator)) != before}
            if not self.length:
                self.states[gap] = states
            elif self._wants_states(gap):
                self.has_compared = True
                if states and (earlier := self.states[gap % self.length]):
                    self._tell(layout.CAME_AGAIN if states & earlier else layout.WENT_ON)
        if not self.length:
            self.recording.after_reads(partial(self._compare, gap, entry))

    def _compare(self, step: int, entry: Entry) -> None:
        """Look for the first batches among the latest, once a device has given this step's signature."""
        (self.first if len(self.first) < FIRST_STEPS else self.latest).append(entry)
        signatures = [first[6] for first in self.first]
        if not self.length and len(set(signatures)) > 1 and [own[6] for own in self.latest] == signatures:
            self.length = step + 1 - FIRST_STEPS
            self.states = {gap: states for gap, states in self.states.items() if gap < self.length}
            if self.picks:
                self._tell(layout.UNSEEN)

    def _tell(self, draws: str) -> None:
        self.recording.process.event("lap", number=self.recording.number, draws=draws)


def _fingerprint(generator: Any) -> int:
    if type(generator) is sys.modules["torch"].Generator:  # that of a device has its state on the host too
        state = generator.get_state()
        return zlib.crc32(bytes_of(state) or b"")
    return state_of(generator).fingerprint
