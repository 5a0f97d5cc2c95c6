"""What each command does. Each returns its exit status."""

import os
import secrets
from argparse import Namespace
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from ..config import pyproject
from ..config.settings import OPTIONS, Settings, checked_seconds
from ..drivers.scenarios.registry import INVARIANTS, defines_invariants
from ..errors import CannotCheck
from ..judges.splits import disjoint_splits
from ..reports import terminal
from ..reports.assembly import report_of
from ..reports.text import visible
from ..search import prestart
from ..search.parent.fuzz import fuzz
from ..search.parent.gate import Gate
from ..search.pool import require_fork
from ..stored import saved
from ..subjects.targets import Target, load, load_one
from . import replays, starter
from .delivery import deliver, files_asked_for, obstacle, retire

MOST_JOBS = 8  # by default, since each may take its whole allowance of memory


def check_command(arguments: Namespace) -> int:
    with prestart.following_imports(is_wanted=not arguments.only and (arguments.jobs or _cores()) > 1):
        return _check(arguments)


def _check(arguments: Namespace) -> int:
    targets, settings, files = _prepared(arguments)
    gate, was_interrupted = Gate(targets, settings), False
    try:
        with terminal.progress() as watch:
            gate.run(watch)
    except KeyboardInterrupt:
        was_interrupted = True
    report = report_of(gate, partial=was_interrupted)
    if settings.replays:
        report = replays.strictly(report, [saved.read(each) for each in settings.replays])
    elif not arguments.targets and not arguments.reference:  # these are all of the project's targets
        report.notes.extend(gate.stored.of_others)
    return deliver(report, settings, files, arguments.verbose)


def fuzz_command(arguments: Namespace) -> int:
    seconds = checked_seconds("time", arguments.time)
    arguments.seed = secrets.randbelow(10**8) if arguments.seed is None else arguments.seed
    targets, settings, files = _prepared(arguments)
    print(f"fuzzing for {seconds:g} s with --seed {settings.seed}", flush=True)
    with terminal.progress(seconds) as watch:
        gate, was_interrupted = fuzz(targets, settings, seconds, watch)
    return deliver(report_of(gate, fuzzing=True, partial=was_interrupted), settings, files, arguments.verbose)


def list_command(arguments: Namespace) -> int:
    for text in arguments.targets:
        load(text, Path.cwd(), defines_invariants)
    holds = {each.id: each.holds for each in INVARIANTS.values()}
    holds[disjoint_splits.id] = f"Under `watch` only: {disjoint_splits.holds}"
    width = max(map(len, holds))
    for name, text in holds.items():
        print(visible(f"{name:<{width}}  {text.partition('. ')[0].rstrip('.')}."))
    return 0


def init_command(arguments: Namespace) -> int:
    here = Path.cwd()
    path = starter.write(load(arguments.target, here), here, pyproject.find(here).settings({}))
    print(f"wrote {path}; run it with: pytest {path}, or: samplercheck check {path}")
    print(f"to keep its order and its checkpoints from changing unnoticed: samplercheck pin {path}")
    return 0


def version_command(_: Namespace) -> int:
    print(f"samplercheck {version('samplercheck')}")
    return 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _prepared(arguments: Namespace) -> tuple[list[Target], Settings, dict[str, Path]]:
    require_fork()
    here = Path.cwd()
    project = pyproject.find(here)
    flags = vars(arguments)
    settings = project.settings({key: flags.get(key) for key in OPTIONS}, min(_cores(), MOST_JOBS))
    files = files_asked_for(project.reports, flags)
    for kind, path in files.items():
        if reason := obstacle(path):
            raise CannotCheck(f"the {kind} report cannot be written to {path}: {reason}")
    if arguments.command in ("check", "fuzz"):
        retire(files)
    cases = [saved.read(Path(text)) for text in arguments.targets if replays.names_a_case(text)]
    if cases and arguments.command != "check":
        raise CannotCheck(f"a saved case is replayed with: samplercheck check {cases[0].path}")
    names = [text for text in arguments.targets if not replays.names_a_case(text)]
    targets = [target for text in names for target in load(text, here, defines_invariants)]
    if not targets and not arguments.reference and not cases:
        targets = project.targets()
    inner = load_one(arguments.inner, here) if arguments.inner else None
    if inner:
        targets = pyproject.promising(targets, {"inner": inner}, only_wrappers=True)
    if cases and not arguments.reference:
        targets = replays.subjects_of(cases, targets, project, inner)
    targets = list({each.name: project.with_known(each) for each in targets}.values())
    if arguments.reference:
        bundled = load("samplercheck.invariants.subjects.bundled", here)
        targets += [Target(f"reference:{each.name.rpartition(':')[2]}", each.subject) for each in bundled]
    if cases:
        targets = replays.subjects_of(cases, targets, project, inner) if arguments.reference else targets
        only = arguments.only or ["completes", *(each.invariant for each in cases)]
        settings = replace(settings, only=tuple(only), replays=tuple(each.path for each in cases))
    return targets, settings, files
