"""Find where a name such as `samplers:Bucketed` is defined, by reading files and importing nothing."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from .imports import module_files

_DEPTH = 3  # how deep to look in folders that are no packages; a project's root may hold its data too
# The keywords of `subject` that change what its passes yield.
_CHANGE_PASSES = {"inner", "length", "process_group", None}  # None stands for **promises


@dataclass(frozen=True)
class Origin:
    """This is the definition that a name leads to, through aliases, imports and calls of `subject`."""

    name: str
    is_declaration: bool = False
    keeps_passes: bool = True  # the declaration yields the passes that its bare class would


def definitions_of(stem: str, name: str, root: Path) -> Iterator[str]:
    """Yield a target for each module called `stem` that defines the name, the project's own first."""
    for folder, file in _modules_named(stem, root):
        if _defines(file, name):
            module = ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            yield f"{os.path.relpath(file, root) if folder == root else module}:{name}"


def origins_of(name: str, root: Path, file: Path | None = None) -> list[Origin]:
    """Follow a name to its definitions: in `file` if given, or else in the first module that has it."""
    module, _, attribute = name.rpartition(":")
    stem = module.rpartition(".")[2]
    for candidate in [file] if file else (found for _, found in _modules_named(stem, root)):
        nodes = _parsed(candidate, attribute)
        # The globals of an imported module are known already, and its text may hold more under some `if`.
        namesakes = (loaded for _, loaded in module_files() if loaded.name == candidate.name)
        is_loaded = candidate.resolve() in map(Path.resolve, namesakes)
        nodes = [*(() if is_loaded else _module_level(nodes)), *_nested_definitions(nodes)]
        if origins := list(_followed(nodes, stem, attribute)):
            return origins
    return []


def is_defined_in_project(name: str, root: Path) -> bool:
    return any(_defines(file, name) for file in _files(root, None, _DEPTH))


def is_uninstalled(name: str) -> bool:
    """Say whether the name's whole package is missing here, so that nothing can be known about it."""
    package = name.partition(":")[0].partition(".")[0]
    return package.isidentifier() and package not in sys.modules and not find_spec(package)


def _modules_named(stem: str, root: Path) -> Iterator[tuple[Path, Path]]:
    yield from ((root, file) for file in _files(root, stem, _DEPTH))
    standard = Path(os.__file__).parent
    for folder in dict.fromkeys(Path(entry).absolute() for entry in sys.path):
        if folder not in (root, standard):
            yield from ((folder, file) for file in _files(folder, stem, 0))


def _files(folder: Path, stem: str | None, depth: int) -> Iterator[Path]:
    """Yield the modules called `stem`, or all for None. Only packages are searched below `depth`."""
    _, folders, files = next(os.walk(folder), ("", list[str](), list[str]()))
    wanted = [f"{stem}.py", *(["__init__.py"] if folder.name == stem else [])]
    yield from (folder / name for name in files if (name in wanted if stem else name.endswith(".py")))
    for subfolder in (folder / name for name in sorted(folders) if name[0] != "." and name != "__pycache__"):
        if os.path.islink(subfolder) and folder.resolve().is_relative_to(subfolder.resolve()):
            continue
        if os.path.isfile(subfolder / "__init__.py"):
            yield from _files(subfolder, stem, 0)
        # An old copy in a build folder or an environment is not the project's sampler.
        elif depth and subfolder.name != "build" and not os.path.isfile(subfolder / "pyvenv.cfg"):
            yield from _files(subfolder, stem, depth - 1)


def _parsed(file: Path, name: str) -> list[ast.AST]:
    """Return the file's statements, or none if it cannot be parsed or does not mention the name."""
    try:
        text = file.read_bytes()
        return list(ast.parse(text).body) if name.encode() in text else []
    except (OSError, SyntaxError, ValueError):
        return []


def _module_level(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes that run when the module is imported, with those under an `if`."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.expr):
            yield from _module_level(ast.iter_child_nodes(node))


def _nested_definitions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the classes inside a function or a class, and the functions inside a function."""
    for outer in _module_level(nodes):
        if isinstance(outer, ast.ClassDef | ast.FunctionDef):
            kinds = (ast.ClassDef, type(outer))
            yield from (inner for inner in ast.walk(outer) if isinstance(inner, kinds) and inner is not outer)


def _defines(file: Path, name: str) -> bool:
    """Say whether the module defines the name as a class, a function or a variable."""
    return any(
        (isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name) or _assigns(node, name)
        for node in _module_level(_parsed(file, name))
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
                imported = (alias.name for alias in node.names if (alias.asname or alias.name) == name)
                yield from (Origin(f"{node.module}:{original}") for original in imported)
            case ast.Assign() | ast.AnnAssign() if _assigns(node, name):
                others = [other for other in nodes if other is not node]
                yield _assigned(node.value, others, stem) or Origin(f"{stem}:{name}")


def _assigned(value: ast.expr | None, nodes: list[ast.AST], stem: str) -> Origin | None:
    match value:
        case ast.Name(id=name):
            return next(_followed(nodes, stem, name), None)
        case ast.Attribute(value=module, attr=name):
            return Origin(f"{ast.unparse(module)}:{name}")
        case ast.Call(func=ast.Name(id="subject") | ast.Attribute(attr="subject"), args=[factory]):
            keeps_passes = _CHANGE_PASSES.isdisjoint(keyword.arg for keyword in value.keywords)
            origin = _assigned(factory, nodes, stem)
            return origin and replace(origin, is_declaration=True, keeps_passes=keeps_passes)
    return None
