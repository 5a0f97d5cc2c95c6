"""JUnit XML: a suite for each subject, and a test case for each invariant."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .results import Outcome, Result, SubjectReport
from .terminal import finding_text
from .text import visible


def as_junit(report: Outcome) -> str:
    root = Element("testsuites", name="samplercheck", time=f"{report.seconds:.2f}")
    for subject in report.subjects:
        suite = SubElement(root, "testsuite", name=visible(subject.name))
        for result in subject.results:
            _add_result(suite, subject, result)
        if subject.error:
            _add_error(suite, subject.error)
    if report.errors and not any(each.error for each in report.subjects):
        _add_error(SubElement(root, "testsuite", name="samplercheck"), report.errors[0])
    for each in (root, *root):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        each.attrib |= {name: str(len(each.findall(f".//{tag}"))) for name, tag in tags.items()}
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _add_result(suite: Element, subject: SubjectReport, result: Result) -> None:
    case = SubElement(suite, "testcase", classname=visible(subject.name), name=result.invariant)
    if result.status == "failed":
        scripts = "\n".join(each.reproducer for each in result.faults)
        failure = SubElement(case, "failure", message=visible(result.message), type=result.invariant)
        failure.text = visible(f"{finding_text(subject, result)}\n{scripts}")
    elif result.status == "known":
        SubElement(case, "skipped", message=visible(f"known ({result.known}): {result.message}"))
    elif result.status == "skipped":
        SubElement(case, "skipped", message=visible(result.message))
    elif result.stale:
        SubElement(case, "system-out").text = "It is declared known, but no longer fails."


def _add_error(suite: Element, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name="could be checked")
    SubElement(case, "error", message=visible(message))
