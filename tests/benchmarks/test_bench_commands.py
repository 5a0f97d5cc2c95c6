"""The commands, in a scratch repository that starts as a copy of this one."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Scratch:
    def __init__(self, folder, python_in):
        self.folder, self._python_in = folder, python_in
        for name in ("benchmarks", "reference", "invariants", ".dev"):
            shutil.copytree(
                ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("asv.conf.json", ".gitignore"):
            shutil.copy(ROOT / name, folder)
        self._git("init", "--quiet")

    def _git(self, *arguments):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *author, *arguments], cwd=self.folder, check=True)

    def commit(self):
        self._git("add", "--all")
        self._git("commit", "--quiet", "--allow-empty", "--message=Change")

    def commit_edit(self, name, old, new):
        file = self.folder / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
        self.commit()

    def commit_suite(self, **bodies):
        """In place of the real suite, one benchmark for each name."""
        suite = self.folder / "benchmarks/suite"
        for file in suite.glob("[!_]*.py"):
            file.unlink()
        (suite / "toy.py").write_text("".join(TOY.format(name, body) for name, body in bodies.items()))
        self.commit()

    def run(self, *arguments):
        return self._python_in(self.folder, "benchmarks", *arguments)


TOY = """
def track_{0}():
    {1}
track_{0}.version = "1"
"""


@pytest.fixture
def scratch(tmp_path, python_in):
    return Scratch(tmp_path / "scratch", python_in)


def verdicts(done):
    lines = [line.split(None, 1) for line in done.stdout.splitlines() if line.strip()]
    return {
        line[1].split("(")[0].removeprefix("toy.track_"): line[0]
        for line in lines
        if line[0] in ("REGRESSED", "FAILED", "MISSING")
    }


def test_doubling_the_class_table_fails_and_an_innocent_commit_passes(scratch):
    compare = ("compare", "HEAD~1", "--small", r"--bench=\.ByClass.*_bytes")
    scratch.commit()
    scratch.commit_edit("reference/_windows.py", "def round_up", "UNUSED = 0\n\n\ndef round_up")
    innocent = scratch.run(*compare)
    assert innocent.returncode == 0, innocent.stdout
    scratch.commit_edit("reference/_windows.py", "return np.uint32 if", "return np.int64 if")
    doubled = scratch.run(*compare)
    assert doubled.returncode == 1, doubled.stdout
    assert "REGRESSED  samplers.ByClass.track_retained_bytes(100000, 2000, 'scattered')" in doubled.stdout


def test_each_verdict(scratch):
    names = ("over_bytes", "under_bytes", "smaller_bytes", "slower_seconds", "broken_seconds", "gone_bytes")
    scratch.commit_suite(
        **dict.fromkeys((*names, "skipped_bytes"), "return 1_000_000"), tiny_bytes="return 2000"
    )
    scratch.commit_suite(
        over_bytes="return 1_100_001",
        under_bytes="return 1_100_000",
        smaller_bytes="return 10",
        tiny_bytes="return 2400",
        slower_seconds="return 9_000_000",
        broken_seconds="raise KeyError",
        skipped_bytes="return float('nan')",
        new_bytes="return 9_000_000",
        new_and_broken_bytes="raise KeyError",
    )
    done = scratch.run("compare", "HEAD~1")
    assert done.returncode == 1, done.stdout
    assert verdicts(done) == {
        "over_bytes": "REGRESSED",
        "broken_seconds": "FAILED",
        "new_and_broken_bytes": "FAILED",
        "gone_bytes": "MISSING",
        "skipped_bytes": "MISSING",
    }


@pytest.mark.parametrize(("old", "new"), [("def ", "def def "), ('"1"', '"2"')], ids=["no import", "version"])
def test_a_figure_that_cannot_be_compared_is_missing(scratch, old, new):
    scratch.commit_suite(peak_bytes="return 1")
    scratch.commit_edit("benchmarks/suite/toy.py", old, new)
    done = scratch.run("compare", "HEAD~1")
    assert (done.returncode, verdicts(done)) == (1, {"peak_bytes": "MISSING"}), done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "mian"], "mian is not a commit"),
        (["compare", "HEAD", "--bench=typo"], "no memory benchmark ran on HEAD"),
        (["site", "HEAD..HEAD"], "no commit in HEAD..HEAD"),
    ],
)
def test_measuring_nothing_is_never_a_success(scratch, arguments, message):
    scratch.commit_suite(peak_bytes="return 1")
    done = scratch.run(*arguments)
    assert done.returncode == 2
    assert message in done.stdout


def test_the_suite_fails_when_a_benchmark_does(scratch):
    scratch.commit_suite(good_bytes="return 1", bad_bytes="raise KeyError")
    assert scratch.run("suite", "--bench=good").returncode == 0
    assert scratch.run("suite").returncode == 1


def test_the_site_has_a_point_for_each_commit(scratch):
    for size in (10, 30, 20):
        scratch.commit_suite(peak_bytes=f"return {size}")
    done = scratch.run("site", "HEAD")
    assert done.returncode == 0, done.stdout
    graph = next(scratch.folder.glob(".asv/html/graphs/*-*/**/toy.track_peak_bytes.json"))
    assert [value for _, value in json.loads(graph.read_text())] == [10, 30, 20]
