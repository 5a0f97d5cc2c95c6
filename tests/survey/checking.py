"""Run the gate on one class, with no configuration, and keep what it says."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from cache import CACHE

REPORTS = CACHE / "survey"
CALLS = Path(__file__).absolute().with_name("calls")


@dataclass(frozen=True)
class Outcome:
    target: str
    status: int
    seconds: float
    failed: tuple[str, ...]
    undecided: tuple[str, ...] = ()

    @property
    def is_checked(self):
        return self.status in (0, 1) or bool(self.undecided)


def check(target, folder, jobs, call):
    REPORTS.mkdir(exist_ok=True)
    stem = target.replace(":", ".")
    report, output = REPORTS / f"{stem}.json", REPORTS / f"{stem}.txt"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "samplercheck.invariants", "check", target, f"--json={report}"]
    start = time.monotonic()
    # A new folder has no configuration, and no cases saved by an earlier run.
    with tempfile.TemporaryDirectory() as scratch, output.open("w") as terminal:
        print(f"$ PYTHONPATH={folder} samplercheck check {target}", file=terminal, flush=True)
        done = subprocess.run(
            [*command, f"--jobs={jobs}", *(["--", sys.executable, CALLS / call] if call else [])],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=terminal,
            stderr=subprocess.STDOUT,
        )
    seconds = time.monotonic() - start
    if not report.exists():
        # A traceback also exits with 1, and must not count as a check.
        return Outcome(target, 2, seconds, ())
    results = [row for subject in json.loads(report.read_text())["subjects"] for row in subject["results"]]
    failed, undecided = (
        tuple(row["invariant"] for row in results if row["status"] == status)
        for status in ("failed", "undecided")
    )
    return Outcome(target, done.returncode, seconds, failed, undecided)
