"""A whole job: its attempts, their restarts, and findings while it runs."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from samplercheck.invariants.history.attempts import attempts_of
from samplercheck.invariants.trace.recordings import Placement, Recording, Run
from samplercheck.invariants.watch import early

slow = pytest.mark.slow


def requeued(watch, attempts, **options):
    run = None
    for ranks, dies_at in attempts:
        run = watch("plain_resuming:job", ranks, appends=run, fails=bool(dies_at), dies_at=dies_at, **options)
    return run


@slow
@pytest.mark.parametrize(
    ("attempts", "options"),
    [
        ([(2, 7), (2, 6), (2, 3), (2, 12), (2, None)], {}),
        ([(2, 15), (2, None)], {}),
        ([(2, 7), (1, 12), (2, None)], {}),
        ([(1, 3), (1, 12), (1, None)], {}),
        ([(1, 13), (1, None)], {"saver": "async"}),
    ],
    ids=["many", "at an epoch's end", "other ranks", "before any checkpoint", "async"],
)
def test_every_restart_of_a_sound_job_passes(watch, attempts, options):
    run = requeued(watch, attempts, **options)
    assert (run.findings, run.questions, run.status("resume")) == ({}, {}, "passed")
    assert run.subjects[0].figures["attempts"] == len(attempts)


@slow
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fault": "forgets"}, "after step 5 of epoch 0, but the resumed run starts that epoch again"),
        ({"fault": "forgets", "saver": "async"}, "after step 5 of epoch 0, but"),
        ({"fault": "ahead"}, "loses 16 rows"),
        ({"fault": "sticks"}, "the next epoch has 200 rows, where an epoch has 240"),
    ],
    ids=str,
)
def test_a_faulty_restart_is_found_with_no_option(watch, options, words):
    assert words in requeued(watch, [(1, 8), (1, None)], **options).findings["resume"]


@slow
def test_a_packed_stream_must_go_on_at_its_document(watch):
    first = watch("plain_resuming:packed")
    assert watch("plain_resuming:packed", resumes=first, shift=0).status("resume") == "passed"
    assert "an earlier place" in watch("plain_resuming:packed", resumes=first, shift=-100).findings["resume"]
    assert "passes over" in watch("plain_resuming:packed", resumes=first, shift=300).findings["resume"]


@slow
def test_skipped_rows_that_could_not_have_shown_are_an_open_question(watch):
    first = watch("plain_resuming:packed", goes_on=0)
    assert (
        "whether any was skipped"
        in watch("plain_resuming:packed", resumes=first, shift=300).questions["resume"]
    )


@slow
@pytest.mark.parametrize(("seed", "status"), [(0, "failed"), (20, "passed")])
def test_a_feed_with_no_loader_must_not_seed_as_its_first_attempt_did(watch, seed, status):
    first = watch("plain_resuming:windows", seed=0)
    assert watch("plain_resuming:windows", appends=first, seed=seed).status("resume") == status


@slow
def test_a_checkpoint_is_placed_exactly_behind_a_thread(watch):
    first = watch("plain_resuming:behind_a_thread")
    statuses = [
        watch("plain_resuming:behind_a_thread", resumes=first, off=off).status("resume") for off in (0, 1, -1)
    ]
    assert statuses == ["passed", "failed", "failed"]


@slow
@pytest.mark.parametrize(("first_scored", "status"), [(300, "passed"), (250, "failed")])
def test_an_evaluation_in_a_later_launch_is_joined_to_its_training_by_the_weights(
    watch, first_scored, status
):
    first = watch("plain_resuming:trains_or_scores")
    run = watch("plain_resuming:trains_or_scores", appends=first, first_scored=first_scored)
    assert run.status("disjoint-splits") == status


def process(rank, began, ended=None):
    placement, ending = Placement(rank, 2, True, time=began), "failed" if ended else None
    return Recording(
        Path("launch-0-0.steps"), placement=placement, passes=[None], ending=ending, last_seen=ended or began
    )


@pytest.mark.parametrize(
    ("processes", "joined"),
    [
        ([process(0, 0), process(1, 9.9), process(0, 10)], [[0], [10, 9.9]]),
        ([process(0, 0, ended=3), process(1, 10)], [[0], [10]]),
        ([process(1, 0), process(0, 0.1), process(0, 5), process(1, 5.1)], [[0.1, 0], [5, 5.1]]),
    ],
)
def test_ranks_are_joined_rightly_where_one_died_before_it_wrote(processes, joined):
    attempts = attempts_of(Run(processes, {}))
    assert [[one.placement.time for one in attempt.processes] for attempt in attempts] == joined


STUCK = """
import random, sys, time
from samplercheck import watched

def batches():
    rows = [f"row {at}" for at in random.Random(0).sample(range(100), 100)]
    yield from (rows[at : at + 10] for at in range(0, 100, 10))

for epoch in range(int(sys.argv[1])):
    for batch in watched(batches()):
        time.sleep(0.01)
print("finished")
sys.exit(int(sys.argv[2]))
"""


@pytest.fixture
def stuck(project, monkeypatch):
    monkeypatch.setattr(early, "LOOK_SECONDS", 0.2)
    project.write("pyproject.toml", '[tool.samplercheck.promises]\nrole = "training"')
    return ["--", sys.executable, str(project.write("stuck.py", STUCK))]


@slow
def test_the_first_finding_stops_a_run_that_would_take_an_hour(stuck, command):
    status, output = command("watch", "--stop-on-finding", *stuck, "36000", "0")
    assert (status, output.count("while the run goes on: FAILED epochs")) == (1, 1)
    assert "stopped at the first finding" in output
    assert "ERROR" not in output


@slow
def test_a_run_that_was_stopped_never_exits_0(stuck, command):
    Path("pyproject.toml").write_text('[tool.samplercheck.promises]\nrole = "training"\norder = "fixed"')
    Path("trace").mkdir()
    later = time.time() + 60  # as if another machine had had a finding since this launch began
    Path("trace", early.STOP).touch()
    os.utime(Path("trace", early.STOP), (later, later))
    status, output = command("watch", "--trace=trace", "--stop-on-finding", *stuck, "36000", "0")
    assert (status, "stopped at a finding, which the rest" in output) == (2, True), output


@slow
@pytest.mark.parametrize("status", [0, 99])
def test_the_commands_own_status_is_kept_beside_a_finding(stuck, command, status):
    kept, output = command("watch", "--keep-status", *stuck, "2", str(status))
    assert (kept, "FAILED epochs" in output) == (status, True)


@slow
def test_a_signal_is_kept_as_a_shell_gives_it(command):
    assert command("watch", "--keep-status", "--", "sh", "-c", "kill -9 $$")[0] == 128 + signal.SIGKILL


@slow
def test_a_used_folder_takes_a_launch_only_with_append(stuck, command):
    assert command("watch", "--trace", "job", "--append", *stuck, "1", "3")[0] == 2
    status, output = command("watch", "--trace", "job", *stuck, "1", "0")
    assert (status, "add --append" in output) == (2, True)
    status, output = command("watch", "--trace", "job", "--append", "--html", "job.html", *stuck, "1", "0")
    assert (status, "in 2 attempts" in output) == (0, True)
    assert "attempt 1" in Path("job.html").read_text()


@slow
@pytest.mark.parametrize("link", ["appends", "resumes"])
@pytest.mark.parametrize(
    ("split_seed", "loads", "status"), [(0, True, "passed"), (1, True, "failed"), (1, False, "passed")]
)
def test_an_evaluation_is_compared_with_the_attempt_that_its_weights_came_from(
    watch, link, split_seed, loads, status
):
    first = watch("plain_resuming:split_and_go_on", split_seed=0)
    second = watch("plain_resuming:split_and_go_on", split_seed=split_seed, loads=loads, **{link: first})
    assert second.status("disjoint-splits") == status


@pytest.mark.parametrize(("seed", "status"), [(2, "passed"), (0, "undecided")])
def test_an_old_order_is_a_question_where_each_epoch_had_its_own(watch, seed, status):
    first = watch("plain_resuming:reordered", first=0, stop=2, seed=0)
    assert (
        watch("plain_resuming:reordered", appends=first, first=2, stop=4, seed=seed).status("resume")
        == status
    )
