import json

import pytest

from samplercheck.invariants.benchmarks.progress import progress


def points(repository, name):
    graph = next(repository.folder.glob(f".asv/html/graphs/*-*/**/toy.track_{name}.json"))
    return [value for _, value in json.loads(graph.read_text())]


@pytest.mark.slow
def test_each_commit_is_measured_once_also_before_the_suite(repository, tmp_path):
    log = tmp_path / "log"
    repository.commit()
    repository.write("mylib.py", "SIZE = 10")
    repository.commit()
    peak = f"import mylib; print(mylib.SIZE, file=open({str(log)!r}, 'a'), flush=True); return mylib.SIZE"
    repository.write("mylib.py", "SIZE = 30")
    repository.toy_suite(peak_bytes=peak)
    repository.commit()
    repository.write("mylib.py", "SIZE = 20")
    repository.toy_suite(peak_bytes=peak, later_bytes="import mylib; return 7")
    repository.commit()

    assert repository.bench("site", "HEAD~1..HEAD", "--machine=ci")[0] == 0
    status, output = repository.bench("site", "HEAD", "--machine=ci")
    assert status == 0, output
    assert "Measured 2 commits; 1 had results already." in output
    assert "Left out 1 commit from before the suite" in output
    assert "No module named 'mylib'" in output
    assert log.read_text().split() == ["20", "10", "30"]
    assert points(repository, "peak_bytes") == [10, 30, 20]
    assert points(repository, "later_bytes")[-1] == 7  # though the last suite that ran lacks it
    assert (repository.folder / ".asv/results/ci").is_dir()
    assert repository.git("status", "--short") == ""


@pytest.mark.slow
def test_a_commit_that_was_measured_in_part_is_completed(repository):
    repository.toy_suite(good_bytes="return 1", other_bytes="return 2", bad_bytes="raise KeyError('why')")
    repository.commit()
    assert repository.bench("site", "HEAD", "--bench=good")[0] == 0
    status, output = repository.bench("site", "HEAD")
    assert status == 1
    assert "KeyError: 'why'" in output
    assert points(repository, "other_bytes") == [2]


def test_a_folder_of_the_users_is_not_replaced(repository):
    repository.toy_suite(peak_bytes="return 1")
    repository.edit("asv.conf.json", ".asv/html", "docs")
    page = repository.write("docs/index.html", "mine")
    repository.commit()
    status, output = repository.bench("site", "HEAD")
    assert (status, page.read_text()) == (2, "mine")
    assert "set html_dir" in output


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    with progress(2) as step:
        step("first")
        step("[red]second")("[50.00%] ··· toy.track_peak_bytes")
    shown = capsys.readouterr().err
    assert "75%" in shown
    assert "[red]second" in shown
