"""What the project's own measurements share."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class CannotMeasure(Exception):
    pass


def timed(
    arguments: list[str], folder: Path, python: str | Path = sys.executable
) -> tuple[float, float, str]:
    """Run Python. Give its seconds by the clock, its seconds of CPU over all processes, and its output."""
    # An installed package has its bytecode, as torch does.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began, cpu = time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run([python, *arguments], cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise CannotMeasure(done.stdout + done.stderr)
    return time.monotonic() - began, sum(os.times()[2:4]) - cpu, done.stdout
