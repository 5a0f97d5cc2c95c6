"""Relate modules to their files, and to the folders that they are imported from."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path


def file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would load on getattr
    return Path(file).absolute() if isinstance(file, str) else None


def module_files() -> Iterator[tuple[str, Path]]:
    """Yield the name and the file of each loaded module."""
    for name, module in list(sys.modules.items()):
        if (file := file_of(module)) and os.path.isabs(str(module.__file__)):
            yield name, file


def import_root(name: str) -> Path | None:
    """Return the folder that a loaded module is imported from, or None if `import` cannot find it."""
    if not (file := file_of(sys.modules.get(name))):
        return None
    path = file.parent if file.stem == "__init__" else file.with_name(file.name.partition(".")[0])
    parts = tuple(name.split("."))
    fits = path.parts[-len(parts) :] == parts and all(part.isidentifier() for part in parts)
    return path.parents[len(parts) - 1] if fits else None


def root_and_name(file: Path) -> tuple[Path, str]:
    """Return the folder that a file would be imported from, and its dotted name there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def importable_name(place: str, root: Path) -> str | None:
    """Return the name that imports a loaded target, given its module or its file as `place`."""
    if not place.endswith(".py") and "/" not in place:
        return place
    file = (root / place).resolve()
    names = (name for name, other in module_files() if other.name == file.name and other.resolve() == file)
    return next(filter(import_root, names), None)


def is_installed(file: Path | str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
