"""Match subjects to the names in pins, saved cases and pyproject.toml, which read module:attribute.

A subject has several names: that of its declaration and that of its class, each under any module that holds
it, and with or without the module's packages. A wrapper's name goes on with " around " and its inner one's.
"""

import re
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from .declaration import Subject, as_subject, declared, factory_name, public_module
from .imports import file_of, is_installed

AROUND = " around "


class Match(Enum):
    SAME = "the subject itself"
    SAME_FACTORY = "its class or factory, under other promises"


def name_of(subject: Subject) -> str:
    """Return the name that pins use. It is the same through a file, a module or pytest."""
    name = _without_packages(subject.name) if subject.variable else subject.name
    inner = subject.promises.inner
    is_added = inner is not subject.origin.promises.inner or not subject.variable
    return f"{name}{AROUND}{name_of(as_subject(inner))}" if inner and is_added else name


def factory_name_of(subject: Subject) -> str:
    """Return the name that saved cases use. Every declaration of a class shares it."""
    factory, inner = subject.factory, subject.promises.inner
    if "<" in getattr(factory, "__qualname__", "") and subject.variable:
        name = _without_packages(subject.name)
    else:
        name = _without_packages(f"{getattr(factory, '__module__', '')}:{factory_name(factory)}")
    return f"{name}{AROUND}{factory_name_of(as_subject(inner))}" if inner else name


def source_file(subject: Subject) -> Path | None:
    """Return the file that declares or defines the subject, unless that is in an installed package."""
    module = str(subject.declared_in) if subject.variable else public_module(subject.factory)
    file = file_of(sys.modules.get(module))
    return file.resolve() if file and not is_installed(file) else None


def match(name: str, subject: Subject) -> Match | None:
    """Say whether a stored name means this subject, another subject of the same factory, or neither."""
    if name == name_of(subject):
        return Match.SAME
    outer, _, inner = name.partition(AROUND)
    wrapped = subject.promises.inner
    if inner and not (wrapped and match(inner, as_subject(wrapped))):
        return None
    found = [as_subject(value) for value in loaded_as(outer) if callable(value)]
    if any(other is subject.origin for other in found) and (
        inner or wrapped is subject.origin.promises.inner
    ):
        return Match.SAME
    if wrapped and not inner:
        return None
    if same := [
        other for other in found if other.factory is subject.factory and (inner or not other.promises.inner)
    ]:
        is_bare = not subject.variable and not all(other.variable for other in same)
        return Match.SAME if is_bare else Match.SAME_FACTORY
    return Match.SAME_FACTORY if name == factory_name_of(subject) else None


def is_namesake(name: str, subject: Subject) -> bool:
    """Say whether the name is the subject's, if modules are ignored."""
    own = (name_of(subject), factory_name_of(subject))
    return re.sub(r"\S*:", "", name) in (re.sub(r"\S*:", "", own_name) for own_name in own)


def is_typed_for(text: str, subject: Subject, target: str) -> bool:
    """Say whether a name that a user typed means this subject. Its module may be a path, or be left out."""
    place, _, attribute = (part.strip() for part in text.replace("::", ":").rpartition(":"))
    if attribute not in (target.rpartition(":")[2], subject.variable or factory_name(subject.factory)):
        return False
    modules = f"{target} {subject.declared_in} {getattr(subject.factory, '__module__', '')}"
    return not place or re.split(r"[./\\]", place.removesuffix(".py"))[-1] in re.split(r"[./\\: ]", modules)


def is_declaration(name: str) -> bool:
    return any(map(declared, loaded_as(name.partition(AROUND)[0])))


def loaded_as(name: str) -> Iterator[Any]:
    """Yield what the name refers to in each module that is imported already."""
    place, _, attribute = name.rpartition(":")
    for module_name, module in list(sys.modules.items()):
        if f".{module_name}".endswith(f".{place}") and attribute in getattr(module, "__dict__", ()):
            yield vars(module)[attribute]


def _without_packages(name: str) -> str:
    module, _, attribute = name.rpartition(":")
    return f"{module.rpartition('.')[2]}:{attribute}"
