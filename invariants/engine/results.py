"""From what the workers said about a subject to its part of the report."""

import reprlib
from typing import Any

from ..cases.case import Case
from ..cases.values import Choice, Pickled, source, to_json
from ..reports.model import Fault, Result, SubjectReport
from ..reports.reproducer import script
from ..rules.registry import INVARIANTS, Invariant
from ..subjects.binding import REQUIRED, Binding, Bound
from ..subjects.roles import RANK
from .examination import Examination
from .findings import Finding, Tally
from .judge import most_items

NEEDS_RANKS = "use --processes"
_BRIEF = reprlib.Repr()
_BRIEF.maxother = 80


def subject_report(name: str, exam: Examination, known: dict[str, str], fuzzing: bool) -> SubjectReport:
    findings = distinct_findings(exam)
    asked = {each.id for each in exam.asked} | {each.invariant for each in findings}
    results = [
        _result(
            name, exam, each, [f for f in findings if f.invariant == each.id], known.get(each.id), fuzzing
        )
        for each in INVARIANTS.values()
        if each.id in asked
    ]
    notes = {note for task in exam.tasks for note in task.counts.notes}
    if not exam.settings.processes:
        reasons = (
            reason for task in exam.tasks for each in task.counts.tallies.values() for reason in each.skipped
        )
        notes |= {f"some cases were left out: {reason}" for reason in reasons if NEEDS_RANKS in reason}
    return SubjectReport(
        name,
        results,
        protocol=exam.survey.offers.protocol.name if exam.survey else None,
        bound=_bound(exam.binding),
        never_varied=exam.binding.never_varied,
        notes=[*sorted(notes), *exam.notes],
        error=str(exam.error) if exam.error else None,
    )


def distinct_findings(exam: Examination) -> list[Finding]:
    """Those of the invariants asked for, with each crash once. A stall is always reported."""
    order, asked = ["completes", *INVARIANTS], {each.id for each in exam.asked}
    claimed, kept = set[str](), []
    for finding in sorted(exam.findings, key=lambda each: order.index(each.invariant)):
        is_stall = finding.invariant == "completes" and finding.kind not in ("violation", "crash")
        if finding.signature not in claimed and (finding.invariant in asked or is_stall or not exam.survey):
            kept.append(finding)
        claimed |= {finding.signature} - {""}
    return kept


def _result(
    name: str,
    exam: Examination,
    invariant: Invariant,
    findings: list[Finding],
    known: str | None,
    fuzzing: bool,
) -> Result:
    tasks = [task for task in exam.tasks if invariant in task.group]
    tally = sum((task.counts.tallies.get(invariant.id, Tally()) for task in tasks), Tally())
    faults = [_fault(name, exam, each) for each in (findings if fuzzing else findings[:1])]
    if faults:
        status, message = "known" if known else "failed", faults[0].message
    elif reason := _reason_to_skip(exam, invariant, tally, fuzzing or all(task.finished for task in tasks)):
        status, message = "skipped", reason
    else:
        status, message = "passed", ""
    cases = max(tally.cases, len(faults))
    counts = cases, tally.refused, tally.skipped.total()
    return Result(invariant.id, status, *counts, message, faults, known, invariant.why, invariant.fix)


def _reason_to_skip(exam: Examination, invariant: Invariant, tally: Tally, finished: bool) -> str | None:
    if reason := exam.inapplicable.get(invariant.id):
        return reason
    if exam.error:
        return "the subject could not be checked"
    if not exam.survey or not finished:
        return "too many of its cases already fail completes" if exam.findings else "the time ran out"
    if any(each.invariant == invariant.id for each in exam.findings):
        return "it meets a crash that another invariant reports"
    if tally.cases:
        return None
    if tally.skipped:
        return tally.skipped.most_common(1)[0][0]
    return "the sampler refuses all of its cases" if tally.refused else "no case was tried"


def _fault(name: str, exam: Examination, finding: Finding) -> Fault:
    case = Case(finding.config, exam.binding)
    values = _values(case)
    shown = " ".join(f"{key}={_brief(value)}" for key, value in values.items())
    data = {key: value if _is_json(value) else _brief(value) for key, value in values.items()}
    if operations := [name for name, _ in finding.config.operations]:
        shown += f", then {', '.join(operations)}"
        data["operations"] = [list(each) for each in finding.config.operations]
    text = script(name, exam.binding, finding, exam.settings, most_items(exam.settings, case))
    message = finding.message + " (only sometimes)" * finding.sometimes
    return Fault(
        message, data, shown or "no arguments", text, finding.frames, finding.intended, finding.picture
    )


def _values(case: Case) -> dict[str, Any]:
    """What the case gives, and the plain defaults of what it leaves out."""
    given = case.config.given
    values = {"n": given["n"]} if "n" in given else {}
    for key, bound in case.binding.by_key.items():
        if key not in given and bound[0].default is not REQUIRED and isinstance(bound[0].default, int):
            values[key] = bound[0].default
        elif key in given:
            values[key] = getattr(case, key) if isinstance(given[key], Choice | Pickled) else given[key]
            if isinstance(choice := given[key], Choice) and not _reads_well(repr(values[key])):
                values[key] = f"option {choice.index} of params"
    return values | {key: value for key, value in given.items() if key not in values}


def _reads_well(text: str) -> bool:
    return len(text) <= _BRIEF.maxother and text.isprintable() and " at 0x" not in text


def _is_json(value: Any) -> bool:
    try:
        return bool("{" not in str(to_json(value)) or isinstance(value, str))
    except TypeError:
        return False


def _brief(value: Any) -> str:
    try:
        to_json(value)
    except TypeError:
        return " ".join(_BRIEF.repr(value).split())
    return text if len(text := source(value)) <= 200 else text[:200] + "..."


def _bound(binding: Binding) -> dict[str, str]:
    return {
        "inner." * level.depth + each.name: _filled_by(level, each)
        for level in binding.levels
        for each in level.parameters
        if each.key
    }


def _filled_by(level: Binding, parameter: Bound) -> str:
    if parameter.name in level.promises.params:
        return "params"
    if not parameter.is_role:
        return "both ways"
    return "rank" if parameter.name in RANK else str(parameter.key)
