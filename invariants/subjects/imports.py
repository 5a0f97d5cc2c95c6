"""From a module to the folder that it is imported from, and from a file to its module."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path


def file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would load on getattr
    return Path(file).absolute() if isinstance(file, str) else None


def module_files() -> Iterator[tuple[str, Path]]:
    """Each loaded module's name and file."""
    for name, module in list(sys.modules.items()):
        if (file := file_of(module)) and os.path.isabs(str(module.__file__)):
            yield name, file


def import_root(name: str) -> Path | None:
    """The folder from which a loaded module's name leads to its file. None where `import` cannot find it."""
    if not (file := file_of(sys.modules.get(name))):
        return None
    path = file.parent if file.stem == "__init__" else file.with_name(file.name.partition(".")[0])
    parts = tuple(name.split("."))
    fits = path.parts[-len(parts) :] == parts and all(part.isidentifier() for part in parts)
    return path.parents[len(parts) - 1] if fits else None


def root_and_name(file: Path) -> tuple[Path, str]:
    """The same for a file that is not loaded yet, by the packages around it."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def importable_name(place: str, root: Path) -> str | None:
    """The name to import a loaded target by, where `place` is its module or its file."""
    if not place.endswith(".py") and "/" not in place:
        return place
    file = (root / place).resolve()
    names = (name for name, other in module_files() if other.name == file.name and other.resolve() == file)
    return next(filter(import_root, names), None)


def is_installed(file: Path | str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
