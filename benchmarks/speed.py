"""The whole gate on torch's DistributedSampler, beside importing torch."""

import subprocess
import tempfile
import time
from statistics import median

from .peers.environments import python_with

TARGET = 5
COMMANDS = {
    "import torch": ["-c", "import torch"],
    "the gate": ["-m", "samplercheck.invariants", "check", "torch.utils.data:DistributedSampler"],
}


def measure(runs: int) -> int:
    python, times = python_with("torch"), {name: list[float]() for name in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(runs + 1):  # the first fills the caches
            for name, arguments in COMMANDS.items():
                began = time.monotonic()
                subprocess.run([python, *arguments], cwd=folder, capture_output=True, check=True)
                times[name].append(time.monotonic() - began)
    importing, checking = (median(each[1:]) for each in times.values())
    print(f"import torch: {importing:.2f} s; the gate: {checking:.2f} s")
    print(f"{checking / importing:.2f} times as long (target: at most {TARGET})")
    return 0
