import json
import os
import subprocess
import sys

import pytest

TOY = """
def track_{0}():
    {1}
track_{0}.version = "1"
"""


@pytest.fixture
def python_in(tmp_path):
    """Runs a module in a folder, with a home of its own for asv's description of the machine."""
    home = tmp_path / "home"
    home.mkdir(exist_ok=True)
    variables = {"HOME": str(home), "SAMPLERCHECK_BENCHMARK_SIZE": "small"}

    def run(folder, *arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run


class Repository:
    """A user's git repository, which is also the current folder."""

    def __init__(self, project, command):
        self.folder, self.write, self._command = project.folder, project.write, command
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def toy_suite(self, **bodies):
        """One plain asv benchmark for each name, which is far quicker to import than Workloads."""
        config = {"version": 1, "repo": ".", "launch_method": "forkserver", "html_dir": ".asv/html"}
        self.write("asv.conf.json", json.dumps(config | {"results_dir": ".asv/results"}))
        self.write("benchmarks/__init__.py", "")
        self.write("benchmarks/toy.py", "".join(TOY.format(name, body) for name, body in bodies.items()))

    def bench(self, *arguments):
        return self._command("bench", *arguments)

    def state(self):
        """Every file, git's own among them."""
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


@pytest.fixture
def repository(project, command, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("SAMPLERCHECK_BENCHMARK_SIZE", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    project.variables["HOME"] = str(home)
    return Repository(project, command)
