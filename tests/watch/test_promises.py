"""Open questions, and what `pyproject.toml` and the command line may promise or ask for."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow
SCRIPT = """
import random
from samplercheck import watched

def batches(patients, seed):
    rows = [{"patient": f"=P{at // 2}", "scan": f"scan number {seed} {at}"} for at in range(*patients)]
    random.Random(seed).shuffle(rows)
    yield from (rows[at : at + 10] for at in range(0, len(rows), 10))

def patients(batch):
    return [row["patient"] for row in batch]

for epoch in range(2):
    for batch in watched(batches((0, 200), 0)):
        pass
for batch in watched(batches((160, 240), 1)):
    pass
"""
ROLES = """
[tool.samplercheck.promises."scripts/train.py:14"]
role = "training"
order = "fixed"
[tool.samplercheck.promises."scripts/train.py:16"]
role = "evaluation"
"""


@pytest.fixture
def train(project, command):
    script = project.write("scripts/train.py", SCRIPT)

    def run(table, *options):
        project.write("pyproject.toml", table)
        return command("watch", *options, "--", sys.executable, str(script))

    return run


def test_a_rows_function_finds_a_leak_of_patients(train, command):
    assert train(ROLES)[0] == 0
    status, output = train(
        f'{ROLES}[tool.samplercheck.promises."scripts/train.py"]\nrows = "scripts.train:patients"',
        "--trace",
        "t",
    )
    assert (status, "20 of 40 evaluation rows were trained on, by promised id" in output) == (1, True)
    lines = command("rows", "t", "--row", "=P90")[1].splitlines()
    assert len(lines) == 1 + 6
    assert all(line.endswith(",'=P90") for line in lines[1:])


def test_a_rows_function_that_cannot_be_used_is_an_error(train):
    status, output = train(f'{ROLES}rows = "nowhere:ids"')
    assert (status, "nowhere:ids cannot be imported" in output) == (2, True)


@pytest.mark.parametrize(
    "name", ["scripts/train.py", "./scripts/../scripts/train.py", "{root}/scripts/train.py:14"]
)
def test_a_path_counts_from_the_project_however_it_is_spelled(train, project, monkeypatch, name):
    monkeypatch.chdir(project.folder / "scripts")
    assert train(f'[tool.samplercheck.known."{name.format(root=project.folder)}"]\nepochs = "meant"')[0] == 0


def test_an_entry_that_matches_no_feed_is_reported(train):
    status, output = train('[tool.samplercheck.known."train.py"]\nepochs = "meant"')
    assert (status, "'train.py', which matches no feed" in output) == (1, True)


def test_a_verdict_that_is_asked_for_and_not_reached_is_undecided_in_every_report(train):
    status, output = train(
        f'{ROLES}require = ["coverage"]'.replace("coverage", "equal-steps"),
        "--json",
        "r.json",
        "--junit",
        "r.xml",
        "--html",
        "r.html",
    )
    assert (status, "UNDECIDED equal-steps" in output) == (2, True)
    (result,) = (
        r
        for s in json.loads(Path("r.json").read_text())["subjects"]
        for r in s["results"]
        if r["status"] == "undecided"
    )
    assert result["message"] == "require asks for this verdict, but it ran on one rank"
    assert [error.get("type") for error in ElementTree.parse("r.xml").iter("error")] == ["undecided"]
    assert "1 open question" in Path("r.html").read_text()


def test_known_waives_an_open_question(train):
    assert train(ROLES, "--only", "coverage,equal-steps")[0] == 2
    assert (
        train(
            f'{ROLES}[tool.samplercheck.known]\nequal-steps = "one rank"\ncoverage = "a stream"',
            "--only",
            "coverage,equal-steps",
        )[0]
        == 0
    )


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[tool.samplercheck.promises."train.py"]\nordre = "fixed"', "did you mean 'order'"),
        ('[tool.samplercheck.promises."train.py"]\nrepeats = "4"', "repeats must be a whole number"),
        ('[tool.samplercheck.promises."train.py"]\nrequire = ["leaks"]', "unknown invariant of watch"),
        ('[tool.samplercheck.promises.train.py]\norder = "fixed"', "in quotes"),
        ('[tool.samplercheck.promises.Train]\norder = "fixed"', "names no feed"),
    ],
)
def test_a_wrong_promise_is_refused_before_the_run(train, table, words):
    status, output = train(table, "--trace", "t")
    assert (status, words in output, Path("t").exists()) == (2, True, False)
