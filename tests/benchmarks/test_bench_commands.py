"""The project's own commands, in a scratch repository that starts as a copy of this one."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def run(repository, python_in):
    for name in ("benchmarks", "package", "reference", "invariants", ".dev"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, repository.folder / name, symlinks=True, ignore=ignore)
    for name in ("asv.conf.json", ".gitignore"):
        shutil.copy(ROOT / name, repository.folder)
    return lambda *arguments: python_in(repository.folder, "benchmarks", *arguments)


def test_doubling_the_class_table_fails(repository, run):
    repository.commit()
    repository.edit("reference/_windows.py", "return np.uint32 if", "return np.int64 if")
    repository.commit()
    repository.git("checkout", "HEAD~1", "reference")  # the default is the last commit, not the working tree
    done = run("compare", "HEAD~1", "--small", r"--bench=\.ByClass.track_retained.*2000, 's")
    assert done.returncode == 1, done.stdout
    rows = [line.split()[:5] for line in done.stdout.splitlines() if "track_" in line]
    workload = ["rows=100000", "categories=2000", "layout='scattered'"]
    assert ["REGRESSED", "samplers.ByClass.track_retained_bytes", *workload] in rows


def test_suite_and_site(repository, run):
    for file in repository.folder.glob("benchmarks/suite/[!_]*.py"):
        file.unlink()
    repository.write("benchmarks/suite/toy.py", "def track_good(): return 1\ndef track_bad(): raise KeyError")
    repository.commit()
    assert run("suite", "--bench=good").returncode == 0
    assert run("suite").returncode == 1
    assert run("site", "HEAD", "--bench=good").returncode == 0
    assert list(repository.folder.glob(".asv/html/graphs/**/toy.track_good.json"))
