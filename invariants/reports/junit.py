"""Write JUnit XML in the common schema: a suite for each subject, and a test case for each invariant."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .results import Outcome, Result, SubjectReport
from .terminal import finding_text, question_text
from .text import visible
from .wording import PARTIAL, alarms, plain_notes, remarks, verdict


def as_junit(report: Outcome) -> str:
    root = Element("testsuites", name="samplercheck", time=f"{report.seconds:.2f}")
    for subject in report.subjects:
        seconds = sum(result.seconds for result in subject.results)
        suite = SubElement(root, "testsuite", name=visible(subject.name), time=f"{seconds:.3f}")
        _add_severities(suite, subject)
        for result in subject.results:
            _add_result(suite, report, subject, result)
        if subject.error:
            _add(_case(suite, "could be checked"), "error", subject.error)
        _add_output(suite, [f"{label}: {text}" for label, text in remarks(subject, in_full=True)])
    if len(own := _own_suite(report)):
        root.append(own)
    for element in (root, *root):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in tags.items()}
    del root.attrib["skipped"]  # the schema has it only on a suite
    _add_output(root[-1], plain_notes(report.notes))
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _own_suite(report: Outcome) -> Element:
    """Make a suite for what concerns the whole run, since viewers show test cases and little else."""
    suite = Element("testsuite", name="samplercheck", time="0")
    of_subjects = {f"{subject.name}: {subject.error}" for subject in report.subjects}
    if errors := [error for error in report.errors if error not in of_subjects]:
        _add(_case(suite, "could be checked"), "error", errors[0], "\n".join(errors))
    if report.was_interrupted:
        _add(_case(suite, "ran to its end"), "error", PARTIAL)
    for text in alarms(report):
        _add(_case(suite, f"WARNING {text}"), "skipped", text)
    return suite


def _add_severities(suite: Element, subject: SubjectReport) -> None:
    """Add each finding's severity to the suite, since the schema has no properties on a test case."""
    if found := [result for result in subject.results if result.faults]:
        properties = SubElement(suite, "properties")
        for result in found:
            name, severity = f"{result.invariant}.severity", str(result.severity)
            SubElement(properties, "property", name=name, value=severity)


def _add_result(suite: Element, report: Outcome, subject: SubjectReport, result: Result) -> None:
    case = _case(suite, result.invariant, result.seconds)
    if result.faults:
        text = "\n".join([finding_text(report, subject, result), *(one.reproducer for one in result.faults)])
        if (shown := verdict(report, result)) == "failed":
            _add(case, "failure", result.message, text).set("type", result.invariant)
        else:
            reason = f"known ({result.known})" if shown == "known" else "edge (let through by fail-on)"
            _add(case, "skipped", f"{reason}: {result.message}", text)
    elif result.status == "undecided":
        _add(case, "error", result.message, question_text(subject, result)).set("type", "undecided")
    elif result.status == "known":
        _add(case, "skipped", f"known ({result.known}): {result.message}")
    elif result.status == "skipped":
        _add(case, "skipped", result.message)
    elif result.stale:
        _add_output(case, ["It is declared known, but no longer fails."])
    elif result.message:
        _add_output(case, [result.message])


def _case(suite: Element, name: str, seconds: float = 0) -> Element:
    return SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=visible(name), time=f"{seconds:.3f}"
    )


def _add(case: Element, tag: str, message: str, text: str = "") -> Element:
    """Add an outcome with both a message and a text, since viewers show only one or the other."""
    element = SubElement(case, tag, message=visible(message))
    element.text = visible(text or message)
    return element


def _add_output(parent: Element, lines: list[str]) -> None:
    if lines:
        output = next(iter(parent.findall("system-out")), None)
        output = SubElement(parent, "system-out") if output is None else output
        output.text = (output.text or "") + "".join(f"{visible(line)}\n" for line in lines)
