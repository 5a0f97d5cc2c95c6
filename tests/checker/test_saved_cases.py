"""Replaying one saved case, and saved cases whose subject has moved or gone."""

import json
from pathlib import Path

import pytest

from samplercheck.invariants import parametrize_with_invariants
from samplercheck.invariants.cases.case import Config
from samplercheck.invariants.stored import saved
from samplercheck.invariants.stored.owners import matched
from samplercheck.invariants.subjects.binding import bind
from samplercheck.invariants.subjects.targets import load_one

ODD = """
class Odd:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return iter(range(self.n - (self.n == 304)))
"""
CASE = ".samplercheck/case.json"


@pytest.fixture
def case(project):
    def write(subject="fz:Odd", **changes):
        record = {"format": 1, "subject": subject, "invariant": "coverage", "case": {"n": 304}}
        return project.write(CASE, json.dumps(record | changes))

    write()
    return write


@pytest.mark.parametrize(
    ("file", "arguments"), [("fz.py", []), ("src/pkg/fz.py", []), ("renamed.py", ["renamed:Odd"])]
)
def test_one_case_is_replayed_with_no_search(project, command, case, file, arguments):
    project.write(file, ODD)
    status, output = command("check", CASE, *arguments, "--json=r.json", "--jobs=1")
    assert (status, "n=304" in output) == (1, True), output
    (subject,) = json.loads(Path("r.json").read_text())["subjects"]
    assert [(each["invariant"], each["cases"]) for each in subject["results"]] == [
        ("completes", 1),
        ("coverage", 1),
    ]


def test_a_case_that_is_fixed_passes_and_other_cases_are_left_alone(project, command, case):
    project.write("fz.py", ODD)
    project.write("fixed.json", Path(CASE).read_text().replace("304", "305"))
    assert command("check", "fixed.json", "--jobs=1")[0] == 0


@pytest.mark.parametrize("is_configured", [True, False])
def test_a_replay_keeps_the_promises_of_its_subject(project, command, case, is_configured):
    project.write("fz.py", ODD)
    imports = "from fz import Odd\nfrom samplercheck.invariants import subject"
    project.write("checks/mine.py", f"{imports}\nmine = subject(Odd, known=dict(coverage='soon'))")
    if is_configured:
        project.write("pyproject.toml", "[tool.samplercheck]\ntargets = ['checks/mine.py']")
        path = CASE
    else:
        path = saved.save(
            Path(), bind(load_one("checks/mine.py", project.folder)), "coverage", Config({"n": 304})
        )
    status, output = command("check", str(path), "--jobs=1")
    assert (status, "KNOWN coverage  checks/mine.py:mine" in output) == (0, True), output


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subject": "gone:Odd"}, "is of gone:Odd, which was not found; name its subject"),
        ({"subject": "random:Random"}, "which was not found"),
        ({"format": "x"}, "is damaged"),
        ({"subjects": []}, "is a report, not a saved case"),
        ({"case": {"n": 304, "size": 2}}, "no longer takes size"),
        ({"invariant": "resume"}, "resume did not judge the saved case"),
        ({"invariant": "coverge"}, "did you mean 'coverage'?"),
    ],
)
def test_a_case_that_cannot_be_replayed_is_status_2(project, command, case, changes, message):
    project.write("fz.py", ODD)
    case(**changes)
    status, output = command("check", CASE, "--jobs=1")
    assert (status, message in output, "Traceback" in output) == (2, True, False), output


@pytest.mark.parametrize("left_behind", [None, "from samplers import Odd"])
def test_a_case_follows_its_class_to_a_renamed_module(project, command, case, left_behind):
    project.write("samplers.py", ODD)
    if left_behind:
        project.write("fz.py", left_behind)
    status, output = command("check", "samplers:Odd", "--only=coverage", "--jobs=1")
    assert (status, "WARNING saved case" in output, "fz:Odd was not found" in output) == (1, True, True), (
        output
    )


def test_a_case_of_another_subject_that_exists_is_named_only_beside_a_namesake(project, case):
    project.write("tests/fz.py", ODD + "raise SystemExit('it must not be imported')")
    cases = [saved.read(Path(CASE))]
    assert matched(cases, ["samplers:Even"], project.folder).notes == []
    (note,) = matched(cases, ["samplers:Odd"], project.folder).notes
    assert "case.json is a saved case of fz:Odd" in note
    assert matched([saved.read(case("distributed:DistributedSampler"))], ["a:B"], project.folder).notes == []


def test_a_check_of_all_targets_names_a_case_that_none_of_them_gets(project, command, case):
    project.write("fz.py", ODD + "class Even(Odd): pass")
    project.write("pyproject.toml", "[tool.samplercheck]\ntargets = ['fz:Even']")
    assert "since fz:Odd is not a target" in command("check", "--only=completes", "--jobs=1")[1]


def test_pytest_warns_of_cases_that_are_damaged_or_unmatched(project, case):
    project.write("fz.py", ODD.replace("Odd", "Renamed"))
    project.write(".samplercheck/torn.json", "{")
    (item,) = parametrize_with_invariants("fz:Renamed", only="completes").args[1]
    with pytest.warns(UserWarning) as caught:
        item.values[0]()
    damaged, unmatched = (str(each.message) for each in caught)
    assert "torn.json is damaged" in damaged
    assert "case.json matches no subject" in unmatched
