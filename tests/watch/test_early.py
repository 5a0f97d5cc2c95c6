"""When a run is judged as it goes on, by a made-up clock and a trace that takes five seconds to judge."""

from types import SimpleNamespace

import numpy as np
import pytest

from samplercheck.invariants.reports.results import Result, SubjectReport
from samplercheck.invariants.trace import layout
from samplercheck.invariants.trace.recordings import Recording, Run
from samplercheck.invariants.watch import early

HOUR, WHOLE_SECONDS, NEW_STEPS_SECONDS = 3600, 5, 0.2


class Job:
    """It takes a step in each second from `starts` to `stops`, and `invariant` fails from `fails` on."""

    def __init__(self, folder, starts, stops, invariant, fails):
        self.stem, self.steps, self.invariant, self.fails = (
            folder / "launch-1",
            (starts, stops),
            invariant,
            fails,
        )
        self.now = self.cpu = 0

    def read(self):
        entries = np.ones(np.clip(int(self.now), *self.steps) - self.steps[0], layout.ENTRY_FIELDS)
        return Run([Recording(self.stem.with_name("launch-1-a.steps"), entries=entries)], {})

    def judging(self, run, since=None):
        has_failed = self.now >= self.fails and self.invariant != (
            "resume" if since is not None else "unreal"
        )
        seconds = WHOLE_SECONDS if since is None else NEW_STEPS_SECONDS
        self.now, self.cpu = self.now + seconds, self.cpu + seconds
        results = [Result(self.invariant, "failed" if has_failed else "passed")]
        return SimpleNamespace(subjects=lambda: [SubjectReport("feed", results)])


@pytest.fixture
def run_for_ten_hours(tmp_path, monkeypatch):
    def run(*plan):
        job, told = Job(tmp_path, *plan), []
        clock = SimpleNamespace(monotonic=lambda: job.now, time=lambda: job.now, process_time=lambda: job.cpu)
        monkeypatch.setattr(early, "time", clock)
        monkeypatch.setattr(early, "TraceReader", lambda *_, **__: job)
        findings = early.EarlyFindings(job.stem, job.judging, lambda *_: told.append(job.now - job.fails))
        while job.now < 10 * HOUR:
            findings.look()
            job.now += 2
        return told, job.cpu / job.now

    return run


@pytest.mark.parametrize(
    "plan",
    [
        (600, 10 * HOUR, "resume", 602),
        (0, 9 * HOUR, "equal-steps", 9 * HOUR),
        (0, 10 * HOUR, "epochs", 9 * HOUR),
    ],
    ids=["a wrong restart", "a hang after hours", "an old order after hours"],
)
def test_a_finding_is_told_once_and_within_half_a_minute(run_for_ten_hours, plan):
    (delay,), share = run_for_ten_hours(*plan)
    assert delay <= 30
    assert share < 0.05


def test_what_only_the_whole_trace_shows_waits_for_one_rest_at_most(run_for_ten_hours):
    (delay,), _ = run_for_ten_hours(0, 10 * HOUR, "resume", HOUR)
    assert delay <= WHOLE_SECONDS / early.WHOLE_CPU + 30


def test_what_only_the_new_steps_show_is_never_told(run_for_ten_hours):
    told, share = run_for_ten_hours(0, 10 * HOUR, "unreal", HOUR)
    assert (told, share < 0.05) == ([], True)
