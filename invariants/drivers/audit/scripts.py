"""The lines of an audit's scripts, which load the same files and run the same passes again."""

import textwrap

from ...judges.verdicts import Judge, Violation
from ...trace.model import Trace
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.setup import Setup
from ..probe.value import Value
from ..scenarios.witnesses import Shown, witness
from .run import Run


def crash_lines(run: Run, setup: Setup, rank: int, epoch: int) -> list[str]:
    return [*_defining_a_run(run, setup).record.lines, f"run({rank}, {epoch + 1})"]


def violation_lines(run: Run, setup: Setup, judge: Judge, violation: Violation, trace: Trace) -> list[str]:
    probe, (first, *others) = _defining_a_run(run, setup), violation.passes
    record = probe.record
    if len(violation.passes) == trace.world_size and judge.id in ("coverage", "num-samples", "equal-steps"):
        record.run(f"passes = [run(rank, {first.epoch + 1})[1] for rank in range({trace.world_size})]")
        steps = Steps("steps", record)
        rows = f"[row for steps in passes for row in {steps.rows()}]"
        counts, sizes = (f"[{each} for steps in passes]" for each in (steps.count(), f"len({steps.rows()})"))
        shown = Shown(steps, steps, None, rows, counts, sizes)
    else:
        record.run(f"length, steps = run({first.rank}, {first.epoch + 1})")
        for other in others:
            record.run(f"other = run({other.rank}, {other.epoch + 1})[1]")
        shown = Shown.of(
            [Steps(name, record) for name in ("steps", "other")[: len(violation.passes)]],
            Value("length", record),
        )
    condition = witness(probe, run.case, judge, violation, shown, trace)
    return [*record.lines, f"assert {condition}, {violation.message!r}"]


def _defining_a_run(run: Run, setup: Setup) -> Probe:
    """Its lines define `run(rank, epochs)`, which gives the length and the steps of the last epoch."""
    probe, case = run.probe(setup, is_sketch=True), run.case
    body, epoch = probe.sketch(), probe.sketch()
    body.rank = Value("rank", body.record)
    sampler = body.build()
    sampler.validate()
    sampler = sampler.on(epoch.record)
    sampler.set_epoch(Value("epoch", epoch.record))
    length, opened = sampler.length(), sampler.open()
    steps = opened.take(-(-case.n // case.world_size) if probe.promises.length == "endless" else None)
    loop = f"for epoch in range(epochs):\n{_indented(epoch.record.lines)}"
    probe.record.run(
        f"def run(rank, epochs):\n{_indented([*body.record.lines, loop, f'return {length}, {steps}'])}"
    )
    return probe


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
