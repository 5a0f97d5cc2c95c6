"""Write findings as GitHub Actions annotations, on the sampler's source line."""

import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..subjects.declaration import Subject
from ..subjects.imports import is_installed
from .results import Outcome
from .text import visible
from .wording import PARTIAL, alarms, facts, open_questions, verdict, worst_first

_LEVELS = {"failed": "error", "edge": "warning", "known": "notice"}


def source_of(subject: Subject) -> str | None:
    """Give `file:line` of the sampler or, for an installed one, of the subject that declares it."""
    places = []
    with suppress(OSError, TypeError, SyntaxError):
        factory = inspect.unwrap(getattr(subject.factory, "func", subject.factory))
        places.append((inspect.getfile(factory), inspect.getsourcelines(factory)[1]))
    with suppress(OSError, TypeError, KeyError):
        module = sys.modules[subject.declared_in or ""]
        names = re.compile(rf"(def |class )?{subject.variable}\b").match
        lines = enumerate(inspect.getsourcelines(module)[0], 1)
        places += [(inspect.getfile(module), number) for number, line in lines if names(line)]
    return next((f"{os.path.relpath(file)}:{line}" for file, line in places if not is_installed(file)), None)


def annotations(report: Outcome, workspace: Path) -> Iterator[str]:
    for subject, result, at in worst_first(report):
        fault = result.faults[at]
        # A crash is shown on the innermost of its lines that the repository holds.
        places = re.findall(r'^ *File "(.*)", line (\d+)', "\n".join(fault.frames), re.MULTILINE)[::-1]
        places += [subject.source.rsplit(":", 1)] if subject.source else []
        inside = (
            {"file": path.relative_to(workspace).as_posix(), "line": line}
            for file, line in places
            if (path := Path(file).resolve()).is_relative_to(workspace) and not is_installed(file)
        )
        yield _command(
            _LEVELS[verdict(report, result, fault)],
            "\n".join([fault.message, *(f"{label}: {text}" for label, text in facts(result, fault).items())]),
            **next(inside, {}),
            title=f"{result.invariant} ({fault.severity}) in {subject.name}",
        )
    for subject, result in open_questions(report):
        level = "notice" if result.known else "error"
        yield _command(level, result.message, title=f"{result.invariant} is undecided in {subject.name}")
    for text in [*alarms(report), *([PARTIAL] if report.was_interrupted else [])]:
        yield _command("warning", text, title="samplercheck")
    yield from (_command("error", error, title="samplercheck could not check") for error in report.errors)


def _command(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\n{also}]", lambda found: f"%{ord(found[0]):02X}", visible(text))
