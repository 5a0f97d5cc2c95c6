"""Run lines of Python, and keep them. The kept lines are the reproducer."""

import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from ..cases.case import Case
from ..errors import OWN_FOLDER
from ..runtime.interpreters import FailedElsewhere
from ..runtime.passes import attempt
from ..runtime.refusals import Refused
from .collectives import NEEDS_REAL_RANKS, NeedsRealRanks, may_be_of_the_simulation
from .journal import Journal
from .value import Value

OUT_OF_TIME = "the sampler is too slow for it"
MOST_FRAMES = 8  # the innermost, that a finding shows


class Skip(BaseException):
    """The invariant does not apply to this case."""


class Mistake(BaseException):
    """A promise's function raised. It passes through every handler that is meant for the sampler."""


@dataclass(frozen=True)
class Evidence:
    """Evidence is what a rule knows of a failure beyond its message."""

    damage: str = ""  # in plain figures
    share: float = 0  # of the rows, that it harms
    cause: str = ""  # the likely one, where the case shows more than the invariant's usual advice
    picture: dict[str, Any] | None = None
    kind: str = ""  # findings of one kind have one cause, whichever invariant meets it
    is_minor: bool = False  # the search then goes on without this clause, which may hide a worse failure


class Unmet(BaseException):
    """An expectation of a scenario does not hold. The last of its lines is the assertion."""

    def __init__(self, message: str, lines: list[str], case: Case, evidence: Evidence) -> None:
        self.message, self.lines, self.case, self.evidence = message, lines, case, evidence


class Crash(BaseException):
    def __init__(self, error: BaseException, lines: list[str]) -> None:
        self.error, self.lines = error, lines

    @property
    def frames(self) -> list[traceback.FrameSummary]:
        """Give the sampler's frames, without the checker's."""
        frames = traceback.extract_tb(self.error.__traceback__)
        files = (frame for frame in frames if not frame.filename.startswith((OWN_FOLDER, "<recorded>")))
        return [frame for frame in files if "contextlib" not in frame.filename]

    @property
    def shown_frames(self) -> tuple[str, ...]:
        return tuple(frame.rstrip() for frame in traceback.format_list(self.frames[-MOST_FRAMES:]))

    @property
    def place(self) -> tuple[str, str] | None:
        """Give the function and the source line that raised, unless the error is from another process."""
        error = self.error
        if type(error) is FailedElsewhere or (not attempt(str, error) and "DataLoader worker" in str(error)):
            return None
        last = traceback.extract_tb(error.__traceback__)[-1]
        return last.name, last.line or ""


@lru_cache(maxsize=8192)
def _compiled(code: str, mode: str) -> CodeType:
    compiled: CodeType = compile(code, "<recorded>", mode)
    return compiled


class Record:
    def __init__(self, names: dict[str, Any] | None, journal: Journal) -> None:
        """Make a record. Without `names`, its lines are only written down, to be run later or elsewhere."""
        self.names, self.journal = names, journal
        self.lines: list[str] = []
        self.stems: dict[str, int] = {}  # how many names each has had, as in sampler_1, sampler_2
        self.built: list[type] = []  # the classes whose methods are the sampler's code
        self.named: dict[Any, Value[Any]] = {}  # the user's functions that its lines define
        self.patience = 0.0  # seconds that each line may take beyond the timeout

    def new_name(self, stem: str) -> Value[Any]:
        number = self.stems[stem] = self.stems.get(stem, 0) + 1
        return Value(f"{stem}_{number}", self)

    def assign(self, stem: str, expression: object, guard: str = "", is_own_code: bool = False) -> Value[Any]:
        name, code = self.new_name(stem), str(expression)
        self.keep(f"{name.source} = {code}", guard)
        if self.names is not None:
            # The expression alone, which many lines share, is what is compiled.
            self.names[name.source] = self._execute(_compiled(code, "eval"), is_own_code, guard)
        return name

    def run(self, line: str, guard: str = "", is_own_code: bool = False) -> None:
        """Keep and run a line, inside the context manager whose source is `guard`.

        An error is the sampler's crash. In an invariant's own code, that takes a sampler's method on its way.
        """
        self.keep(line, guard)
        if self.names is not None:
            self._execute(_compiled(line, "exec"), is_own_code, guard)

    def write(self, stem: str, expression: object) -> Value[Any]:
        """Keep a line that assigns a value, which only the script computes."""
        name = self.new_name(stem)
        self.keep(f"{name.source} = {expression!s}")
        return name

    def rewrite(self, name: Value[Any], expression: str) -> None:
        """Give the script another expression for a name that was assigned."""
        start = f"{name.source} = "
        self.lines = [start + expression if line.startswith(start) else line for line in self.lines]

    def perform(self, stem: str, expression: str, action: Callable[[], Any]) -> Value[Any]:
        """Keep an assignment, but get its value from `action`, which is quicker than the script's way."""
        assert self.names is not None
        name = self.write(stem, expression)
        self.names[name.source] = self._execute(action)
        return name

    def look(self, line: str, action: Callable[[], Any]) -> Any:
        """Run `action` and give its result. Its line is kept only if it crashes or hangs."""
        self.keep(line)
        try:
            return self._execute(action)
        finally:
            self.lines.pop()
            self.journal.writer = None

    def run_helper(self, helper: Callable[[int], None], number: int | Value[int]) -> None:
        """Keep a call, and make it directly, since it cannot fail and is not worth compiling each time."""
        self.keep(f"{helper.__name__}({number!s})")
        if self.names is not None:
            helper(number.value if isinstance(number, Value) else number)

    def evaluate(self, expression: str) -> Any:
        assert self.names is not None, "these lines are not being run"
        if expression in self.names:
            return self.names[expression]
        code = _compiled(expression, "eval")
        try:
            return self._execute(code, is_own_code=True)
        except Crash as crash:
            crash.lines.append(expression)
            raise

    def forget(self, name: Value[Any]) -> Any:
        """Drop the last line, and give the value that it assigned."""
        assert self.names is not None
        self.lines.pop()
        return self.names.pop(name.source)

    def copy(self) -> "Record":
        twin = Record(None if self.names is None else dict(self.names), self.journal)
        twin.lines, twin.stems, twin.built = list(self.lines), dict(self.stems), list(self.built)
        twin.named = {function: Value(name.source, twin) for function, name in self.named.items()}
        return twin

    def keep(self, line: str, guard: str = "") -> None:
        """Keep a line without running it. The journal gets it too, so that it outlives a hang."""
        self.lines.append(line := f"with {guard}:\n    {line}" if guard else line)
        if self.journal.writer is self:
            self.journal.add(line)

    def _execute(self, code: CodeType | Callable[[], Any], is_own_code: bool = False, guard: str = "") -> Any:
        journal = self.journal
        if journal.writer is not self:
            journal.restart(self, self.lines)
        if not journal.expect_progress(self.patience) and not is_own_code:
            journal.rest()
            raise Skip(OUT_OF_TIME)
        try:
            try:
                return eval(code, self.names) if isinstance(code, CodeType) else code()
            except Exception as error:
                if may_be_of_the_simulation(error):
                    raise NeedsRealRanks from error
                with eval(_compiled(guard, "eval"), self.names) if guard else nullcontext():
                    raise  # inside the guard, which may turn it into a refusal
        except (Refused, Skip, Mistake):
            raise
        except NeedsRealRanks:
            raise Skip(NEEDS_REAL_RANKS) from None
        except BaseException as error:
            if is_own_code and isinstance(error, Exception) and not self._is_samplers(error):
                raise
            raise Crash(error, list(self.lines)) from None
        finally:
            journal.rest()

    def _is_samplers(self, error: Exception) -> bool:
        """Say whether the error came through a method of what was built."""
        return isinstance(error, MemoryError) or any(
            type(frame.f_locals.get("self")) in self.built
            for frame, _ in traceback.walk_tb(error.__traceback__)
        )
