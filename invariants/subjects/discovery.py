"""Recognise the classes that feed a model, for when the user names none."""

import inspect
from types import ModuleType
from typing import Any


def sampler_classes(module: ModuleType) -> dict[type, str]:
    """Return the module's public sampler classes, each with the name that it has there."""
    exported = getattr(module, "__all__", None)
    package = module.__name__.partition(".")[0]
    found: dict[type, str] = {}
    for name in exported or list(vars(module)):
        cls = getattr(module, name, None)
        if name.startswith("_") or not inspect.isclass(cls) or inspect.isabstract(cls):
            continue
        if (exported or cls.__module__.partition(".")[0] == package) and is_sampler(cls):
            found.setdefault(cls, name)
    return found


def reads_data(cls: type) -> bool:
    return any(base.__name__ in ("IterableDataset", "DataLoader") for base in cls.__mro__[1:])


def is_marked_as_sampler(cls: Any) -> bool:
    """Say whether its name, a base class or a method says that it feeds a model."""
    is_named = any("Sampler" in base.__name__ for base in cls.__mro__)
    return is_named or reads_data(cls) or hasattr(cls, "set_epoch") or hasattr(cls, "n_batches")


def is_sampler(cls: type) -> bool:
    """Say whether the class could be a sampler, a stream or a loader, and is no other kind of iterable."""
    if hasattr(cls, "sample") and hasattr(cls, "n_batches"):
        return True
    if not hasattr(cls, "__iter__") or getattr(cls, "_is_protocol", False):
        return False
    if getattr(cls.__iter__, "__module__", "").startswith("pydantic"):
        return False  # every model iterates over its fields
    family = " ".join(base.__name__ for base in cls.__mro__)
    other_iterable = any(word in family for word in ("Loader", "Dataset", "DataPipe", "Enum", "Iter"))
    return "Sampler" in family or reads_data(cls) or not (other_iterable or hasattr(cls, "__getitem__"))
