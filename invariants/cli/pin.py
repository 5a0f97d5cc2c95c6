"""Writing pins, and saying what changed."""

import os
import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..errors import CannotCheck
from ..reports import terminal
from ..reports.text import plural, visible
from ..search.messages import Stall, Unfinished
from ..search.parent.gate import Gate
from ..search.parent.plan import Plan
from ..search.pool import Job
from ..search.worker.pinning import take_cases
from ..stored import pin_folder, versions
from ..stored.files import write_atomically
from ..stored.pins import Pin, PinnedCase, as_text
from .commands import _prepared

MUST_HOLD = ("reproducible", "falsy-seed", "cross-process")


@dataclass
class Taken:
    """What one subject's worker has sent."""

    cases: list[PinnedCase] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: CannotCheck | None = None

    def receive(self, message: PinnedCase | str) -> None:
        if isinstance(message, str):
            self.notes.append(message)
        else:
            self.cases.append(message)

    def end(self, ending: Stall | CannotCheck | None) -> None:
        self.error = CannotCheck(ending.message) if isinstance(ending, Stall) else ending
        if not self.error and not self.cases:
            self.error = CannotCheck("no case with a seed yields a row, or its params= cannot be stored")


def pin_command(arguments: Namespace) -> int:
    targets, settings, _ = _prepared(arguments)
    paths = [pin_folder.path_of(each.subject, settings.folder) for each in targets]
    if twice := [each.name for each, path in zip(targets, paths, strict=True) if paths.count(path) > 1]:
        raise CannotCheck(f"{' and '.join(twice[:2])} would share a pin; name one, or give them other names")
    with terminal.progress() as watch:
        gate = Gate(targets, replace(settings, only=MUST_HOLD, seed=0, processes=False)).run(watch)
    taken = [_queued(each) for each in gate.attempts]
    gate.pool.run()
    status, written = 0, []
    for target, plan, path, found in zip(targets, gate.attempts, paths, taken, strict=True):
        if isinstance(plan, Plan) and not found.error:
            print(visible(f"{target.name}: {_written(plan, found, path)}"))
            written.append(path)
        elif target.discovered and (isinstance(found.error, Unfinished) or target.is_optional):
            print(visible(f"{target.name} was left out: {found.error}"))
        else:
            print(visible(f"ERROR {target.name} cannot be pinned: {found.error}"))
            status = 2
        for note in found.notes:
            print(visible(f"  note: {note}"))
    for note in [*gate.notes, *_ignored(written)]:
        print(visible(note))
    return status if written else 2


def _queued(plan: Plan | CannotCheck) -> Taken:
    if isinstance(plan, CannotCheck):
        return Taken(error=plan)
    if error := plan.error or _obstacle(plan):
        return Taken(error=error)
    assert plan.survey
    taken = Taken()
    plan.pool.queue.append(
        Job(partial(take_cases, plan.binding, plan.survey, plan.settings), taken.receive, taken.end)
    )
    return taken


def _obstacle(plan: Plan) -> CannotCheck | None:
    for finding in plan.distinct_findings:
        what = "it is not reproducible" if finding.invariant in MUST_HOLD else "it does not run"
        return CannotCheck(f"{what}: {finding.message}. See `samplercheck check --only {finding.invariant}`")
    reason = plan.survey.offers.protocol.no_rows if plan.survey else "it does not run"
    return CannotCheck(reason) if reason else None


def _written(plan: Plan, taken: Taken, path: Path) -> str:
    subject, shown = plan.binding.subject, os.path.relpath(path)
    home = pin_folder.home_of(subject, plan.settings.folder)
    new = Pin(pin_folder.name_of(subject), home, versions.of_binding(plan.binding), taken.cases)
    text = as_text(new)
    if plan.pin and as_text(plan.pin) == text:
        return f"{shown} is unchanged"
    try:
        write_atomically(path, text)
    except OSError as error:
        raise CannotCheck(f"the pin {shown} cannot be written: {error.strerror}") from None
    if plan.pin:
        return f"rewrote {shown}: {'; '.join(_changes(plan.pin, new)) or 'no pass or state changed'}"
    n_states = sum(len(each.states) for each in new.cases)
    return f"wrote {shown}, with {plural(len(new.cases), 'case')} and {plural(n_states, 'state')}"


def _changes(old: Pin, new: Pin) -> Iterator[str]:
    before, after = ({each.config.identity: each for each in one.cases} for one in (old, new))
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    if count := sum(one.passes != other.passes for one, other in pairs):
        yield f"the order changed in {count} of {plural(len(pairs), 'case')}"
    if count := sum(one.states != other.states for one, other in pairs):
        yield f"{plural(count, 'state')} changed"
    if before.keys() != after.keys():
        yield f"{plural(len(after) - len(pairs), 'case')} added and {len(before) - len(pairs)} removed"
    if upgraded := versions.changes(old.versions):
        yield upgraded


def _ignored(paths: list[Path]) -> Iterator[str]:
    for path in paths if shutil.which("git") else ():
        asked = subprocess.run(
            ["git", "check-ignore", "--quiet", path.name], cwd=path.parent, capture_output=True
        )
        if asked.returncode == 0:
            yield (
                f"WARNING: git ignores {os.path.relpath(path)}, so CI will not see it. "
                "In .gitignore, ignore only .samplercheck/*.py"
            )
