"""Write passes and rows for a finding's message."""

import reprlib
from collections.abc import Iterable
from typing import Any

from ..runtime.passes import show
from ..trace.model import Pass, Trace

MOST_SHOWN = 17  # steps or rows; `show` ends a longer list with dots
MOST_LETTERS = 120


def named(trace: Trace, rows: Iterable[Any]) -> list[Any]:
    return [named(trace, row) if isinstance(row, list) else trace.names.get(row, row) for row in rows]


def listed(trace: Trace, rows: list[Any]) -> str:
    """Write a list of rows. Of rows with long names it shows fewer, and cuts none in two."""
    names, brief = named(trace, rows), reprlib.Repr()
    if not trace.names:
        return show(names)
    brief.maxstring = brief.maxother = MOST_LETTERS
    for most in (16, 8, 4, 3, 2, 1):
        brief.maxlist = most
        if len(text := brief.repr(names)) <= MOST_LETTERS:
            break
    return text


def steps_text(trace: Trace, one: Pass, start: int = 0) -> str:
    return listed(trace, one.part(start, start + MOST_SHOWN).as_lists())


def rows_text(trace: Trace, rows: Any) -> str:
    return listed(trace, list(map(int, rows[:MOST_SHOWN])))


def in_epoch(one: Pass) -> str:
    return {0: "", 1: "in the second epoch, "}.get(one.epoch, f"in epoch {one.epoch}, ")


def place(trace: Trace, one: Pass) -> str:
    return in_epoch(one) + (f"on rank {one.rank}, " if trace.world_size > 1 else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
