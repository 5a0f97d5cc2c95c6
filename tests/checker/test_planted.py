"""The checker against faults that are known to be there, and their sound twins."""

from collections import Counter, defaultdict

import pytest
from outcomes import failed, results
from planted.catalogue import every_fault

from samplercheck.invariants import run
from samplercheck.invariants.drivers.scenarios.needs import a_pin
from samplercheck.invariants.drivers.scenarios.registry import INVARIANTS

pytestmark = pytest.mark.slow

FAULTS = every_fault()
TWINS = defaultdict(list)
for each in FAULTS:
    TWINS[each.twin, repr(each.promises), each.processes].append(each)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.invariant}-{fault.name}")
def test_a_fault_is_named_and_its_script_shows_it(fault, seed, project):
    report = run(fault.factory, only=fault.invariant, seed=seed, processes=fault.processes, **fault.promises)
    result = results(report)[fault.invariant]
    assert (result.status, result.severity) == ("failed", fault.severity), report
    assert "hypothesis" not in result.reproducer
    assert "samplercheck.invariants" not in result.reproducer
    script = project.write("script.py", result.reproducer)
    on_fault = project.python(script)
    assert on_fault.returncode == 1, result.reproducer
    assert "\nAssertionError" in on_fault.stderr, on_fault.stderr
    on_twin = project.python(script, PLANTED_MENDED="1")
    assert on_twin.returncode == 0, on_twin.stderr + result.reproducer


@pytest.mark.parametrize(
    "faults", TWINS.values(), ids=lambda faults: "-".join([faults[0].twin.__name__, *faults[0].promises])
)
def test_a_sound_twin_passes_everything(faults, seed, project, request):
    fault, own = faults[0], {each.invariant for each in faults}
    # With one seed, a twin's further promises get only the invariants that they were made for.
    usual = max((each for each in TWINS.values() if each[0].twin is fault.twin), key=len)
    only = None if faults is usual or request.config.getoption("seeds") > 1 else own
    report = run(fault.twin, only=only, seed=seed, processes=fault.processes, **fault.promises)
    assert not failed(report), report
    assert {results(report)[each].status for each in own} == {"passed"}
    assert not [note for note in report.subjects[0].notes if "could not judge" in note]


def test_every_invariant_has_two_planted_faults():
    counts = Counter(each.invariant for each in FAULTS)
    # What needs a pin judges a change between two versions of a sampler, so test_pins.py plants those.
    of_one_version = [each for each in INVARIANTS.values() if each.is_builtin and a_pin not in each.needs]
    assert [each.id for each in of_one_version if counts[each.id] < 2] == []
