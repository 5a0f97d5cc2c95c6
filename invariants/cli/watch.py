"""Run `samplercheck watch`, from its arguments to its reports."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ..config import pyproject
from ..errors import CannotCheck, spelled
from ..reports import terminal
from ..reports.model import Report
from ..reports.results import Result, SubjectReport
from ..reports.text import visible
from ..reports.watch_words import as_lines
from ..trace.reading import read
from ..trace.recordings import Launch, Run
from ..watch import launching, wholeness
from ..watch.early import EarlyFindings, speaks_for_job
from ..watch.figures import attempts_of
from ..watch.judging import JUDGES, Judging
from .delivery import deliver, report_files, retire

_SHAPE_A_RUN = ("batches", "epochs", "append", "keep_status", "stop_on_finding")


def watch(arguments: Namespace) -> int:
    """Run the command `watch`.

    All that can be wrong with the arguments is found before the command runs, which may take days.
    """
    _require_a_command(arguments)
    project = pyproject.find(Path.cwd())
    settings, tables = project.settings({"fail_on": arguments.fail_on}), project.feed_tables()
    # The project's report files and its choice of invariants are those of `check`.
    files = report_files({}, arguments)
    only, others = _only(arguments), _other_runs(arguments)
    judging = partial(
        Judging, only=only, tables=tables, resumes=others.get("resumes"), same_as=others.get("same_as")
    )
    retire(files)
    with ExitStack() as stack:
        scratch = partial(tempfile.TemporaryDirectory, prefix="samplercheck-", ignore_cleanup_errors=True)
        folder = Path(arguments.trace or stack.enter_context(scratch()))
        launch, status, was_stopped = None, 0, False
        if arguments.run:
            options = {"root": str(project.root.resolve()), "promises": tables.for_the_recorder()}
            launch, status, was_stopped = _run(arguments, folder, options, list(others.values()), judging)
        try:
            began = time.monotonic()
            with terminal.stages() as progress:
                judged = judging(read(folder, progress))
                report = _report(
                    judged, judged.subjects(progress), launch, was_stopped, settings.fail_on, began
                )
            speaks = not launch or speaks_for_job(judged.run, launch)
            print(
                visible("\n".join(["", *as_lines(report.subjects), ""]) if speaks else _ELSEWHERE), flush=True
            )
            verdict = deliver(
                report, settings, files, arguments.verbose, partial(_page, judged), is_shown=speaks
            )
        except Exception as error:
            if not arguments.keep_status:
                raise
            print(visible(f"samplercheck: the run could not be judged: {error}"), flush=True)
    # A shell gives 128 and the number of the signal that ended a command.
    return (status if status >= 0 else 128 - status) if arguments.keep_status else verdict


_ELSEWHERE = "samplercheck: the machine that has rank 0 prints the report"


def _require_a_command(arguments: Namespace) -> None:
    if not arguments.run and not arguments.trace:
        raise CannotCheck("give a command after --, as in: samplercheck watch -- python train.py")
    for name in (name for name in _SHAPE_A_RUN if getattr(arguments, name) and not arguments.run):
        raise CannotCheck(f"--{name.replace('_', '-')} is about a run, so it needs a command after --")
    if arguments.append and not arguments.trace:
        raise CannotCheck("--append adds to a kept trace, so it needs --trace DIR")


def _only(arguments: Namespace) -> list[str] | None:
    if arguments.only is None:
        return None
    names = [name for listed in arguments.only for name in listed.split(",") if name.strip()]
    only = [spelled("invariant of watch", name, JUDGES) for name in names]
    if not only:
        raise CannotCheck("--only names no invariant")
    if "reproducible" in only and not arguments.same_as:
        raise CannotCheck("reproducible compares two runs; give the other's trace with --same-as DIR")
    if "resume" in only and not (arguments.resumes or arguments.trace):
        raise CannotCheck(
            "resume compares two runs; give the other's trace with --resumes DIR, or use --append"
        )
    return only


def _other_runs(arguments: Namespace) -> dict[str, Run]:
    folders = {name: Path(text) for name in ("resumes", "same_as") if (text := getattr(arguments, name))}
    for folder in folders.values():
        if arguments.trace and folder.resolve() == Path(arguments.trace).resolve():
            raise CannotCheck(f"{folder} is the other run's trace; give this run a --trace of its own")
    return {name: read(folder) for name, folder in folders.items()}


def _run(
    arguments: Namespace,
    folder: Path,
    options: Mapping[str, object],
    others: list[Run],
    judging: Callable[..., Judging],
) -> tuple[str, int, bool]:
    """Give the name of the launch, the command's status, and whether a finding ended it."""
    launch = Launch(None, arguments.batches, arguments.epochs, arguments.append)
    stem = launching.begin(folder, launch)
    early = EarlyFindings(stem, partial(judging, is_running=True), _tell)

    def wants_stop() -> bool:
        if is_found := early.look() and arguments.stop_on_finding:
            early.stop_the_others()
        return bool(is_found)

    status = launching.run(arguments.run, stem, launching.environment(stem, others, **options), wants_stop)
    launching.end(stem, launch, status)
    launching.wait_for_other_machines(stem)
    return stem.name, status, early.has_finding and arguments.stop_on_finding


def _tell(subject: SubjectReport, result: Result) -> None:
    text = terminal.finding_text(Report([subject], watching=True), subject, result)
    print(f"samplercheck, while the run goes on: {text}", flush=True)


def _report(
    judged: Judging,
    subjects: list[SubjectReport],
    launch: str | None,
    was_stopped: bool,
    fail_on: str,
    began: float,
) -> Report:
    notes, errors = wholeness.unmatched_entries(judged.history, judged.tables)
    problems = wholeness.problems_of(judged.history, launch, was_stopped) + errors
    has_finding = any(result.status == "failed" for subject in subjects for result in subject.results)
    if was_stopped and not has_finding:
        problems.append("the command was stopped at a finding, which the rest of its trace does not show")
    notes += wholeness.notes_of(judged.history)
    notes += [
        f"in the other run's trace, {text}"
        for run in (judged.resumes, judged.same_as)
        if run
        for text in run.damage
    ]
    return Report(
        subjects,
        seconds=time.monotonic() - began,
        notes=notes + ["the command was stopped at the first finding"] * was_stopped,
        fail_on=fail_on,
        partial=bool(judged.run.damage),
        error="\n".join(problems) or None,
        watching=True,
    )


def _page(judged: Judging, report: Report) -> str:
    from ..reports.watch_page import as_html  # only this needs jinja2

    return as_html(report, [judged.traces[feed] for feed in judged.feeds], attempts_of(judged.history))
