"""Find the subjects that a stored name belongs to, when code has moved or not all subjects are checked."""

from dataclasses import dataclass, field
from pathlib import Path

from ..subjects.declaration import Subject
from ..subjects.definitions import Origin, is_defined_in_project, origins_of
from ..subjects.identity import AROUND, Match, is_namesake, loaded_as, match, name_of, source_file


@dataclass(frozen=True)
class Owners:
    subjects: dict[Subject, Match] = field(default_factory=dict)  # of this run
    is_gone: bool = False  # no subject has the name, in this run or outside it


def owners_of(name: str, root: Path, subjects: list[Subject], file: Path | None = None) -> Owners:
    """Find a stored name's subjects without importing anything. `file` is where the name was defined."""
    if found := _matching(name, subjects):
        return Owners(found)
    outer, around, inner = name.partition(AROUND)
    origins = [] if _is_held(outer) else origins_of(outer, root, file)
    is_there = bool(origins) or _is_held(outer)
    for origin in origins:
        if found := _through(origin, around + inner, subjects):
            return Owners(found)
    levels = inner.split(AROUND) if inner else []
    if is_there and all(_is_held(level) or origins_of(level, root) for level in levels):
        return Owners()
    if namesakes := [subject for subject in subjects if is_namesake(name, subject)]:
        return Owners(dict.fromkeys(namesakes, Match.SAME))
    # It may have moved, and is then compared where it is checked. But a subject in its old module may be it.
    module, _, attribute = outer.rpartition(":")
    has_successor = any(_is_in(module, file, subject) for subject in subjects)
    return Owners(is_gone=is_there or has_successor or not is_defined_in_project(attribute, root))


def _matching(name: str, subjects: list[Subject]) -> dict[Subject, Match]:
    return {subject: how for subject in subjects if (how := match(name, subject))}


def _through(origin: Origin, inner: str, subjects: list[Subject]) -> dict[Subject, Match]:
    """Follow a name in a file that is not imported, which may declare a subject's class or be its alias."""
    found = _matching(origin.name + inner, subjects)
    if not origin.is_declaration:
        return found
    return {subject: Match.SAME_FACTORY for subject in found if not subject.variable and origin.keeps_passes}


def _is_held(name: str) -> bool:
    """Say whether a name is loaded, or cannot be looked for, as that of a lambda or a partial cannot."""
    return name.endswith(":<lambda>") or name.startswith("functools:") or any(True for _ in loaded_as(name))


def _is_in(module: str, file: Path | None, subject: Subject) -> bool:
    modules = (name_of(subject).partition(":")[0], getattr(subject.factory, "__module__", ""))
    is_in_file = file is not None and source_file(subject) == file
    return is_in_file or any(f".{own}".endswith(f".{module}") for own in modules)
