"""A finding's recorded lines, as a short script that stands alone."""

import ast
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..cases.case import Case
from ..config.settings import Settings
from ..drivers.probe.references import import_lines
from ..scripts import frames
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
LARGEST_PRINTED = 100  # rows, above which what is printed is cut short

Scripts = dict[tuple[str, str, int], Path]


def script(name: str, binding: Binding, finding: Finding, settings: Settings, max_items: int) -> str:
    """It builds the subject, makes the calls that matter, prints what it got and asserts one comparison."""
    case = Case(finding.config, binding)
    recorded = "\n".join(finding.lines if finding.items else needed_lines(finding.lines)) or "pass"
    statements = unguarded(ast.parse(recorded).body)
    is_asserted = finding.kind == "violation" or (
        finding.kind == "runaway" and frames.assert_an_end(statements, max_items, finding.message)
    )
    statements = with_loops(statements, used(*statements))
    speller = Speller(
        _items(finding, recorded, max_items + 1 if is_asserted else None), binding.learned.variables
    )
    statements = with_plain_names([speller.visit(each) for each in statements], frames.NAMES)
    functions = [each for each in statements if frames.stands_alone(each, statements)]
    statements = [each for each in statements if each not in functions]
    if is_asserted:
        is_long = (case.n or 0) > LARGEST_PRINTED or "pickle.dumps(" in recorded
        statements.insert(-1, frames.printing(statements, is_long))
    body = _framed(frames.source(statements), recorded, case, finding, settings, is_asserted)
    own = [frames.source([each]) for each in functions]
    subjects = import_lines(binding, "\n".join([*own, body]), settings.folder)
    opening = [] if is_asserted or finding.kind == "crash" else [frames.ONE_THREAD]

    code = ast.parse("\n".join([*subjects, *own, body]))
    definitions = "\n".join(definitions_for(code, _own_names(code)).values())
    imports = [
        IMPORTS[each] for each in used(code, ast.parse(definitions)) - _own_names(code) if each in IMPORTS
    ]
    imports += [each for each in subjects if each in ("import os", "import sys")]
    subjects = [each for each in subjects if each not in imports]
    imports = [each for each in imports if not (opening and each == "import os")]
    return laid_out(_title(name, finding), opening, imports, ["\n".join(subjects), definitions, *own, body])


def _own_names(code: ast.Module) -> set[str]:
    """The user's objects may be named as anything is."""
    imported = {each.asname or each.name for each in ast.walk(code) if isinstance(each, ast.alias)}
    return {*imported, *assigned(code)} - {"os", "sys"}


def _items(finding: Finding, recorded: str, most: int | None) -> Items:
    """`most` is where a pass that never ends is cut off."""
    items = finding.items or Items()
    if "read_request" in recorded or "in_workers(" in recorded:
        items = replace(items, steps="requests")
    if "read_with(" in recorded and items.steps == "rows":
        items = replace(items, steps="unknown")  # a mended sampler's items may stand for several
    if finding.kind == "violation":
        return items
    asks_for_length = re.search(r"(length_of|n_batches_of)\(.*$", recorded) and "def " not in recorded
    return replace(items, is_read=False, has_length=items.has_length or bool(asks_for_length), most=most)


def _framed(
    code: str, recorded: str, case: Case, finding: Finding, settings: Settings, is_asserted: bool
) -> str:
    starts_others = bool(re.search(r"num_workers|in_workers\(|on_ranks\(|in_interpreter\(", recorded))
    starts_others |= case.binding.learned.real_workers
    if finding.varies:
        is_slow = starts_others or "def " in recorded or (case.n or 0) > 1000
        code = frames.repeated(code, 20 if is_slow else 500)
    if is_asserted:
        code = frames.unless_refused(code, "may_refuse(Exception)" in recorded)
    elif finding.kind == "crash":
        code = frames.unless_it_crashes(code, finding.message, finding.crash_place)
    else:
        seconds = settings.timeout + (SECONDS_TO_START if finding.kind != "hang" else 0)
        seconds += SECONDS_TO_START if re.search(r"on_ranks\(|in_interpreter\(", recorded) else 0
        megabytes = settings.max_memory if finding.kind in ("memory", "runaway") else None
        code = frames.in_a_child(code, finding.message, seconds, megabytes, starts_others)
    return frames.only_as_main(code) if starts_others else code


def _title(name: str, finding: Finding) -> list[str]:
    text = " ".join(
        visible(f"{finding.invariant} fails on {os.path.basename(name)}: {finding.message}").split()
    )
    lines = textwrap.wrap(text, WIDTH - 4, max_lines=2, placeholder=" ...")
    # Python would read either of the first two lines as naming the file's encoding.
    return [re.sub(r"(coding)(?=[:=])", r"\1 ", f"# {each}") for each in lines]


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
