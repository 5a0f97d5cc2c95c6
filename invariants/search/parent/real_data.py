"""Putting what a loop's passes showed in the terms of a search, so that the report is the usual one."""

from dataclasses import replace

from ...cases.searches import PINNED
from ...judges.verdicts import Skipped
from ...loops.examination import Examination
from ...scenarios import needs
from ...scenarios.registry import INVARIANTS, Invariant
from ...subjects.binding import Binding
from ..messages import Counts, Examined, Survey, Tally
from .task import Task

NEEDS_ROW_NUMBERS = "it needs many passes, over rows that carry their index"


def as_survey(examined: Examined, binding: Binding) -> Survey:
    learned = examined.learned or binding.learned
    return Survey(
        replace(learned, notes=(*learned.notes, *examined.inferred)),
        examined.offers,
        has_mask=False,
        is_torchs=True,
        sized=False,
        samples={},
        grid=[],
        drawn=[],
        imports=[],
        contract=examined.contract,
    )


def as_task(examined: Examined) -> Task:
    return Task(
        [INVARIANTS[name] for name in _judged(examined)],
        lambda _: None,
        counts=Counts({name: Tally(count) for name, count in examined.counts.items()}, frozenset()),
        findings={finding.key: finding for finding in examined.findings},
        finished=True,
    )


def reasons_to_skip(examined: Examined) -> dict[str, str]:
    judged = _judged(examined)
    skips = {name: answer.reason for name, answer in examined.answers.items() if isinstance(answer, Skipped)}
    return {
        name: skips.get(name, needs.NO_PIN if invariant.search is PINNED else NEEDS_ROW_NUMBERS)
        for name, invariant in INVARIANTS.items()
        if name not in judged
    }


def left_for_a_search(examination: Examination, asked: list[Invariant], has_pin: bool) -> list[Invariant]:
    """Give the invariants that real data cannot judge, and that a search can if the items are row numbers."""
    if examination.is_for_pin or examination.own:
        return []
    is_pin_of_numbers = has_pin and not examination.pin
    return [
        invariant
        for invariant in asked
        if not invariant.is_builtin or (is_pin_of_numbers and invariant.search is PINNED)
    ]


def _judged(examined: Examined) -> set[str]:
    return examined.counts.keys() | {finding.invariant for finding in examined.findings}
