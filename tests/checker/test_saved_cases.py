"""Replaying one saved case, and saved cases whose subject has moved or gone."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from samplercheck.invariants import CannotCheck, parametrize_with_invariants, run
from samplercheck.invariants.cases.case import Config
from samplercheck.invariants.stored import saved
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("is_configured", [True, False])
def test_a_replay_keeps_the_promises_of_its_subject(project, command, case, is_configured):
    project.write("fz.py", ODD)
    imports = "from fz import Odd\nfrom samplercheck.invariants import subject"
    project.write("checks/mine.py", f"{imports}\nmine = subject(Odd, known=dict(coverage='soon'))")
    if is_configured:
        project.write("pyproject.toml", "[tool.samplercheck]\ntargets = ['checks/mine.py']")
        path = CASE
    else:
        path = saved.save(Path(), load_one("checks/mine.py", project.folder), "coverage", Config({"n": 304}))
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


@pytest.mark.slow
@pytest.mark.parametrize("left_behind", [None, "from samplers import Odd"])
def test_a_case_follows_its_class_to_a_renamed_module(project, command, case, left_behind):
    project.write("samplers.py", ODD)
    if left_behind:
        project.write("fz.py", left_behind)
    status, output = command("check", "samplers:Odd", "--only=coverage", "--jobs=1")
    assert (status, "n=304" in output, "ERROR" in output) == (1, True, False), output


def test_a_check_of_all_targets_names_a_case_that_none_of_them_gets(project, command, case):
    project.write("fz.py", ODD + "class Even(Odd): pass")
    project.write("pyproject.toml", "[tool.samplercheck]\ntargets = ['fz:Even']")
    assert "since fz:Odd is not a target" in command("check", "--only=completes", "--jobs=1")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "target", "text", "words"),
    [
        (ODD, "fz:Odd", '{"format": 1, "subject": "fz:Odd", "inv', "is damaged"),
        (ODD.replace("self, n", "self, n, seed"), "fz:Odd", None, "it has no value for seed"),
        (ODD.replace("Odd", "Renamed"), "fz:Renamed", None, 'put fz:Renamed under "subject"'),
    ],
    ids=["truncated", "new parameter", "renamed"],
)
def test_a_case_that_guards_nothing_fails_every_door(project, command, case, code, target, text, words):
    project.write("fz.py", code)
    project.write(CASE, text or Path(CASE).read_text())
    status, output = command("check", target, "--only=completes", "--jobs=1", "--junit=r.xml")
    assert (status, words in output, f"rm {CASE}" in output) == (2, True, True), output
    assert f"rm {CASE}" in ElementTree.parse("r.xml").find(".//error").text
    (item,) = parametrize_with_invariants(target, only="completes").args[1]
    with pytest.raises(pytest.fail.Exception, match=words):
        item.values[0]()


@pytest.mark.slow
def test_a_case_that_only_another_declaration_takes_fails_nothing(project, case):
    declarations = "wide = subject(Odd)\nsmall = subject(Odd, assume=lambda case: case.n < 100)"
    project.write("fz.py", f"from samplercheck.invariants import subject\n{ODD}\n{declarations}")
    case(target="fz:wide")
    assert run("fz:small", only="coverage").exit_status == 0
    case(target="fz:small")
    with pytest.raises(CannotCheck, match="assume= rules it out"):
        run("fz:small", only="coverage")
