"""A Python with pinned releases on its path, for the tests."""

import os
import re
import sys

import pytest
from cache import ROOT, Pin, installed
from pipelines import PIPELINES
from releases import RELEASES
from warm import run_warm

from benchmarks.peers.environments import python_with
from benchmarks.running import CannotMeasure

__all__ = ["ROOT", "fails_an_assertion", "python_for"]

PINS = {each.requirement: Pin(each.requirement, each.imports, each.slimmed) for each in RELEASES}
PINS |= {each.requirement: each for each in PIPELINES}
# What the releases import in any case. No pin replaces one of these.
UNDER_ANNBATCH = ("anndata", "zarr", "scipy.stats")
UNDER_OTHERS = ("torch",)


def python_for(*requirements):
    """A function that runs a Python which has these releases. Where they share a package, the first wins."""
    libraries = {each.partition("==")[0]: PINS[each] for each in requirements}
    python = _with_annbatch() if "annbatch" in libraries else sys.executable
    imported = UNDER_ANNBATCH if "annbatch" in libraries else UNDER_OTHERS
    folders = [str(installed(pin, python)) for library, pin in libraries.items() if library != "torch"]

    def run(*arguments):
        variables = os.environ | {
            "PYTHONPATH": os.pathsep.join([*folders, str(ROOT / "tests")]),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        return run_warm(python, imported, arguments, os.getcwd(), variables)

    return run


def fails_an_assertion(done):
    """In a process group, torch begins each line of a traceback with the rank."""
    return done.returncode == 1 and re.search(r"^(\[rank\d+\]: )?AssertionError", done.stderr, re.MULTILINE)


def _with_annbatch():
    try:
        return python_with("annbatch")
    except CannotMeasure as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
