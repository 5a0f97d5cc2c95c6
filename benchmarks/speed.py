"""The whole gate on samplers, a stream, a loader and the reference, beside importing torch."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from .peers.environments import python_with

PIPELINES = Path(__file__).with_name("pipelines.py")
CHECKS = {
    "torch's DistributedSampler": "torch.utils.data:DistributedSampler",
    "a stream": f"{PIPELINES}:Stream",
    "a loader with real workers": f"{PIPELINES}:make_loader",
    "a slow sampler": f"{PIPELINES}:Slow",
    "the reference": "--reference",
}


def measure(runs: int) -> int:
    python = python_with("torch")
    # An installed package has its bytecode, as torch does.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments: str) -> float:
            began = time.monotonic()
            subprocess.run([python, *arguments], cwd=folder, env=variables, capture_output=True, check=True)
            return time.monotonic() - began

        seconds(
            "-c", "import torch, samplercheck.invariants.cli.commands, samplercheck.reference"
        )  # fills the caches
        print("| check | seconds | imports of torch | cases |\n| --- | ---: | ---: | ---: |")
        for name, target in CHECKS.items():
            gate = ("-m", "samplercheck.invariants", "check", target, "--json=report.json")
            times = [(seconds("-c", "import torch"), seconds(*gate)) for _ in range(runs)]
            importing, checking = map(median, zip(*times, strict=True))
            subjects = json.loads(Path(folder, "report.json").read_text())["subjects"]
            cases = sum(row["cases"] for each in subjects for row in each["results"])
            print(f"| {name} | {checking:.1f} | {checking / importing:.1f} | {cases:,} |", flush=True)
    return 0
