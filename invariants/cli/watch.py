"""`samplercheck watch`, from its arguments to its reports."""

import signal
import tempfile
import time
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..config import pyproject
from ..drivers.watch.feeds import TRAINING
from ..drivers.watch.judging import JUDGES, Judging
from ..drivers.watch.launching import launch
from ..drivers.watch.reading import read
from ..drivers.watch.recordings import Run
from ..errors import CannotCheck, as_id, spelled
from ..reports import terminal
from ..reports.model import Report
from ..reports.text import visible
from ..reports.watch_words import as_lines
from .delivery import deliver, files_asked_for, obstacle, retire

_NEEDS = {"resume": ("resumes", "--resumes"), "reproducible": ("same_as", "--same-as")}
NO_FEED = (
    "no feed was seen: no DataLoader gave a batch. Wrap any other feed in samplercheck.watched(), and check "
    "that the command keeps PYTHONPATH, which `python -I`, sudo, ssh and containers do not"
)


def watch(arguments: Namespace) -> int:
    """All that can be wrong with the arguments is found before the command runs, which may take days."""
    if not arguments.run and not arguments.trace:
        raise CannotCheck("give a command after --, as in: samplercheck watch -- python train.py")
    if not arguments.run and (arguments.batches or arguments.epochs):
        raise CannotCheck("--batches and --epochs shorten a run, so they need a command after --")
    project = pyproject.find(Path.cwd())
    settings = project.settings({"fail_on": arguments.fail_on})
    only, known = _only(arguments), _known(project)
    # The project's report files and its choice of invariants are those of `check`.
    files = files_asked_for({}, vars(arguments))
    for kind, path in files.items():
        if reason := obstacle(path):
            raise CannotCheck(f"the {kind} report cannot be written to {path}: {reason}")
    others = {name: Path(text) for name in ("resumes", "same_as") if (text := getattr(arguments, name))}
    for folder in others.values():
        if arguments.trace and folder.resolve() == Path(arguments.trace).resolve():
            raise CannotCheck(f"{folder} is the other run's trace; give this run a --trace of its own")
    earlier = {name: read(folder) for name, folder in others.items()}
    retire(files)
    with ExitStack() as stack:
        folder = Path(arguments.trace or stack.enter_context(_scratch()))
        if arguments.run:
            launch(arguments.run, folder, arguments.batches, arguments.epochs)
        began = time.monotonic()
        with terminal.stages() as progress:
            run = read(folder, progress)
            judging = Judging(run, only=only, known=known, **earlier)
            subjects = judging.subjects(progress)
    problems = _problems(run, has_feeds=bool(subjects))
    if arguments.resumes and subjects and all(each.role != TRAINING for each in subjects):
        problems.append("the resumed run trained on nothing, so its resume cannot be judged")
    report = Report(
        subjects,
        seconds=time.monotonic() - began,
        notes=run.notes + [f"in {others[name]}, {each}" for name in others for each in earlier[name].damage],
        fail_on=settings.fail_on,
        partial=bool(run.damage),
        error="\n".join(problems) or None,
        watching=True,
    )
    if batches := max((each.get("batches") or 0 for each in run.launches), default=0):
        dry = (
            f"a dry run: each pass loaded at most {batches:,} batches, and its other indices were only drawn"
        )
        report = replace(report, notes=[*report.notes, dry])
    if any(each.get("status") is None for each in run.launches):
        report = replace(report, notes=[*report.notes, "the run is still going, or was killed"])
    print(visible("\n".join(["", *as_lines(subjects), ""])), flush=True)
    return deliver(report, settings, files, arguments.verbose, partial(_page, judging))


def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="samplercheck-", ignore_cleanup_errors=True)


def _only(arguments: Namespace) -> list[str]:
    if arguments.only is None:
        return list(JUDGES)
    names = [name for each in arguments.only for name in each.split(",") if name.strip()]
    only = [spelled("invariant of watch", name, JUDGES) for name in names]
    if not only:
        raise CannotCheck("--only names no invariant")
    for name in only:
        if name in _NEEDS and not getattr(arguments, _NEEDS[name][0]):
            raise CannotCheck(f"{name} compares two runs; give the other's trace with {_NEEDS[name][1]} DIR")
    return only


def _known(project: pyproject.Project) -> dict[str, dict[str, str]]:
    """With the invariants' ids as they are spelled. `check` reads the same table."""
    return {
        name: {as_id(each): reason for each, reason in waivers.items()}
        for name, waivers in project.known.items()
    }


def _problems(run: Run, has_feeds: bool) -> list[str]:
    problems = list(run.damage)
    if not any(each.had_enough for each in run.recordings):
        statuses = dict.fromkeys(each["status"] for each in run.launches if each.get("status"))
        problems += [f"the command {_ending(each)}" for each in statuses]
    return problems if has_feeds or problems else [NO_FEED]


def _ending(status: object) -> str:
    if isinstance(status, int) and -status in signal.valid_signals():
        return f"was ended by a signal: {signal.strsignal(-status)}"
    return f"failed with status {status}"


def _page(judging: Judging, report: Report) -> str:
    from ..reports.watch_page import as_html  # only this needs jinja2

    return as_html(report, judging.traces())
