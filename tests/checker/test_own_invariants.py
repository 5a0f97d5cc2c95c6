"""Invariants that users write, and whom an error is blamed on."""

import pytest
from outcomes import results
from scripts import assert_short_and_plain, run_script

from samplercheck.invariants import CannotCheck, invariant, run
from samplercheck.invariants.scenarios.registry import INVARIANTS

pytestmark = pytest.mark.slow

HEAD = """\
from samplercheck.invariants import invariant, subject
LIMIT = 3

class Rows:
    def __init__(self, n): self.n = n
    def __iter__(self): return iter(range(self.n))
    def __len__(self): return self.n
    def peek(self): return 1 // (self.n - 2)

def is_short(rows): return len(rows) < 3
def is_below_limit(rows): return len(rows) < LIMIT
def broken(*_): return {}["missing"]

@invariant("mine")
def mine(probe):
    sampler = probe.build(); steps = sampler.full_pass()
"""
RULES_LINE, HELPERS_LINE = 17, 12


@pytest.fixture(autouse=True)
def forgotten():
    yield
    INVARIANTS.pop("mine", None)


@pytest.mark.parametrize(
    "condition",
    [
        "steps.count() < 3",
        "3 > sampler.length()",
        "(steps.count() + 1) * 2 <= 6",
        "~((steps.count() != 1) & (steps.count() != 2))",
        "probe.call(is_short, steps.rows())",
        "probe.call(is_below_limit, steps.rows())",
        "probe.call(lambda rows, case: case.n < 3, steps, probe.case)",
        "probe.call(len, steps) < 3",
    ],
)
def test_a_condition_is_shrunk_and_scripted(project, condition):
    project.write("mine.py", HEAD + f"    probe.expect({condition}, 'too many: {{}}', steps)")
    result = results(run("mine.py", only="mine"))["mine"]
    assert (result.case, result.message) == ({"n": 3}, "too many: [0, 1, 2]")
    assert_short_and_plain(result.reproducer)
    assert "AssertionError: too many" in run_script(result.reproducer, forgets="mine").output


@pytest.mark.parametrize(
    ("line", "error", "at"),
    [
        ("probe.expect(steps.count() < 3, 'not in {1, 2}: {}', steps)", "KeyError", RULES_LINE),
        ("probe.expect(f'len({steps}) < 3', 'long')", "such as steps.count() < 3", RULES_LINE),
        ("probe.expect(steps[50] == 0, 'wrong')", "IndexError", RULES_LINE),
        ("assert steps.count() == 3", "neither true nor false", RULES_LINE),
        ("probe.expect(1 < steps.count() < 3, 'wrong')", "neither true nor false", RULES_LINE),
        ("probe.expect(steps is None, 'wrong')", "needs a condition", RULES_LINE),
        ("probe.call(broken, steps)", "KeyError", HELPERS_LINE),
    ],
)
def test_an_error_in_a_rule_is_status_2_with_its_line(project, command, line, error, at):
    project.write("mine.py", f"{HEAD}    {line}")
    status, output = command("check", "mine.py", "--only=mine,completes")
    assert status == 2, output
    assert all(each in output for each in ("the invariant mine raised", error, f"mine.py, line {at}")), output


@pytest.mark.parametrize("promise", ["rows", "batches", "assume", "coverage"])
def test_an_error_in_a_promise_is_status_2_with_its_line(project, command, promise):
    project.write("mine.py", f"{HEAD}rows = subject(Rows, {promise}=broken)")
    status, output = command("check", "mine.py", "--only=completes,coverage,batch-composition")
    assert status == 2, output
    assert f"given as {promise}= raised KeyError" in output
    assert f"mine.py, line {HELPERS_LINE}" in output


def test_an_error_in_the_sampler_is_its_own_even_inside_a_users_function(project):
    project.write("mine.py", HEAD + "    probe.call(lambda each: each.peek(), sampler)")
    result = results(run("mine.py", only="mine,completes"))["completes"]
    assert (result.case, result.message[:17]) == ({"n": 2}, "ZeroDivisionError")


def test_it_gets_as_many_cases_as_a_built_in_one(project):
    project.write("mine.py", HEAD + "    probe.expect(steps.count() != 1025, 'that size')")
    assert results(run("mine.py", only="mine"))["mine"].case == {"n": 1025}


def test_an_invariant_that_a_subject_lists_is_for_that_subject_alone(project):
    subjects = "\nchosen = subject(Rows, invariants=[mine])\nother = subject(Rows)"
    project.write("mine.py", HEAD + "    probe.expect(steps.count() < 3, 'long')" + subjects)
    assert results(run("mine.py:chosen", only="mine"))["mine"].status == "failed"
    assert results(run("mine.py:other", only="mine,length"))["mine"].status == "skipped"


def test_it_can_save_and_load(project):
    saving = """\
    opened = sampler.open(); opened.take(2); saved = opened.save()
    probe.expect(probe.build().resumed(saved).rest().count() == 0, 'rows are left')"""
    project.write("mine.py", HEAD + saving)
    assert results(run("mine.py:Rows", only="mine"))["mine"].case["n"] == 1
    assert results(run("planted.sound_index:Resumable", only="mine"))["mine"].case["n"] == 3


@pytest.mark.parametrize(
    ("name", "cause"), [("No Gaps", "lower case with dashes"), ("coverage", "is taken by")]
)
def test_an_id_that_is_malformed_or_taken_is_refused(name, cause):
    with pytest.raises(CannotCheck, match=cause):
        invariant(name)(lambda probe: None)
