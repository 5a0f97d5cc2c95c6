"""A finding's record of calls, as a script that stands alone."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ..engine.messages import Finding
from ..files import write_atomically
from ..probe import helpers
from ..probe.references import import_lines
from ..settings import Settings
from ..subjects.binding import Binding
from .results import Outcome
from .text import visible

SECONDS_TO_START = 60  # for other interpreters

Scripts = dict[tuple[str, str, int], Path]


def script(name: str, binding: Binding, finding: Finding, settings: Settings, max_items: int) -> str:
    code = _body(finding, settings)
    imports, definitions = helpers.source_for(code, max_items)
    title = visible(f"{finding.invariant} fails on {name}:\n{finding.message}").splitlines()
    header = [f"# {line}" for each in title for line in textwrap.wrap(each, 108, max_lines=4)]
    # Python would read the first two lines as naming the file's encoding.
    header = ["# Exits non-zero while the fault is there.", "#", *header]
    parts = [
        "\n".join([*header, *dict.fromkeys([*imports, *import_lines(binding, code)])]),
        *definitions,
        code,
    ]
    return "\n\n\n".join(parts) + "\n"


def write_scripts(report: Outcome, folder: Path) -> Scripts:
    """Each fault's file, by subject, invariant and position."""
    paths: Scripts = {}
    for subject in report.subjects:
        stem = re.sub(r"\W+", "_", subject.name.rpartition(":")[2], flags=re.ASCII).strip("_")[:100]
        for result in subject.results:
            for at, fault in enumerate(result.faults):
                free = (
                    each
                    for each in _names(folder, f"{stem}-{result.invariant}")
                    if each not in paths.values()
                )
                path = paths[subject.name, result.invariant, at] = next(free)
                write_atomically(path, fault.reproducer)
    return paths


def _names(folder: Path, stem: str) -> Iterator[Path]:
    yield folder / f"{stem}.py"
    yield from (folder / f"{stem}-{number}.py" for number in range(2, 10**6))


def _body(finding: Finding, settings: Settings) -> str:
    code = "\n".join(finding.lines) or "pass"
    if finding.varies:
        code = f"for _ in attempts():  # it differs from run to run\n{_indented(code)}"
    if finding.kind == "violation":
        return code
    if finding.kind in ("crash", "runaway"):
        ending = "runs_through(scenario)"
    else:
        seconds = settings.timeout + SECONDS_TO_START * ("in_interpreters" in code or finding.kind != "hang")
        ending = f"finishes(scenario, seconds={seconds:g}, extra_bytes={settings.max_memory} * 2**20)"
    return f"def scenario():\n{_indented(code)}\n\n\nassert {ending}, {finding.message!r}"


def _indented(code: str) -> str:
    return "\n".join(f"    {line}" for line in code.split("\n"))
