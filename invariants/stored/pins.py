"""Define a pin, and its file. Reading one runs nothing from it."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cases.case import Config
from ..errors import CannotCheck, described
from ..roles.codec import STATES
from ..roles.values import from_json, to_json
from ..subjects.identity import AROUND
from .files import removal

FORMAT = 2  # It differs from 1 only in how real batches are split into rows, so other pins are written as 1
PinEntry = dict[str, Any]


@dataclass(frozen=True)
class PinnedCase:
    config: Config
    passes: list[PinEntry]  # each with its rank, its epoch and its fingerprint
    states: list[PinEntry]  # each with where it was saved, what was saved, and the fingerprint of the rest


@dataclass(frozen=True)
class Pin:
    subject: str
    file: str | None  # that declares the subject, where it lies in the project
    versions: dict[str, str]
    cases: list[PinnedCase]
    path: Path
    target: str = ""  # what to type to pin again the subject that now gets it
    is_shared: bool = False  # it was taken from another declaration of that subject's class
    format: int = FORMAT

    @property
    def is_of_contents(self) -> bool:
        """Say whether its digests are of the content of real rows, and not of row numbers."""
        entries = (entry for case in self.cases for entry in (*case.passes, *case.states))
        return all(isinstance(entry.get("rows"), list) for entry in entries)

    @property
    def home(self) -> Path | None:
        return (self.path.parents[2] / self.file).resolve() if self.file else None


def file_name(subject: str) -> str:
    return re.sub(r"[^\w.]+", "-", subject.replace(":", ".")) + ".json"


def name_in(path: Path) -> str:
    """Give the subject that a pin's file is named after."""
    return AROUND.join(":".join(level.rsplit(".", 1)) for level in path.stem.split("-around-"))


def as_text(pin: Pin) -> str:
    """Write a line for each case, pass and state, so that a diff shows which of them changed."""
    head = {
        "format": pin.format if pin.is_of_contents else 1,
        "subject": pin.subject,
        "file": pin.file,
        "versions": pin.versions,
    }
    lines = [f' "{key}": {json.dumps(value)},\n' for key, value in head.items()]
    return "{\n" + "".join(lines) + ' "cases": [\n' + ",\n".join(map(_case_text, pin.cases)) + "\n ]\n}\n"


def _case_text(case: PinnedCase) -> str:
    given = {key: to_json(value) for key, value in sorted(case.config.given.items())}
    parts = [f'  {{"case": {json.dumps(given)}']
    for name, entries in (("passes", case.passes), ("states", case.states)):
        if entries:
            lines = ",\n".join(f"    {json.dumps(entry)}" for entry in entries)
            parts.append(f'   "{name}": [\n{lines}]')
    return ",\n".join(parts) + "}"


def read(path: Path) -> Pin:
    try:
        record = json.loads(path.read_bytes())
        match record:
            case {"format": int(version)} if version > FORMAT:
                raise CannotCheck(
                    f"the pin {os.path.relpath(path)} has format {version}, "
                    f"and this release reads up to {FORMAT}; upgrade samplercheck"
                )
            case {
                "format": 1 | 2 as version,
                "subject": str(subject),
                "file": str() | None as file,
                "versions": dict(versions),
                "cases": [_, *_] as cases,
            }:
                return Pin(subject, file, versions, list(map(_case, cases)), path, format=version)
        raise ValueError('it needs "format", "subject", "file", "versions" and some "cases"')
    except CannotCheck:
        raise
    except (OSError, ValueError, TypeError, OverflowError, RecursionError, ImportError) as error:
        raise CannotCheck(
            f"the pin {os.path.relpath(path)} is damaged, and was left as it is: {described(error)}. "
            f"Restore it from git, or delete it and pin again: {removal(path)}"
        ) from None


def _case(record: Any) -> PinnedCase:
    match record:
        case {"case": dict(given), "passes": [_, *_] as passes, **rest} if set(rest) <= {"states"}:
            config = Config({key: from_json(value) for key, value in given.items()})
            return PinnedCase(config, list(map(_pass, passes)), list(map(_state, record.get("states", []))))
    raise ValueError(f"{str(record)[:80]} is not a case with its passes")


def _pass(entry: Any) -> PinEntry:
    match entry:
        case {"rank": int(rank), "epoch": 0 | 1, "steps": int(steps), "first": list(), "digest": str(digest)}:
            if min(rank, steps) >= 0 and re.fullmatch("[0-9a-f]{48}", digest):
                return dict(entry)
    raise ValueError(f"{str(entry)[:80]} is not a pass")


def _state(entry: Any) -> PinEntry:
    match entry:
        case {"saved_at": int(step), "of_sampler": of_sampler, "of_pass": of_pass} if step >= 0:
            STATES.decode([of_sampler, of_pass])
            return _pass(entry)
    raise ValueError(f"{str(entry)[:80]} is not a state")
