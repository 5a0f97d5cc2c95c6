"""Compare two trees. asv's own comparison misses a skipped or deleted benchmark, and trusts one timing."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import CannotCheck
from .figures import Figure, read_figures
from .progress import progress
from .running import AsvRun, AsvRunner, OnLine
from .suite import Tree

# Some samplers keep 2 kB in all or are built in microseconds, and one more attribute is no regression.
SLACK = {"bytes": 4096, "seconds": 0.005}
TURNS = 7  # how often each side is timed, at most, before a slowdown counts

Figures = dict[str, Figure]
Limits = Mapping[str, float]  # by unit, the share by which a figure may grow


@dataclass(frozen=True)
class Change:
    verdict: str  # in capitals if it fails the gate
    figure: Figure
    before: float | None
    after: float | None
    note: str = ""

    @property
    def fails(self) -> bool:
        return self.verdict.isupper()


@dataclass(frozen=True)
class Comparison:
    base: Tree
    head: Tree
    limits: Limits
    changes: list[Change]
    cause: str  # why benchmarks failed on the head, if any did


def compare(runner: AsvRunner, base_name: str, head_name: str | None, limits: Limits) -> Comparison:
    suite = runner.suite
    base_commit = suite.repository.commit(base_name)
    head_commit = None if head_name is None else suite.repository.commit(head_name)
    if changed := suite.repository.unbuilt_changes(base_commit, head_commit):
        raise CannotCheck(
            f"{changed[0]} has changed, but nothing is built, so both sides would run the working tree's "
            "extension. Compare such a change with `asv continuous`, which builds each commit"
        )
    with ExitStack() as stack:
        head = suite.working_tree
        if head_name and head_commit:
            head = stack.enter_context(suite.checked_out(head_commit, head_name, head))
        base = stack.enter_context(suite.checked_out(base_commit, base_name, head))
        with progress(2) as step:
            before, run = _measured(runner, base, step(f"measuring {base.name}"))
            if not any(figure.unit in limits and figure.value is not None for figure in before.values()):
                raise CannotCheck(_why_nothing(base, run))
            after, run = _measured(runner, head, step(f"measuring {head.name}"))
        _confirm_times(runner, (base, head), (before, after), limits)
    changes = [_change(before.get(key), after.get(key), limits) for key in before | after]
    judged = [change for change in changes if change.fails or change.figure.unit in limits]
    return Comparison(base, head, limits, judged, "" if run.succeeded else run.cause)


def _measured(runner: AsvRunner, tree: Tree, on_line: OnLine) -> tuple[Figures, AsvRun]:
    with tempfile.TemporaryDirectory() as results:
        run = runner.measure(tree, Path(results), on_line)
        return read_figures(Path(results)), run


def _why_nothing(base: Tree, run: AsvRun) -> str:
    lines = [f"no memory benchmark ran on {base.name}, so there is nothing to compare against"]
    lines += [] if run.succeeded else [run.cause]
    if base.borrowed:
        lines += [f"{base.name} has no suite and was lent the newer one, which must import only what it has"]
    return "\n".join(lines)


def _change(old: Figure | None, new: Figure | None, limits: Limits) -> Change:
    before = old.value if old else None
    if new is None:
        assert old
        return Change("MISSING", old, before, None)
    if new.value is None:
        return Change("FAILED", new, before, None)
    if old and old.version != new.version:
        return Change("MISSING", old, before, None, f"version {old.version:.8} is now {new.version:.8}")
    if before is None:
        return Change("new", new, None, new.value)
    if _grew(before, new.value, new.unit, limits):
        return Change("REGRESSED", new, before, new.value)
    # A shorter time is not timed again, so it may be luck.
    better = new.unit == "bytes" and _grew(new.value, before, new.unit, limits)
    return Change("better" if better else "ok", new, before, new.value)


def _grew(old: float, new: float, unit: str, limits: Limits) -> bool:
    return unit in limits and new - old > max(limits[unit] * old, SLACK[unit])


def _confirm_times(
    runner: AsvRunner, trees: tuple[Tree, Tree], sides: tuple[Figures, Figures], limits: Limits
) -> None:
    """Time whatever seems slower again, on each side in turn, and put the steadier figures into `sides`.

    The head gets its best time and the base its second worst. On a busy machine, chance alone often
    puts the head's best above the base's median.
    """
    before, after = sides

    def suspects() -> list[str]:
        changes = {key: _change(before.get(key), new, limits) for key, new in after.items()}
        in_seconds = (key for key in changes if changes[key].figure.unit == "seconds")
        return [key for key in in_seconds if changes[key].verdict == "REGRESSED"]

    times = {(side, key): [sides[side][key].value or 0] for key in suspects() for side in (0, 1)}
    with progress(2 * (TURNS - 1)) as step:
        for turn in range(1, TURNS):
            if not (keys := suspects()):
                return
            again = replace(runner, patterns=[f"^{re.escape(key)}$" for key in keys])
            for side in (turn % 2, 1 - turn % 2):
                figures, run = _measured(again, trees[side], step(f"timing {trees[side].name} again"))
                for key in keys:
                    if key not in figures or (value := figures[key].value) is None:
                        raise CannotCheck(
                            f"{key} could not be timed again on {trees[side].name}\n{run.cause}"
                        )
                    times[side, key].append(value)
                    steady = min(times[side, key]) if side else sorted(times[side, key])[-2]
                    sides[side][key] = replace(figures[key], value=steady)
