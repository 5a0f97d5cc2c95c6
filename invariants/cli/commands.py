"""Run each command. Each returns its exit status."""

import secrets
import shlex
from argparse import Namespace
from contextlib import chdir, nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from ..config import pyproject
from ..config.settings import Settings, checked_seconds
from ..errors import CannotCheck
from ..judges.splits import disjoint_splits
from ..probe import namespace
from ..reports import terminal
from ..reports.assembly import report_of
from ..reports.model import Report
from ..reports.text import visible
from ..runtime.interpreters import sharing_torch
from ..scenarios.registry import INVARIANTS, defines_invariants, selected
from ..search.parent.fuzz import fuzz
from ..search.parent.gate import Gate
from ..stored import saved
from ..subjects.targets import Target, load
from . import replays, starter
from .choosing import chosen_targets, settings_of
from .delivery import deliver, report_files, retire
from .exchange import CallStatus, Request
from .launching import results_of_calls

MOST_CALLS = 3  # of one class, in different ways, that `check -- COMMAND` takes


def check_command(arguments: Namespace) -> int:
    """Load the targets, run the gate on them, and deliver its report."""
    settings, files = settings_of(arguments), _retired_reports(arguments)
    if arguments.run:
        report = _through_command(arguments, settings, MOST_CALLS)
    else:
        # `cross-process` needs another interpreter, which can import torch on an idle core while we do.
        needs_another = not arguments.only and settings.jobs > 1
        with sharing_torch(namespace.__name__) if needs_another else nullcontext():
            gate = Gate(chosen_targets(arguments), settings)
            with terminal.progress() as watch, gate.until_interrupted():
                gate.run(watch)
        report = report_of(gate)
        if not (arguments.targets or arguments.reference):  # these are all of the project's targets
            report.notes.extend(gate.stored.of_others)
    if settings.replays:
        report = replays.strictly(report, [saved.read(path) for path in settings.replays])
    return deliver(report, settings, files, arguments.verbose)


def fuzz_command(arguments: Namespace) -> int:
    seconds = checked_seconds("time", arguments.time)
    arguments.seed = secrets.randbelow(10**8) if arguments.seed is None else arguments.seed
    settings, files = settings_of(arguments), _retired_reports(arguments)
    if arguments.run:
        print(f"fuzzing each sampler for {seconds:g} s with --seed {settings.seed}", flush=True)
        report = _through_command(arguments, settings, most_calls=1)
    else:
        targets = chosen_targets(arguments)
        print(f"fuzzing for {seconds:g} s with --seed {settings.seed}", flush=True)
        with terminal.progress(seconds) as watch:
            report = report_of(fuzz(targets, settings, seconds, watch))
    return deliver(report, settings, files, arguments.verbose)


def _retired_reports(arguments: Namespace) -> dict[str, Path]:
    retire(files := report_files(pyproject.find(Path.cwd()).reports, arguments))
    return files


def _through_command(arguments: Namespace, settings: Settings, most_calls: int) -> Report:
    """Run the user's command, and join the reports on the calls that it made."""
    selected(settings.only)  # a mistake in it is reported before the command runs
    reports: list[Report]
    reports, notes = results_of_calls(arguments, search_call, most_calls)
    return replace(
        reports[0],
        subjects=[subject for report in reports for subject in report.subjects],
        seconds=sum(report.seconds for report in reports),
        notes=list(dict.fromkeys([*(note for report in reports for note in report.notes), *notes])),
    )


def search_call(request: Request, target: Target, settings: Settings) -> tuple[Report, CallStatus]:
    """Check or fuzz one call, in a fork of the user's command."""
    if request.arguments.command == "fuzz":
        gate = fuzz([target], settings, request.arguments.time)
    else:
        gate = Gate([target], settings).run()
    with chdir(request.home):  # a script's paths count from there
        report = report_of(gate)
    if not (plans := [plan for plan in gate.plans if not plan.error]):
        return report, CallStatus.UNSUITABLE
    crashes = any(
        found.invariant == "completes" for plan in plans if not plan.survey for found in plan.findings
    )
    return report, CallStatus.ALWAYS_CRASHES if crashes else CallStatus.CHECKED


def list_command(arguments: Namespace) -> int:
    for text in arguments.targets:
        load(text, Path.cwd(), defines_invariants)
    holds = {invariant.id: invariant.holds for invariant in INVARIANTS.values()}
    holds[disjoint_splits.id] = f"Under `watch` only: {disjoint_splits.holds}"
    width = max(map(len, holds))
    for name, text in holds.items():
        print(visible(f"{name:<{width}}  {text.partition('. ')[0].rstrip('.')}."))
    return 0


def init_command(arguments: Namespace) -> int:
    here = Path.cwd()
    if len(arguments.targets) > 1 or not (arguments.targets or arguments.run):
        raise CannotCheck("init takes one target, such as mylib:MySampler, or a command after --")
    if arguments.run:
        declarations, notes = results_of_calls(arguments, init_call)
    else:
        targets, settings = load(arguments.targets[0], here), pyproject.find(here).settings({})
        declarations, notes = [starter.declaration_of(target, settings, here) for target in targets], []
    path = starter.write(declarations, here, arguments.run)
    again = shlex.join([str(path), *(["--", *arguments.run] if arguments.run else [])])
    print(f"wrote {path}; run it with: pytest {path}, or: samplercheck check {again}")
    print(f"to keep its order and its checkpoints from changing unnoticed: samplercheck pin {again}")
    for note in notes:
        print(visible(f"note: {note}"))
    return 0


def init_call(request: Request, target: Target, settings: Settings) -> tuple[starter.Declaration, CallStatus]:
    return starter.declaration_of(target, settings, Path(request.home)), CallStatus.CHECKED


def version_command(_: Namespace) -> int:
    print(f"samplercheck {version('samplercheck')}")
    return 0
