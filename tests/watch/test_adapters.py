"""Grain, `datasets.iter`, Ray Data and `torchdata.nodes` are recorded with no edit."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("library", ["datasets", "grain", "nodes", "ray"])
def test_its_passes_are_epochs(watch, pytestconfig, library):
    if library == "ray" and not pytestconfig.getoption("all_releases"):
        pytest.skip("Ray is large; give --all-releases")
    sound, stuck = (watch(f"libraries:with_{library}", is_stuck=each) for each in (False, True))
    assert (sound.summary, stuck.summary) == ("t:ppssp", "t:pfssp")
    assert [sound.subjects[0].figures[name] for name in ("epochs", "seen", "repeated")] == [2, 250, 0]
    assert sound.subjects[0].name.startswith("libraries.py:")
