"""One search as the parent sees it, and the findings of several."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...scenarios.registry import INVARIANTS, Invariant
from ..messages import Counts, Finding
from ..worker.trials import Trials


@dataclass(eq=False)
class Task:
    """A search, and what its worker has said so far."""

    group: list[Invariant]
    run: Callable[[Trials], None]
    real_ranks: bool = False
    counts: Counts = field(default_factory=lambda: Counts({}, frozenset()))
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    finished: bool = False
    n_jobs: int = 0  # queued or running
    n_stalls: int = 0
    interpreter: Any = None  # one that is started already
    builds_on: frozenset[str] = frozenset()  # it waits for what the searches of these invariants find

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(invariant.id for invariant in self.group)


def findings_of(tasks: list[Task]) -> list[Finding]:
    """Give one finding for each fault, from the invariant's own search where there is one."""
    ranked = [
        (bool(task.group) and finding.invariant not in task.ids, finding)
        for task in tasks
        for finding in task.findings.values()
    ]
    found: dict[tuple[str, str], Finding] = {}
    for _, finding in sorted(ranked, key=lambda pair: (pair[0], pair[1].config.given.get("n", 0))):
        found.setdefault(finding.key, finding)
    return list(found.values())


def distinct(findings: list[Finding], asked: set[str]) -> list[Finding]:
    """Keep the findings of the invariants asked for, with each crash once. A stall is always kept."""
    order, claimed, kept = ["completes", *INVARIANTS], set[str](), []
    for finding in sorted(findings, key=lambda finding: order.index(finding.invariant)):
        is_stall = finding.invariant == "completes" and finding.kind not in ("violation", "crash")
        if finding.signature not in claimed and (finding.invariant in asked or is_stall):
            kept.append(finding)
        claimed |= {finding.signature} - {""}
    return kept
