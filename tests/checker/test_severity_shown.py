"""Severity and `fail-on` through each door, the quiet terminal, and annotations."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from samplercheck.invariants import CannotCheck, Report, check, parametrize_with_invariants, run
from samplercheck.invariants.errors import WarningNote
from samplercheck.invariants.reports.annotations import annotations
from samplercheck.invariants.reports.junit import as_junit
from samplercheck.invariants.reports.page import as_html
from samplercheck.invariants.reports.results import Fault, Result, SubjectReport

SAMPLERS = """\
class AtOneRow:
    def __init__(self, n, name="x"):
        if n == 5:
            raise ValueError("five is unlucky")
        self.n = n

    def __iter__(self):
        return iter(range(self.n))

    def __len__(self):
        return self.n + (self.n == 1)

class Halves:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return iter(range(0, self.n, 2))
"""
EDGE = Fault("len() is 2", {"n": 1}, "n=1", "assert False", severity="edge")
PASSED = Result("length", "passed", 7)


@pytest.fixture(autouse=True)
def library(project):
    project.write("lib.py", SAMPLERS)


@pytest.mark.slow
def test_every_report_gives_the_severity_and_the_worst_comes_first(project, command):
    flags = ("--json=r.json", "--junit=r.xml", "--html=r.html", "-v")
    status, output = command("check", "lib", "--only=length,coverage", "--jobs=1", "--fail-on=fault", *flags)
    titles = [line for line in output.splitlines() if line.startswith(("FAILED", "EDGE"))]
    assert (status, titles) == (1, ["FAILED coverage  lib:Halves", "EDGE length  lib:AtOneRow"])

    edge, sound, _, fault = (
        r for s in json.loads((project.folder / "r.json").read_text())["subjects"] for r in s["results"]
    )
    assert (edge["status"], edge["severity"], edge["ordinary_case"]) == ("failed", "edge", None)
    assert (sound["severity"], sound["ordinary_case"], fault["severity"]) == (None, None, "fault")
    n = fault["ordinary_case"]["n"]
    assert n >= 900
    for text in (output, *((project.folder / name).read_text("utf-8") for name in ("r.xml", "r.html"))):
        assert f"fault: loses {n // 2:,} of {n:,} rows" in text
        assert "edge: not seen in a run of ordinary size" in text
        assert "five is unlucky" in text
        assert "never varied" in text

    root = ElementTree.parse("r.xml").getroot()
    assert (root.get("failures"), root.find(".//skipped").get("message")[:4]) == ("1", "edge")
    assert [each.get("value") for each in root.iter("property")] == ["edge", "fault"]
    assert all(float(each.get("time")) >= 0 for each in root.iter("testcase"))


@pytest.mark.slow
def test_an_edge_fails_unless_the_key_lets_it_through_and_the_flag_wins(project, command):
    arguments = ("check", "lib:AtOneRow", "--only=length", "--jobs=1")
    project.write("pyproject.toml", "[tool.samplercheck]\nfail-on = 'Fault'")
    assert (command(*arguments)[0], command(*arguments, "--fail-on=edge")[0]) == (0, 1)


@pytest.mark.slow
def test_python_and_pytest_let_an_edge_through_and_still_show_it():
    with pytest.warns(UserWarning, match=r"(?s)EDGE length.*n=1"):
        check("lib:AtOneRow", only="length", fail_on="fault")
    (item,) = parametrize_with_invariants("lib:AtOneRow", only="length", fail_on="fault").args[1]
    with pytest.raises(pytest.xfail.Exception, match="edge in length, at n=1"):
        item.values[0]()
    (item,) = parametrize_with_invariants("lib:AtOneRow", only="length").args[1]
    with pytest.raises(AssertionError, match=r"(?s)severity +edge.*never varied +name"):
        item.values[0]()
    with pytest.raises(CannotCheck, match="did you mean 'fault'"):
        run("lib:AtOneRow", fail_on="faults")


def test_an_edge_that_is_let_through_hides_no_error():
    subjects = [
        SubjectReport("a:A", [Result("length", "failed", faults=[EDGE])]),
        SubjectReport("a:B", [], error="no"),
    ]
    assert [Report(subjects, fail_on=each).exit_status for each in ("edge", "fault")] == [1, 2]


def test_a_fault_that_was_never_measured_says_so():
    result = Result("length", "failed", faults=[replace(EDGE, severity="fault")])
    assert "fault, since it was not measured" in str(Report([SubjectReport("a:A", [result])]))


@pytest.mark.slow
def test_a_green_subject_is_a_line_and_verbose_lists_the_skips(command):
    arguments = ("check", "lib:Halves", "--only=completes,resume", "--jobs=1")
    quiet, verbose = command(*arguments)[1], command(*arguments, "-v")[1]
    assert quiet.startswith("lib:Halves  1 passed, 1 skipped (")
    assert len(quiet.splitlines()) == 2
    assert "resume: it has no state_dict" in verbose


def test_remarks_are_brief_and_said_once_and_warnings_stand_out():
    one = SubjectReport(
        "a:A", [PASSED], inferred=["k is guessed"], refusals={f"no {n}": n for n in range(5, 0, -1)}
    )
    report = Report([one, replace(one, name="a:B", notes=[WarningNote("it refuses all")])])
    assert str(report).splitlines()[2:-1] == [
        "  inferred       A, B: k is guessed",
        "WARNING a:B: it refuses all",
    ]
    assert "  refused        no 5 (5 cases); no 4 (4 cases); 3 other reasons (6 cases)" in str(Report([one]))
    assert 'name="WARNING a:B: it refuses all"' in as_junit(report)
    assert "Warning:</b> a:B: it refuses all" in as_html(report)


def test_a_long_table_repeats_its_heads():
    page = as_html(Report([SubjectReport(f"a:S{each}", [PASSED]) for each in range(45)]))
    assert page.count(f"<span>{PASSED.invariant}</span>") == 3


def test_github_gets_an_annotation_on_the_samplers_line(project, command, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.folder.parent))
    first, *_, resume, last = command("check", "lib:Halves", "--only=coverage", "--jobs=1")[1].splitlines()
    assert last.startswith("::error file=project/lib.py,line=13,title=coverage (fault) in lib%3AHalves::")
    assert resume == f"::{first.removeprefix('::stop-commands::')}::"


def test_an_annotation_keeps_text_as_text_and_points_at_a_crash(project):
    frames = ('  File "a,b.py", line 4, in f', '  File "venv/site-packages/x.py", line 9, in g')
    fault = replace(EDGE, message="100%\r\n::error::forged", frames=frames)
    subject = SubjectReport("a:A", [Result("completes", "failed", faults=[fault])], source="lib.py:1")
    (line,) = annotations(Report([subject], fail_on="fault"), project.folder)
    assert line.startswith(
        "::warning file=a%2Cb.py,line=4,title=completes (edge) in a%3AA::"
        "100%25\\r%0A::error::forged%0Asmallest"
    )
