"""Which pin in the folder is whose."""

import re
import sys
from pathlib import Path

from ..errors import CannotCheck
from ..subjects.declaration import Subject, as_subject, declared, factory_name, public_module
from .pins import Pin, read


def name_of(subject: Subject) -> str:
    """The same whether it was reached as a file, as a module or through pytest."""
    if subject.variable:
        name = f"{str(subject.declared_in).rpartition('.')[2]}:{subject.variable}"
    else:
        name = f"{public_module(subject.factory)}:{factory_name(subject.factory)}"
    inner = subject.promises.inner
    is_added = inner is not subject.origin.promises.inner or not subject.variable
    return f"{name} around {name_of(as_subject(inner))}" if inner and is_added else name


def path_of(subject: Subject, folder: Path) -> Path:
    stem = re.sub(r"[^\w.]+", "-", name_of(subject).replace(":", "."))
    return folder / "pins" / f"{stem}.json"


def pin_of(subject: Subject, folder: Path) -> Pin | None:
    return read(path) if (path := path_of(subject, folder)).exists() else None


def home_of(subject: Subject, folder: Path) -> str | None:
    module = sys.modules.get(str(subject.declared_in) if subject.variable else public_module(subject.factory))
    file, root = Path(getattr(module, "__file__", None) or "/").resolve(), folder.parent.resolve()
    is_own = file.is_relative_to(root) and "site-packages" not in file.parts
    return file.relative_to(root).as_posix() if is_own else None


def strays(subjects: list[Subject], folder: Path) -> list[str]:
    """A note for each other pin that is damaged, or whose subject is gone. Nothing is imported to tell."""
    notes = []
    for path in sorted({*folder.glob("pins/*.json")} - {path_of(each, folder) for each in subjects}):
        try:
            if _is_gone(pin := read(path), folder.parent):
                notes.append(
                    f"the pin {path} guards nothing, since {pin.subject} is gone; "
                    "delete it, or give it the name of the subject's new pin"
                )
        except CannotCheck as error:
            notes.append(str(error))
    return notes


def _is_gone(pin: Pin, root: Path) -> bool:
    if pin.file and not (root / pin.file).is_file():
        return True
    name = pin.subject.partition(" around ")[0]
    place, _, attribute = name.partition(":")
    file = str((root / pin.file).resolve()) if pin.file else None
    modules = [
        vars(each)
        for key, each in list(sys.modules.items())
        if key.endswith(place) and (getattr(each, "__file__", None) == file if file else key == place)
    ]
    found = [each[attribute] for each in modules if callable(each.get(attribute))]
    names = {name_of(declared(each) or as_subject(each)).partition(" around ")[0] for each in found}
    return bool(modules) and name not in names
