"""Hand the passes that a scenario made to a judge, and fail the case where it objects."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..cases.case import Case
from ..contract.doubts import Doubt, doubts_of
from ..contract.experiments import USUAL
from ..contract.settling import contract_of
from ..contract.tails import with_observed_tail
from ..contract.terms import Contract
from ..judges.batches import well_formed
from ..judges.counts import length, num_samples
from ..judges.coverage import coverage
from ..judges.verdicts import Answer, Judge, Skipped, Undecided, Violation
from ..probe.handles import Steps, endless_prefix
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence
from ..probe.value import Value
from ..runtime.refusals import Refused
from ..trace.model import Trace
from .tracing import trace_of
from .witnesses import Shown, picture_of, witness

# The invariants whose judges make up a valid pass.
VALIDITY = ("well-formed", "length", "num-samples", "coverage")
UNSEEDED = "its seed is left at None, so ranks promise nothing"


@dataclass
class RecordedPasses:
    """This holds passes of one case, each with the recorded values that a script knows it by."""

    probe: Probe
    case: Case
    passes: list[tuple[Steps, Value[Any] | None, dict[str, Any]]] = field(default_factory=list)

    def add(self, steps: Steps, told: Value[Any] | None = None, **facts: Any) -> "RecordedPasses":
        self.passes.append((steps, told, facts))
        return self

    @cached_property
    def trace(self) -> Trace:
        recorded = [
            (steps.value, facts | {"length": None if told is None else told.value})
            for steps, told, facts in self.passes
        ]
        return trace_of(self.case, recorded, not self.probe.offers.protocol.no_rows)

    def expect(
        self, judge: Judge, context: str = "", contract: Contract | None = None, **evidence: Any
    ) -> Answer:
        """Give the judge's answer, unless that is a violation."""
        answer = judge(self.trace, contract or contract_of(self.case))
        if isinstance(answer, Violation) and judge is coverage and not contract:
            answer = judge(self.trace, self._with_observed_tail())
        if isinstance(answer, Violation) and not contract and (doubt := self._doubt(judge, context)):
            if not context:  # or it would tell of calls that are another invariant's
                message = f"{answer.damage or answer.message}. {doubt.because}"
                cause = doubt.cause or answer.cause or judge.fix
                self.probe.setup.questions[judge.id] = Undecided(
                    message, doubt.promise, doubt.otherwise, cause
                )
            return None
        if isinstance(answer, Violation):
            self.fail(judge, answer, context, **evidence)
        return answer

    def _doubt(self, judge: Judge, context: str) -> Doubt | None:
        """Find a milder contract that the subject may mean, and that these passes keep."""
        lengths = length(self.trace, USUAL)
        if isinstance(lengths, Violation):  # len() must own up to the passes
            return None
        is_vouched = lengths is None or context  # after other calls, len() may not have been asked
        doubts = (doubt for doubt in doubts_of(self.case, judge.id) if is_vouched or not doubt.needs_length)
        return next((doubt for doubt in doubts if not judge(self.trace, doubt.contract)), None)

    def fail(self, judge: Judge, violation: Violation, context: str = "", **evidence: Any) -> None:
        recorded = [self.passes[list(self.trace.passes).index(shown_pass)] for shown_pass in violation.passes]
        shown = Shown.of(self.probe, [steps for steps, _, _ in recorded], recorded[0][1])
        condition = witness(self.probe, self.case, judge, violation, shown, self.trace)
        message = violation.message.replace("len()", self.probe.offers.protocol.length_name)
        # After other calls, the cause lies in those and not in the rows.
        cause = "" if context and judge.id != "resume" else violation.cause
        found = Evidence(violation.damage, violation.share, cause)
        found = replace(found, picture=picture_of(self.trace, violation) if judge is coverage else None)
        self.probe.fail(condition, context + message, replace(found, **evidence))

    def _with_observed_tail(self) -> Contract:
        case, contract = self.case, contract_of(self.case)
        if contract.coverage.value not in ("dropped", "rounded"):
            return contract
        changes = {key: plain for key, plain in (("drop_last", False), ("world_size", 1)) if case.has(key)}
        steps: list[Any] = []
        with suppress(Refused, Crash):
            steps = self.probe.scratch(case.but(**changes)).build().full_pass().value
        (undropped,) = trace_of(case, [(steps, {})]).passes
        return with_observed_tail(contract, case, undropped)


def saved_and_resumed(probe: Probe, rest: Steps, resumed: Steps, epoch: int = 0) -> RecordedPasses:
    """Put the rest of the saved pass beside the resumed pass, for the judge."""
    recording = RecordedPasses(probe, probe.case).add(rest, saved_at=0)
    return recording.add(resumed, run=1, epoch=epoch, is_resumed=True)


def observed(probe: Probe) -> RecordedPasses:
    """Give two epochs on every rank. Their trace is made once for a case, and shared by its judges."""
    recording, memo = RecordedPasses(probe, probe.case), probe.setup.memo
    for number, epoch in enumerate(observe(probe)):
        for rank, steps in enumerate(epoch.passes):
            recording.add(steps, epoch.lengths[rank], rank=rank, epoch=number)
    if memo.get("traced") is not memo["seen"]:
        memo["traced"], memo["trace"] = memo["seen"], recording.trace
    recording.trace = memo["trace"]
    return recording


def expect_observed(probe: Probe, judge: Judge) -> None:
    if isinstance(answer := observed(probe).expect(judge), Skipped):
        probe.skip(answer.reason)


def ranks_may_differ(probe: Probe) -> bool:
    """Say whether its seed is left at None, so that simulated ranks shuffle in their own ways."""
    case = probe.case
    has_group = probe.promises.process_group or probe.binding.learned.group
    if case.world_size == 1 or (probe.setup.real_ranks and has_group):
        return False
    seeds = [case.config.given.get("seed", one.default) for one in probe.binding.own_parameters("seed")]
    return bool(seeds) and all(seed is None for seed in seeds)


def expect_valid(
    probe: Probe,
    passes: list[Steps],
    lengths: list[Value[Any]] | None,
    context: str,
    case: Case | None = None,
) -> None:
    """Expect valid passes: one of every rank, or else of one rank, which leaves coverage unjudged."""
    case, has_rows = case or probe.case, not probe.offers.protocol.no_rows
    recording = RecordedPasses(probe, case)
    for rank, steps in enumerate(passes):
        recording.add(steps, lengths[rank] if lengths else None, rank=rank)
    if has_rows:
        recording.expect(well_formed, context)
    if prefix := endless_prefix(case):
        for steps in passes:
            probe.expect(probe.term(len, steps) >= prefix, context + "an endless pass ends: {}", steps)
    recording.expect(length, context)
    if has_rows:
        recording.expect(num_samples, context)
        if not ranks_may_differ(probe):
            recording.expect(coverage, context)
