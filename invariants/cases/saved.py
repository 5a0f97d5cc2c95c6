"""Cases that once failed, as small JSON files. Reading one runs nothing from it."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..files import write_atomically
from ..subjects.binding import Binding
from ..subjects.declaration import factory_name
from ..subjects.roles import PER_ROW, PLAIN, SWITCHES
from .case import Case, Config
from .sequences import NAMES
from .space import OMITTED, Space
from .values import Choice, Formula, from_json, to_json

FORMAT = 1
MOST_ROWS = 2_000_000
MOST_RANKS = 1024


@dataclass(frozen=True)
class Saved:
    path: Path
    owner: str
    invariant: str
    config: Config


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
    text = "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in record.items()) + "\n}\n"
    stem = re.sub(r"\W+", "_", factory_name(binding.subject.factory)).strip("_")
    path = folder / f"{stem}-{invariant}-{hashlib.sha256(text.encode()).hexdigest()[:10]}.json"
    write_atomically(path, text)
    return path


def read_all(folder: Path) -> tuple[list[Saved], list[str]]:
    """Every readable case with its owner, and a message for each other file."""
    found, messages = [], []
    for path in sorted(folder.glob("*.json")):
        try:
            record = json.loads(path.read_bytes())
            if not (isinstance(record, dict) and "subjects" in record):  # a report, kept in the same folder
                found.append(Saved(path, *_parsed(record)))
        except (OSError, ValueError, TypeError, OverflowError, RecursionError) as error:
            messages.append(f"saved case {path} is damaged, so it was not replayed: {error}")
    return found, messages


def misfit(config: Config, space: Space) -> str | None:
    """Why a saved case does not suit the subject as it is now."""
    given = config.given
    for key in given.keys() - space.axes.keys():
        return f"the subject no longer takes {key}"
    for key, axis in space.axes.items():
        if key not in given and not any(each is OMITTED for each in axis) and (key != "n" or space.sized):
            return f"it has no value for {key}"
    for key, value in given.items():
        if isinstance(value, Choice):
            if not any(isinstance(each, Choice) and each == value for each in space.axes[key]):
                return f"params no longer lists option {value.index} of {key}"
        elif key in PLAIN and key not in space.fixed and not _suits_role(key, value, given.get("n")):
            return f"its value for {key} does not suit that role"
    return None if space.assumed(Case(config, space.binding)) else "assume= rules it out"


def _parsed(record: Any) -> tuple[str, str, Config]:
    match record:
        case {"format": int(version)} if version > FORMAT:
            raise ValueError(f"it has format {version}, and this release reads up to {FORMAT}")
        case {"format": 1, "subject": str(subject), "invariant": str(invariant), "case": dict(case)}:
            operations = tuple((name, number) for name, number in record.get("operations", ()))
            if any(name not in NAMES or type(number) is not int or number < 0 for name, number in operations):
                raise ValueError("it holds an unknown operation")
            given = {key: from_json(value) for key, value in case.items()}
            return subject, invariant, Config(given, operations, bool(record.get("repeated")))
    raise ValueError('it needs "format": 1, "subject" and "invariant" as text, and a "case"')


def _suits_role(key: str, value: Any, n: Any) -> bool:
    if key in SWITCHES:
        return type(value) is bool
    if key == "inner":
        return value in ("in order", "shuffled")
    if key in ("mask", "masks"):
        slices = value if key == "masks" and isinstance(value, list) else [value]
        return isinstance(value, list) == (key == "masks") and all(isinstance(each, slice) for each in slices)
    if key in (*PER_ROW, "indices", "class_weights"):
        if isinstance(value, Formula):
            size = value.n
        elif isinstance(value, list) and all(type(each) in (int, float) for each in value):
            size = len(value)
        else:
            return False
        return size == n if key in PER_ROW else 0 < size <= MOST_ROWS
    largest = {"seed": 2**63, "world_size": MOST_RANKS}.get(key, MOST_ROWS)
    return type(value) is int and (key != "seed") <= value <= largest
