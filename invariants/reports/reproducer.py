"""Write a finding's lines as a short script that stands alone. Every script is written here."""

import ast
import os
import re
import textwrap
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..cases.case import Case
from ..config.settings import Settings
from ..probe.references import import_lines
from ..scripts import frames
from ..scripts.calls import Calls
from ..scripts.definitions import definitions_for
from ..scripts.layout import WIDTH, laid_out
from ..scripts.loops import with_loops
from ..scripts.names import IMPORTS, assigned, used, with_plain_names
from ..scripts.slicing import needed_lines
from ..scripts.spelling import Items, Speller, unguarded
from ..search.messages import Finding
from ..stored.files import write_atomically
from ..subjects.binding import Binding
from .results import Outcome
from .text import visible

SECONDS_TO_START = 60  # for workers and other interpreters
LONGEST_COMPARED = 80  # characters of a title, which is cut off after two lines
LARGEST_PRINTED = 100  # rows, above which what is printed is cut short
# A fault that shows only sometimes is tried again and again, for a few seconds in all.
TRIES, SLOW_TRIES, SLOW_ROWS = 500, 20, 1000

Scripts = dict[int, Path]  # by the id of the fault
_written: dict[Path, str] = {}  # the scripts of this process, whose reports may still be read


def script(name: str, case: Case, finding: Finding, settings: Settings) -> str:
    """Write a script that builds the subject, makes the calls that matter, and asserts one comparison."""
    binding, max_items = case.binding, settings.most_items(case.n, case.num_samples)
    lines = (finding.lines if finding.items else needed_lines(finding.lines)) or ["pass"]
    calls, statements = Calls(lines), unguarded(ast.parse("\n".join(lines)).body)
    is_asserted = finding.kind == "violation" or (
        finding.kind == "runaway" and frames.assert_an_end(statements, max_items, finding.message)
    )
    statements = with_loops(statements, case.world_size)
    items = _items(finding, calls, max_items + 1 if is_asserted else None)
    speller = Speller(items, binding.learned.variables)
    statements = with_plain_names(list(map(speller.visit, statements)), frames.NAMES)
    functions = [statement for statement in statements if frames.stands_alone(statement, statements)]
    statements = [statement for statement in statements if statement not in functions]
    if is_asserted:
        is_long = (case.n or 0) > LARGEST_PRINTED or "pickle" in calls.names
        statements.insert(-1, frames.printing(statements, is_long))
    body = _framed(frames.source(statements), calls, case, finding, settings, is_asserted)
    sections = [*(frames.source([function]) for function in functions), body]
    opening = [] if is_asserted or finding.kind == "crash" else frames.ONE_THREAD
    imports, definitions = _prelude(binding, sections, settings.folder)
    imports = [line for line in imports if line not in opening]
    return laid_out(_title(name, finding), opening, imports, [*definitions, *sections])


def _prelude(binding: Binding, sections: list[str], folder: Path) -> tuple[list[str], list[str]]:
    """Give the imports that these sections need, and the sections that define the subject and helpers."""
    subjects = import_lines(binding, "\n".join(sections), folder)
    code = ast.parse("\n".join([*subjects, *sections]))
    definitions = list(definitions_for(code, _own_names(code)).values())
    names = used(code, *map(ast.parse, definitions)) - _own_names(code)
    imports = [IMPORTS[name] for name in names & IMPORTS.keys()]
    imports += [line for line in subjects if line in ("import os", "import sys")]
    return imports, ["\n".join(line for line in subjects if line not in imports), *definitions]


def _own_names(code: ast.Module) -> set[str]:
    """Give the names that the code defines itself, since the user's objects may have any name."""
    imported = {node.asname or node.name for node in ast.walk(code) if isinstance(node, ast.alias)}
    return {*imported, *assigned(code)} - {"os", "sys"}


def _items(finding: Finding, calls: Calls, most: int | None) -> Items:
    """Say how the script reads its items. `most` is where a pass that never ends is cut off."""
    items = finding.items or Items()
    if calls.names & {"read_request", "in_workers"}:
        items = replace(items, steps="requests")
    if "read_with" in calls.names and items.steps == "rows":
        items = replace(items, steps="unknown")  # a mended sampler's items may stand for several
    if finding.kind == "violation":
        return items
    asks_for_length = bool(calls.last_names & {"length_of", "n_batches_of"}) and not calls.has_functions
    return replace(items, is_read=False, has_length=items.has_length or asks_for_length, most=most)


def _framed(
    code: str, calls: Calls, case: Case, finding: Finding, settings: Settings, is_asserted: bool
) -> str:
    starts_others = case.binding.learned.real_workers or calls.starts_workers or calls.starts_interpreters
    if finding.varies:
        is_slow = starts_others or calls.has_functions or (case.n or 0) > SLOW_ROWS
        code = frames.repeated(code, SLOW_TRIES if is_slow else TRIES)
    if is_asserted:
        code = frames.unless_refused(code, calls.may_refuse_with_any_error)
    elif finding.kind == "crash":
        code = frames.unless_it_crashes(code, finding.message, finding.crash_place)
    else:
        seconds = settings.timeout + (SECONDS_TO_START if finding.kind != "hang" else 0)
        seconds += SECONDS_TO_START if calls.starts_interpreters else 0
        megabytes = settings.max_memory if finding.kind in ("memory", "runaway") else None
        code = frames.in_a_child(code, finding.message, seconds, megabytes, starts_others)
    return frames.only_as_main(code) if starts_others else code


def _opening(name: str, invariant: str) -> str:
    return visible(f"{invariant} fails on {os.path.basename(name)}:")


def _title(name: str, finding: Finding) -> list[str]:
    text = " ".join(f"{_opening(name, finding.invariant)} {visible(finding.message)}".split())
    lines = textwrap.wrap(text, WIDTH - 4, max_lines=2, placeholder=" ...")
    # Python would read either of the first two lines as naming the file's encoding.
    return [re.sub(r"(coding)(?=[:=])", r"\1 ", f"# {line}") for line in lines]


def write_scripts(report: Outcome, folder: Path) -> Scripts:
    """Write each fault's script, and give their paths."""
    paths: Scripts = {}
    try:
        for subject in report.subjects:
            stem = re.sub(r"\W+", "_", subject.name.rpartition(":")[2], flags=re.ASCII).strip("_")[:100]
            for result in subject.results:
                opening = _opening(subject.name, result.invariant)
                for fault in result.faults:
                    endings = (f"-{number}.py" if number > 1 else ".py" for number in count(1))
                    free = (folder / f"{stem}-{result.invariant}{ending}" for ending in endings)
                    path = next(path for path in free if _may_replace(path, opening, fault.reproducer))
                    write_atomically(path, fault.reproducer)
                    paths[id(fault)], _written[path] = path, fault.reproducer
    except OSError as error:
        report.notes.append(f"the scripts could not be written: {error}")
    return paths


def _may_replace(path: Path, opening: str, text: str) -> bool:
    """Say whether a file is absent, holds this script, or is an earlier run's script for the same subject."""
    if not path.is_file():
        return True
    if path in _written:
        return _written[path] == text
    title, opening = (re.sub(r"[#\s]", "", part) for part in (path.read_text("utf-8", "replace"), opening))
    return title.startswith(opening[:LONGEST_COMPARED])
