"""Which subject a name means. Pins, saved cases and pyproject.toml all name subjects as module:attribute.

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
    """The same whether it was reached as a file, as a module or through pytest. Pins have this name."""
    name = _without_packages(subject.name) if subject.variable else subject.name
    inner = subject.promises.inner
    is_added = inner is not subject.origin.promises.inner or not subject.variable
    return f"{name}{AROUND}{name_of(as_subject(inner))}" if inner and is_added else name


def factory_name_of(subject: Subject) -> str:
    """Saved cases have this name, so that every declaration of a class gets them."""
    factory, inner = subject.factory, subject.promises.inner
    if "<" in getattr(factory, "__qualname__", "") and subject.variable:
        name = _without_packages(subject.name)
    else:
        name = _without_packages(f"{getattr(factory, '__module__', '')}:{factory_name(factory)}")
    return f"{name}{AROUND}{factory_name_of(as_subject(inner))}" if inner else name


def source_file(subject: Subject) -> Path | None:
    """The file that declares it, or else defines it, unless that is installed."""
    module = str(subject.declared_in) if subject.variable else public_module(subject.factory)
    file = file_of(sys.modules.get(module))
    return file.resolve() if file and not is_installed(file) else None


def match(name: str, subject: Subject) -> Match | None:
    if name == name_of(subject):
        return Match.SAME
    outer, _, inner = name.partition(AROUND)
    wrapped = subject.promises.inner
    if inner and not (wrapped and match(inner, as_subject(wrapped))):
        return None
    found = [as_subject(each) for each in loaded_as(outer) if callable(each)]
    if any(each is subject.origin for each in found) and (inner or wrapped is subject.origin.promises.inner):
        return Match.SAME
    if wrapped and not inner:
        return None
    if same := [
        each for each in found if each.factory is subject.factory and (inner or not each.promises.inner)
    ]:
        is_bare = not subject.variable and not all(each.variable for each in same)
        return Match.SAME if is_bare else Match.SAME_FACTORY
    return Match.SAME_FACTORY if name == factory_name_of(subject) else None


def is_namesake(name: str, subject: Subject) -> bool:
    """Whether the two differ in their modules at most."""
    own = (name_of(subject), factory_name_of(subject))
    return re.sub(r"\S*:", "", name) in (re.sub(r"\S*:", "", each) for each in own)


def is_typed_for(text: str, subject: Subject, target: str) -> bool:
    """For a name that a user wrote, whose module may be a file's path or be left out."""
    place, _, attribute = (each.strip() for each in text.replace("::", ":").rpartition(":"))
    if attribute not in (target.rpartition(":")[2], subject.variable or factory_name(subject.factory)):
        return False
    modules = f"{target} {subject.declared_in} {getattr(subject.factory, '__module__', '')}"
    return not place or re.split(r"[./\\]", place.removesuffix(".py"))[-1] in re.split(r"[./\\: ]", modules)


def is_declaration(name: str) -> bool:
    return any(map(declared, loaded_as(name.partition(AROUND)[0])))


def loaded_as(name: str) -> Iterator[Any]:
    """What the modules that are imported already hold under this name."""
    place, _, attribute = name.rpartition(":")
    for module_name, module in list(sys.modules.items()):
        if f".{module_name}".endswith(f".{place}") and attribute in getattr(module, "__dict__", ()):
            yield vars(module)[attribute]


def _without_packages(name: str) -> str:
    module, _, attribute = name.rpartition(":")
    return f"{module.rpartition('.')[2]}:{attribute}"
