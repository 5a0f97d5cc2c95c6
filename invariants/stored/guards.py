"""Find each subject's pin and saved cases. One that guards nothing is an error, with its repair."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..config.settings import Settings
from ..errors import CannotCheck, ErrorNote, WarningNote
from ..subjects.declaration import Subject
from ..subjects.definitions import is_defined_in_project, is_uninstalled
from ..subjects.identity import (
    Match,
    factory_name_of,
    is_declaration,
    is_namesake,
    match,
    name_of,
    source_file,
)
from ..subjects.promises import Promises
from . import pins, saved
from .files import removal
from .folders import guard_folders, json_files
from .owners import owners_of


@dataclass
class Guards:
    """This holds the pin and the saved cases of one subject."""

    pin: pins.Pin | None = None
    cases: list[saved.Saved] = field(default_factory=list)
    error: CannotCheck | None = None  # its own pin cannot be read


class Stored:
    """This finds the pins and saved cases of all the subjects of one run."""

    def __init__(self, subjects: list[Subject], settings: Settings, uses_pins: bool) -> None:
        self.subjects, self.guards = subjects, {subject: Guards() for subject in subjects}
        self.notes: list[str] = []
        self.of_others: list[str] = []  # a note for each file whose subject exists, and is not in this run
        if settings.replays:
            for path in settings.replays:
                self._replay(saved.read(path))
            return
        folders = guard_folders(settings.folder, subjects)
        paths = [path for folder in filter(os.path.isdir, folders) for path in self._listed(folder / "pins")]
        others = [path for path in paths if not self._take_by_file_name(path, settings.folder)]
        for path in others if uses_pins else ():
            self._add_pin(path)
        for path in (path for folder in folders for path in self._listed(folder)):
            self._add_case(path)

    def _listed(self, folder: Path) -> list[Path]:
        try:
            return json_files(folder)
        except CannotCheck as error:
            self.notes.append(ErrorNote(error))
            return []

    def _take_by_file_name(self, path: Path, own_folder: Path) -> bool:
        """Give a pin to the subject that its file is named after, so that renaming the file moves the pin."""
        is_taken = False
        for subject, guards in self.guards.items():
            if path.name == pins.file_name(name_of(subject)) and not (guards.pin or guards.error):
                try:
                    pin = pins.read(path)
                except CannotCheck as error:
                    guards.error, is_taken = error, True
                    continue
                if path.parents[1] == own_folder or not _is_of_another_file(pin, subject):
                    guards.pin, is_taken = replace(pin, is_shared=_is_narrowed(subject)), True
        return is_taken

    def _add_pin(self, path: Path) -> None:
        root, pin, error = path.parents[2], None, None
        try:
            pin = pins.read(path)
        except CannotCheck as damage:
            error = damage
        name, file = pins.name_in(path), None
        if pin and path.name == pins.file_name(pin.subject):
            name, file = pin.subject, pin.home
        if any(name == name_of(subject) for subject in self.subjects):
            return  # that subject has a nearer pin, or only shares the name
        unpinned = [subject for subject, guards in self.guards.items() if not (guards.pin or guards.error)]
        owners = owners_of(name, root, unpinned, file)
        # Two declarations of one class have a pin each.
        takers = {
            subject: how
            for subject, how in owners.subjects.items()
            if how is Match.SAME or not (subject.variable and is_declaration(name))
        }
        for subject, how in takers.items():
            guards, is_shared = self.guards[subject], how is not Match.SAME or _is_narrowed(subject)
            guards.pin, guards.error = pin and replace(pin, is_shared=is_shared), error
        if owners.is_gone and (file or not pin or not is_uninstalled(name)):
            self.notes.append(ErrorNote(error or _lost_pin(path, name, unpinned)))
        elif error and not takers:
            self.notes.append(WarningNote(error))
        elif not takers:
            self.of_others.append(f"{os.path.relpath(path)} was not compared, since {name} is not a target")

    def _add_case(self, path: Path) -> None:
        root, shown = path.parents[1], os.path.relpath(path)
        try:
            case = saved.read(path)
        except saved.IsReport:
            return
        except CannotCheck as error:
            alarm = WarningNote if self._is_of_another(path, root) else ErrorNote
            self.notes.append(alarm(f"{error}. Restore it from git, or delete it: {removal(path)}"))
            return
        owners = owners_of(case.owner, root, self.subjects)
        declaration = owners_of(case.target, root, self.subjects) if case.target else owners
        # The class may have been renamed under a declaration that kept its name.
        declaring = [subject for subject, how in declaration.subjects.items() if how is Match.SAME]
        takers = list(owners.subjects) or (declaring if owners.is_gone else [])
        for subject in takers:
            is_own = subject in declaring or (declaration.is_gone and len(takers) == 1)
            self.guards[subject].cases.append(replace(case, is_shared=not is_own or _is_narrowed(subject)))
        if not takers and owners.is_gone and declaration.is_gone:
            new_name = factory_name_of(self.subjects[0]) if len(self.subjects) == 1 else "the new name"
            lost = f"saved case {shown} guards nothing, since {case.owner} is gone"
            repair = f'put {new_name} under "subject" in that file. Otherwise delete it: {removal(path)}'
            self.notes.append(ErrorNote(f"{lost}. If it was renamed, {repair}"))
        elif not takers:
            self.of_others.append(f"{shown} was not replayed, since {case.owner} is not a target")
            if namesakes := [subject for subject in self.subjects if is_namesake(case.owner, subject)]:
                self.notes.append(
                    f"{shown} is a saved case of {case.owner}, so {namesakes[0].name} did not get it"
                )

    def _is_of_another(self, damaged: Path, root: Path) -> bool:
        """Say whether a damaged case is another subject's, by what is left of its text or by its name."""
        with suppress(OSError):
            if named := re.search(r'"subject": "([^"]+)"', damaged.read_text("utf-8", "replace")):
                owners = owners_of(named[1], root, self.subjects)
                return not owners.subjects and not owners.is_gone
        stem = damaged.name.partition("-")[0]
        is_ours = any(stem in factory_name_of(subject) for subject in self.subjects)
        return not is_ours and is_defined_in_project(stem, root)

    def _replay(self, case: saved.Saved) -> None:
        """Hand out a case that was asked for. A lone subject gets it whatever its name."""
        for subject in heirs_of(case, self.subjects) or (self.subjects if len(self.subjects) == 1 else []):
            self.guards[subject].cases.append(case)


def heirs_of(case: saved.Saved, subjects: list[Subject]) -> list[Subject]:
    """Give the case's own subjects, or else those of the same name in other modules."""
    own = [subject for subject in subjects if match(case.owner, subject)]
    return own or [subject for subject in subjects if is_namesake(case.owner, subject)]


def _is_narrowed(subject: Subject) -> bool:
    """Say whether keywords of `check()` changed the subject's cases, which may then differ from its pin's."""
    own, named = subject.promises, subject.origin.promises if subject.variable else Promises()
    return own.assume is not named.assume or (own.params is not named.params and bool(own.params))


def _is_of_another_file(pin: pins.Pin, subject: Subject) -> bool:
    """Say whether a pin is that of another module of the same name, as one in a folder further up may be."""
    return pin.home is not None and pin.home.is_file() and source_file(subject) not in (pin.home, None)


def _lost_pin(path: Path, name: str, unpinned: list[Subject]) -> str:
    shown = os.path.relpath(path)
    if len(unpinned) == 1:
        new = os.path.relpath(path.with_name(pins.file_name(name_of(unpinned[0]))))
        move = f"If it is now {unpinned[0].name}, move the pin: {shlex.join(['mv', shown, new])}"
    else:
        move = "If it was renamed, give the file the new name, as in MODULE.NAME.json"
    return f"the pin {shown} guards nothing, since {name} is gone.\n{move}\nOr delete it: {removal(path)}"
