"""Passes and rows in a message."""

from collections.abc import Iterable
from typing import Any

from ..runtime.passes import show
from ..trace.model import Pass, Trace

MOST_SHOWN = 17  # steps or rows; `show` ends a longer list with dots


def named(trace: Trace, rows: Iterable[Any]) -> list[Any]:
    return [named(trace, each) if isinstance(each, list) else trace.names.get(each, each) for each in rows]


def steps_text(trace: Trace, one: Pass, start: int = 0) -> str:
    return show(named(trace, one.part(start, start + MOST_SHOWN).as_lists()))


def rows_text(trace: Trace, rows: Any) -> str:
    return show(named(trace, map(int, rows[:MOST_SHOWN])))


def in_epoch(one: Pass) -> str:
    return {0: "", 1: "in the second epoch, "}.get(one.epoch, f"in epoch {one.epoch}, ")


def place(trace: Trace, one: Pass) -> str:
    return in_epoch(one) + (f"on rank {one.rank}, " if trace.world_size > 1 else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
