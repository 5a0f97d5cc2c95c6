"""Write pins, and say what changed."""

import os
import shlex
import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..config.settings import Settings
from ..errors import CannotCheck, ErrorNote, WarningNote
from ..judges.wording import plural
from ..reports import terminal
from ..reports.text import visible
from ..search.messages import Stall
from ..search.parent.gate import Gate, PlannedTarget, Watch
from ..search.parent.plan import Plan
from ..search.pool import Job
from ..search.worker.pinning import take_cases
from ..stored import versions
from ..stored.files import write_atomically
from ..stored.pins import Pin, PinnedCase, as_text, file_name
from ..subjects.identity import name_of, source_file
from ..subjects.targets import Target
from .choosing import chosen_targets, settings_of
from .exchange import CallStatus, Request
from .launching import results_of_calls

MUST_HOLD = ("reproducible", "falsy-seed", "cross-process")
_IGNORED = (
    "ERROR git ignores the pins, so CI would compare nothing. "
    "In .gitignore, ignore only .samplercheck/*.py, or run: {command}"
)


@dataclass
class Pinning:
    """This holds one subject's new pin, unwritten as yet, since the command that built it may still fail."""

    name: str
    cases: list[PinnedCase] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: CannotCheck | None = None
    new: Pin | None = None
    old: Pin | None = None
    is_left_out: bool = False  # nobody named it, so its error is no failure
    upgraded: str = ""  # the packages whose versions differ from the old pin's

    def receive(self, message: PinnedCase | str) -> None:
        self.notes.append(message) if isinstance(message, str) else self.cases.append(message)

    def end(self, ending: Stall | CannotCheck | None) -> None:
        self.error = CannotCheck(ending.message) if isinstance(ending, Stall) else ending
        if not self.error and not self.cases:
            self.error = CannotCheck("no case with a seed yields a row, or its params= cannot be stored")


def pin_command(arguments: Namespace) -> int:
    if arguments.run:
        of_calls, notes = results_of_calls(arguments, pin_call)
        pinnings = [pinning for found, _ in of_calls for pinning in found]
        notes += dict.fromkeys(note for _, more in of_calls for note in more)
    else:
        settings = settings_of(arguments)
        with terminal.progress() as watch:
            pinnings, notes = _pinnings(chosen_targets(arguments), settings, watch)
    status, written = 0, []
    for pinning in pinnings:
        if pinning.new:
            print(visible(f"{pinning.name}: {_written(pinning.new, pinning.old, pinning.upgraded)}"))
            written.append(pinning.new.path)
        elif pinning.is_left_out:
            print(visible(f"{pinning.name} was left out: {pinning.error}"))
        else:
            print(visible(f"ERROR {pinning.name} cannot be pinned: {pinning.error}"))
            status = 2
        for note in pinning.notes:
            print(visible(f"  note: {note}"))
    for note in notes:
        # What fails a check stands in no pin's way.
        print(visible(WarningNote(note.text) if isinstance(note, ErrorNote) else note))
    if ignored := [os.path.relpath(path) for path in written if _is_ignored(path)]:
        print(visible(_IGNORED.format(command=shlex.join(["git", "add", "--force", *ignored]))))
    return status if written and not ignored else 2


def pin_call(
    _: Request, target: Target, settings: Settings
) -> tuple[tuple[list[Pinning], list[str]], CallStatus]:
    """Make the pin of one call, in a fork of the user's command."""
    pinnings, notes = _pinnings([target], settings, lambda _: None)
    return (pinnings, notes), CallStatus.CHECKED if pinnings[0].new else CallStatus.UNSUITABLE


def _pinnings(targets: list[Target], settings: Settings, watch: Watch) -> tuple[list[Pinning], list[str]]:
    paths = [settings.folder / "pins" / file_name(name_of(target.subject)) for target in targets]
    if twice := [target.name for target, path in zip(targets, paths, strict=True) if paths.count(path) > 1]:
        raise CannotCheck(f"{' and '.join(twice[:2])} would share a pin; name one, or give them other names")
    gate = Gate(targets, replace(settings, only=MUST_HOLD, seed=0, processes=False), for_pinning=True)
    pinnings = list(map(_queued, gate.run(watch).entries))
    gate.pool.run()
    for entry, path, pinning in zip(gate.entries, paths, pinnings, strict=True):
        pinning.is_left_out = entry.is_left_out or (entry.target.discovered and entry.target.is_optional)
        if (plan := entry.plan) and not pinning.error:
            if plan.pin and not plan.pin.is_shared:
                pinning.old, path = plan.pin, plan.pin.path.with_name(path.name)
                pinning.upgraded = versions.changes(plan.pin.versions)
            pinning.new = _new_pin(plan, pinning.cases, path)
    return pinnings, gate.notes


def _queued(entry: PlannedTarget) -> Pinning:
    name, plan = entry.target.name, entry.plan
    if not plan or plan.error:
        return Pinning(name, error=entry.error)
    if error := _obstacle(plan):
        return Pinning(name, error=error)
    if plan.examined:
        return Pinning(name, plan.examined.pinned, plan.examined.notes)
    assert plan.survey
    pinning, work = Pinning(name), partial(take_cases, plan.binding, plan.survey, plan.settings)
    plan.pool.queue.append(Job(work, pinning.receive, pinning.end))
    return pinning


def _obstacle(plan: Plan) -> CannotCheck | None:
    for finding in plan.distinct_findings:
        what = "it is not reproducible" if finding.invariant in MUST_HOLD else "it does not run"
        return CannotCheck(f"{what}: {finding.message}. See `samplercheck check --only {finding.invariant}`")
    seen = plan.examined or plan.survey
    reason = seen.offers.protocol.no_rows if seen else "it does not run"
    return CannotCheck(reason) if reason else None


def _new_pin(plan: Plan, cases: list[PinnedCase], path: Path) -> Pin:
    subject = plan.binding.subject
    file, root = source_file(subject), path.parents[2].resolve()
    home = file.relative_to(root).as_posix() if file and file.is_relative_to(root) else None
    return Pin(name_of(subject), home, versions.of_binding(plan.binding), cases, path)


def _written(new: Pin, old: Pin | None, upgraded: str) -> str:
    path, shown = new.path, os.path.relpath(new.path)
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
        changes = "; ".join(filter(None, [*_changes(old, new), upgraded]))
        return f"rewrote {shown}: {changes or 'no pass or state changed'}"
    n_states = sum(len(case.states) for case in new.cases)
    return f"wrote {shown}, with {plural(len(new.cases), 'case')} and {plural(n_states, 'state')}"


def _changes(old: Pin, new: Pin) -> Iterator[str]:
    before, after = ({case.config.identity: case for case in one.cases} for one in (old, new))
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    if count := sum(one.passes != other.passes for one, other in pairs):
        yield f"the order changed in {count} of {plural(len(pairs), 'case')}"
    if count := sum(one.states != other.states for one, other in pairs):
        yield f"{plural(count, 'state')} changed"
    if before.keys() != after.keys():
        yield f"{plural(len(after) - len(pairs), 'case')} added and {len(before) - len(pairs)} removed"


def _is_ignored(path: Path) -> bool:
    if not shutil.which("git"):
        return False
    command = ["git", "check-ignore", "--quiet", path.name]
    return not subprocess.run(command, cwd=path.parent, capture_output=True).returncode
