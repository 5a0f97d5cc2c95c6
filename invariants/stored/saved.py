"""Cases that once failed, as small JSON files. Reading one runs nothing from it."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cases.case import Case, Config
from ..cases.sequences import NAMES
from ..cases.space import Recipe, Space
from ..errors import CannotCheck
from ..roles.values import Choice, from_json, to_json
from ..subjects.binding import Binding
from ..subjects.declaration import factory_name
from ..subjects.naming import REQUIRED
from .files import write_atomically

FORMAT = 1


@dataclass(frozen=True)
class Saved:
    path: Path
    owner: str
    invariant: str
    config: Config
    target: str = ""  # the subject's declaration, which older files do not name


def owner(binding: Binding) -> str:
    """Names a subject the same way whether it was reached as a file, as a module or through pytest."""
    names = []
    for level in binding.levels:
        factory = level.subject.factory
        if "<" in getattr(factory, "__qualname__", "") and level.subject.variable:
            module, name = level.subject.declared_in, level.subject.variable
        else:
            module, name = getattr(factory, "__module__", ""), factory_name(factory)
        names.append(f"{str(module).rpartition('.')[2]}:{name}")
    return " around ".join(names)


def save(folder: Path, binding: Binding, invariant: str, config: Config) -> Path:
    """Raises TypeError for a case that holds an object. Equal cases share a name, so runs never clash."""
    record: dict[str, Any] = {
        "format": FORMAT,
        "subject": owner(binding),
        "invariant": invariant,
        "case": {key: to_json(value) for key, value in config.given.items()},
        "operations": config.operations,
        "repeated": config.repeated,
    }
    stem = re.sub(r"\W+", "_", factory_name(binding.subject.factory)).strip("_")
    path = folder / f"{stem}-{invariant}-{hashlib.sha256(_text(record).encode()).hexdigest()[:10]}.json"
    write_atomically(path, _text(record | {"target": _declaration(binding)}))
    return path


def _declaration(binding: Binding) -> str:
    subject = binding.subject
    return subject.name if subject.variable else owner(binding).partition(" around ")[0]


def _text(record: dict[str, Any]) -> str:
    return "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in record.items()) + "\n}\n"


class _IsReport(CannotCheck):
    """Reports may be kept in the same folder."""


def read(path: Path) -> Saved:
    try:
        record = json.loads(path.read_bytes())
        if not (isinstance(record, dict) and "subjects" in record):
            return Saved(path, *_parsed(record))
    except OSError as error:
        raise CannotCheck(f"saved case {path} cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CannotCheck(f"saved case {path} is damaged, so it was not replayed: {error}") from None
    raise _IsReport(
        f"{path} is a report, not a saved case; `samplercheck fuzz` saves cases in .samplercheck/"
    )


def is_case(path: Path) -> bool:
    try:
        return bool(read(path))
    except CannotCheck:
        return False


def read_all(folder: Path) -> tuple[list[Saved], list[str]]:
    """Every readable case with its owner, and a message for each other file."""
    found, messages = [], []
    for path in sorted(folder.glob("*.json")):
        try:
            found.append(read(path))
        except CannotCheck as error:
            messages += [] if isinstance(error, _IsReport) else [str(error)]
    return found, messages


def misfit(config: Config, space: Space) -> str | None:
    """Why a saved case does not suit the subject as it is now."""
    given = config.given
    for key in given.keys() - space.axes.keys():
        return f"the subject no longer takes {key}"
    for key in space.axes:
        if key not in given and not _is_optional(key, space) and (key != "n" or space.sized):
            return f"it has no value for {key}"
    for key, value in given.items():
        if isinstance(value, Choice):
            if not any(isinstance(each, Choice) and each == value for each in space.axes[key]):
                return f"params no longer lists option {value.index} of {key}"
        elif key in space.free and not space.free[key].suits(value, given.get("n")):
            return f"its value for {key} does not suit that role"
    return None if space.assumed(Case(config, space.binding)) else "assume= rules it out"


def completed(config: Config, space: Space) -> Recipe:
    """A case may have been saved before the gate varied some parameter, which was then at its default."""
    recipe = space.recipe_of(config)
    for key in space.axes.keys() - config.given.keys():
        if key not in space.binding.by_key and key != "n":
            recipe[key] = space.axes[key][0]
    return recipe


def _is_optional(key: str, space: Space) -> bool:
    takers = space.binding.by_key.get(key, ())
    return key != "n" and all(each.default is not REQUIRED for each in takers)


def _parsed(record: Any) -> tuple[str, str, Config, str]:
    match record:
        case {"format": int(version)} if version > FORMAT:
            raise ValueError(f"it has format {version}, and this release reads up to {FORMAT}")
        case {"format": 1, "subject": str(subject), "invariant": str(invariant), "case": dict(case)}:
            operations = tuple((name, number) for name, number in record.get("operations", ()))
            if any(name not in NAMES or type(number) is not int or number < 0 for name, number in operations):
                raise ValueError("it holds an unknown operation")
            given = {key: from_json(value) for key, value in case.items()}
            config = Config(given, operations, bool(record.get("repeated")))
            return subject, invariant, config, str(record.get("target", ""))
    raise ValueError('it needs "format": 1, "subject" and "invariant" as text, and a "case"')
