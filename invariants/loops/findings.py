"""Turn the judges' answers on a loop's passes into what a worker sends to its parent."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..cases.case import Config
from ..judges.verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..scenarios.registry import INVARIANTS
from ..search.messages import Examined, Finding

LoopAnswer = Finding | Undecided | Passed | Skipped | None  # a violation comes with its script, as a finding
Answers = Iterator[LoopAnswer]
INCOMPLETE = Skipped("the run does not complete")


def finding_of(
    invariant: str, violation: Violation, config: Config, lines: list[str], **more: Any
) -> Finding:
    """Give a violation its case and the lines of its script. A real run is an ordinary case already."""
    facts: dict[str, Any] = {"cause": violation.cause, "damage": violation.damage, "share": violation.share}
    return Finding(invariant, invariant, violation.message, config, lines, ordinary=config, **facts | more)


def add_answers(examined: Examined, invariant: str, answers: Iterable[LoopAnswer]) -> None:
    """Sum up an invariant's answers, of which there may be one for every run and epoch."""
    # A run is compared with itself, so rows that it loses explain no other difference.
    presumed = (name for name in INVARIANTS[invariant].presumes if name != "coverage")
    follows = (*INVARIANTS[invariant].follows, *presumed)
    others: list[RunAnswer] = []
    for answer in answers:
        if isinstance(answer, Finding):
            examined.findings.setdefault(
                answer.key, replace(answer, follows=() if answer.signature else follows)
            )
        else:
            others.append(answer)
        if not isinstance(answer, Skipped):
            examined.counts[invariant] = examined.counts.get(invariant, 0) + 1
    best = strongest([*others, Skipped("it ran on one rank, with no workers")])
    evidence = dict.fromkeys(answer.evidence for answer in others if isinstance(answer, Passed))
    examined.answers[invariant] = Passed("; ".join(evidence)) if evidence and not best else best
