"""Write the lines of an audit's scripts, which load the same files and run the same passes again."""

from typing import Any

from ...judges.verdicts import Judge, Violation
from ...probe.handles import Steps
from ...probe.probe import Probe
from ...probe.value import Value
from ...roles.values import Loaded
from ...scenarios.witnesses import Shown, witness
from ...trace.model import Trace
from ..mixes import asserting_a_steady_mix
from .run import AuditRun


def crash_lines(probe: Probe, rank: int, epoch: int) -> list[str]:
    probe.rank = rank
    _epochs(probe, epoch + 1)
    return probe.record.lines


def empty_pass_lines(probe: Probe) -> list[str]:
    probe.rank = 0
    ((_, steps),) = _epochs(probe, 1)
    return [*probe.record.lines, f"assert {steps} != [], 'it yields no row'"]


def violation_lines(probe: Probe, judge: Judge, violation: Violation, trace: Trace) -> list[str]:
    first, *others = violation.passes
    if others and judge.id in ("coverage", "num-samples", "equal-steps"):
        passes = probe.show("passes", _every_rank(probe, first.epoch, trace.world_size))
        shown = Shown(
            Steps(f"{passes}[0]", probe.record), Steps(f"{passes}[-1]", probe.record), None, str(passes)
        )
    else:
        epochs = {}
        for rank in dict.fromkeys(one.rank for one in violation.passes):
            probe.rank = rank
            epochs[rank] = _epochs(probe, 1 + max(one.epoch for one in violation.passes))
        lengths, steps = zip(*(epochs[one.rank][one.epoch] for one in violation.passes), strict=True)
        shown = Shown.of(probe, list(steps), lengths[0])
    condition = witness(probe, probe.case, judge, violation, shown, trace)
    return [*probe.record.lines, f"assert {condition}, {violation.message!r}"]


def mix_lines(probe: Probe, run: AuditRun, violation: Violation, trace: Trace) -> list[str]:
    passes = _every_rank(probe, violation.passes[0].epoch, trace.world_size)
    given = run.extras.get("labels", run.case.config.given.get(run.case.binding.keys.get("labels", "labels")))
    labels = given.source if isinstance(given, Loaded) else repr(given)
    if trace.labels is None:
        labels = f"np.repeat(range({len(trace.sources or ())}), {trace.sources})"
    mix = asserting_a_steady_mix(passes, "label_of[np.ravel(step)].tolist()", violation)
    return [*probe.record.lines, f"label_of = np.asarray({labels})", *mix]


def _every_rank(probe: Probe, epoch: int, world_size: int) -> str:
    """Give an expression for the steps of each rank in that epoch."""

    def last_pass(body: Probe, rank: Value[int]) -> Steps:
        body.rank = rank
        return _epochs(body, epoch + 1)[-1][1]

    return f"[{probe.define(last_pass)}(rank) for rank in range({world_size})]"


def _epochs(probe: Probe, count: int) -> list[tuple[Value[Any], Steps]]:
    """Record so many epochs of a new sampler, and give the length and the steps of each."""
    case, sampler, epochs = probe.case, probe.build(), []
    sampler.validate()
    for epoch in range(count):
        sampler.set_epoch(epoch)
        most = -(-case.n // case.world_size) if probe.promises.length == "endless" else None
        epochs.append((sampler.length(), sampler.open().take(most)))
    return epochs
