"""The regression gate. asv's own is silent when a benchmark is skipped or deleted."""

import json
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from .running import CannotMeasure, Selection, git, has_suite, run_commit

TOLERANCE = 0.10
SLACK_BYTES = 4096  # some samplers keep 2 kB in all, and one more attribute is no regression


@dataclass(frozen=True)
class Result:
    value: float | None  # None where the benchmark failed
    version: str


def compare(base: str, head: str, selection: Selection) -> int:
    commits = [_commit(base), _commit(head)]
    if not has_suite(commits[0]):
        raise CannotMeasure(f"{base} has no benchmark suite to compare against")
    before = _measured(commits[0], selection)
    if not (judged := [name for name, result in before.items() if _is_memory(name) and result.value]):
        raise CannotMeasure(f"no memory benchmark ran on {base}, so there is nothing to compare against")
    problems = list(_problems(before, _measured(commits[1], selection)))
    print(f"\n{head} against {base}, by {len(judged)} figures of memory:")
    print("\n".join(problems) or f"none grew by more than {TOLERANCE:.0%}, and nothing failed or is missing")
    return int(bool(problems))


def _commit(name: str) -> str:
    if not (commit := git("rev-parse", "--revs-only", f"{name}^{{commit}}")):
        raise CannotMeasure(f"{name} is not a commit")
    return commit


def _problems(before: dict[str, Result], after: dict[str, Result]) -> Iterator[str]:
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if new is None:
            yield f"MISSING    {name}"
        elif new.value is None:
            yield f"FAILED     {name}"
        elif old and old.version != new.version:
            yield f"MISSING    {name} at version {old.version}; it is now at version {new.version}"
        elif old and old.value is not None and _is_memory(name) and _grew(old.value, new.value):
            yield f"REGRESSED  {name}: from {old.value:,} to {new.value:,} bytes"


def _is_memory(name: str) -> bool:
    return "_bytes(" in name


def _grew(old: float, new: float) -> bool:
    return new - old > max(TOLERANCE * old, SLACK_BYTES)


def _measured(commit: str, selection: Selection) -> dict[str, Result]:
    """Every benchmark that ran or failed. A skipped one is left out, as a deleted one is."""
    found = {}
    with tempfile.TemporaryDirectory() as results:
        run_commit(commit, Path(results), selection)
        for file in Path(results).glob(f"*/{commit[:8]}-*.json"):
            stored = json.loads(file.read_text())
            for name, columns in stored["results"].items():
                row = dict(zip(stored["result_columns"], columns, strict=False))
                points = list(product(*row["params"]))
                for point, value in zip(points, row["result"] or [None] * len(points), strict=True):
                    if value is None or not math.isnan(value):
                        found[f"{name}({', '.join(point)})"] = Result(value, row["version"])
    return found
