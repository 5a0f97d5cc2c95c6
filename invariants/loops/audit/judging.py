"""Hand the passes of an audit to the judges, and give each violation its script."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...contract.loops import audit_contract
from ...contract.runs import RunContract
from ...errors import CannotCheck
from ...judges import batches, counts, coverage, draws, epochs
from ...judges.loops import yields_rows
from ...judges.mixing import MOST_LABELS, mixing
from ...judges.verdicts import Judge, Passed, RunAnswer, Skipped, Violation
from ...judges.wording import plural
from ...scenarios import needs
from ...scenarios.registry import Invariant, selected
from ...scripts.spelling import Items
from ...search.messages import Examined, Finding, Stall
from ...search.worker.runner import Status, Verdict
from ...trace.model import Trace
from ..findings import INCOMPLETE, LoopAnswer, add_answers, finding_of
from ..mixes import judge_mix
from .ranks import Ranks
from .scripts import crash_lines, empty_pass_lines, mix_lines, violation_lines

_JUDGES = (
    *(batches.well_formed, counts.length, counts.num_samples, coverage.coverage, counts.equal_steps),
    *(batches.batch_composition, epochs.epochs, draws.independent_draws, mixing),
)
JUDGES = {judge.id: judge for judge in _JUDGES}
MOST_MIXED = 3  # epochs whose mix is judged, since the labels of all of them are held at once


def invariants_of(only: Iterable[str] | None) -> list[Invariant]:
    """Give the invariants that an audit applies, of those that `only` names."""
    if not (asked := [invariant for invariant in selected(only) if invariant.id in ("completes", *JUDGES)]):
        names = ", ".join(["completes", *JUDGES])
        raise CannotCheck(f"--only names none of the invariants that an audit applies: {names}")
    return asked


def judged(ranks: Ranks, trace: Trace | None, asked: list[Invariant]) -> Examined:
    """Judge the ranks' trace. There is none where a rank has failed."""
    case = ranks.run.case
    contract = audit_contract(case, trace, ranks.offers.set_epoch, bool(ranks.survey))
    examined = Examined(ranks.offers, contract=contract.as_json(), quotes_rows=False)
    add_answers(examined, "completes", [_of_completes(ranks, trace) if trace else _of_failure(ranks)])
    facts = needs.SubjectFacts(ranks.offers.protocol, case.binding, False)
    for invariant in (invariant for invariant in asked if invariant.id in JUDGES):
        reasons = (need(facts) for need in invariant.needs if need is not needs.real_data)
        answer: LoopAnswer = INCOMPLETE
        if trace:
            reason = next(filter(None, reasons), None)
            answer = Skipped(reason) if reason else _of_judge(ranks, JUDGES[invariant.id], trace, contract)
        add_answers(examined, invariant.id, [answer])
    return examined


def _of_failure(ranks: Ranks) -> Finding:
    assert ranks.failure
    (rank, failure), config = ranks.failure, ranks.run.case.config
    if isinstance(failure, Verdict) and not failure.finding:
        refuses = "it refuses this configuration: " if failure.outcome is Status.REFUSED else ""
        raise CannotCheck(refuses + failure.reason)
    if isinstance(failure, Stall) and failure.trial is None:
        raise CannotCheck(f"before the sampler was built, {failure.message}")
    assert failure.finding
    lines = crash_lines(ranks.sketch(), rank, min(ranks.n_ended[rank], ranks.run.epochs - 1))
    return replace(failure.finding, config=config, ordinary=config, lines=lines)


def _of_completes(ranks: Ranks, trace: Trace) -> LoopAnswer:
    if empty := yields_rows(sum(len(one.rows) for one in trace.passes)):
        return finding_of("completes", empty, ranks.run.case.config, empty_pass_lines(ranks.sketch()))
    return _compared(ranks, trace)


def _compared(ranks: Ranks, trace: Trace) -> Passed:
    rows = plural(sum(len(one.rows) for one in trace.passes), "row")
    return Passed(
        f"{rows} by index, in {plural(ranks.run.epochs, 'epoch')} on {plural(trace.world_size, 'rank')}"
    )


def _of_judge(ranks: Ranks, judge: Judge, trace: Trace, contract: RunContract) -> LoopAnswer:
    case = ranks.run.case
    # Labels and lengths that the sampler does not take are no promise of its own.
    own = replace(
        trace,
        labels=trace.labels if case.has("labels") else None,
        lengths=trace.lengths if case.has("lengths") else None,
    )
    answer = _mix(trace, contract) if judge is mixing else judge(own, contract)
    if not isinstance(answer, Violation):
        return _compared(ranks, trace) if answer is None else answer
    if judge is mixing:  # with `items`, every line is kept
        lines = mix_lines(ranks.sketch(), ranks.run, answer, trace)
        return finding_of(judge.id, answer, case.config, lines, items=Items())
    return finding_of(judge.id, answer, case.config, violation_lines(ranks.sketch(), judge, answer, own))


def _mix(trace: Trace, contract: RunContract) -> RunAnswer:
    if trace.labels is not None:
        name, labels = "labels", np.unique(trace.labels)
        of_rows = np.searchsorted(labels, trace.labels)
    elif trace.sources:
        name, labels = "source", np.arange(len(trace.sources))
        of_rows = np.repeat(labels, trace.sources)
    else:
        return Skipped("it was given no labels; add --set labels=@FILE")
    if len(labels) > MOST_LABELS:
        return Skipped(f"it has more than {MOST_LABELS:,} labels")
    # What is no row of the data has the last code, which is 0.
    codes = np.append(of_rows + 1, 0).astype(np.int16)
    passes = [one for one in trace.passes if one.epoch < MOST_MIXED]
    columns = (codes[np.clip(one.rows, -1, len(of_rows))] for one in passes)
    return judge_mix(passes, columns, name, [repr(label) for label in labels.tolist()], contract)
