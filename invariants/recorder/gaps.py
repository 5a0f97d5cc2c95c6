"""Watch for draws between two calls of a model that has no loader, where its next batch is chosen.

A loss or another model may be called in between. Its draws are no part of the feed, so the watch pauses.
"""

import sys
from typing import Any

from ..trace import layout
from ..trace.generators import generators_of
from ..trace.plain import attributes
from .guards import guarded, uncompiled
from .laps import WATCHED_GAPS, Laps
from .process import at_exit, at_fork
from .randomness import MOST_EVENTS, Window, is_a_generator

EVENTS_OF_A_PAUSE = 500  # that it counts as, so that a gap which never ends is soon given up

_watched: dict[Laps, int] = {}  # the feeds whose gap is open, each with the events that it may still see
_window: list[Window] = []
at_fork.extend([_watched.clear, _window.clear])


def begin(laps: Laps) -> None:
    if laps.begin_gap():
        _watched[laps] = MOST_EVENTS


@uncompiled
def end(laps: Laps) -> None:
    _watched.pop(laps, None)


@uncompiled
def resume() -> None:
    if _watched and not _window and (window := _new_window()):
        _window.append(window.__enter__())


@uncompiled
def pause() -> int:
    """Give the flags of the draws since the latest call."""
    if not _window or not _window[0].is_this_threads():
        return 0
    window = _window.pop()
    window.__exit__()
    for laps, n_left in list(_watched.items()):
        laps.flags |= window.flags
        _watched[laps] = n_left = n_left - window.n_events - EVENTS_OF_A_PAUSE
        if n_left <= 0:
            end(laps)
    return window.flags


def end_evaluations() -> None:
    """Close the gaps of evaluations as training goes on, whose draws are not for their next batch."""
    for laps in [laps for laps in _watched if laps.is_without_grad]:
        laps.flags = 0
        end(laps)


@uncompiled
def end_all() -> None:
    """Close every gap as a loader is asked for a batch, since the draws from here on are its own."""
    if _watched and (not _window or _window[0].is_this_threads()):
        pause()
        _watched.clear()


@guarded
def _new_window() -> Window:
    held = [*attributes(sys.modules["__main__"]).values(), *sys.modules["torch"].cuda.default_generators]
    held = [*(found.generator for found in generators_of().values()), *filter(is_a_generator, held)]
    for generator in held:
        _sight(generator, False)
    window = Window(held, _sight)
    window.sought |= layout.NOISE * any(laps.recording.steps <= WATCHED_GAPS for laps in _watched)
    return window


@uncompiled
def _sight(generator: Any, has_moved: bool) -> None:
    for laps in list(_watched):
        laps.sight(generator, has_moved)


at_exit.append(pause)
