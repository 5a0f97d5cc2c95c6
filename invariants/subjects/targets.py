"""Load the subjects that a user names, as in `mylib:Sampler` or `tests/subjects.py`."""

import inspect
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import CannotCheck
from .declaration import Subject, as_subject, declared
from .discovery import reads_data, sampler_classes
from .identity import source_file
from .loading import import_file, import_module, suggestion

MOST_CHOICES = 30  # names that an error message lists


@dataclass(frozen=True)
class Target:
    """This is a subject, with the name that the user knows it by and the way in which it was found."""

    name: str
    subject: Subject
    discovered: bool = False  # found by looking through a module, so it may be a mere base class
    is_optional: bool = False  # a discovered stream or loader, which may well need real data
    left_out: tuple[str, ...] = ()  # the module's other samplers, which no subject of it covers
    is_guarded: bool = True  # its pin and saved cases apply, as they do only to a command's first call
    is_from_command: bool = False  # a user's command builds it

    @property
    def command_line(self) -> str:
        """Give the command-line arguments that name it from the current folder."""
        subject, inner = self.subject, self.subject.promises.inner
        file, name = source_file(subject), subject.name
        # A test file is often importable only by its path.
        words = [f"{os.path.relpath(file)}:{name.rpartition(':')[2]}" if file else name]
        if inner is not subject.origin.promises.inner:
            words += ["--inner", Target("", as_subject(inner)).command_line]
        words += ["--", "COMMAND"] * self.is_from_command  # its own words may hold a secret
        return " ".join([shlex.quote(words[0]), *words[1:]])


def load(text: str, root: Path, may_be_empty: Callable[[ModuleType], bool] = lambda _: False) -> list[Target]:
    """Load one named attribute, or else every subject of the module, or else every sampler class in it."""
    place, _, attribute = (part.strip() for part in text.replace("::", ":").partition(":"))
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if place.endswith(".py") or "/" in place:
        module = import_file(root / place)
    else:
        module, place, attribute = import_module(place, attribute, root)
    if attribute:
        return [Target(f"{place}:{attribute}", as_subject(_attribute(module, attribute)))]
    subjects = {found: name for name, value in reversed(vars(module).items()) if (found := declared(value))}
    classes = sampler_classes(module)
    if subjects:
        covered = [cls for found in subjects for cls in _used_by(found)]
        own = {cls: name for cls, name in classes.items() if cls.__module__ == module.__name__}
        rest = tuple(f"{place}:{name}" for cls, name in own.items() if cls not in covered)
        return [Target(f"{place}:{name}", found, left_out=rest) for found, name in reversed(subjects.items())]
    if classes:
        return [
            Target(f"{place}:{name}", as_subject(cls), True, reads_data(cls)) for cls, name in classes.items()
        ]
    if may_be_empty(module):
        return []
    raise CannotCheck(f"{place} holds no subject and no public sampler class; name one as {place}:NAME")


def load_one(text: str, root: Path) -> Subject:
    targets = load(text, root)
    if len(targets) > 1:
        raise CannotCheck(f"{text} holds {len(targets)} samplers; name one, such as {targets[0].name}")
    return targets[0].subject


def _used_by(subject: Subject) -> list[Any]:
    """List the classes that a subject covers: its own, those that its factory names, and its inner one's."""
    factory, inner = subject.factory, subject.promises.inner
    named = map(factory.__globals__.get, factory.__code__.co_names) if inspect.isfunction(factory) else ()
    wrapped = _used_by(as_subject(inner)) if inner else []
    return list(filter(inspect.isclass, (factory, *named, *wrapped)))


def _attribute(module: ModuleType, path: str) -> Any:
    value: Any = module
    for name in path.split("."):
        if not hasattr(value, name):
            names = [member for member in dir(value) if member[0] != "_"]
            choices = [*sampler_classes(module).values()] if value is module else []
            advice = (
                suggestion(name, names)
                or f"; choose from: {', '.join((choices or names)[:MOST_CHOICES]) or 'nothing'}"
            )
            raise CannotCheck(f"unknown name in {module.__name__}: {name!r}{advice}")
        value = getattr(value, name)
    return value
