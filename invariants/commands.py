"""What each command does. Each returns its exit status."""

import os
import secrets
import sys
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path

from . import config, starter
from .api import scripts_of
from .engine.parent.fuzz import fuzz
from .engine.parent.gate import Gate
from .engine.pool import require_fork
from .errors import CannotCheck
from .files import write_atomically
from .reports import terminal
from .reports.assembly import report_of
from .reports.junit import as_junit
from .reports.model import Report
from .reports.text import visible
from .rules.registry import INVARIANTS, defines_invariants
from .settings import OPTIONS, Settings, checked_seconds
from .subjects.targets import Target, load, load_one

MOST_JOBS = 8  # by default, since each may take its whole allowance of memory


def check_command(arguments: Namespace) -> int:
    targets, settings, files = _prepared(arguments)
    with terminal.progress() as watch:
        report = report_of(Gate(targets, settings).run(watch))
    return _delivered(report, settings, files)


def fuzz_command(arguments: Namespace) -> int:
    seconds = checked_seconds("time", arguments.time)
    arguments.seed = secrets.randbelow(10**8) if arguments.seed is None else arguments.seed
    targets, settings, files = _prepared(arguments)
    print(f"fuzzing for {seconds:g} s with --seed {settings.seed}", flush=True)
    with terminal.progress(seconds) as watch:
        gate, was_interrupted = fuzz(targets, settings, seconds, watch)
    status = _delivered(report_of(gate, fuzzing=True), settings, files)
    return 130 if was_interrupted and status != 1 else status


def list_command(arguments: Namespace) -> int:
    for text in arguments.targets:
        load(text, Path.cwd(), defines_invariants)
    width = max(map(len, INVARIANTS))
    for each in INVARIANTS.values():
        print(visible(f"{each.id:<{width}}  {each.holds.partition('. ')[0].rstrip('.')}."))
    return 0


def init_command(arguments: Namespace) -> int:
    path = starter.write(load(arguments.target, Path.cwd()), Path.cwd())
    print(f"wrote {path}; run it with: pytest {path}, or: samplercheck check {path}")
    print(f"to keep its order and its checkpoints from changing unnoticed: samplercheck pin {path}")
    return 0


def version_command(_: Namespace) -> int:
    print(f"samplercheck {version('samplercheck')}")
    return 0


def _prepared(arguments: Namespace) -> tuple[list[Target], Settings, dict[str, Path]]:
    require_fork()
    here = Path.cwd()
    project = config.find(here)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    settings = project.settings({key: getattr(arguments, key) for key in OPTIONS}, min(cores, MOST_JOBS))
    files = project.reports | {k: Path(v) for k in config.REPORTS if (v := getattr(arguments, k)) is not None}
    for kind, path in files.items():
        if path.is_dir() or any(each.is_file() for each in path.parents):
            raise CannotCheck(
                f"the {kind} report cannot be written to {path}: give the name of a file in a folder"
            )
    targets = [target for text in arguments.targets for target in load(text, here, defines_invariants)]
    if not targets and not arguments.reference:
        targets = project.targets()
    if arguments.inner:
        targets = config.promising(targets, {"inner": load_one(arguments.inner, here)}, only_wrappers=True)
    targets = list({each.name: project.with_known(each) for each in targets}.values())
    if arguments.reference:
        bundled = load(f"{__package__}.subjects.bundled", here)
        targets += [Target(f"reference:{each.name.rpartition(':')[2]}", each.subject) for each in bundled]
    return targets, settings, files


def _delivered(report: Report, settings: Settings, files: dict[str, Path]) -> int:
    scripts, problems = scripts_of(report, settings), []
    for kind, path in files.items():
        try:
            write_atomically(path, _rendered(report, kind))
        except OSError as error:
            problems.append(f"the {kind} report cannot be written to {path}: {error.strerror}")
    terminal.show(report, scripts)
    if problems:
        raise CannotCheck("; ".join(problems))
    return report.exit_status


def _rendered(report: Report, kind: str) -> str:
    if kind == "html":
        from .reports.page import as_html  # only this report needs jinja2

        return as_html(report)
    return as_junit(report) if kind == "junit" else report.to_json()
