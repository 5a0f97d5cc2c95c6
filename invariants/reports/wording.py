"""All forms of the report share this wording."""

from collections.abc import Iterator

from ..errors import Alarm, WarningNote
from ..judges.wording import plural
from .results import Fault, Outcome, Result, SubjectReport

PARTIAL = "the check was interrupted, so this report is partial: what it had not finished may still fail"
VERDICTS = ("passed", "failed", "undecided", "edge", "known", "skipped")
_BRIEFLY = 2, 70  # reasons for refusals, and characters of each

LocatedFault = tuple[SubjectReport, Result, int]  # with the position of the fault in its result


def worst_first(report: Outcome) -> list[LocatedFault]:
    def mildness(found: LocatedFault) -> tuple[bool, bool, float]:
        _, result, at = found
        return result.status == "known", result.faults[at].severity == "edge", -result.faults[at].share

    results = ((subject, result) for subject in report.subjects for result in subject.results)
    found = [(subject, result, at) for subject, result in results for at in range(len(result.faults))]
    # One that another finding leads stands under that one.
    return sorted((place for place in found if not place[1].faults[place[2]].caused_by), key=mildness)


def open_questions(report: Outcome) -> list[tuple[SubjectReport, Result]]:
    """Give the results that are undecided, with those that `known` waives."""
    pairs = ((subject, result) for subject in report.subjects for result in subject.results)
    return [pair for pair in pairs if pair[1].status in ("undecided", "known") and not pair[1].faults]


def question_facts(result: Result) -> dict[str, str]:
    """Give what is said of an open question below its message, by label."""
    if result.known:
        return {"known because": result.known}
    return {"why it matters": result.why, **result.question}


def verdict(report: Outcome, result: Result, fault: Fault | None = None) -> str:
    """Give the status, or "edge" for a finding that `fail_on` lets through."""
    severity = fault.severity if fault else result.severity
    return "edge" if result.status == "failed" and report.lets_through(severity) else result.status


def facts(result: Result, fault: Fault) -> dict[str, str]:
    """Give what is said of a finding below its message, by label."""
    fields = {
        "smallest case": fault.case_text,
        "severity": _severity(fault),
        "ordinary case": fault.ordinary_text != fault.case_text and fault.ordinary_text,
        "also breaks": "\n".join(fault.also),
        "same cause as": fault.caused_by,
        "known because": result.known,
        "why it matters": not result.known and result.why,
        "likely cause": not result.known and fault.cause,
        "if intended": f"subject(..., {fault.if_intended})" if fault.if_intended else fault.promise,
    }
    return {label: text for label, text in fields.items() if text}


def _severity(fault: Fault) -> str:
    if fault.severity == "edge":
        return "edge: not seen in a run of ordinary size"
    if fault.ordinary_case is None and not fault.damage:
        return "fault, since it was not measured at ordinary sizes"
    return f"fault: {fault.damage if fault.damage not in ('', fault.message) else 'an ordinary run meets it'}"


def remarks(subject: SubjectReport, in_full: bool = False) -> Iterator[tuple[str, str]]:
    """Yield what was inferred, guessed or left out, each with a label."""
    yield from (("inferred", text) for text in subject.inferred)
    if subject.never_varied:
        yield "never varied", ", ".join(subject.never_varied)
    if in_full:
        yield from (("refused", f"{plural(n, 'case')}: {why}") for why, n in subject.refusals.items())
    else:
        yield from [("refused", _refusals(subject.refusals))] if subject.refusals else []
        unseen = (result for result in subject.results if result.is_blind)
        yield from (("not seen", f"{result.invariant}: {result.message}") for result in unseen)
    yield from (("note", note) for note in plain_notes(subject.notes))


def _refusals(refusals: dict[str, int]) -> str:
    most, width = _BRIEFLY
    reasons = [(why.removeprefix("ValueError: "), n) for why, n in refusals.items()]
    shown = [
        f"{why[:width]}{'...' if len(why) > width else ''} ({plural(n, 'case')})" for why, n in reasons[:most]
    ]
    if rest := reasons[most:]:
        shown.append(f"{plural(len(rest), 'other reason')} ({plural(sum(n for _, n in rest), 'case')})")
    return "; ".join(shown)


def plain_notes(notes: list[str]) -> list[str]:
    return [note for note in notes if not isinstance(note, Alarm)]


def alarms(report: Outcome) -> list[str]:
    """Give the notes that put a green result in doubt."""
    return report.alarms(WarningNote)


def tally(report: Outcome, results: list[Result]) -> list[tuple[str, str]]:
    """Give a count such as "2 failed" for each verdict that occurs, with that verdict."""
    verdicts = [verdict(report, result) for result in results]
    return [
        (f"{plural(n, 'edge')} let through" if shown == "edge" else f"{n} {shown}", shown)
        for shown in VERDICTS
        if (n := verdicts.count(shown))
    ]
