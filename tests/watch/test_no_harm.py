"""Watching never changes or breaks a run."""

import os
import re
import signal
import stat
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from samplercheck.invariants.cli import exit_status

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("start_method", "n_shapes"), [(None, 60), ("spawn", 1), ("forkserver", 1)])
def test_a_watched_run_makes_the_same_calls_draws_and_weights(watch, pytestconfig, start_method, n_shapes):
    seeds = list(range(n_shapes * pytestconfig.getoption("seeds")))
    on, off = (
        watch("plain_harm:trained", is_on=each, seeds=seeds, start_method=start_method)
        for each in (True, False)
    )
    for watched, plain in zip(on.results[0], off.results[0], strict=True):
        assert watched == plain
    trained = [subject for subject in on.subjects if subject.role == "training"]
    assert sum(subject.figures["epochs"] for subject in trained) == 2 * len(seeds)


def test_tensors_that_move_to_shared_memory_are_still_read_rightly(watch):
    findings = watch("plain_harm:leak_under", start_method="spawn").findings
    assert "100 of 200 evaluation rows" in findings["disjoint-splits"]


@pytest.mark.parametrize("what", ["model", "in place", "step", "loop"])
def test_the_compiler_makes_the_same_graphs(watch, what):
    on, off = (watch("plain_harm:compiled", is_on=each, what=what) for each in (True, False))
    assert on.results == off.results
    assert on.summary == "t:ppsss"


def test_the_profiler_and_the_tracer_see_the_same(watch):
    on, off = (watch("plain_harm:under_tools", is_on=is_on) for is_on in (True, False))
    assert on.results == off.results
    assert on.status("coverage") == "passed"


def test_a_warning_names_the_same_line(watch):
    on, off = (watch("plain_harm:places_of_warnings", is_on=is_on) for is_on in (True, False))
    assert len(off.results[0]) > 5
    assert on.results == off.results


@pytest.mark.parametrize("shape", ["plain", "concatenated", "most", "last"])
def test_memory_follows_the_rows_that_were_read(watch, tmp_path, shape):
    run = watch("plain_harm:few_of_many", shape=shape)
    tracemalloc.start()
    status = exit_status(["watch", "--trace", str(run.trace), "--html", str(tmp_path / "run.html")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, run.status("epochs")) == (0, "passed")
    assert peak < 50e6


@pytest.mark.parametrize(("shape", "n_steps"), [("usual", 6), ("kept", 24)])
def test_a_dry_run_cuts_no_cache_and_no_iterator_that_is_kept(watch, capsys, shape, n_steps):
    run = watch("plain_harm:shortened", limits=(3, 2), shape=shape)
    assert (run.results, run.status("epochs")) == ([[96, n_steps]], "passed")
    exit_status(["watch", "--trace", str(run.trace)])
    assert re.search("the dry run wrote .*cache.pt", capsys.readouterr().out)


FEED = """
import random, sys
from samplercheck import watched

def batches(seed):
    rows = [f"row {at}" for at in random.Random(seed).sample(range(100), 100)]
    yield from (rows[at : at + 10] for at in range(0, 100, 10))

for epoch in range(3):
    for batch in watched(batches(epoch)):
        pass
"""


def test_a_limit_on_epochs_does_not_hide_a_command_that_then_fails(project, command):
    project.write("pyproject.toml", '[tool.samplercheck.promises."loop.py"]\nrole = "training"')
    script = f"{sys.executable} {project.write('loop.py', FEED)}"
    assert command("watch", "--epochs", "2", "--", "sh", "-c", script)[0] == 0
    status, output = command("watch", "--epochs", "2", "--", "sh", "-c", f"{script}; exit 7")
    assert (status, "2 epochs" in output, "failed with status 7" in output) == (2, True, True)


def test_a_kept_trace_is_for_its_owner_alone(project, command):
    command("watch", "--trace", "kept", "--", sys.executable, str(project.write("loop.py", FEED)))
    paths = [Path("kept"), *Path("kept").iterdir()]
    assert len(paths) == 4
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_report_that_cannot_be_written_is_refused_before_the_run(project, command):
    status, output = command("watch", "--json", "/proc/report.json", "--", "touch", "ran")
    assert (status, "cannot be written" in output, Path("ran").exists()) == (2, True, False)


COUNTS_SIGNALS = """
import signal, time
received = []
signal.signal(signal.SIGTERM, lambda *_: received.append(time.monotonic()))
print("ready", flush=True)
while not received or time.monotonic() < received[0] + 1:
    time.sleep(0.001)
print(len(received), "signal", flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to watch alone", "to the whole job"])
def test_a_signal_reaches_the_script_once(project, send):
    script = project.write("script.py", COUNTS_SIGNALS)
    watch = [sys.executable, "-m", "samplercheck.invariants", "watch", "--", sys.executable, script]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True, start_new_session=True) as job:
        assert job.stdout.readline() == "ready\n"
        send(job.pid, signal.SIGTERM)
        assert job.stdout.readline() == "1 signal\n"


RAISES_IN_A_HANDLER = """
import signal, sys
from samplercheck import watched

def preempted(*_):
    raise TimeoutError

def signal_in_the_recorder(frame, event, _):
    if frame.f_code.co_name == "add_fields":
        signal.raise_signal(signal.SIGALRM)

signal.signal(signal.SIGALRM, preempted)
sys.settrace(signal_in_the_recorder)
try:
    list(watched([["a row"]]))
except TimeoutError:
    print("the script got it")
"""


def test_an_error_of_a_signal_handler_is_not_taken_for_the_recorders(project):
    done = project.samplercheck(
        "watch", "--", sys.executable, project.write("script.py", RAISES_IN_A_HANDLER)
    )
    assert done.stdout.startswith("the script got it")
