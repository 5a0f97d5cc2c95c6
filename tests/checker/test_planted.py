"""The checker against faults that are known to be there, and their sound twins."""

import re
from collections import Counter, defaultdict
from importlib import import_module

import pytest
from outcomes import failed, results
from planted.catalogue import every_fault
from scripts import assert_short_and_plain, run_script

from samplercheck.invariants import run
from samplercheck.invariants.runtime.torch_private import FAKE_GROUP_MODULE
from samplercheck.invariants.scenarios.needs import a_pin, real_data
from samplercheck.invariants.scenarios.registry import INVARIANTS
from samplercheck.invariants.search.worker import diagnosis, severity

pytestmark = pytest.mark.slow

FAULTS = every_fault()
# An invariant that applies to the twin, and that no case got through to.
UNJUDGED = re.compile("already fail|time ran out|no case was tried|could not be checked")
TWINS = defaultdict(list)
for each in FAULTS:
    TWINS[each.twin, repr(each.promises), each.processes].append(each)


@pytest.fixture(scope="module", autouse=True)
def imported_once():
    """Every check and every script is a fork, and would import these again."""
    for name in ("pandas", "scipy.stats", "unittest.mock", FAKE_GROUP_MODULE):
        import_module(name)


@pytest.mark.whole_search
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.invariant}-{fault.name}")
def test_a_fault_is_named_and_its_script_shows_it(fault, seed, project, monkeypatch):
    monkeypatch.setattr(severity, "CASES_FOR_THE_WORST", 0)  # the damage is not judged here
    monkeypatch.setattr(diagnosis, "SECONDS_FOR_A_DECLARATION", -1)  # nor is `if intended`
    monkeypatch.setattr(diagnosis, "SECONDS_TO_SHRINK", 1.5)  # only cases of thousands of rows take longer
    report = run(fault.factory, only=fault.invariant, seed=seed, processes=fault.processes, **fault.promises)
    result = results(report)[fault.invariant]
    assert (result.status, result.severity) == ("failed", fault.severity), report
    assert_short_and_plain(script := result.reproducer)
    on_fault, on_twin = run_script(script), run_script(script, PLANTED_MENDED="1")
    assert on_fault.is_assertion, on_fault.output + script
    assert on_twin.status == 0, on_twin.output + script
    # A script also ends with 0 on a ValueError, which a mistake in it could raise.
    assert "refused" not in on_twin.output, on_twin.output + script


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
    assert [each.message for each in results(report).values() if UNJUDGED.search(each.message)] == []


def test_every_invariant_has_two_planted_faults():
    counts = Counter(each.invariant for each in FAULTS)
    # What needs a pin judges a change between two versions of a sampler, so test_pins.py plants those.
    # Those that need real labels are planted in tests/real/test_one_verdict.py.
    of_one_version = [
        each for each in INVARIANTS.values() if each.is_builtin and not {a_pin, real_data} & {*each.needs}
    ]
    assert [each.id for each in of_one_version if counts[each.id] < 2] == []
