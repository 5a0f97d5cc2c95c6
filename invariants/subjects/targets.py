"""From what users type, such as `mylib:Sampler` or `tests/subjects.py`, to subjects."""

import importlib
import importlib.util
import inspect
import os
import pkgutil
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import CannotCheck
from ..runtime.launchers import launcher_variables
from .declaration import Subject, as_subject, declared
from .identity import source_file
from .imports import root_and_name


@dataclass(frozen=True)
class Target:
    name: str
    subject: Subject
    discovered: bool = False  # found by looking through a module, so it may be a mere base class
    is_optional: bool = False  # a stream or loader found so, which may well need real data
    left_out: tuple[str, ...] = ()  # the module's other samplers, which no subject of it covers
    is_guarded: bool = True  # by its pin and saved cases, which are of a command's first call only

    @property
    def command_line(self) -> str:
        """The arguments that name it, from the current folder."""
        subject, inner = self.subject, self.subject.promises.inner
        file, name = source_file(subject), subject.name
        # A test file is often importable only by its path.
        words = [f"{os.path.relpath(file)}:{name.rpartition(':')[2]}" if file else name]
        if inner is not subject.origin.promises.inner:
            words += ["--inner", Target("", as_subject(inner)).command_line]
        return " ".join([shlex.quote(words[0]), *words[1:]])


def load(text: str, root: Path, may_be_empty: Callable[[ModuleType], bool] = lambda _: False) -> list[Target]:
    place, _, attribute = (part.strip() for part in text.replace("::", ":").partition(":"))
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if place.endswith(".py") or "/" in place:
        module = _import_file(root / place)
    else:
        module, place, attribute = _import_module(place, attribute, root)
    if attribute:
        return [Target(f"{place}:{attribute}", as_subject(_attribute(module, attribute)))]
    subjects = {found: name for name, value in reversed(vars(module).items()) if (found := declared(value))}
    if subjects:
        covered = [each for found in subjects for each in _used_by(found)]
        rest = _sampler_classes(module).items()
        left_out = tuple(
            f"{place}:{name}"
            for cls, name in rest
            if cls.__module__ == module.__name__ and cls not in covered
        )
        return [
            Target(f"{place}:{name}", found, left_out=left_out) for found, name in reversed(subjects.items())
        ]
    if classes := _sampler_classes(module):
        return [
            Target(f"{place}:{name}", as_subject(cls), True, _reads_data(cls))
            for cls, name in classes.items()
        ]
    if may_be_empty(module):
        return []
    raise CannotCheck(f"{place} holds no subject and no public sampler class; name one as {place}:NAME")


def load_one(text: str, root: Path) -> Subject:
    targets = load(text, root)
    if len(targets) > 1:
        raise CannotCheck(f"{text} holds {len(targets)} samplers; name one, such as {targets[0].name}")
    return targets[0].subject


def _used_by(subject: Subject) -> list[Any]:
    """List the classes that a subject covers: its own, those that its factory names, and its inner one's."""
    factory, inner = subject.factory, subject.promises.inner
    named = (
        [factory.__globals__.get(name) for name in factory.__code__.co_names]
        if inspect.isfunction(factory)
        else []
    )
    return [
        each
        for each in (factory, *named, *(_used_by(as_subject(inner)) if inner else ()))
        if inspect.isclass(each)
    ]


def _attribute(module: ModuleType, path: str) -> Any:
    value: Any = module
    for name in path.split("."):
        if not hasattr(value, name):
            names = [each for each in dir(value) if each[0] != "_"]
            choices = [*_sampler_classes(module).values()] if value is module else []
            advice = (
                _guess(name, names) or f"; choose from: {', '.join((choices or names)[:30]) or 'nothing'}"
            )
            raise CannotCheck(f"unknown name in {module.__name__}: {name!r}{advice}")
        value = getattr(value, name)
    return value


def _import_module(name: str, attribute: str, root: Path) -> tuple[ModuleType, str, str]:
    try:
        return _imported(name, lambda: importlib.import_module(name)), name, attribute
    except ModuleNotFoundError as error:
        parent, _, last = str(error.name).rpartition(".")
        package = sys.modules.get(parent)
        if package and error.name == name and not attribute and hasattr(package, last):
            return package, parent, last  # `mylib.Sampler` for `mylib:Sampler`
        folders = getattr(package, "__path__", []) if parent else None
        siblings = [each.name for each in pkgutil.iter_modules(folders)] + (dir(package) if package else [])
        if not parent:
            siblings = [each for each in siblings if each not in sys.stdlib_module_names]
        advice = _in_src(name, attribute, root) or _guess(last, siblings, f"{parent}.{{}}".lstrip("."))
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


def _guess(name: str, valid: Iterable[str], spelling: str = "{}") -> str:
    """Among hundreds of names some are always a little alike, so only a close one is offered."""
    by_lower = {each.lower(): each for each in valid}
    close = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.75)
    return f"; did you mean {spelling.format(by_lower[close[0]])!r}?" if close else ""


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        advice = _guess(path.stem, (each.stem for each in path.parent.glob("*.py")), "{}.py")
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
    try:
        with redirect_stdout(sys.stderr), _exit_as_error():
            module: ModuleType = _with_a_rank_if_needed(execute)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = str(Path(__file__).parents[1])
        theirs = [
            each for each in frames if not each.filename.startswith((own, "<")) and each.name == "<module>"
        ]
        where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__}: "
        raise CannotCheck(f"{name} does not import: {kind}{error}{where}") from None
    return module


def _with_a_rank_if_needed(execute: Callable[[], ModuleType]) -> ModuleType:
    """A module that is only ever run by a launcher may insist on its variables."""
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
    """`os._exit(0)` in an imported module would end the gate green."""
    real, gate = os._exit, os.getpid()
    os._exit = lambda status: sys.exit(status) if os.getpid() == gate else real(status)
    try:
        yield
    finally:
        os._exit = real


def _sampler_classes(module: ModuleType) -> dict[type, str]:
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


def _reads_data(cls: type) -> bool:
    return any(base.__name__ in ("IterableDataset", "DataLoader") for base in cls.__mro__[1:])


def is_marked_as_sampler(cls: Any) -> bool:
    """Whether its name, a base or a method says that it feeds a model, where any class may be iterable."""
    is_named = any("Sampler" in base.__name__ for base in cls.__mro__)
    return is_named or _reads_data(cls) or hasattr(cls, "set_epoch") or hasattr(cls, "n_batches")


def is_sampler(cls: type) -> bool:
    if hasattr(cls, "sample") and hasattr(cls, "n_batches"):
        return True
    if not hasattr(cls, "__iter__") or getattr(cls, "_is_protocol", False):
        return False
    if getattr(cls.__iter__, "__module__", "").startswith("pydantic"):
        return False  # every model iterates over its fields
    family = " ".join(base.__name__ for base in cls.__mro__)
    other_iterable = any(word in family for word in ("Loader", "Dataset", "DataPipe", "Enum", "Iter"))
    return "Sampler" in family or _reads_data(cls) or not (other_iterable or hasattr(cls, "__getitem__"))
