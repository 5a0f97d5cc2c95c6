"""Fuzzing in a short seeded form, and the cases that it saves."""

import json
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from brief import shorten
from outcomes import failed

from benchmarks.fuzzing import NARROW
from samplercheck.invariants import run
from samplercheck.invariants.judges.verdicts import Undecided
from samplercheck.invariants.search.messages import Counts, Tally
from samplercheck.invariants.search.parent.collected import Task
from samplercheck.invariants.search.parent.fuzz import _fold_rounds
from samplercheck.invariants.stored import saved

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(autouse=True)
def narrow(project):
    shutil.copy(NARROW, project.folder)


def saved_cases():
    return sorted(Path(".samplercheck").glob("*.json"))


@pytest.mark.whole_search
@pytest.mark.parametrize(
    ("fault", "only"),
    [("SizeWithRemainder", "coverage"), ("ThirteenRanks", "coverage"), ("ThirtiethPass", "lifecycle")],
)
def test_what_check_misses_is_found_shrunk_saved_and_replayed(command, monkeypatch, fault, only):
    arguments = (f"narrow:{fault}", f"--only={only}", "--jobs=1")
    assert command("check", *arguments)[0] == 0
    shorten(monkeypatch.setattr)  # both later runs begin with that same check
    status, output = command("fuzz", *arguments, "--seed=1", "--time=200")  # it ends once all have failed
    assert (status, output.count("FAILED"), "--seed 1" in output) == (1, 1, True), output
    (file,) = saved_cases()
    record = json.loads(file.read_text())
    smallest = {"SizeWithRemainder": ("n", 307), "ThirteenRanks": ("world_size", 13)}.get(fault, ("n", 1))
    assert {smallest, ("seed", 1)} <= record["case"].items()
    assert len(record["operations"]) == 30 * (only == "lifecycle")
    assert list(failed(run(arguments[0], only=only))) == [only]
    assert command("check", str(file), "--jobs=1")[0] == 1


def test_the_narrow_faults_are_planted_in_a_sound_sampler():
    report = run("narrow:_Shards", only="coverage,lifecycle")  # the invariants that they break
    assert report.counts == {"passed": 2}, report


def test_a_sound_sampler_passes_and_saves_nothing(command):
    status, output = command("fuzz", "narrow:_Shards", "--only=coverage,length", "--time=2", "--seed=1")
    assert (status, saved_cases()) == (0, []), output


def test_an_open_question_of_a_later_round_outlives_that_round():
    question = {"coverage": Undecided("it drops a tail")}
    first = Counts({"coverage": Tally(3)})
    later = Counts({"coverage": Tally(4)}, cut_short=frozenset({"length"}), questions=question)
    plan = SimpleNamespace(tasks=[Task(), *(Task(counts=own, finished=True) for own in (first, later))])
    _fold_rounds(plan)
    assert [task.counts for task in plan.tasks[1:]] == [
        Counts({"coverage": Tally(7)}, cut_short=frozenset({"length"}), questions=question)
    ]


def test_two_runs_at_once_that_are_killed_lose_nothing(project, command):
    project.write("lossy.py", "def head(n): return range(n - 1)\ndef tail(n): return range(1, n)")
    runs = [
        project.start("fuzz", f"lossy:{each}", "--only=coverage,no-aliasing", "--jobs=1", "--time=200")
        for each in ("head", "tail")
    ]
    while len({path.name.split("-")[0] for path in saved_cases()}) < 2:
        assert all(each.poll() is None for each in runs)
        time.sleep(0.05)
    for each in runs:
        each.send_signal(signal.SIGKILL)
        each.communicate()
    assert {saved.read(each).owner for each in saved_cases()} == {"lossy:head", "lossy:tail"}
    assert {command("check", str(each), "--jobs=1")[0] for each in saved_cases()} == {1}


def test_a_case_of_format_1_is_replayed(project, command):
    project.write(".samplercheck/case.json", (SAMPLES / "case_format_1.json").read_text())
    status, output = command("check", "narrow.py:OneSize", "--only=coverage")
    assert (status, "n=3331" in output) == (1, True), output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("}", "", "is damaged"),
        ('"format": 1', '"format": 2', "this release reads up to 1"),
        ("3331", "{\"formula\": [\"open('ran', 'w')\", 1, 1, 1]}", "is not a stored value"),
        ("3331", "\"open('ran', 'w')\"", "its value for n does not suit"),
        ("3331", "10000000000", "its value for n does not suit"),
        ('"coverage"', '"coverge"', "did you mean 'coverage'?"),
        ('"batch_size"', '"size"', "no longer takes size"),
    ],
)
def test_a_file_that_cannot_be_used_is_status_2_and_is_kept(project, command, old, new, message):
    text = (SAMPLES / "case_format_1.json").read_text().replace(old, new)
    file = project.write(".samplercheck/case.json", text)
    status, output = command("check", "narrow:OneSize", "--only=coverage")
    assert (status, message in output, "case.json" in output) == (2, True, True), output
    assert "rm .samplercheck/case.json" in output
    assert file.read_text() == text
    assert not Path("ran").exists()


def test_a_finding_is_shown_where_it_cannot_be_saved(project, command):
    project.write("short.py", "def rows(n): return range(n - 1)")
    project.write(".samplercheck", "a file, so that not even root can write into it")
    status, output = command("fuzz", "short:rows", "--only=coverage", "--jobs=1")
    assert (status, "FAILED coverage" in output, "was not saved" in output) == (1, True, True), output


def test_a_signal_while_a_case_is_saved_loses_nothing(project, command, monkeypatch):
    def interrupted(draft, path):
        monkeypatch.setattr(Path, "replace", replace)
        raise KeyboardInterrupt

    replace = Path.replace
    project.write("short.py", "def rows(n): return range(n - 1)")
    monkeypatch.setattr(Path, "replace", interrupted)
    assert command("fuzz", "short:rows", "--only=coverage", "--jobs=1")[0] == 1
    (case,) = (each for each in Path(".samplercheck").iterdir() if each.suffix != ".py")
    assert saved.read(case).invariant == "coverage"
