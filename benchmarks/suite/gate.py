"""The gate's own run time, from the command line to the verdict."""

import os
import subprocess
import sys
import tempfile

from samplercheck.invariants.benchmarks.hook import is_small


class Gate:
    params = ("RandomSampler",) if is_small() else ("SequentialSampler", "RandomSampler")
    param_names = ("sampler",)
    unit = "seconds"
    timeout = 600
    version = "1"

    def track_check_seconds(self, sampler: str) -> float:
        command = [sys.executable, "-m", "samplercheck.invariants", "check", "--jobs=1"]
        only = ["--only=length"] if is_small() else []
        before = _children_seconds()
        # In an empty folder, so that no settings or saved cases are picked up.
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [*command, *only, f"samplercheck.reference:{sampler}"],
                cwd=folder,
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise RuntimeError(f"the gate ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
        return _children_seconds() - before


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
