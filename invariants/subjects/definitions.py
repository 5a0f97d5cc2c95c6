"""Where a name such as `samplers:Bucketed` is defined, found without importing anything."""

import ast
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_DEPTH = 3  # of plain folders below the project's root, which may hold its data too


def definitions_of(stem: str, name: str, root: Path) -> Iterator[str]:
    """As targets. The project's own files come first, and then what is installed."""
    if not name.isidentifier():
        return
    yield from (
        os.path.relpath(file, root) + f":{name}"
        for file in _files(root, stem, _DEPTH)
        if _defines(file, name)
    )
    standard = Path(os.__file__).parent
    for folder in dict.fromkeys(Path(each).absolute() for each in sys.path):
        for file in _files(folder, stem, 0) if folder not in (root, standard) else ():
            if _defines(file, name):
                module = ".".join(file.relative_to(folder).with_suffix("").parts)
                yield f"{module.removesuffix('.__init__')}:{name}"


def _files(folder: Path, stem: str, depth: int) -> Iterator[Path]:
    """The modules of that name, in packages at any depth and in other folders down to `depth`."""
    _, folders, files = next(os.walk(folder), ("", list[str](), list[str]()))
    for file in (f"{stem}.py", *(["__init__.py"] if folder.name == stem else [])):
        if file in files:
            yield folder / file
    for each in (folder / name for name in sorted(folders) if name[0] != "." and name != "__pycache__"):
        if os.path.islink(each) and folder.resolve().is_relative_to(each.resolve()):
            continue
        if os.path.isfile(each / "__init__.py"):
            yield from _files(each, stem, 0)
        # An old copy in a build folder or an environment is not the project's sampler.
        elif depth and each.name != "build" and not os.path.isfile(each / "pyvenv.cfg"):
            yield from _files(each, stem, depth - 1)


def _defines(file: Path, name: str) -> bool:
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return False
    return any(
        (isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name)
        for node in nodes
    )
