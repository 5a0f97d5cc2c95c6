"""What `samplercheck watch` costs: in the loop, on disk, and to judge. Times are ratios within one run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from samplercheck.invariants.drivers.watch import launching
from samplercheck.invariants.trace.recordings import Launch

from .audit import AUDIT, FEW_ROWS, PEAK, measured_run
from .running import CannotMeasure

HERE = Path(__file__).parent
ROUNDS = 15


def measure(rows: int, ranks: int) -> int:
    if sys.platform != "linux":
        raise CannotMeasure("peak memory is read from /proc, which only Linux has")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for loop, what in [
            ("bare", "a bare DataLoader over tensors, at batch size 64"),
            ("list", "the same over a list of tuples"),
            ("training", "a loop whose step takes 10 ms"),
            ("images", "a stream of 3 x 512 x 512 images, at batch size 8"),
        ]:
            print(f"{_overhead(loop, folder) - 1:+7.1%}  CPU time of {what}")
        short, long = (_record(folder / f"laps{laps}", "laps", laps) for laps in (1, 10))
        print(
            f"ten times the steps take {long['seconds'] / short['seconds']:.1f} times the CPU time, ", end=""
        )
        print(f"and {long['held'] - short['held']:+,} bytes of the recorder's memory")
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
        for each in (plain, watched):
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


def _judging(folder: Path, rows: int, ranks: int) -> None:
    costs = []
    for n in (FEW_ROWS, rows):
        trace = folder / f"ranks{n}"
        _record(trace, "ranks", n, ranks)
        costs.append(measured_run([AUDIT + PEAK, "watch", "--trace", str(trace)], folder))
    (_, _, at_rest), (_, cpu, peak) = costs
    settings = [f"--set=n={rows}", f"--set=num_replicas={ranks}", "--epochs=1", "--jobs=1"]
    audit = measured_run([AUDIT + PEAK, "audit", "torch.utils.data:DistributedSampler", *settings], folder)[1]
    size = sum(each.stat().st_size for each in trace.iterdir())
    print(f"{rows:,} rows on {ranks} ranks: {size / rows:.1f} bytes a row on disk")
    print(f"judged in {(peak - at_rest) / max(1, rows - FEW_ROWS):.1f} bytes a row, ", end="")
    print(f"and {cpu:.1f} s of CPU: {cpu / audit:.2f} times that of audit")
