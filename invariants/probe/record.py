"""Lines of Python that are run and kept. The kept lines are the reproducer."""

import traceback
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from ..cases.case import Case
from .journal import Journal
from .plain.passes import Refused
from .plain.processes import NeedsRealRanks

_OWN_FOLDER = str(Path(__file__).parents[1])


class Skip(BaseException):
    """The invariant does not apply to this case."""


class Violation(BaseException):
    def __init__(self, message: str, lines: list[str], case: Case, picture: dict[str, Any] | None) -> None:
        self.message, self.lines, self.case, self.picture = message, lines, case, picture


class Crash(BaseException):
    def __init__(self, error: BaseException, lines: list[str]) -> None:
        self.error, self.lines = error, lines

    @property
    def frames(self) -> list[traceback.FrameSummary]:
        """The sampler's frames, without the checker's."""
        frames = traceback.extract_tb(self.error.__traceback__)
        own = (_OWN_FOLDER, "<recorded>")
        return [
            each for each in frames if not each.filename.startswith(own) and "contextlib" not in each.filename
        ]


@dataclass(frozen=True)
class Value:
    """An expression in the record. In an f-string it stands for its source."""

    source: str
    record: "Record"

    def __str__(self) -> str:
        return self.source

    @property
    def value(self) -> Any:
        return self.record.evaluate(self.source)


@lru_cache(maxsize=4096)
def _compiled(code: str, mode: str) -> CodeType:
    compiled: CodeType = compile(code, "<recorded>", mode)
    return compiled


class Record:
    def __init__(self, names: dict[str, Any] | None, journal: Journal) -> None:
        """Without `names`, lines are only written down, to be run later or elsewhere."""
        self.names, self.journal = names, journal
        self.lines: list[str] = []
        self.stems = Counter[str]()
        self.patience = 0.0  # seconds that each line may take beyond the timeout

    def new_name(self, stem: str) -> Value:
        self.stems[stem] += 1
        return Value(f"{stem}_{self.stems[stem]}", self)

    def assign(self, stem: str, expression: str, guard: str = "") -> Value:
        name = self.new_name(stem)
        self.run(f"{name} = {expression}", guard)
        return name

    def run(self, line: str, guard: str = "") -> None:
        line = f"with {guard}:\n    {line}" if guard else line
        self.lines.append(line)
        if self.names is not None:
            self._execute(line, "exec")

    def evaluate(self, expression: str) -> Any:
        assert self.names is not None, "these lines are not being run"
        return self.names[expression] if expression in self.names else self._execute(expression, "eval")

    def copy(self) -> "Record":
        twin = Record(None if self.names is None else dict(self.names), self.journal)
        twin.lines, twin.stems = list(self.lines), Counter(self.stems)
        return twin

    def _execute(self, code: str, mode: str) -> Any:
        journal = self.journal
        if journal.writer is not self:
            journal.restart(self)
            for line in self.lines:
                journal.add(line)
        elif mode == "exec":
            journal.add(code)
        journal.expect_progress(self.patience)
        try:
            return eval(_compiled(code, mode), self.names)
        except (Refused, Skip):
            raise
        except NeedsRealRanks:
            raise Skip("it calls a collective, which needs real ranks: use --processes") from None
        except BaseException as error:
            raise Crash(error, self.lines + [code] * (mode == "eval")) from None
        finally:
            journal.rest()
