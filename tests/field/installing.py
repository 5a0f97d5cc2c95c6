"""Each release in a cached folder of its own, under .field/."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from releases import BY_NAME

from benchmarks.peers.environments import python_with
from benchmarks.running import CannotMeasure

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".field"


def python_for(requirement):
    """A function that runs a Python which has this release."""
    release, folder = BY_NAME[requirement], CACHE / requirement.replace("==", "-")
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against other xdist workers
        python = _with_annbatch() if release.example == "annbatch" else sys.executable
        if release.example != "torch":
            _install(python, release, folder)

    def run(*arguments):
        variables = os.environ | {"PYTHONPATH": str(folder)}
        return subprocess.run([python, *map(str, arguments)], env=variables, capture_output=True, text=True)

    return run


def _with_annbatch():
    try:
        return python_with("annbatch")
    except CannotMeasure as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def _install(python, release, folder):
    stamp, wanted = folder / "installed.txt", repr((release.imports, release.slimmed))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    # With its dependencies, pip would fetch another torch.
    install = [python, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={folder}"]
    subprocess.run([*install, release.requirement, *release.imports], check=True)
    for package, text in release.slimmed.items():
        (folder / package).mkdir(exist_ok=True)
        (folder / package / "__init__.py").write_text(text)
    stamp.write_text(wanted)
