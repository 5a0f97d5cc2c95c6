import compileall
import gc
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from brief import shorten
from table import table
from warm import run_warm

ROOT = Path(__file__).parents[1]
LONGEST = ("installed", "field")  # folders whose tests take a minute or more


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="seeds for planted faults, twins and the reference")
    parser.addoption("--all-releases", action="store_true", help="check the heavy real libraries too")


def pytest_configure():
    # Under PYTHONDONTWRITEBYTECODE, each new interpreter would compile these again.
    for folder in ("invariants", "reference", "tests/planted"):
        compileall.compile_dir(ROOT / folder, quiet=1)


def pytest_collection_modifyitems(items):
    """The longest start first, so that none is left to end alone."""
    items.sort(key=lambda item: item.path.parent.name not in LONGEST)


def pytest_collection_finish():
    gc.freeze()  # measuring memory collects garbage, and would walk all of torch each time


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames and "checker" in metafunc.definition.path.parts:
        metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def pytest_terminal_summary(terminalreporter):
    for line in table(terminalreporter.getreports("passed")):
        terminalreporter.write_line(line)


class Project:
    """A user's folder, which is also the current one."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        self.imported = ()  # heavy modules that `python` need not import again

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def python(self, *arguments, **variables):
        if self.imported:
            return run_warm(sys.executable, self.imported, arguments, self.folder, self.variables | variables)
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True
        )

    def samplercheck(self, *arguments):
        is_search = arguments[:1] in (("check",), ("fuzz",))
        return self.python("-m", "brief" if is_search else "samplercheck.invariants", *arguments)

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "samplercheck.invariants", *arguments],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
            text=True,
        )


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield Project(folder)
    for name in sys.modules.keys() - before:
        if (vars(sys.modules[name]).get("__file__") or "").startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture(autouse=True)
def brief_search(request, monkeypatch):
    """Checks in this process try fewer cases, but for tests marked `whole_search`, and under `--seeds`."""
    if not request.node.get_closest_marker("whole_search") and request.config.getoption("seeds") == 1:
        shorten(monkeypatch.setattr)


@pytest.fixture
def command(project, capsys):
    """The command line in this process, which saves an interpreter's start. Gives status and output."""
    from samplercheck.invariants.cli import exit_status

    def run(*arguments):
        status = exit_status(list(arguments))
        output = capsys.readouterr()
        return status, output.out + output.err

    return run
