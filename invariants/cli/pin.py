"""Writing pins, and saying what changed."""

import os
import shlex
import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..errors import ERROR, CannotCheck
from ..judges.wording import plural
from ..reports import terminal
from ..reports.text import visible
from ..search.messages import Stall, Unfinished
from ..search.parent.gate import Gate
from ..search.parent.plan import Plan
from ..search.pool import Job
from ..search.worker.pinning import take_cases
from ..stored import versions
from ..stored.files import write_atomically
from ..stored.pins import Pin, PinnedCase, as_text, file_name
from ..subjects.identity import name_of, source_file
from .commands import _prepared

MUST_HOLD = ("reproducible", "falsy-seed", "cross-process")
_IGNORED = (
    "ERROR git ignores the pins, so CI would compare nothing. "
    "In .gitignore, ignore only .samplercheck/*.py, or run: {command}"
)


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
    paths = [settings.folder / "pins" / file_name(name_of(each.subject)) for each in targets]
    if twice := [each.name for each, path in zip(targets, paths, strict=True) if paths.count(path) > 1]:
        raise CannotCheck(f"{' and '.join(twice[:2])} would share a pin; name one, or give them other names")
    with terminal.progress() as watch:
        gate = Gate(
            targets, replace(settings, only=MUST_HOLD, seed=0, processes=False), for_pinning=True
        ).run(watch)
    taken = [_queued(each) for each in gate.attempts]
    gate.pool.run()
    status, written = 0, []
    for target, plan, path, found in zip(targets, gate.attempts, paths, taken, strict=True):
        if isinstance(plan, Plan) and not found.error:
            old = plan.pin if plan.pin and not plan.pin.is_shared else None
            path = old.path.with_name(path.name) if old else path
            print(visible(f"{target.name}: {_written(plan, found, path, old)}"))
            written.append(path)
        elif target.discovered and (isinstance(found.error, Unfinished) or target.is_optional):
            print(visible(f"{target.name} was left out: {found.error}"))
        else:
            print(visible(f"ERROR {target.name} cannot be pinned: {found.error}"))
            status = 2
        for note in found.notes:
            print(visible(f"  note: {note}"))
    for note in gate.notes:
        print(visible(note.replace(ERROR, "WARNING: ", 1)))  # it fails a check, and stands in no pin's way
    if ignored := [os.path.relpath(each) for each in written if _is_ignored(each)]:
        print(visible(_IGNORED.format(command=shlex.join(["git", "add", "--force", *ignored]))))
    return status if written and not ignored else 2


def _queued(plan: Plan | CannotCheck) -> Taken:
    if isinstance(plan, CannotCheck):
        return Taken(error=plan)
    if error := plan.error or _obstacle(plan):
        return Taken(error=error)
    if plan.examined:
        return Taken(plan.examined.pinned, plan.examined.notes)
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


def _written(plan: Plan, taken: Taken, path: Path, old: Pin | None) -> str:
    subject, shown = plan.binding.subject, os.path.relpath(path)
    file, root = source_file(subject), path.parents[2].resolve()
    home = file.relative_to(root).as_posix() if file and file.is_relative_to(root) else None
    new = Pin(name_of(subject), home, versions.of_binding(plan.binding), taken.cases, path)
    text = as_text(new)
    if old and (old.path, as_text(old)) == (path, text):
        return f"{shown} is unchanged"
    try:
        write_atomically(path, text)
        if old and old.path != path:
            old.path.unlink(missing_ok=True)  # it has the name that the subject had before
    except OSError as error:
        raise CannotCheck(f"the pin {shown} cannot be written: {error.strerror}") from None
    if old:
        return f"rewrote {shown}: {'; '.join(_changes(old, new)) or 'no pass or state changed'}"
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


def _is_ignored(path: Path) -> bool:
    command = ["git", "check-ignore", "--quiet", path.name]
    return (
        bool(shutil.which("git"))
        and not subprocess.run(command, cwd=path.parent, capture_output=True).returncode
    )
