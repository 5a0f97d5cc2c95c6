"""Traces that were kept: each format is judged, compared with a new run, and answers `samplercheck rows`."""

import csv
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

SAMPLES = Path(__file__).parent / "samples"
FORMATS = ["trace_format_1.zip", "trace_format_2.zip"]


@pytest.fixture(params=FORMATS)
def sample(request, project):
    zipfile.ZipFile(SAMPLES / request.param).extractall(project.folder)


@pytest.mark.parametrize(
    ("arguments", "findings"),
    [
        (["--trace", "example"], ["epochs"]),
        (["--trace", "example", "--only", "coverage"], []),
        (["--trace", "stream"], ["coverage"]),
        (["--trace", "restarted", "--resumes", "stopped"], ["resume"]),
        (["--trace", "stopped", "--same-as", "restarted"], ["reproducible"]),
    ],
)
def test_every_format_is_judged(sample, command, arguments, findings):
    status, _ = command("watch", "--json", "report.json", *arguments)
    subjects = json.loads(Path("report.json").read_text())["subjects"]
    results = [result for subject in subjects for result in subject["results"]]
    assert [result["invariant"] for result in results if result["status"] == "failed"] == findings
    assert status == bool(findings)


@pytest.mark.slow
def test_a_stream_of_the_first_format_is_compared_with_a_new_run(watch, tmp_path):
    zipfile.ZipFile(SAMPLES / "stream_format_1.zip").extractall(tmp_path)
    old = SimpleNamespace(trace=tmp_path / "stream")
    options = {"feed": "stream", "form": "json"}
    first = {"same_as": old, "save_at": 40, "stop_at": 45, **options}
    assert watch("plain_resuming:train", **first, data_seed=1).status("reproducible") == "failed"
    assert watch("plain_resuming:train", **first).status("reproducible") == "passed"
    assert watch("plain_resuming:train", resumes=old, **options).status("resume") == "passed"
    assert watch("plain_resuming:train", resumes=old, fault="restart", **options).status("resume") == "failed"


@pytest.fixture
def rows(sample, command):
    def ask(*options):
        status, output = command("rows", "example", *options)
        assert status == 0
        assert output.startswith("feed,attempt,rank,epoch,step,update,row\n")
        return list(csv.DictReader(output.splitlines()))

    return ask


def test_rows_lists_every_row_of_every_epoch_once(rows):
    trained = [line for line in rows() if line["update"]]
    assert len({(line["epoch"], line["row"]) for line in trained}) == len(trained) == 3 * 1000


def test_rows_counts_steps_through_the_epochs(rows):
    lines = rows("--step", "17")
    assert {(line["rank"], line["epoch"], line["update"]) for line in lines} == {
        ("0", "1", "17"),
        ("1", "1", "17"),
    }
    assert len(lines) == 2 * 32
    assert rows("--update", "17") == lines == rows("--step", "17:18")
    assert {line["step"] for line in rows("--update", "46:")} == {"46", "47"}


def test_rows_says_when_a_row_was_seen(rows):
    first = rows("--update", "0")[0]["row"]
    assert [line["step"] for line in rows("--row", first)] == ["0", "16", "32"]
    assert rows("--row", "5000") == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["example", "--step", "x"], "takes a number from 0, or A:B"),
        (["example", "--update", "5:5"], "is empty"),
        (["nowhere"], "is no folder"),
    ],
)
def test_rows_refuses_what_it_cannot_read(sample, command, arguments, words):
    status, output = command("rows", *arguments)
    assert (status, words in output) == (2, True)


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"format": "1"}', '{"format": 1, "status": "done"}', "\xff\x00"]
)
def test_a_malformed_launch_file_is_named(sample, command, text):
    (launch := next(Path("example").glob("*.json"))).write_text(text, "latin-1")
    status, output = command("watch", "--trace", "example", "--only", "coverage")
    assert (status, f"{launch.name} is malformed" in output) == (2, True)
