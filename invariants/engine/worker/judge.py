"""One invariant on one case, and whose finding a failure is."""

import re
import traceback
from dataclasses import dataclass, replace
from enum import Enum

from ...cases.case import Case
from ...cases.space import Recipe
from ...errors import CannotCheck, blamed, described
from ...plain import passes
from ...plain.inputs import StandIn
from ...probe.probe import Probe, Setup
from ...probe.record import Crash, Mistake, Skip, Violation
from ...rules.registry import INVARIANTS, Invariant
from ...settings import Settings
from ..messages import Finding
from ..pool import Fatal
from .stopwatch import Stopwatch

TRIES = 12  # of a case, where a fault may show only sometimes


class Outcome(Enum):
    HELD = "held"
    REFUSED = "refused"
    SKIPPED = "skipped"
    FAILED = "failed"
    MISTAKEN = "mistaken"  # the invariant's own code raised, or a promise's


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str = ""
    finding: Finding | None = None  # on a skipped case, another invariant's


class Judge:
    def __init__(self, setup: Setup, settings: Settings, applicable: frozenset[str]) -> None:
        self.setup, self.settings, self.applicable = setup, settings, applicable

    def verdict(self, invariant: Invariant, case: Case, recipe: Recipe, tries: int = 1) -> Verdict:
        """A failure counts only if the invariants that this one presumes hold on the case, `tries` times."""
        verdict = self.attempt(invariant, case, recipe)
        if verdict.outcome not in (Outcome.FAILED, Outcome.MISTAKEN):
            return verdict
        presumed = ["completes", *invariant.presumes, *["well-formed"] * (verdict.finding is None)]
        for name in presumed:
            if name not in self.applicable - {invariant.id} or (name == "falsy-seed" and case.seed != 0):
                continue
            for earlier in self.repeated(INVARIANTS[name], case, recipe, tries):
                if earlier.outcome is Outcome.FAILED:
                    return Verdict(Outcome.SKIPPED, f"its cases already fail {name}", earlier.finding)
                if earlier.outcome is Outcome.REFUSED and name == "completes":
                    return earlier
        if verdict.finding is None:
            raise CannotCheck(verdict.reason)
        if verdict.finding.invariant != invariant.id:
            return Verdict(Outcome.SKIPPED, "its cases already fail completes", verdict.finding)
        return verdict

    def repeated(self, invariant: Invariant, case: Case, recipe: Recipe, tries: int) -> list[Verdict]:
        """Fresh attempts, for as long as they agree and are quick."""
        verdicts, watch = list[Verdict](), Stopwatch()
        while len(verdicts) < tries and len({each.outcome for each in verdicts}) < 2:
            if tries > 1:
                self.setup.memo["observed case"] = None
            verdicts.append(self.attempt(invariant, case, recipe))
            if watch.seconds > 0.5:
                break
        return verdicts

    def attempt(self, invariant: Invariant, case: Case, recipe: Recipe) -> Verdict:
        self.setup.journal.begin((invariant.id, case.config, recipe))
        passes.MAX_ITEMS = self.settings.most_items(case.n, case.num_samples)
        probe = Probe(self.setup, case)
        found = Finding(invariant.id, invariant.id, "", case.config, [])
        try:
            invariant.function(probe)
        except passes.Refused as refusal:
            return Verdict(Outcome.REFUSED, described(refusal.__cause__) if refusal.__cause__ else "")
        except Skip as skip:
            return Verdict(Outcome.SKIPPED, str(skip))
        except Violation as violation:
            found = replace(found, message=violation.message, lines=violation.lines)
            found = replace(found, config=violation.case.config, picture=violation.picture)
            return Verdict(Outcome.FAILED, finding=found)
        except Crash as crash:
            return self._crashed(invariant, crash, found)
        except Mistake as mistake:
            return Verdict(Outcome.MISTAKEN, f"in {invariant.id}, {mistake}")
        except (CannotCheck, MemoryError):
            raise
        except Exception as error:
            advice = "; state what holds with probe.expect" * isinstance(error, AssertionError)
            return Verdict(Outcome.MISTAKEN, blamed(f"the invariant {invariant.id}", error) + advice)
        return Verdict(Outcome.HELD)

    def _crashed(self, invariant: Invariant, crash: Crash, found: Finding) -> Verdict:
        error, frames = crash.error, crash.frames
        if isinstance(error, passes.Runaway):
            raise Fatal("runaway", str(error))
        # torch reports a failed allocation as a RuntimeError.
        if isinstance(error, MemoryError) or "can't allocate memory" in described(error):
            if invariant.id != "memory-growth":
                raise MemoryError
            message = f"it takes more than {self.settings.max_memory:,} MB"
            return Verdict(
                Outcome.FAILED, finding=replace(found, message=message, lines=crash.lines, kind="memory")
            )
        if isinstance(error, AttributeError) and isinstance(error.obj, StandIn):
            reason = f"it reads .{error.name} of the sampler that it wraps; name one that has it with inner="
            return Verdict(Outcome.SKIPPED, reason)
        where = (
            f"{frames[-1].filename}:{frames[-1].lineno}" if frames else re.sub(r"\d+", "", described(error))
        )
        found = replace(
            found,
            invariant=invariant.id if invariant.owns_crashes else "completes",
            message=described(error),
            lines=crash.lines,
            kind="crash",
            signature=f"{type(error).__name__} at {where}",
            frames=tuple(each.rstrip() for each in traceback.format_list(frames[-8:])),
        )
        return Verdict(Outcome.FAILED, finding=found)
