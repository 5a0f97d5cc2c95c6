"""From `bench init` to a verdict, on real workloads."""

import json
import re
from pathlib import Path

import pytest

DOCS = (Path(__file__).parents[2] / "docs/benchmarks.md").read_text()
SAMPLER = re.search(r"```python\n# mylib.py\n(.*?)```", DOCS, re.DOTALL)[1]
OLD, NEW = re.search(r"```diff\n# mylib.py\n-(.*)\n\+(.*)\n```", DOCS).groups()
QUICK = ("--small", "--bench=retained")


@pytest.mark.slow
@pytest.mark.parametrize("file", ["mylib.py", "src/mylib/__init__.py"])
def test_the_pages_leak_is_found_against_a_commit_without_the_suite(repository, file):
    repository.write(file, SAMPLER)
    repository.commit()
    status, output = repository.bench("init", "mylib:Batches")
    assert status == 0
    assert output in DOCS
    repository.edit(file, OLD, NEW)
    before = repository.state()
    status, output = repository.bench("compare", "HEAD", *QUICK)
    assert status == 1, output
    assert re.search(r"REGRESSED +samplers.Batches.track_retained_bytes +rows=100000 .* \d{3}\.\d\dx", output)
    assert repository.state() == before


@pytest.mark.slow
def test_a_harmless_commit_passes_and_the_wrong_copy_is_never_measured(repository, monkeypatch):
    repository.write("lib/mylib.py", SAMPLER)
    assert repository.bench("init", "lib/mylib.py:Batches")[0] == 0
    repository.commit()
    repository.edit("lib/mylib.py", "class Batches", "UNUSED = [0] * 100_000\nclass Batches")
    monkeypatch.setenv("PYTHONPATH", str(repository.folder / "lib"))  # as an editable install does
    status, output = repository.bench("compare", "HEAD", *QUICK)
    assert status == 0, output
    assert "not of other native code" in output
    repository.edit("asv.conf.json", ', "lib"', "")
    status, output = repository.bench("compare", "HEAD", *QUICK)
    assert status == 2
    assert "not from the files being measured" in output


def test_nothing_is_overwritten(repository):
    repository.write("mylib.py", SAMPLER)
    config = repository.write("asv.conf.json", '{"version": 1, "repo": ".", "benchmark_dir": "perf"} // mine')
    package = repository.write("perf/__init__.py", "# mine")
    assert repository.bench("init", "mylib:Batches")[0] == 0
    assert (config.read_text()[-7:], package.read_text()) == ("// mine", "# mine")
    before = repository.state()
    status, output = repository.bench("init", "mylib:Batches")
    assert status == 2
    assert (repository.folder / "perf/samplers.py").read_text() in output
    assert repository.state() == before


def test_scripts_in_a_benchmarks_folder_stay_out_of_the_suite(repository):
    repository.write("mylib.py", SAMPLER)
    repository.write("benchmarks/train.py", "")
    assert repository.bench("init", "mylib:Batches")[0] == 0
    assert (
        json.loads((repository.folder / "asv.conf.json").read_text())["benchmark_dir"] == "benchmarks/suite"
    )


def test_the_projects_targets_are_the_default_and_get_names_of_their_own(repository):
    repository.write("mylib.py", SAMPLER)
    repository.write("other.py", "def batches(labels):\n    return range(len(labels))")
    repository.write("pyproject.toml", '[tool.samplercheck]\ntargets = ["mylib:Batches", "other:batches"]')
    assert repository.bench("init")[0] == 0
    exec((repository.folder / "benchmarks/samplers.py").read_text(), suite := {})
    assert suite["Batches"].param_names == ["rows"]
    assert suite["Batches_"].param_names == ["rows", "categories", "layout"]


@pytest.mark.parametrize(
    ("file", "source", "message"),
    [
        ("mylib.py", "def make(n, mystery): return range(n + 0 * mystery[0])", "mystery"),
        ("mylib.py", "def make(n): raise KeyError('why')", "KeyError: 'why'"),
        ("my-lib.py", "def make(n): return range(n)", "a suite cannot import my-lib.py"),
    ],
)
def test_a_suite_that_could_not_run_is_not_written(repository, file, source, message):
    repository.write(file, source)
    before = repository.state()
    status, output = repository.bench("init", f"{file}:make")
    assert status == 2
    assert message in output
    assert repository.state() == before
