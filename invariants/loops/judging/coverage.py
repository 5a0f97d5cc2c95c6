"""Judge which rows a real pipeline's epochs hold."""

from dataclasses import replace

from ...contract import loops as contracts
from ...contract.runs import RunContract, loosened
from ...judges import loops
from ...judges.coverage import allowance
from ...judges.runs.coverage import coverage as recorded_coverage
from ...judges.verdicts import Passed, Skipped, Violation
from ...judges.wording import plural
from ...trace.feeds import FeedTrace
from ...trace.model import Trace
from ..findings import Answers, LoopAnswer
from ..pipeline import Layout
from ..rows.baseline import joined
from ..rows.identity import with_all_content
from ..rows.reads import INDEX
from ..schedule import LoopRun, Schedule
from .passes import finding, runs_of, script_of, whole_epochs
from .scripts import checking_again


def coverage(schedule: Schedule) -> Answers:
    if (base := schedule.base).first.whole.ending == "cut":
        may_end = schedule.pipeline.binding.promises.length != "endless"
        yield Skipped(schedule.identity.unjudged + "; --max-items sets the limit" * may_end, is_blind=may_end)
        return
    yield from _coverage_of_dataset(schedule)
    for run in (run for run in schedule.spread if run.layout.world_size > 1):
        yield from (_coverage_as_recorded(schedule, run, trace) for trace in schedule.feeds_to_judge(run))
    yield from _coverage_behind_a_filter(schedule)
    for run, identity, trace, contract in whole_epochs(schedule, runs_of(schedule)):
        answer = loops.coverage(trace, contract, identity.may_be_drawn)
        schedule.note_contract(contract, answer)
        if isinstance(answer, Violation):
            most = _limits_for_a_script(trace, contract, answer)
            script, epoch = script_of(schedule, run, identity), trace.passes[0].epoch
            is_a_tail = not loops.coverage(trace, contracts.with_dropped_tails(contract))
            intended = 'coverage="dropped"' if is_a_tail else 'coverage="any"'
            lines = script.coverage(schedule.alone, epoch, most, answer.message)
            yield finding(schedule, "coverage", run.layout, answer, lines, intended=intended)
        elif answer is None:
            passes = "two epochs" if run is base else f"{_layout_text(run.layout)} and one rank alone"
            yield Passed(f"{passes} have the same {identity.evidence}")
        else:
            yield answer


def _limits_for_a_script(trace: Trace, contract: RunContract, violation: Violation) -> tuple[int, int]:
    """Give the rows that may be lost and repeated. The mended loader may have tails that this one hid."""
    lost, repeated = violation.limits["lost"], violation.limits["repeated"]
    if trace.tokens is not None or trace.expected is None:
        return lost, repeated
    tail = allowance(trace, trace.passes, loosened(contract), len(trace.expected))[0]
    is_beyond = violation.share * len(trace.expected) > 2 * tail
    return (max(lost, tail), max(repeated, tail)) if is_beyond else (lost, repeated)


def _coverage_of_dataset(schedule: Schedule) -> Answers:
    """Judge the baseline itself against the dataset that its indices are of, as `watch` would."""
    run, promises = schedule.base, schedule.pipeline.binding.promises
    has_indices = run.first.whole.extent and not schedule.baseline.ignores_index
    if not (trace := run.as_read) or trace.facts.is_stream or not has_indices:
        return
    contract = contracts.recorded_contract(trace, promises)
    answer = recorded_coverage(trace, contract)
    schedule.note_contract(contract, answer)
    if not isinstance(answer, Violation):
        yield answer
        return
    by_index = script_of(schedule, run, replace(schedule.index_identity, columns=(INDEX,)))
    intended = answer.promise.replace(" = ", "=")
    if answer.clause == "substituted":
        script, intended = script_of(schedule, run, with_all_content(schedule.identity)), 'coverage="any"'
        lines = script.copies(int(answer.share * run.first.n_rows), answer.message)
    elif answer.clause == "weights":
        lines = by_index.asserting(
            f"max(map(max, {by_index.call(1)})) >= {trace.facts.n_weights}", answer.message
        )
    elif answer.clause in ("promise", "tail"):
        n_due = trace.facts.listed or trace.facts.size or 0
        most = allowance(trace, answer.passes, contract, n_due)
        lines = by_index.reach(answer.passes[0].epoch, n_due, most, answer.message)
    else:  # its indices are sound, and only the recorder sees what became of them
        lines = checking_again(schedule.pipeline, "coverage", answer.message)
    yield finding(schedule, "coverage", run.layout, answer, lines, intended=intended)


def _coverage_as_recorded(schedule: Schedule, run: LoopRun, trace: FeedTrace) -> LoopAnswer:
    """Judge ranks as `watch` would, since the recorder knows rows that their batches do not tell apart."""
    trace = replace(trace, replicas=[[list(range(run.layout.world_size))]])
    contract = contracts.recorded_contract(trace, schedule.pipeline.binding.promises)
    answer = (
        recorded_coverage(trace, contract) if run.as_read else loops.coverage_of_inner_loader(trace, contract)
    )
    if not isinstance(answer, Violation):
        return answer
    lines = checking_again(schedule.pipeline, "coverage", answer.message)
    return finding(schedule, "coverage", run.layout, answer, lines, intended='coverage="any"')


def _coverage_behind_a_filter(schedule: Schedule) -> Answers:
    base = schedule.baseline
    if (
        not schedule.whole_identity.unjudged
        or schedule.pipeline.binding.promises.coverage
        or INDEX in base.numbers
    ):
        return
    for at in [at for at in base.numbers if base.recurs(at) and base.is_telling(at)][:1]:
        for run in schedule.spread:
            together, readers = joined(run.epochs[0], [at]), _layout_text(run.layout)
            alone = [base.first.column(at), base.second.column(at)]
            question = loops.shares_of_a_filter(alone[0], together, readers)
            n_ranks = run.layout.world_size
            n_in_tails = base.batch_size * n_ranks * max(1, run.layout.num_workers) * base.may_drop
            if question := question or loops.losses_of_readers(
                alone, len(together), n_in_tails, n_ranks, readers
            ):
                yield question


def _layout_text(layout: Layout) -> str:
    return f"{plural(layout.world_size, 'rank')} with {plural(layout.num_workers, 'worker')}"
