"""Run one invariant on one case, and decide whose finding a failure is."""

import linecache
import re
import traceback
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from itertools import product

from ...cases.case import Case
from ...cases.space import Recipe
from ...config.settings import Settings
from ...errors import CannotCheck, blamed, described
from ...probe.arguments import excused
from ...probe.probe import Probe
from ...probe.record import OUT_OF_TIME, Crash, Mistake, Skip, Unmet
from ...probe.setup import Setup
from ...roles.data import AS_ROWS
from ...roles.values import is_plain
from ...runtime import passes
from ...runtime.accelerators import lacks_a_gpu
from ...runtime.inputs import StandIn, StandInRows
from ...runtime.refusals import CRASH_SITES, Refused, doubtful_site
from ...scenarios.needs import already_fail
from ...scenarios.registry import INVARIANTS, Invariant
from ...scripts.calls import Calls
from ...subjects.masking import masked
from ..messages import Finding
from ..pool import Fatal

_TOO_FEW = re.compile(
    r"(?i)larger (sample )?than population|fewer non-zero|cannot sample|not enough non-negative"
)
_NO_ITEM = re.compile(
    r"'int' (object is not subscriptable|object has no attribute|has no len)|non-iterable int|not str$"
)
_NOT_PICKLED = (
    "Where workers are not forked, as on macOS and from Python 3.14, each gets the stream by pickle. "
    "Keep lambdas, generators and open files out of its attributes."
)
CRASHED = "its cases already fail completes"
ORDINARY_ROWS = 900  # a case of so many rows is like a real run
TRIES = 12  # of a case, where a fault may show only sometimes
TRIES_IN_PROCESSES = 2  # since each starts processes
ROWS_FOR_TRIES = 2000  # over all tries of one case


class Status(Enum):
    HELD = "held"
    REFUSED = "refused"
    SKIPPED = "skipped"
    FAILED = "failed"
    MISTAKEN = "mistaken"  # the invariant's own code raised, or a promise's


@dataclass(frozen=True)
class Verdict:
    outcome: Status
    reason: str = ""
    finding: Finding | None = None  # on a skipped case, another invariant's


_HELD = Verdict(Status.HELD)


class Runner:
    def __init__(self, setup: Setup, settings: Settings, applicable: frozenset[str]) -> None:
        self.setup, self.settings, self.applicable = setup, settings, applicable

    def verdict(self, invariant: Invariant, case: Case, recipe: Recipe, tries: int = 1) -> Verdict:
        """Judge one case. A failure counts only if the invariants that it presumes hold, `tries` times."""
        verdict = self.attempt(invariant, case, recipe)
        if verdict.outcome not in (Status.FAILED, Status.MISTAKEN):
            return verdict
        # A time limit here would blame the invariant for what is another's fault.
        with self.setup.journal.uninterrupted():
            return self._attributed(verdict, invariant, case, recipe, tries)

    def _attributed(
        self, verdict: Verdict, invariant: Invariant, case: Case, recipe: Recipe, tries: int
    ) -> Verdict:
        """Give a failure to another invariant where that one, which this one presumes, fails too."""
        presumed = ["completes", *invariant.presumes]
        if not invariant.search.shared and "falsy-seed" not in presumed:
            presumed.insert(1, "falsy-seed")
        if verdict.finding is None:
            presumed.append("well-formed")
        for n_tries, name in product(sorted({1, tries}), presumed):
            if name not in self.applicable - {invariant.id} or (name == "falsy-seed" and case.seed != 0):
                continue
            for earlier in self.repeated(INVARIANTS[name], case, recipe, n_tries):
                if earlier.outcome is Status.FAILED:
                    return Verdict(Status.SKIPPED, already_fail(name), earlier.finding)
                if earlier.outcome is Status.REFUSED and name == "completes":
                    return earlier
        if verdict.finding is None:
            raise CannotCheck(verdict.reason)
        if verdict.finding.invariant != invariant.id:
            return Verdict(Status.SKIPPED, CRASHED, verdict.finding)
        return verdict

    def refusal(self, case: Case, recipe: Recipe) -> Verdict | None:
        """Give the verdict of a case whose plain passes are refused, which no other invariant need try."""
        verdict = self.attempt(INVARIANTS["completes"], case, recipe)
        return verdict if verdict.outcome is Status.REFUSED else None

    def starts_workers(self, recipe: Recipe) -> bool:
        learned = self.setup.binding.learned
        are_real = self.setup.real_workers or learned.real_workers
        return are_real and bool(recipe.get("num_workers") or learned.settings.get("num_workers"))

    def in_reality(self, finding: Finding, case: Case, recipe: Recipe) -> Finding | None:
        """Try a finding of simulated workers in real ones. Give the same finding, another, or None."""
        if not case.n_workers or self.starts_workers(recipe) or self.setup.real_ranks:
            return finding
        other = None
        with self.setup.in_real_workers(), self.setup.journal.limited():
            for _ in range(TRIES_IN_PROCESSES):
                self.setup.forget_passes()
                found = self.attempt(INVARIANTS[finding.found_by], case, recipe).finding
                if found and found.invariant == finding.invariant:
                    return finding
                other = other or found
        return other

    def repeated(self, invariant: Invariant, case: Case, recipe: Recipe, tries: int) -> list[Verdict]:
        """Attempt a case afresh up to `tries` times, for as long as the outcomes agree."""
        verdicts = list[Verdict]()
        n_attempts = self._affordable(tries, case, recipe)
        while len(verdicts) < n_attempts and len({verdict.outcome for verdict in verdicts}) < 2:
            if tries > 1:
                self.setup.forget_passes()
            verdicts.append(self.attempt(invariant, case, recipe))
        return verdicts

    def _affordable(self, tries: int, case: Case, recipe: Recipe) -> int:
        """Cut the tries down for a case that is large or starts processes. Luck matters in small ones."""
        if self.setup.real_ranks or self.starts_workers(recipe):
            return min(tries, TRIES_IN_PROCESSES)
        return min(tries, max(1, ROWS_FOR_TRIES // (case.n or ORDINARY_ROWS)))

    def attempt(self, invariant: Invariant, case: Case, recipe: Recipe) -> Verdict:
        self.setup.journal.begin(invariant.id, case.config, recipe)
        passes.MAX_ITEMS = self.settings.most_items(case.n, case.num_samples)
        self.setup.journal.plausible_items = 4 * max(case.n or 0, case.num_samples or 0)
        # Workers that are spawned import everything again, within the call that starts them.
        self.setup.journal.timeouts_a_call = 2 if self.starts_workers(recipe) else 1
        probe = Probe(self.setup, case)
        try:
            invariant.function(probe)
        except Refused as refusal:
            if invariant.id == "completes" and (site := self._crash_site(refusal, case, recipe)):
                CRASH_SITES.add(site)
                return self.attempt(invariant, case, recipe)
            reason = described(refusal.__cause__) if refusal.__cause__ else ""
            return Verdict(Status.REFUSED, masked(reason, case.binding))
        except Skip as skip:
            if str(skip) == OUT_OF_TIME:
                self.setup.cut_short.add(invariant.id)
            return Verdict(Status.SKIPPED, str(skip))
        except Unmet as violation:
            seen, config = violation.evidence, violation.case.config
            found = Finding(invariant.id, invariant.id, violation.message, config, violation.lines)
            found = replace(found, picture=seen.picture, signature=seen.kind, is_minor=seen.is_minor)
            found = replace(found, cause=seen.cause, damage=seen.damage, share=seen.share)
            return Verdict(Status.FAILED, finding=found)
        except Crash as crash:
            found = Finding(invariant.id, invariant.id, "", case.config, crash.lines)
            return self._excused(invariant, case, recipe, crash) or self._crashed(invariant, crash, found)
        except Mistake as mistake:
            return Verdict(Status.MISTAKEN, f"in {invariant.id}, {mistake}")
        except (CannotCheck, MemoryError):
            raise
        except Exception as error:
            advice = "; state what holds with probe.expect" if isinstance(error, AssertionError) else ""
            return Verdict(Status.MISTAKEN, blamed(f"the invariant {invariant.id}", error) + advice)
        finally:
            self.setup.let_go()
        return _HELD

    def _crash_site(self, refusal: Refused, case: Case, recipe: Recipe) -> tuple[str, int] | None:
        """Give the file and line of a refusal that the case gives no cause for, which is then a crash."""
        if (case.n or 0) < ORDINARY_ROWS or not refusal.__cause__ or excused(case):
            return None
        site = doubtful_site(refusal.__cause__)
        if not site or site in CRASH_SITES or cannot_be_met(case) or _has_too_few(case):
            return None
        # A guess may be a value that the parameter never takes.
        other_guesses = (
            case.but(**{key: value})
            for key in case.binding.guessed
            for value in case.binding.fixed_options[key]
            if is_plain(value)
        )
        calls = INVARIANTS["well-formed"]  # it makes the same passes, and does not come back here
        is_of_a_guess = any(self.attempt(calls, guess, recipe) is _HELD for guess in other_guesses)
        return None if is_of_a_guess else site

    def _excused(self, invariant: Invariant, case: Case, recipe: Recipe, crash: Crash) -> Verdict | None:
        """Give the verdict for a crash that the gate's own inputs caused, or None for any other crash."""
        error, text = crash.error, masked(described(crash.error), case.binding)
        lacks_rows = _TOO_FEW.search(text) and (cannot_be_met(case) or _has_too_few(case))
        if lacks_rows and (case.binding.guessed or Calls(crash.lines[-1:]).may_refuse):
            return Verdict(Status.REFUSED, text)
        switches = (one for one in case.binding.parameters if not one.role and one.source != "params")
        if lacks_a_gpu(text) and any(one.is_flipped(case.value_of(one)) for one in switches):
            return Verdict(Status.REFUSED, "it needs a GPU")
        if isinstance(error, AttributeError) and isinstance(error.obj, StandIn):
            reason = f"it reads .{error.name} of the sampler that it wraps; name one that has it with inner="
            return Verdict(Status.SKIPPED, reason)
        # An error from a worker comes as text.
        if case.binding.learned.streams and "'StandInStream' object has no attribute" in text:
            return Verdict(Status.SKIPPED, f"it asks more of its stream than the gate's offers: {text}")
        if case.binding.takes(AS_ROWS) and _wants_more_of_the_dataset(error, case):
            return Verdict(Status.SKIPPED, f"it reads more of its dataset than the gate's offers: {text}")
        if case.label_form and isinstance(error, Exception):
            given = {key: value for key, value in case.config.given.items() if key != "label_form"}
            plain = self.attempt(invariant, Case(replace(case.config, given=given), case.binding), recipe)
            if not plain.finding or plain.finding.kind != "crash":
                return Verdict(Status.REFUSED, f"it takes no labels as {case.label_form}")
        return None

    def _crashed(self, invariant: Invariant, crash: Crash, found: Finding) -> Verdict:
        error, frames = crash.error, crash.frames
        if isinstance(error, passes.Runaway):
            raise Fatal("runaway", str(error))
        # torch reports a failed allocation as a RuntimeError.
        if isinstance(error, MemoryError) or "can't allocate memory" in described(error):
            if invariant.id != "memory-growth":
                raise MemoryError
            message = f"it takes more than {self.settings.max_memory:,} MB"
            return Verdict(Status.FAILED, finding=replace(found, message=message, kind="memory"))
        without_figures = re.sub(r"\d+", "", described(error))
        where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else without_figures
        found = replace(
            found,
            invariant=invariant.id if invariant.owns_crashes else "completes",
            message=masked(described(error), self.setup.binding),
            kind="crash",
            signature=f"{type(error).__name__} at {where}",
            frames=crash.shown_frames,
            crash_place=crash.place,
            cause=_NOT_PICKLED if frames and frames[-1].filename.endswith("/reduction.py") else "",
        )
        return Verdict(Status.FAILED, finding=found)


def _wants_more_of_the_dataset(error: BaseException, case: Case) -> bool:
    """Say whether it asked the stand-in dataset for an attribute, or looked into one of its items."""

    def is_dataset(value: object) -> bool:
        is_plain_list = type(value) is list and all(type(row) is int for row in value)
        return type(value) is StandInRows or (is_plain_list and value == list(range(case.n)))

    if isinstance(error, AttributeError) and is_dataset(error.obj):
        return True
    if not _NO_ITEM.search(described(error)):
        return False
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-2:]:
        held = {**getattr(frame.f_locals.get("self"), "__dict__", {}), **frame.f_locals}
        named = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line))
        if any(is_dataset(held.get(name)) for name in named):
            return True
    return False


def cannot_be_met(case: Case) -> bool:
    """Say whether the case asks for more distinct draws than there are rows with weight."""
    if not all(map(case.has, ("num_samples", "replacement", "weights"))) or case.replacement or not case.n:
        return False
    return bool(case.num_samples > sum(weight > 0 for weight in case.weights))


def _has_too_few(case: Case) -> bool:
    """Say whether some count in the case exceeds the rows, the classes or the rows of a class."""
    counts = [count for key in case.binding.fixed if type(count := getattr(case, key)) is int]
    sizes = Counter(case.groups or ()).values()
    rows = sum(weight > 0 for weight in case.weights) if case.has("weights") else len(case.allowed_rows or ())
    wanted = max(case.batch_size, sum(counts), case.num_samples or 0) * case.world_size
    return bool(wanted > min(rows, *sizes, len(sizes) or rows))
