"""Handing the passes of an audit to the judges, and giving each violation its script."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...contract.runs import RunContract
from ...judges import batches, counts, coverage, draws, epochs
from ...judges.loops import yields_rows
from ...judges.mixing import MOST_LABELS, mixing
from ...judges.verdicts import Passed, RunAnswer, Skipped, Violation
from ...judges.wording import plural
from ...scripts.spelling import Items
from ...trace.model import Trace
from ..findings import LoopAnswer, finding_of
from ..mixes import judge_mix
from .recording import Ranks
from .scripts import empty_pass_lines, mix_lines, violation_lines

JUDGES = (
    *(batches.well_formed, counts.length, counts.num_samples, coverage.coverage, counts.equal_steps),
    *(batches.batch_composition, epochs.epochs, draws.independent_draws, mixing),
)
MOST_MIXED = 3  # epochs whose mix is judged, since the labels of all of them are held at once


def answers_of(
    ranks: Ranks, trace: Trace, contract: RunContract, asked: set[str]
) -> Iterator[tuple[str, LoopAnswer]]:
    """Give the answer of each invariant that was asked for, with its id."""
    run, case = ranks.run, ranks.run.case
    # Labels and lengths that the sampler does not take are no promise of its own.
    own = replace(
        trace,
        labels=trace.labels if case.has("labels") else None,
        lengths=trace.lengths if case.has("lengths") else None,
    )
    n_rows = sum(len(one.rows) for one in trace.passes)
    compared = Passed(
        f"{plural(n_rows, 'row')} by index, in {plural(run.epochs, 'epoch')} "
        f"on {plural(trace.world_size, 'rank')}"
    )
    if empty := yields_rows(n_rows):
        yield "completes", finding_of("completes", empty, case.config, empty_pass_lines(run, ranks.setup()))
    else:
        yield "completes", compared
    for judge in (judge for judge in JUDGES if judge.id in asked):
        answer = _mix(trace, contract) if judge is mixing else judge(own, contract)
        if not isinstance(answer, Violation):
            yield judge.id, compared if answer is None else answer
        elif judge is mixing:
            lines = mix_lines(run, ranks.setup(), answer, trace)
            yield (
                judge.id,
                finding_of(judge.id, answer, case.config, lines, items=Items()),
            )  # every line is needed
        else:
            lines = violation_lines(run, ranks.setup(), judge, answer, own)
            yield judge.id, finding_of(judge.id, answer, case.config, lines)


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
