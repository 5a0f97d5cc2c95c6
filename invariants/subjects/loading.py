"""Import the user's module or file, and explain an import that fails."""

import importlib
import importlib.util
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import CannotCheck
from ..runtime.accelerators import accelerators_in_sight
from ..runtime.launchers import launcher_variables
from .imports import root_and_name

# Among hundreds of names some are always a little alike, so this is above difflib's usual 0.6.
CLOSE_ENOUGH = 0.75


def import_module(name: str, attribute: str, root: Path) -> tuple[ModuleType, str, str]:
    """Import a module, and return it with its name and the attribute, which a last dot may set off."""
    try:
        return _imported(name, lambda: importlib.import_module(name)), name, attribute
    except ModuleNotFoundError as error:
        parent, _, last = str(error.name).rpartition(".")
        package = sys.modules.get(parent)
        if package and error.name == name and not attribute and hasattr(package, last):
            return package, parent, last  # `mylib.Sampler` for `mylib:Sampler`
        folders = getattr(package, "__path__", []) if parent else None
        siblings = [module.name for module in pkgutil.iter_modules(folders)]
        siblings += dir(package) if package else []
        if not parent:
            siblings = [sibling for sibling in siblings if sibling not in sys.stdlib_module_names]
        advice = _in_src(name, attribute, root) or suggestion(last, siblings, f"{parent}.{{}}".lstrip("."))
        if name.endswith(".json"):
            advice = f", and no saved case at {name}"
        raise CannotCheck(f"no module named {error.name!r}{advice}") from None


def _in_src(name: str, attribute: str, root: Path) -> str:
    stem = "/".join(["src", *name.split(".")])
    for file in (f"{stem}.py", f"{stem}/__init__.py"):
        if (root / file).is_file():
            target = f"{file}:{attribute}".rstrip(":")
            return f"; it is in src/, so install the project (pip install -e .), or name its file: {target}"
    return ""


def suggestion(name: str, valid: Iterable[str], spelling: str = "{}") -> str:
    """Word a "did you mean", or return "" if no valid name is close."""
    by_lower = {candidate.lower(): candidate for candidate in valid}
    close = get_close_matches(name.lower(), by_lower, n=1, cutoff=CLOSE_ENOUGH)
    return f"; did you mean {spelling.format(by_lower[close[0]])!r}?" if close else ""


def import_file(path: Path) -> ModuleType:
    if not path.is_file():
        advice = suggestion(path.stem, (file.stem for file in path.parent.glob("*.py")), "{}.py")
        raise CannotCheck(f"no Python file at {path}{advice}")
    path = path.resolve()
    top, dotted = root_and_name(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(len(sys.path) if top != path.parent else 0, str(path.parent))
    if str(top) not in sys.path:
        sys.path.insert(0, str(top))

    def execute() -> ModuleType:
        name = dotted
        if all(part.isidentifier() for part in name.split(".")):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin and Path(spec.origin).resolve() == path:
                return importlib.import_module(name)
        # The name is taken by another module, or is no name at all.
        name = path.stem.replace(".", "_")
        while name in sys.modules:
            name += "_"
        spec = importlib.util.spec_from_file_location(name, path)
        if not spec or not spec.loader:
            raise CannotCheck("it is not a Python file")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return _imported(str(path), execute)


def _imported(name: str, execute: Any) -> ModuleType:
    """Run an import, and turn any error or exit in it into a CannotCheck that gives the line."""
    try:
        with redirect_stdout(sys.stderr), _exit_as_error():
            module: ModuleType = _with_a_gpu_if_needed(lambda: _with_a_rank_if_needed(execute))
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = str(Path(__file__).parents[1])
        lines = [one for one in frames if one.name == "<module>" and not one.filename.startswith((own, "<"))]
        where = f" ({lines[-1].filename}, line {lines[-1].lineno})" if lines else ""
        kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__}: "
        raise CannotCheck(f"{name} does not import: {kind}{error}{where}") from None
    return module


def _with_a_gpu_if_needed(execute: Callable[[], ModuleType]) -> ModuleType:
    """Run an import, and again with the GPU in sight if it fails, since it may insist on one."""
    try:
        return execute()
    except ModuleNotFoundError:
        raise
    except (Exception, SystemExit):
        with accelerators_in_sight() as has_gpu:
            if not has_gpu:
                raise
            return execute()


def _with_a_rank_if_needed(execute: Callable[[], ModuleType]) -> ModuleType:
    """Run an import, and again as rank 0 of 1 if it fails for lack of a launcher's variables."""
    try:
        return execute()
    except (KeyError, TypeError):
        variables = {k: v for k, v in launcher_variables(0, 1).items() if k not in os.environ}
        if variables.keys().isdisjoint(re.findall(r"\w+", traceback.format_exc())):
            raise
    os.environ.update(variables)
    try:
        return execute()
    finally:
        for name in variables:
            os.environ.pop(name, None)


@contextmanager
def _exit_as_error() -> Iterator[None]:
    """Make `os._exit` raise, since `os._exit(0)` in an imported module would end the gate green."""
    real, gate = os._exit, os.getpid()
    os._exit = lambda status: sys.exit(status) if os.getpid() == gate else real(status)
    try:
        yield
    finally:
        os._exit = real
