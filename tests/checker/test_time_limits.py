"""A time limit may cost cases, but never in silence, and never a finding or its grade."""

import time
from types import SimpleNamespace

import pytest
from outcomes import results

from samplercheck.invariants import run
from samplercheck.invariants.config.settings import Settings
from samplercheck.invariants.probe import stopwatch
from samplercheck.invariants.search.worker import diagnosis, ladder, search
from samplercheck.invariants.survey import experiments

pytestmark = pytest.mark.usefixtures("project")


def notes_of(report):
    return "\n".join([*report.subjects[0].notes, *report.subjects[0].inferred])


def sound(n):
    return range(n)


def loses_an_odd_row(n):
    return range(n - n % 2)


@pytest.mark.parametrize(
    ("before", "after", "children", "seconds"),
    [
        (None, None, 0, 3),
        ("", "", 0, 3),
        ("0 0 0", "0 0 0", 0, 3),
        ("5 0 1", "5 0 1", 0, 9),
        ("5 0 1", "5 2000000000 2", 0, 7),
        ("5 0 1", "5 2000000000 2", 2, 3),  # its children did twice its work, and so queued twice as long
    ],
)
def test_the_stopwatch_leaves_out_waiting_for_a_core(before, after, children, seconds, tmp_path, monkeypatch):
    def set_clocks(wall, cpu, of_children, scheduling):
        monkeypatch.setattr(
            stopwatch, "time", SimpleNamespace(process_time=lambda: cpu, monotonic=lambda: wall)
        )
        monkeypatch.setattr(stopwatch, "_cpu_of_children", lambda: of_children)
        if scheduling is not None:
            (tmp_path / "self").write_text(scheduling)

    monkeypatch.setattr(stopwatch, "_SCHEDULING", str(tmp_path / "{}"))
    set_clocks(0, 0, 0, before)
    watch = stopwatch.Stopwatch()
    set_clocks(9, 1, children, after)
    assert watch.seconds == seconds


def test_a_case_that_is_given_up_half_way_is_reported(monkeypatch):
    assert "lack of time" not in notes_of(run(sound, only="length"))
    is_overrun = property(lambda limit: limit.allowed + limit.overrun < 1000)
    monkeypatch.setattr(stopwatch.TimeLimit, "is_overrun", is_overrun)
    assert "for lack of time, these ran on fewer cases" in notes_of(run(sound, only="length"))


@pytest.mark.whole_search
def test_a_rung_that_is_left_out_is_reported(monkeypatch):
    monkeypatch.setattr(ladder, "SHARE_OF_LOW_RUNGS", 0)  # the highest rung is still reached
    notes = notes_of(run(sound, only="length"))
    assert "these ran on fewer cases" in notes and "the largest case" not in notes


def test_a_finding_keeps_its_grade_with_no_time_to_shrink_it(monkeypatch):
    monkeypatch.setattr(diagnosis, "SECONDS_TO_SHRINK", -1)
    monkeypatch.setattr(diagnosis, "SECONDS_FOR_A_DECLARATION", -1)
    report = run(loses_an_odd_row, only="coverage")
    assert results(report)["coverage"].severity == "fault"
    assert "the case shown for coverage may not be the smallest" in notes_of(report)
    assert "`if intended` for coverage may be missing or too wide" in notes_of(report)


def test_an_experiment_that_hangs_is_reported(monkeypatch):
    def waits(n, patience=None):
        time.sleep(100 * (patience or 0))
        return range(n)

    monkeypatch.setattr(experiments, "SECONDS_FOR_A_CALL", 0.3)
    assert "some value of patience hung or ended it" in notes_of(run(waits, only="length"))


def test_there_are_spare_jobs_only_where_nobody_has_chosen_their_number():
    usual = Settings(jobs=2, spare_jobs=6)
    assert usual.updated({"seed": 1, "jobs": None}).spare_jobs == 6
    assert usual.updated({"jobs": 2}).updated({"seed": 1}).spare_jobs == 0


def test_only_a_slow_subject_has_its_limits_shortened():
    assert search.pace(200, 0) == search.pace(200, search.SLOW_START) == search.FULL_PACE
    assert search.pace(200, 2 * search.SLOW_START) == pytest.approx(search.FULL_PACE / 2)
    assert 200 * search.pace(200, 1) == search.SECONDS_IF_SLOW
    assert search.pace(10, 1) == search.FULL_PACE  # as with --only
