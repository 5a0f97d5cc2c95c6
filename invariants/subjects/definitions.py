"""Where a name such as `samplers:Bucketed` is defined, found without importing anything."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from .imports import module_files

_DEPTH = 3  # of plain folders below the project's root, which may hold its data too
_CHANGE_PASSES = {"inner", "length", "process_group", None}  # None stands for **promises


@dataclass(frozen=True)
class Origin:
    """What a name in a file stands for, after its aliases, its import and its `subject(...)`."""

    name: str
    is_declaration: bool = False
    keeps_passes: bool = True  # the declaration is run as its bare class would be


def definitions_of(stem: str, name: str, root: Path) -> Iterator[str]:
    """As targets. The project's own files come first, and then what is installed."""
    for folder, file in _modules_named(stem, root):
        if _defines(file, name):
            module = ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            yield f"{os.path.relpath(file, root) if folder == root else module}:{name}"


def origins_of(name: str, root: Path, file: Path | None = None) -> list[Origin]:
    """From the first file that has the name: `file` if that is known, and else any of that module's."""
    module, _, attribute = name.rpartition(":")
    stem = module.rpartition(".")[2]
    for each in [file] if file else (found for _, found in _modules_named(stem, root)):
        nodes = _parsed(each, attribute)
        # What an imported module holds is known, whatever its text has under some `if`.
        is_loaded = any(it.name == each.name and it.resolve() == each.resolve() for _, it in module_files())
        nodes = [*(() if is_loaded else _global(nodes)), *_local(nodes)]
        if origins := list(_followed(nodes, stem, attribute)):
            return origins
    return []


def is_defined_in_project(name: str, root: Path) -> bool:
    return any(_defines(file, name) for file in _files(root, None, _DEPTH))


def is_uninstalled(name: str) -> bool:
    """Whether this environment lacks the name's whole package, so that nothing can be told of it."""
    package = name.partition(":")[0].partition(".")[0]
    return package.isidentifier() and package not in sys.modules and not find_spec(package)


def _modules_named(stem: str, root: Path) -> Iterator[tuple[Path, Path]]:
    yield from ((root, file) for file in _files(root, stem, _DEPTH))
    standard = Path(os.__file__).parent
    for folder in dict.fromkeys(Path(each).absolute() for each in sys.path):
        yield from (
            (folder, file) for file in (_files(folder, stem, 0) if folder not in (root, standard) else ())
        )


def _files(folder: Path, stem: str | None, depth: int) -> Iterator[Path]:
    """The modules of that name, or all, in packages at any depth and in other folders down to `depth`."""
    _, folders, files = next(os.walk(folder), ("", list[str](), list[str]()))
    wanted = [f"{stem}.py", *(["__init__.py"] if folder.name == stem else [])]
    yield from (folder / each for each in files if (each in wanted if stem else each.endswith(".py")))
    for each in (folder / name for name in sorted(folders) if name[0] != "." and name != "__pycache__"):
        if os.path.islink(each) and folder.resolve().is_relative_to(each.resolve()):
            continue
        if os.path.isfile(each / "__init__.py"):
            yield from _files(each, stem, 0)
        # An old copy in a build folder or an environment is not the project's sampler.
        elif depth and each.name != "build" and not os.path.isfile(each / "pyvenv.cfg"):
            yield from _files(each, stem, depth - 1)


def _parsed(file: Path, name: str) -> list[ast.AST]:
    """Its statements. There are none where the file cannot be read, or does not mention the name."""
    try:
        text = file.read_bytes()
        return list(ast.parse(text).body) if name.encode() in text else []
    except (OSError, SyntaxError, ValueError):
        return []


def _global(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run when the module is imported, such as those under an `if`."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.expr):
            yield from _global(ast.iter_child_nodes(node))


def _local(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The classes that a function or a class defines, and the functions that a function does."""
    for outer in _global(nodes):
        if isinstance(outer, ast.ClassDef | ast.FunctionDef):
            kinds = (ast.ClassDef, type(outer))
            yield from (each for each in ast.walk(outer) if isinstance(each, kinds) and each is not outer)


def _defines(file: Path, name: str) -> bool:
    """As a class, a function or a variable of the module."""
    return any(
        (isinstance(each, ast.ClassDef | ast.FunctionDef) and each.name == name) or _assigns(each, name)
        for each in _global(_parsed(file, name))
    )


def _assigns(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
            return target == name
    return False


def _followed(nodes: list[ast.AST], stem: str, name: str) -> Iterator[Origin]:
    for node in nodes:
        match node:
            case ast.ClassDef() | ast.FunctionDef() if node.name == name:
                yield Origin(f"{stem}:{name}")
            case ast.ImportFrom():
                imported = (each.name for each in node.names if (each.asname or each.name) == name)
                yield from (Origin(f"{node.module}:{each}") for each in imported)
            case ast.Assign() | ast.AnnAssign() if _assigns(node, name):
                others = [each for each in nodes if each is not node]
                yield _assigned(node.value, others, stem) or Origin(f"{stem}:{name}")


def _assigned(value: ast.expr | None, nodes: list[ast.AST], stem: str) -> Origin | None:
    match value:
        case ast.Name(id=name):
            return next(_followed(nodes, stem, name), None)
        case ast.Attribute(value=module, attr=name):
            return Origin(f"{ast.unparse(module)}:{name}")
        case ast.Call(func=ast.Name(id="subject") | ast.Attribute(attr="subject"), args=[factory]):
            keeps_passes = _CHANGE_PASSES.isdisjoint(each.arg for each in value.keywords)
            origin = _assigned(factory, nodes, stem)
            return origin and replace(origin, is_declaration=True, keeps_passes=keeps_passes)
    return None
