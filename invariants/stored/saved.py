"""Keep cases that once failed as small JSON files. Reading one runs nothing from it."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cases.case import Config
from ..cases.sequences import NAMES
from ..errors import CannotCheck
from ..roles.values import from_json, to_json
from ..subjects.declaration import Subject, factory_name
from ..subjects.identity import AROUND, factory_name_of
from .files import write_atomically

FORMAT = 1


@dataclass(frozen=True)
class Saved:
    path: Path
    owner: str
    invariant: str
    config: Config
    target: str = ""  # the subject's declaration, which older files do not name
    is_shared: bool = False  # it was found on another declaration of the class that now gets it


def save(folder: Path, subject: Subject, invariant: str, config: Config) -> Path:
    """Write a case under a name that only equal cases share. Raise TypeError if it holds an object."""
    record: dict[str, Any] = {
        "format": FORMAT,
        "subject": factory_name_of(subject),
        "invariant": invariant,
        "case": {key: to_json(value) for key, value in config.given.items()},
        "operations": config.operations,
        "repeated": config.repeated,
    }
    stem = re.sub(r"\W+", "_", factory_name(subject.factory)).strip("_")
    path = folder / f"{stem}-{invariant}-{hashlib.sha256(_text(record).encode()).hexdigest()[:10]}.json"
    target = subject.name if subject.variable else record["subject"].partition(AROUND)[0]
    write_atomically(path, _text(record | {"target": target}))
    return path


def _text(record: dict[str, Any]) -> str:
    return "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in record.items()) + "\n}\n"


class IsReport(CannotCheck):
    """The file is a report, which users may keep in the same folder as saved cases."""


def read(path: Path) -> Saved:
    shown = os.path.relpath(path)
    try:
        record = json.loads(path.read_bytes())
        if not (isinstance(record, dict) and "subjects" in record):
            return Saved(path, *_parsed(record))
    except OSError as error:
        raise CannotCheck(f"saved case {shown} cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CannotCheck(f"saved case {shown} is damaged, so it was not replayed: {error}") from None
    raise IsReport(f"{path} is a report, not a saved case; `samplercheck fuzz` saves cases in .samplercheck/")


def is_case(path: Path) -> bool:
    try:
        return bool(read(path))
    except CannotCheck:
        return False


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
