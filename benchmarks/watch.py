"""What `samplercheck watch` costs: in the loop, on disk, and to judge. Times are ratios within one run."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from samplercheck.invariants.trace.reading import TraceReader
from samplercheck.invariants.trace.recordings import Launch
from samplercheck.invariants.watch import launching
from samplercheck.invariants.watch.judging import Judging

from .audit import AUDIT, PEAK, measured_run
from .made_up_trace import write_trace
from .running import CannotMeasure

HERE = Path(__file__).parent
ROUNDS, NEW_STEPS = 15, 64


def measure(rows: int, ranks: int) -> int:
    if sys.platform != "linux":
        raise CannotMeasure("peak memory is read from /proc, which only Linux has")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for loop, what in [
            ("bare", "a bare DataLoader over tensors, at batch size 64, with a rare backward pass"),
            ("list", "the same over a list of tuples"),
            ("training", "a loop whose step takes 10 ms"),
            ("memmap", "the same with no loader, on 12 windows of 1,024 tokens"),
            ("images", "a stream of 3 x 512 x 512 images, at batch size 8"),
        ]:
            print(f"{_overhead(loop, folder) - 1:+7.1%}  CPU time of {what}")
        if shutil.which("nvidia-smi"):
            for loop, what in [
                ("gpu-loader", "a loop whose step keeps a GPU busy for about 10 ms"),
                ("gpu-memmap", "the same with no loader"),
                ("gpu-small", "a loop whose GPU waits for the host, at about 1 ms a step"),
            ]:
                print(f"{_overhead(loop, folder) - 1:+7.1%}  duration of {what}")
        short, long = (_record(folder / f"laps{laps}", "laps", laps) for laps in (1, 10))
        print(
            f"ten times the steps take {long['seconds'] / short['seconds']:.1f} times the CPU time, ", end=""
        )
        print(f"and {long['held'] - short['held']:+,} bytes of the recorder's memory")
        _disk(folder)
        _judging(folder, rows, ranks)
    return 0


def _environment(trace: Path) -> dict[str, str]:
    return os.environ | launching.environment(launching.begin(trace, Launch(status=0)))


def _start(variables: dict[str, str], *arguments: object) -> "subprocess.Popen[str]":
    command = [sys.executable, str(HERE / "watched_loops.py"), *map(str, arguments)]
    return subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _overhead(loop: str, folder: Path) -> float:
    """Two processes take turns on one core, so that whatever else the machine does weighs on both."""
    with _start(dict(os.environ), loop) as plain, _start(_environment(folder / loop), loop) as watched:
        for each in () if loop.startswith("gpu") else (plain, watched):  # a GPU's driver has threads too
            os.sched_setaffinity(each.pid, [max(os.sched_getaffinity(0))])
        ratios = []
        for _ in range(ROUNDS):
            seconds = []
            for each in (plain, watched):
                assert each.stdin and each.stdout
                print(file=each.stdin, flush=True)
                seconds.append(float(each.stdout.readline()))
            ratios.append(seconds[1] / seconds[0])
    return statistics.median(ratios)


def _record(trace: Path, *arguments: object) -> dict[str, float]:
    process = _start(_environment(trace), *arguments)
    output = process.communicate()[0]
    if process.returncode:
        raise CannotMeasure(f"the loop {arguments[0]} failed")
    figures: dict[str, float] = json.loads(output)
    return figures


def _size(trace: Path) -> int:
    return sum(path.stat().st_size for path in trace.iterdir())


def _disk(folder: Path) -> None:
    rows = _record(folder / "indexed", "indexed", 640_000)["rows"]
    print(f"{_size(folder / 'indexed') / rows:.1f} bytes on disk for a row of indexed data, with a label")
    tokens = _record(folder / "tokens", "tokens", 3000)["tokens"]
    print(f"{tokens / _size(folder / 'tokens'):.1f} tokens for a byte on disk")


def _look(trace: Path) -> float:
    """Times what `watch` does while a job runs, as if its pass had not ended."""
    run = TraceReader(trace, checks_rows=False).read()
    for process in run.recordings:
        (recorded,) = process.passes
        recorded.steps, recorded.ending, recorded.ended_at = recorded.steps[:-1], None, None
    judged = {process.path: int(process.passes[0].steps[-NEW_STEPS:][0]) for process in run.recordings}
    began = time.process_time()
    Judging(run, is_running=True, since=judged).subjects()
    return time.process_time() - began


def _judging(folder: Path, rows: int, ranks: int) -> None:
    seconds = []
    for n_rows in (rows // 10, rows):
        trace = folder / f"ranks{n_rows}"
        n_steps = write_trace(trace, n_rows, ranks)
        _, cpu, peak = measured_run([AUDIT + PEAK, "watch", "--trace", str(trace)], folder)
        asked = measured_run([AUDIT + PEAK, "rows", str(trace), "--step", str(n_steps - 1)], folder)[1]
        print(
            f"{n_rows:,} rows on {ranks:,} ranks: judged in {cpu:.1f} s of CPU and {peak / 1e6:,.0f} MB; ",
            end="",
        )
        print(f"rows --step takes {asked:.1f} s, and a look at {NEW_STEPS} new steps {_look(trace):.1f} s")
        seconds.append(cpu)
        shutil.rmtree(trace)
    print(f"ten times the steps take {seconds[1] / seconds[0]:.1f} times as long to judge")
