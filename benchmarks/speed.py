"""The whole gate on samplers, a stream, a loader and the reference, beside importing torch."""

import json
import tempfile
from pathlib import Path
from statistics import median

from .peers.environments import python_with
from .running import timed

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
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments: str) -> tuple[float, float]:
            return timed(list(arguments), Path(folder), python)[:2]

        seconds("-c", "import torch, samplercheck.invariants.cli.commands")  # this fills the caches
        print("| check | seconds | imports of torch | in CPU time | cases |\n| --- " + "| ---: " * 4 + "|")
        for name, target in CHECKS.items():
            gate = ("-m", "samplercheck.invariants", "check", target, "--json=report.json")
            times = [(*seconds("-c", "import torch"), *seconds(*gate)) for _ in range(runs)]
            importing, importing_cpu, checking, cpu = map(median, zip(*times, strict=True))
            subjects = json.loads(Path(folder, "report.json").read_text())["subjects"]
            cases = sum(row["cases"] for each in subjects for row in each["results"])
            ratios = f"{checking / importing:.1f} | {cpu / importing_cpu:.1f}"
            print(f"| {name} | {checking:.1f} | {ratios} | {cases:,} |", flush=True)
    return 0
