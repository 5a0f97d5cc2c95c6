"""How soon fuzzing finds narrow faults."""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import DEVNULL

from ..running import CannotMeasure

NARROW = Path(__file__).with_name("narrow.py")
OF_ONE_PASS = ("SizeWithRemainder", "SizeInABand", "LastBatchOf19", "ThirteenRanks", "RanksWithRemainder")
FAULTS = (*OF_ONE_PASS, "ThirtiethPass")
SECONDS = 60
SAMPLERCHECK = [sys.executable, "-m", "samplercheck.invariants"]


def find_and_replay(runs: int) -> int:
    print(
        f"| fault | found in {SECONDS} s, and replayed | median s | slowest s |\n| --- | --- | ---: | ---: |"
    )
    met = True
    for fault in FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            if _check_status(fault, folder):
                raise CannotMeasure(f"{fault} does not pass check, so it is no test of fuzzing")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            times = list(pool.map(partial(_fuzzed, fault), range(runs)))
        print(f"| {fault} | {_found(times)} of {runs} | {median(times):.1f} | {max(times):.1f} |", flush=True)
        met &= _found(times) >= 0.9 * runs
    return int(not met)


def _found(times: list[float]) -> int:
    return sum(map(math.isfinite, times))


def _fuzzed(fault: str, _: int) -> float:
    """Seconds from the command's start to a saved case which fails `check`, on one core and a fresh seed."""
    command = [*SAMPLERCHECK, "fuzz", f"{NARROW}:{fault}", f"--time={SECONDS}", "--jobs=1"]
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL) as run:
            while run.poll() is None and not any(Path(folder).glob(".samplercheck/*.json")):
                time.sleep(0.05)
            spent = time.monotonic() - began
            run.terminate()
        return spent if spent <= SECONDS and _check_status(fault, folder) == 1 else math.inf


def _check_status(fault: str, folder: str) -> int:
    command = [*SAMPLERCHECK, "check", f"{NARROW}:{fault}", "--jobs=1"]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode
