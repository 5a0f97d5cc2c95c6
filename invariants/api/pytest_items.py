"""Make one pytest item for each subject and invariant."""

import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pytest

from ..config.settings import Settings
from ..errors import ErrorNote
from ..reports.assembly import report_of
from ..reports.model import Report
from ..reports.reproducer import Scripts, write_scripts
from ..reports.terminal import finding_text, question_text, remarks_text
from ..reports.text import visible
from ..scenarios.registry import selected
from ..search.parent.gate import Gate
from ..subjects.targets import Target
from .calls import prepared, warn_of_alarms, warn_of_stale


def parametrize_with_invariants(*targets: Any, **keywords: Any) -> pytest.MarkDecorator:
    """Give a test the parameter `invariant`, to call. It takes the same arguments as `run`."""
    found, settings = prepared(targets, keywords)
    items, seen = [], Counter[str]()
    for target in found:
        name = target.name.rpartition(":")[2]
        seen[name] += 1
        name += f"_{seen[name]}" if seen[name] > 1 else ""
        # With --dist loadgroup, one worker takes all of a subject, and checks it once.
        marks = [pytest.mark.xdist_group(name)] if "xdist.plugin" in sys.modules else []
        run = _Run(target, settings)
        items += [
            pytest.param(_Item(run, invariant.id), id=f"{name}-{invariant.id}", marks=marks)
            for invariant in selected(settings.only)
        ]
    return pytest.mark.parametrize("invariant", items)


@dataclass
class _Run:
    """A subject is checked whole, so that an item's verdict does not depend on which others ran."""

    target: Target
    settings: Settings

    @cached_property
    def outcome(self) -> tuple[Report, Scripts]:
        report = report_of(Gate([self.target], self.settings).run())
        warn_of_alarms(report)
        return report, write_scripts(report, self.settings.folder)


@dataclass(frozen=True, repr=False)
class _Item:
    run: _Run
    invariant: str

    def __repr__(self) -> str:
        return f"<{self.invariant} on {self.run.target.name}>"

    def __call__(self) -> None:
        __tracebackhide__ = True
        report, scripts = self.run.outcome
        if not report.subjects:
            if errors := report.alarms(ErrorNote):
                pytest.fail(visible(errors[0]), pytrace=False)
            pytest.skip(report.notes[-1])
        subject = report.subjects[0]
        results = {result.invariant: result for result in subject.results}
        result, completes = results[self.invariant], results.get("completes")
        # A hang is reported even where `only` gives `completes` no item of its own.
        unasked = all(invariant.id != "completes" for invariant in selected(self.run.settings.only))
        own = (result, completes if unasked else None)
        failed = [one for one in own if one and one.status == "failed"]
        for finding in filter(report.fails, failed):
            text = finding_text(report, subject, finding, scripts)
            raise AssertionError(f"{text}\n{remarks_text(subject)}".rstrip())
        if report.errors:
            pytest.fail(visible(f"could not be checked: {report.errors[0]}"), pytrace=False)
        if result.status == "undecided":
            pytest.fail(question_text(subject, result), pytrace=False)
        for finding in failed:  # only edges are left, which `fail_on` lets through
            place = finding.faults[0].case_text
            pytest.xfail(visible(f"edge in {finding.invariant}, at {place}: {finding.message}"))
        if result.status == "known":
            pytest.xfail(visible(f"{result.known}: {result.message}"))
        if result.status == "skipped":
            pytest.skip(visible(result.message))
        warn_of_stale(report, self.invariant)
