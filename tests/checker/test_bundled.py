"""The gate on the reference. Seed 0, whole, runs on the installed wheel in tests/installed."""

import pytest
from outcomes import failed, results

from samplercheck import reference
from samplercheck.invariants import run
from samplercheck.invariants.subjects import bundled
from samplercheck.invariants.subjects.declaration import declared

SUBJECTS = {name: value for name, value in vars(bundled).items() if declared(value)}
NO_SUBJECTS = {"DistributedSampler"}  # it is a subject once for each sampler that it wraps
pytestmark = pytest.mark.usefixtures("project")


def test_every_sampler_of_the_reference_is_a_subject_that_is_strict_and_has_no_known_finding():
    assert all(each.promises.strict and not each.promises.known for each in SUBJECTS.values())
    assert set(reference.__all__) - SUBJECTS.keys() == NO_SUBJECTS


@pytest.mark.slow
@pytest.mark.parametrize("name", SUBJECTS)
def test_it_passes_with_other_seeds(name, seed):
    if not seed:
        pytest.skip("it runs with --seeds")
    assert not failed(report := run(SUBJECTS[name], seed=seed)), report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("ClassSampler", ["weights-by-label"]),
        ("RandomSampler", ["workers"]),
        ("DistributedRandom", ["completes", "coverage", "equal-steps", "length", "workers"]),
        ("DistributedEvaluationSampler", ["completes", "coverage", "length"]),
    ],
)
def test_with_pandas_and_real_processes(name, only):
    report = run(SUBJECTS[name], only=only, processes=True)
    assert {each.status for each in results(report).values()} == {"passed"}, report
