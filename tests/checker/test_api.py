"""`run`, `check`, `subject` and `@invariant`."""

import pickle
import random

import numpy as np
import pytest
from hypothesis import strategies as st
from outcomes import failed, results
from planted.sound_index import GloballyShuffled, Shuffled

from samplercheck.invariants import CannotCheck, check, invariant, run, subject
from samplercheck.invariants.scenarios.registry import INVARIANTS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


class Long(Shuffled):
    def __len__(self):
        return self.n + (self.n > 2)


class Crashes(Shuffled):
    def order(self):
        return super().order()[: self.n // (self.n != 5)]


class SometimesShort(Shuffled):
    def order(self):
        return super().order()[random.SystemRandom().random() < 0.1 :]


@subject(length="estimate")
class Declared(Long):
    pass


def test_check_raises_the_finding_and_its_suggestion_clears_it():
    with pytest.raises(AssertionError, match=r'(?s)len\(\) is 4.*n=3.*length="estimate"'):
        check(Long, only="length")
    check(Long, only="length,coverage", length="estimate")


def test_a_decorated_class_stays_a_class_and_a_subject_stays_callable():
    assert isinstance(pickle.loads(pickle.dumps(Declared(3, 0))), Declared)
    assert list(subject(Shuffled, coverage="any")(3, 0)) == list(Shuffled(3, 0))
    assert results(run(Declared, only="length,coverage"))["length"].message == 'it declares length="estimate"'


def test_one_crash_is_one_finding_and_every_skip_has_its_reason():
    report = run(Crashes)
    assert list(failed(report)) == ["completes"]
    assert results(report)["completes"].case["n"] == 5
    assert list(results(report)) == list(INVARIANTS)
    assert results(report)["coverage"].status == "passed"
    assert all(each.message for each in results(report).values() if each.status == "skipped")


def test_a_fault_that_shows_sometimes_is_a_plain_finding(project):
    result = results(run(SometimesShort, only="length"))["length"]
    assert result.status == "failed"
    assert project.python(project.write("script.py", result.reproducer)).returncode == 1


def test_the_same_code_gets_the_same_report():
    one, other = (results(run(Long, only="length,no-aliasing", jobs=jobs)) for jobs in (1, 2))
    assert one == other


def test_the_callers_global_generators_are_left_alone():
    import torch  # not at the top, since each script of a finding imports this file

    def states():
        return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()])

    before = states()
    check(GloballyShuffled, only="reproducible,global-rng")
    assert states() == before


def test_a_known_finding_passes_and_a_stale_one_warns():
    check(Long, only="length", known={"length": "soon"})
    with pytest.warns(UserWarning, match="no longer fails"):
        check(Shuffled, only="length", known={"length": "soon"})


def test_a_run_that_tests_nothing_raises():
    with pytest.raises(CannotCheck, match="rules out every configuration"):
        run(Shuffled, assume=lambda case: False)


def strided(n, stride=1, backwards=False, name="x"):
    return range(0, n, 1 + (stride > 6 and backwards))


@pytest.mark.parametrize("strides", [[1, 7], st.integers(1, 50)], ids=["list", "strategy"])
def test_params_and_switches_are_varied_and_shrunk(strides):
    report = run(
        lambda n, stride, backwards=False, name="x": list(strided(n, stride, backwards)),
        only="coverage",
        params={"stride": strides},
    )
    assert results(report)["coverage"].case == {"n": 2, "stride": 7, "backwards": True}
    assert report.subjects[0].never_varied == ["name"]


@pytest.mark.whole_search
def test_the_ladder_reaches_faults_of_integer_width():
    class Narrow(Shuffled):
        def order(self):
            return super().order().astype(np.uint16)

    assert results(run(Narrow, only="coverage"))["coverage"].case["n"] == 2**16 + 1


@pytest.fixture
def own_invariant():
    @invariant("starts-at-zero", why="the first row is a header")
    def starts_at_zero(probe):
        """Every pass begins with row 0."""
        probe.expect(probe.build().full_pass().rows()[0] == 0, "a pass does not begin with row 0")

    yield
    del INVARIANTS["starts-at-zero"]


def test_a_users_invariant_gets_cases_shrinking_and_a_script(own_invariant, project):
    check(lambda n: list(range(n)), only="starts-at-zero")
    result = results(run(Shuffled, only="starts-at-zero"))["starts-at-zero"]
    assert (result.status, result.case["n"]) == ("failed", 2)
    done = project.python(project.write("script.py", result.reproducer))
    assert "AssertionError: a pass does not begin with row 0" in done.stderr


def test_a_built_in_id_cannot_be_taken():
    with pytest.raises(CannotCheck, match="is taken"):
        invariant("length")(lambda probe: None)
