"""Read the results that asv stores."""

import json
import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path

HASH_LENGTH = 8  # asv names a result's file by this much of its commit's hash


@dataclass(frozen=True)
class Figure:
    benchmark: str
    workload: str
    unit: str
    version: str
    value: float | None  # None where the benchmark failed


def result_files(results: Path, commit: str | None = None) -> list[Path]:
    """List asv's result files, for one commit or all. Each machine and environment has its own."""
    return sorted(results.glob(f"*/{commit[:HASH_LENGTH] if commit else '[0-9a-f]' * HASH_LENGTH}-*.json"))


def read_figures(results: Path) -> dict[str, Figure]:
    """Read one run's figures, by the names that `--bench` matches. Skipped benchmarks are left out."""
    found = {}
    for file in result_files(results):
        stored, described = (json.loads(path.read_bytes()) for path in (file, results / "benchmarks.json"))
        for name, columns in stored["results"].items():
            row, about = dict(zip(stored["result_columns"], columns, strict=False)), described[name]
            points = list(product(*row["params"]))
            unit = name.rpartition("_")[2] if about["unit"] == "unit" else about["unit"]
            for point, value in zip(points, row["result"] or [None] * len(points), strict=True):
                if value is None or (isinstance(value, int | float) and not math.isnan(value)):
                    workload = " ".join(map("{}={}".format, about["param_names"], point))
                    key = f"{name}({', '.join(point)})" if point else name
                    found[key] = Figure(name, workload, unit, row["version"], value)
    return found
