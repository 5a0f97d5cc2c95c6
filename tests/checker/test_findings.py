"""What a finding says: its severity, its causes, its advice and its script."""

import os
import random
import re

import pytest
from outcomes import failed, results
from planted.one_pass import RanksShuffleDifferently
from planted.sound_index import Batches, Shuffled
from planted.wild import SplitsOnlyEvenly

from samplercheck.invariants import run
from samplercheck.invariants.search.worker import diagnosis, ladder, severity

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


class RoundsDown(Batches):
    def __len__(self):
        return self.n // self.batch_size

    def __iter__(self):
        return (
            list(range(at, min(at + self.batch_size, self.n))) for at in range(0, self.n, self.batch_size)
        )


def only_finding(factory, invariant, **promises):
    (fault,) = results(run(factory, only=invariant, **promises))[invariant].faults
    return fault


def test_a_crash_at_one_row_is_an_edge_with_the_assumption_that_rules_it_out():
    fault = only_finding(lambda n: range(n * (n - 1) // (n - 1)), "completes")
    assert (fault.severity, fault.ordinary_case) == ("edge", None)
    assert fault.if_intended == "assume=lambda case: case.n > 1"


def test_a_loss_at_every_size_is_a_fault_in_plain_figures():
    fault = only_finding(lambda n: range(n - -(-n // 3)), "coverage")
    n = fault.ordinary_case["n"]
    assert (fault.severity, fault.case, 900 < n < 1100) == ("fault", {"n": 1}, True)
    assert fault.damage == f"loses {-(-n // 3)} of {n:,} rows"
    assert "rank" not in fault.cause.lower()


@pytest.mark.whole_search
def test_a_fault_that_needs_more_rows_than_are_ordinary_is_a_fault():
    fault = only_finding(lambda n: range(min(n, 4096)), "coverage")
    assert (fault.severity, fault.case) == ("fault", {"n": 4097})


def test_a_crash_that_only_some_guesses_cause_is_an_edge():
    assert only_finding(lambda n, n_spare: range(n + 0 // (n_spare - 1)), "completes").severity == "edge"


def test_a_harmless_smallest_case_does_not_hide_a_large_loss():
    def two_faults(n, shuffle):
        return range(0 if n == 1 else n - n // 3 * shuffle)

    worst, harmless = results(run(two_faults, only="coverage"))["coverage"].faults
    assert (worst.severity, worst.case["shuffle"]) == ("fault", True)
    assert (harmless.severity, harmless.case["n"]) == ("edge", 1)


class RandomLength(Shuffled):
    def order(self):
        return super().order()[: self.n - (self.stream().random() < 0.3)]


def test_a_pass_of_random_length_is_one_finding():
    only = "length,abandoned-pass,independent-passes"
    assert list(failed(run(RandomLength, only=only, coverage="subset"))) == ["length"]


def first_rank_takes_one_more(n, rank, world_size):
    return [*range(rank, n, world_size), *[0] * (rank == 0)]


@pytest.mark.parametrize(
    ("factory", "invariant"),
    [
        (RoundsDown, "length"),
        (RanksShuffleDifferently, "coverage"),
        (first_rank_takes_one_more, "equal-steps"),
        (SplitsOnlyEvenly, "completes"),
    ],
)
def test_the_usual_script_is_short_plain_and_names_no_absolute_path(factory, invariant):
    script = only_finding(factory, invariant).reproducer
    assert len(script.splitlines()) < 30
    assert ("def " in script, "'/" in script.replace("+ '/", "")) == (False, False), script


def test_a_script_runs_in_another_checkout_and_from_another_folder(project, command, tmp_path):
    project.write("lib.py", "def lossy(n): return range(1, n)")
    assert command("check", "lib:lossy", "--only=coverage")[0] == 1
    project.folder = project.folder.rename(tmp_path / "moved")
    assert "\nAssertionError" in project.python(".samplercheck/lossy-coverage.py").stderr
    project.folder = tmp_path
    assert "\nAssertionError" in project.python("moved/.samplercheck/lossy-coverage.py").stderr


CRASHING = """
import random

class Halves:
    def __init__(self, n):
        {refusal}
        self.n = n

    def __iter__(self):
        rows = list(range(self.n))
        {crash}
        return iter(rows)
"""


@pytest.mark.parametrize("crash", ["rows[1]", "random.sample(rows, 2)", "assert len(rows) == max(2, self.n)"])
def test_a_crashs_short_script_passes_once_the_case_is_refused_or_mended(project, command, crash):
    def status(refusal, crash):
        project.write("lib.py", CRASHING.format(refusal=refusal, crash=crash))
        return project.python("-B", script).returncode

    script = ".samplercheck/Halves-completes.py"
    project.write("lib.py", CRASHING.format(refusal="", crash=crash))
    assert command("check", "lib:Halves", "--only=completes")[0] == 1
    assert len((project.folder / script).read_text().splitlines()) < 20
    assert [status("", each) for each in (crash, "rows[self.n]", "")] == [1, 1, 0]
    assert [status(each, crash) for each in ("assert n > 1", "if n < 2: raise ValueError(n)")] == [0, 0]


def shards(salt, count):
    class Shards(Shuffled):
        """A sound shuffle that has few orders."""

        def order(self):
            order = random.Random(f"{salt}:{self.seed}:{self.epoch}").sample(range(count), count)
            return [row for each in order for row in range(self.n) if row * row % 101 % count == each]

    return Shards


@pytest.mark.parametrize("count", [3, 6])
def test_a_shuffle_with_few_orders_is_sound(count):
    def orders(salt):
        return [random.Random(f"{salt}:{seed}:0").sample(range(count), count) for seed in (0, 42)]

    salt = next(each for each in range(10**4) if orders(each)[0] == orders(each)[1])
    assert not failed(report := run(shards(salt, count), only="falsy-seed,seed-matters,epochs")), report


@pytest.mark.whole_search
def test_the_ladder_reaches_where_integers_wrap_on_a_slow_sampler(monkeypatch):
    monkeypatch.setattr(ladder, "SECONDS", 2)  # too short for all the high rungs
    monkeypatch.setattr(diagnosis, "SECONDS_TO_SHRINK", -1)
    monkeypatch.setattr(diagnosis, "SECONDS_FOR_A_DECLARATION", -1)
    monkeypatch.setattr(severity, "CASES_FOR_THE_WORST", 0)

    def slow(n):
        return (sum(range(350)) * 0 + row % 2**16 for row in range(n))

    assert only_finding(slow, "coverage").case["n"] == 2**16 + 1


def test_reachable_finds_a_remainder_within_any_assumption():
    def cut_before_shuffling(n, batch_size, drop_last, seed):
        kept = n - n % batch_size * drop_last
        return random.Random(seed).sample(range(kept), kept)

    assert failed(
        run(cut_before_shuffling, only="reachable", assume=lambda case: case.n > 60 < 15 * case.batch_size)
    )


class LoadsLateAndWraps:
    """A loaded position shows only once it is iterated, and it is kept in three bits."""

    def __init__(self, n):
        self.n, self.position, self.loaded = n, 0, 0

    def __iter__(self):
        self.position, self.loaded = self.loaded, 0
        for row in range(self.position, self.n):
            self.position += 1
            yield row

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.loaded = state["position"] % 8


def test_a_state_that_is_lost_if_saved_at_once_does_not_hide_a_wrong_resume():
    faults = results(run(LoadsLateAndWraps, only="resume"))["resume"].faults
    assert sorted(("at once" in each.message, each.case["n"]) for each in faults) == [(False, 9), (True, 1)]
    assert {each.severity for each in faults} == {"fault"}
    assert re.fullmatch(r"with \d+ rows due, a restart yields \d+ more", faults[0].damage)


def uneven_in_small_batches(n, batch_size, rank, world_size):
    """Ranks differ only where a batch has fewer rows than there are ranks."""
    rows = range(n - n % batch_size)[rank::world_size]
    return [list(rows[at : at + batch_size]) for at in range(0, len(rows) - batch_size + 1, batch_size)]


def test_a_fault_that_needs_a_small_batch_and_a_remainder_is_no_edge():
    fault = only_finding(uneven_in_small_batches, "equal-steps", equal_steps=True)
    assert (fault.severity, fault.ordinary_case["n"] > 900) == ("fault", True)


def test_a_stall_is_a_fault_even_at_one_row():
    report = run(lambda n: os._exit(0) if n == 1 else range(n), only="completes", fail_on="fault")
    assert (report.exit_status, results(report)["completes"].severity) == (1, "fault")


def test_no_grade_depends_on_the_time_that_is_left(monkeypatch):
    monkeypatch.setattr(diagnosis, "SECONDS_TO_SHRINK", -1)
    assert only_finding(lambda n: range(n if n > 1 else 0), "coverage").severity == "edge"
    assert only_finding(lambda n: range(n - n % 2), "coverage").severity == "fault"
