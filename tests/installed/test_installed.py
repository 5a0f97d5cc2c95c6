"""The package as users get it: outside the checkout, with neither torch nor pandas."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samplercheck.invariants.scenarios.registry import INVARIANTS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# `workers` needs torch and `weights-by-label` pandas. tests/checker/test_bundled.py runs them.
NEED_MORE = {"workers", "weights-by-label", "pinned-order", "pinned-resume", "mixing"}


def shell(command, folder, venv):
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))}
    variables["PATH"] = f"{venv / 'bin'}{os.pathsep}{variables['PATH']}"
    return subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def follow(page, folder, venv):
    """Writes the page's files, applies its diffs, and runs its commands against their shown output."""
    for kind, block in re.findall(r"```(python|toml|diff|console)\n(.*?)```", page, re.DOTALL):
        first, *lines = block.splitlines()
        file = folder / first.removeprefix("# ")
        if kind == "diff":
            file.write_text(file.read_text().replace(*(line[1:] for line in lines)))
        elif kind != "console":
            file.write_text(block)
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            done = shell(command, folder, venv)
            assert done.returncode == command.endswith("# status 1"), done.stdout
            assert shown in done.stdout
            yield command


def test_from_a_wheel_and_from_a_git_url(tmp_path):
    source, venv, project = (tmp_path / name for name in ("source", "venv", "project"))
    for name in ("package", "reference", "invariants", ".dev"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    for name in ("reference", "invariants"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise ImportError('the folder of the user')")

    def succeed(command, folder=project):
        done = shell(command, folder, venv)
        assert done.returncode == 0, done.stdout
        return done.stdout

    # The wheel is built from the sdist, so this covers both.
    succeed(f"'{sys.executable}' -m build && '{sys.executable}' -m venv ../venv", source)
    succeed("pip install --no-compile ../source/dist/*.whl pytest")
    assert not re.search("torch|pandas", succeed("pip list"))

    succeed(f"python '{ROOT}/tests/brief.py' check --reference --jobs 1 --json report.json")
    rows = [
        row
        for each in json.loads((project / "report.json").read_text())["subjects"]
        for row in each["results"]
    ]
    assert {row["status"] for row in rows} == {"passed", "skipped"}
    assert {row["invariant"] for row in rows if row["status"] == "passed"} == INVARIANTS.keys() - NEED_MORE

    assert len(list(follow((ROOT / "docs/ci.md").read_text(), project, venv))) == 9

    def installed():
        package = next(venv.glob("lib/*/site-packages/samplercheck"))
        return {
            path: path.read_bytes() for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"
        }

    # The same bytes give the same verdicts, so the long run is not repeated.
    from_wheel = installed()
    succeed(
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Start", source
    )
    succeed(f"pip uninstall -y samplercheck && pip install --no-compile git+{source.as_uri()}")
    assert installed() == from_wheel
    (project / "pyproject.toml").unlink()
    succeed("samplercheck check samplercheck.reference:ElasticSampler --only seed-matters")
