"""Grain, `datasets.iter`, Ray Data and `torchdata.nodes` are recorded with no edit."""

from importlib.util import find_spec

import pytest
from cache import installed
from watched_frameworks import JAX

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("library", ["datasets", "grain", "nodes", "ray"])
def test_its_passes_are_epochs(watch, pytestconfig, library):
    if library == "ray" and not pytestconfig.getoption("all_releases"):
        pytest.skip("Ray is large; give --all-releases")
    sound, stuck = (watch(f"libraries:with_{library}", is_stuck=each) for each in (False, True))
    assert (sound.summary, stuck.summary) == ("t:ppssp", "t:pfssp")
    assert [sound.subjects[0].figures[name] for name in ("epochs", "seen", "repeated")] == [2, 250, 0]
    assert sound.subjects[0].name.startswith("libraries.py:")


def test_arrays_of_jax_are_split_into_rows_and_read(watch):
    path = [] if find_spec("jax") else [str(installed(JAX))]
    sound, stuck = (
        watch("plain_device:in_jax", path=path, keys=keys, promises={"order": "shuffled"})
        for keys in ([0, 1], [0, 0])
    )
    assert (sound.status("epochs"), stuck.status("epochs")) == ("passed", "failed")
    assert sound.subjects[0].figures["seen"] == 256
