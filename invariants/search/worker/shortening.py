"""Shortening a finding's lines to what a person would have written. Each step is checked by running them."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from ...drivers.probe.record import Crash, Record
from ...drivers.probe.setup import Setup
from ...errors import described
from ...runtime.generators import seed_globals
from ..messages import Finding
from ..stopwatch import Stopwatch

SECONDS_TO_SHORTEN = 2
_OPENED = re.compile(r"(pass_\d+) = iter\((\w+)\)")
_TAKEN = re.compile(r"(steps_\d+) = take\((pass_\d+)(, read=read_field\(.*\))?\)")
_SPELLINGS = {
    r"length_of\((\w+)\)": [r"len(\1)"],
    r"count_of\((\w+)\)": [r"len(\1)"],
    r"show\(((?:len\(\w+\))|\w+)\)": [r"\1"],
    r"with may_refuse\(NotImplementedError\):\n *": [""],
    r"StandInRows\(": ["StandInList("],
    r"seed_globals\((\d+)\)": [r"np.random.seed(\1)", r"random.seed(\1)", r"torch.manual_seed(\1)"],
}


def shortened(finding: Finding, setup: Setup, needs_every_call: bool) -> Finding:
    """In a sequence of operations, a call that the fault ignores may be one that its fix needs."""
    if finding.kind != "violation" and finding.crash_line is None:
        return finding
    # The script allows for a refusal once, at its end.
    lines = [
        re.sub(r"( *)with may_refuse\(\):\n *", r"\1", each).replace(", refusal=is_refusal", "")
        for each in finding.lines
    ]
    seconds = SECONDS_TO_SHORTEN * (4 if setup.binding.learned.real_workers else 1)
    watch, elsewhere = Stopwatch(), count(10**6)
    wanted = None if finding.varies or setup.real_ranks else _outcome(lines, setup)
    if not wanted or not wanted[""].startswith("AssertionError" if finding.kind == "violation" else ""):
        return replace(finding, lines=lines)

    def is_alike(other: list[str]) -> bool:
        # With fewer seeds, a few rows may come out alike by luck.
        is_unseeded = sum("seed_globals" in each for each in other) < sum(
            "seed_globals" in each for each in lines
        )
        for _ in range(10 if is_unseeded else 1):
            seed_globals(next(elsewhere))
            found = _outcome(other, setup) if watch.seconds < seconds else None
            if found is None or not found.items() <= wanted.items():
                return False
        return True

    lines = lines if needs_every_call else _with_fewer_calls(lines, is_alike)
    learned, patterns = setup.binding.learned, dict(_SPELLINGS)
    if finding.kind == "crash" and is_alike(unread := _with_last_items_unread(lines)):
        lines = unread
    if learned.plain_item:
        lines = whole if is_alike(whole := _whole_passes(lines, learned.plain_item)) else lines
        read = r"(, read=read_field\([^()]*\))?"
        patterns[rf"take\((pass_\d+), (\d+){read}\)"] = [_listed(r"islice(\1, \2)", learned.plain_item)]
        patterns[rf"take\((pass_\d+){read}\)"] = [_listed(r"\1", learned.plain_item)]
        patterns[r"rows_of\((\w+)\)"] = [r"sum(\1, [])" if learned.is_batched else r"\1"]
    if not needs_every_call:
        patterns[r"StandIn\((\d+)\)"] = [r"list(range(\1))"]
    for pattern, spellings in patterns.items():
        is_needed = (
            needs_every_call if "seed" in pattern else "length_of" in pattern and "in (None," in lines[-1]
        )
        if not is_needed and any(re.search(pattern, each) for each in lines):
            lines = next(
                filter(is_alike, ([re.sub(pattern, new, each) for each in lines] for new in spellings)), lines
            )
    return replace(finding, lines=_with_plain_names(lines))


def _with_fewer_calls(lines: list[str], is_alike: Callable[[list[str]], bool]) -> list[str]:
    """A rank goes whole, and a call from all ranks at once, or a sound sampler's ranks would disagree."""
    starts = [at for at, line in enumerate(lines) if line.startswith("seed_globals(")]
    size = starts[1] - starts[0] if starts[1:] else len(lines) - 1 - sum(starts)
    ranks = [set(range(start, start + size)) for start in starts]
    calls = [{start + offset for start in starts} for offset in reversed(range(size)) if starts]
    # A rank outlives its lines in this process, so running them cannot show that they are needed.
    calls = [each for each in calls if not lines[min(each)].startswith(("join_group", "export_rank"))]
    dropped: set[int] = set()
    for group in (*ranks[::-1], *calls):
        if len(lines) - 1 not in group and is_alike(
            [each for at, each in enumerate(lines) if at not in dropped | group]
        ):
            dropped |= group
    return [each for at, each in enumerate(lines) if at not in dropped]


def _outcome(lines: list[str], setup: Setup) -> dict[str, str] | None:
    """The error of the last line, and what was read on the way. None where the lines end otherwise."""
    record = Record(dict(setup.names), setup.journal)
    try:
        for line in lines[:-1]:
            record.run(line)
    except BaseException:
        return None
    try:
        record.run(lines[-1])
    except Crash as crash:
        names: dict[str, Any] = record.names or {}
        read = {
            name: repr(value) for name, value in names.items() if re.match(r"(steps|rows|length)_\d", name)
        }
        places = [(each.filename, each.lineno) for each in crash.frames[-1:]]
        return read | {"": f"{described(crash.error)} {places}"}
    except BaseException:
        pass
    finally:
        setup.records.append(record)
        setup.let_go()
    return None


def _whole_passes(lines: list[str], item: str) -> list[str]:
    """`list(sampler)` and its like, where a pass is opened and read to its end at once."""
    plain: list[str] = []
    for line in lines:
        opened, taken = _OPENED.fullmatch(plain[-1]) if plain else None, _TAKEN.fullmatch(line)
        if opened and taken and opened[1] == taken[2]:
            plain[-1] = f"{taken[1]} = {_listed(opened[2], item)}"
        else:
            plain.append(line)
    return plain


def _with_last_items_unread(lines: list[str]) -> list[str]:
    """The items of a pass that crashes are never looked at, whatever their kind."""
    last = re.sub(r"take\((pass_\d+), (\d+)\b.*", r"list(islice(\1, \2))", lines[-1])
    last = re.sub(r"take\((pass_\d+)\b.*", r"take(\1)", last)
    return [*lines[:-2], *_whole_passes([*lines[-2:-1], last], "item")]


def _listed(items: str, item: str) -> str:
    return f"list({items})" if item == "item" else f"[{item} for item in {items}]"


def _with_plain_names(lines: list[str]) -> list[str]:
    """`sampler` for `sampler_1`, where there is no other."""
    names = set(
        re.findall(r"\b(sampler|steps|length|rows|dataset|loader|labels|lengths)_(\d+)\b", "\n".join(lines))
    )
    for stem, number in names:
        if sum(stem == other for other, _ in names) == 1 and not any(
            "in_interpreters" in each for each in lines
        ):
            lines = [re.sub(rf"\b{stem}_{number}\b", stem, each) for each in lines]
    return lines
