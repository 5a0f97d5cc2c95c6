"""A finding's record of calls, as a script that stands alone."""

import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ..config.settings import Settings
from ..drivers.probe import helpers
from ..drivers.probe.references import import_lines
from ..search.messages import Finding
from ..stored.files import write_atomically
from ..subjects.binding import Binding
from .results import Outcome
from .text import visible

SECONDS_TO_START = 60  # for other interpreters

_UNLESS_REFUSED = """\
try:
    scenario()
except ValueError as error:  # refusing this case is a fix too
    print("refused:", error)"""
_UNLESS_IT_CRASHES = """\
try:
    scenario()
except Exception as error:  # refusing this case with a raise or an assert is a fix too
    line = traceback.extract_tb(error.__traceback__)[-1].line
    assert {is_refusal}, {message!r}"""

Scripts = dict[tuple[str, str, int], Path]


def script(name: str, binding: Binding, finding: Finding, settings: Settings, max_items: int) -> str:
    """The scenario stands first, and the helpers that it calls below it."""
    code, ending = _scenario(finding, settings)
    imports, definitions = helpers.source_for(f"{code}\n{ending}", max_items)
    title = visible(f"{finding.invariant} fails on {os.path.basename(name)}: {finding.message}").splitlines()
    header = [f"# {line}" for each in title[:2] for line in textwrap.wrap(each, 108, max_lines=2)]
    # Python would read either of the first two lines as naming the file's encoding.
    header = [re.sub(r"(coding)(?=[:=])", r"\1 ", line) for line in header]
    head = "\n".join([*header, *dict.fromkeys([*imports, *import_lines(binding, code, settings.folder)])])
    if "num_workers" in code or binding.learned.real_workers:
        ending = f'if __name__ == "__main__":\n{_indented(ending)}'  # a spawned worker imports the script
    elif not definitions:
        return f"{head}\n\n{ending.replace('    scenario()', _indented(code), 1)}\n"
    return "\n\n\n".join([head, f"def scenario():\n{_indented(code)}", *definitions, ending]) + "\n"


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


def _scenario(finding: Finding, settings: Settings) -> tuple[str, str]:
    code = "\n".join(finding.lines) or "pass"
    if finding.varies:
        code = f"for _ in attempts():  # it differs from run to run\n{_indented(code)}"
    if finding.kind == "violation":
        return code, _UNLESS_REFUSED
    if (line := finding.crash_line) is not None:
        is_refusal = '"raise" in line or "assert" in line'
        is_refusal = f"({is_refusal}) and line != {line!r}" if re.search("raise|assert", line) else is_refusal
        return code, _UNLESS_IT_CRASHES.format(is_refusal=is_refusal, message=finding.message)
    if finding.kind in ("crash", "runaway"):
        ending = "runs_through(scenario)"
    else:
        seconds = settings.timeout + (
            SECONDS_TO_START if "in_interpreters" in code or finding.kind != "hang" else 0
        )
        ending = f"finishes(scenario, seconds={seconds:g}, extra_bytes={settings.max_memory} * 2**20)"
    return code, f"assert {ending}, {finding.message!r}"


def _indented(code: str) -> str:
    return "\n".join(f"    {line}" for line in code.split("\n"))
