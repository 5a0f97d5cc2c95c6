"""Which subject gets a pin or a saved case once code has moved, and which of them are errors."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from samplercheck.invariants.cases.case import Config
from samplercheck.invariants.cases.space import Space
from samplercheck.invariants.config import pyproject
from samplercheck.invariants.stored.guards import Stored
from samplercheck.invariants.stored.recipes import Misfit, recipe_for
from samplercheck.invariants.subjects.binding import bind
from samplercheck.invariants.subjects.declaration import subject
from samplercheck.invariants.subjects.targets import load_one

HERE = Path(__file__).parent
S = (HERE / "evolving.py").read_text().replace("class Evolving", "class S")
T, B = S.replace("class S", "class T"), S.replace("class S", "class B")
DECLARED = "from samplercheck.invariants import subject\nfrom m import S\nmine = subject(S)\n"
PIN, CASE = ".samplercheck/pins/m.S.json", ".samplercheck/S-coverage-1.json"


def write_pin(project, name="m:S", file="m.py"):
    record = json.loads((HERE / "samples/pin_format_1.json").read_text()) | {"subject": name, "file": file}
    return project.write(f".samplercheck/pins/{name.replace(':', '.')}.json", json.dumps(record))


@pytest.fixture
def guarded(project):
    write_pin(project)
    project.write(CASE, '{"format": 1, "subject": "m:S", "invariant": "coverage", "case": {"n": 3}}')
    project.write("m.py", S)
    return project


def found(target):
    """Whether it gets a pin, how many cases it gets, and the errors."""
    checked = load_one(target, Path.cwd())
    stored = Stored([checked], pyproject.find(Path.cwd()).settings({}), uses_pins=True)
    guards = stored.guards[checked]
    errors = [each for each in stored.notes if each.startswith("ERROR")] + [guards.error] * bool(guards.error)
    return bool(guards.pin), len(guards.cases), len(errors)


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({}, "m.py:S"),
        ({"tests/test_s.py": DECLARED}, "tests/test_s.py"),
        ({"m.py": f"{T}\nS = T"}, "m:T"),
        ({"m.py": f"{T}\nS = T"}, "m:S"),
        ({"m.py": "from impl import S", "impl.py": S}, "m:S"),
        ({"m.py": "from impl import S", "impl.py": S}, "impl:S"),
        ({"m.py": "from impl import T as S", "impl.py": T}, "impl:T"),
        ({"m.py": "", "pkg/__init__.py": "", "pkg/impl.py": S}, "pkg.impl:S"),
    ],
)
def test_guards_follow_their_class(guarded, files, target):
    for name, text in files.items():
        guarded.write(name, text)
    assert found(target) == (True, 1, 0)


@pytest.mark.parametrize("table", [None, "[project]", "[tool.samplercheck]"])
@pytest.mark.parametrize(("folder", "target"), [("tests", "m:S"), ("..", "project/m.py:S")])
def test_guards_are_found_from_any_folder(guarded, table, folder, target):
    if table:
        guarded.write("pyproject.toml", table)
    guarded.write("tests/.samplercheck/S-coverage.py", "")
    sys.path.insert(0, str(guarded.folder))
    os.chdir(folder)
    assert found(target) == (True, 1, 0)


def test_a_project_inside_another_has_only_its_own_guards(guarded):
    guarded.write("inner/pyproject.toml", "[project]")
    guarded.write("inner/m.py", S)
    os.chdir("inner")
    assert found("m:S") == (False, 0, 0)


def test_the_pin_of_a_declaration_guards_its_bare_class_but_no_other_declaration(project):
    project.write("m.py", S)
    project.write("test_s.py", DECLARED + "other = subject(S)")
    write_pin(project, "test_s:mine", "test_s.py")
    assert [found(each) for each in ("m:S", "test_s:other", "m:S")] == [
        (True, 0, 0),
        (False, 0, 0),
        (True, 0, 0),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"m.py": S + "raise SystemExit('it must not be imported')"},
        {"m.py": "", "impl.py": S},
        {PIN: "{", CASE: ""},
        {"other.py": f"{B}\n{S}"},
    ],
    ids=["as it was", "not imported", "moved", "damaged", "a namesake"],
)
def test_the_guards_of_another_subject_that_exists_fail_nothing(guarded, files):
    for name, text in ({"other.py": B} | files).items():
        guarded.write(name, text)
    assert found("other:S" if "other.py" in files else "other:B") == (False, 0, 0)


@pytest.mark.parametrize(
    ("beside", "elsewhere"),
    [("", ""), ("", S), ("if False:\n    class S: ...", ""), ("def other():\n    S = 1", "")],
    ids=["alone", "a namesake", "under an if", "a local variable"],
)
def test_the_guards_of_a_renamed_class_are_errors(guarded, beside, elsewhere):
    guarded.write("m.py", f"{T}\n{beside}")
    guarded.write("unrelated.py", elsewhere)
    assert found("m:T") == (False, 0, 2)


@pytest.mark.parametrize("name", [PIN, CASE, ".samplercheck/pins", ".samplercheck"])
def test_a_dangling_link_is_an_error(guarded, name):
    Path(name).rename("elsewhere")
    Path(name).symlink_to("nowhere")
    assert found("m:S")[2] == 1


def test_a_stored_case_keeps_its_meaning_when_the_gate_varies_other_parameters():
    def sampler(n, random_state, quiet=False, num_replicas=1, rank=0, width=4): ...

    space = Space(bind(subject(sampler)), 0, {}, sized=True)
    case = space.case(recipe_for(Config({"n": 5, "random_state": 7, "width": 4}), space))
    assert (case.config.given, case.quiet, case.world_size) == ({"n": 5, "seed": 7}, False, 1)
    with pytest.raises(Misfit, match="width is no longer varied"):
        recipe_for(Config({"n": 5, "seed": 7, "width": 5}), space)


ONLY = ("--only=pinned-order", "--jobs=1")


@pytest.mark.slow
def test_the_command_that_is_shown_moves_a_pin(project, command):
    write_pin(project)
    project.write("m.py", f"{T}\n{B}")
    status, output = command("check", "m:T", *ONLY)
    (move,) = (line[line.index("mv ") :] for line in output.splitlines() if "mv " in line)
    subprocess.run(shlex.split(move), check=True)
    assert (status, found("m:T"), found("m:B")) == (2, (True, 0, 0), (False, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("world_size):", "world_size, shuffle):", "28 of the 28 cases"),
        ("        self.n, self.seed", "        assert n > 1\n        self.n, self.seed", "now refuses them"),
        ("return rows[self.rank", "1 // (self.n < 4000)\n        return rows[self.rank", "fail completes"),
    ],
)
def test_a_pinned_case_that_is_not_compared_is_status_2(project, command, old, new, words):
    write_pin(project)
    project.write("m.py", S.replace(old, new))
    status, output = command("check", "m:S", *ONLY)
    assert (status, words in output, "samplercheck pin m.py:S" in output) == (2, True, True), output


@pytest.mark.slow
def test_a_pin_still_compares_under_new_optional_parameters(project, command, monkeypatch):
    write_pin(project)
    project.write(
        "m.py", S.replace("rank, world_size):", "rank=0, world_size=1, quiet=False, drop_last=False):")
    )
    assert command("check", "m:S", *ONLY)[0] == 0
    monkeypatch.setenv("COMMIT", "reseeds")
    status, output = command("check", "m:S", *ONLY)
    assert (status, "FAILED pinned-order" in output) == (1, True)


def test_a_case_that_leaves_out_the_world_size_shows_its_default(project, command):
    project.write("m.py", "def rows(n, rank=0, world_size=1): return range(n - 1)")
    project.write(CASE, '{"format": 1, "subject": "m:rows", "invariant": "coverage", "case": {"n": 3}}')
    assert "smallest case  n=3 world_size=1" in command("check", CASE, "--jobs=1")[1]
