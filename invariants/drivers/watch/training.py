"""Handing a training feed to `epochs`, `equal-steps` and `independent-draws`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from ...contract.terms import Contract
from ...judges.counts import equal_steps
from ...judges.draws import cloned_randomness
from ...judges.epochs import epochs
from ...judges.verdicts import Answer, Skipped, Violation
from ...judges.wording import rows_text
from ...trace.generators import GLOBAL
from ...trace.model import Numbers, Pass, Trace
from . import causes, terms
from .feeds import Fit
from .recordings import RecordedPass
from .rows import Rows, n_repeats

FEWEST_RESTARTS = 3


def judge_epochs(fit: Fit, rows: Rows) -> Answer:
    fit = _after_a_trial(fit, rows)
    trace = rows.of_epochs(fit.epochs)
    contract = Contract(order=terms.order_of(fit, trace))
    firsts = [ranks[0] for ranks in trace.epochs()]
    if _restarts(fit, firsts):
        whole = rows.trace([replace(each, ending="finished") for each in firsts])
        answer = epochs(whole, Contract(order=terms.observed("shuffled", "each pass is left early")))
        if isinstance(answer, Violation):
            of = f" of {fit.facts.size:,}" if fit.facts.size else ""
            message = (
                f"{len(firsts):,} passes stop early, at the same first rows: "
                + answer.message.partition(": ")[2]
            )
            damage = f"a rank trains on only {len(firsts[0].rows):,}{of} rows"
            return replace(answer, message=message, damage=damage, share=1, cause=causes.RESTARTED)
    if _is_replayed(fit):
        answer = epochs(rows.of_epochs([fit.epochs[0], fit.epochs[0]]), contract)
        if isinstance(answer, Violation):
            return replace(answer, damage="every epoch has one order", share=1, cause=causes.CYCLED)
    # A loop may go over each epoch twice, as to train two models in turn.
    runs = [len(list(each)) for _, each in groupby(firsts, key=_start)]
    if runs[1:] and runs[0] > 1 and set(runs[:-1]) == {runs[0]} and runs[-1] > 1:
        trace = rows.of_epochs(fit.epochs[:: runs[0]])
    answer = epochs(trace, contract)
    if isinstance(answer, Violation):
        message = f"{answer.message.partition(': ')[0]}: {rows_text(trace, answer.passes[0].rows)}"
        return replace(answer, message=message, share=1, cause=causes.one_order(fit.passes))
    return answer


def _after_a_trial(fit: Fit, rows: Rows) -> Fit:
    """A search for a learning rate breaks off within a pass, and training then begins that epoch again."""
    left = [at for at, ranks in enumerate(fit.epochs[:-1]) if ranks[0].ending == "left"]
    if len(left) != 1 or fit.epochs[left[0] + 1][0].ending != "finished":
        return fit
    trial, first = (rows.as_pass(ranks[0]) for ranks in fit.epochs[left[0] : left[0] + 2])
    is_begun_again = trial.first_difference(first) is None
    return (
        replace(fit, epochs=fit.epochs[left[0] + 1 :])
        if is_begun_again and fit.epochs[left[0] + 2 :]
        else fit
    )


def _start(one: Pass) -> bytes:
    return one.rows[:32].tobytes()


def _restarts(fit: Fit, firsts: list[Pass]) -> bool:
    left = [each for each in firsts if each.ending == "left"]
    if len(left) < FEWEST_RESTARTS or len(left) < len(firsts):
        return False
    # A stream that is left at its last batch has been read whole.
    n_rows = sum(len(each.contents) for each in fit.epochs[0])
    if (
        fit.facts.is_stream
        and not fit.facts.shuffles
        and firsts[0].steps > 2
        and n_rows >= 0.9 * (fit.facts.held or 2**62)
    ):
        return False
    most = Counter(map(_start, left)).most_common(1)[0][1]
    is_telling = len(np.unique(left[0].rows[:32])) > 1 or len(left) >= 8
    return is_telling and most >= max(FEWEST_RESTARTS, 0.9 * len(left))


def _is_replayed(fit: Fit) -> bool:
    """Training went on for long after its only pass, with no batch from anywhere."""
    only = fit.epochs[0][0]
    if fit.epochs[1:] or not only.cycled or not only.end:
        return False
    during = only.end["backwards"] - only.backwards
    return bool(only.process.backwards - only.end["backwards"] > max(2, during / 2))


def judge_equal_steps(fit: Fit, rows: Rows, is_training: bool) -> Answer:
    if fit.job[0].placement.world_size > 1 and len(fit.epochs[0]) == 1:
        return Skipped("only one rank reads it")
    contract = Contract(equal_steps=terms.equal_steps_of(fit, is_training))
    answer = equal_steps(rows.of_epochs(fit.epochs), contract)
    if isinstance(answer, Violation):
        return replace(answer, damage="the run hangs or fails", share=1, cause=causes.UNEQUAL)
    return answer


def judge_draws(fit: Fit, rows: Rows, notes: list[str]) -> Iterator[Answer]:
    """An answer for each generator that was drawn from while batches were made."""
    found = {
        name: may_order
        for each in fit.passes
        for draws in each.draws.values()
        for name, (_, may_order) in draws.items()
    }
    facts = fit.facts
    yield Skipped("no random numbers are drawn while its batches are made")
    for name, may_order in sorted(found.items()):
        if facts.is_stream and may_order and not _is_noisy(fit):
            yield Skipped("its random numbers may be of the stream's order, on which ranks must agree")
            continue
        passes = [
            rows.as_pass(each, epoch=at, n_workers=facts.workers, draws=_draws(each, name))
            for at, ranks in enumerate(fit.epochs)
            for each in ranks
        ]
        answer = cloned_randomness(Trace(passes))
        if not isinstance(answer, Violation):
            yield answer
            continue
        across = answer.limits["across"]
        if name in GLOBAL and across == ["ranks"] and not facts.workers and facts.framework != "torch":
            # The model draws from it too, and the framework gives all ranks one seed by default.
            notes.append(
                f"all ranks draw the same numbers from {name} for their rows, since they have one seed"
            )
            yield None
        else:
            message = f"{answer.message}, from {name}"
            yield replace(answer, message=message, cause=causes.cloned(name, across, facts))


def _draws(one: RecordedPass, generator: str) -> Numbers:
    draws = np.zeros(len(one.steps), np.int64)
    for step, found in one.draws.items():
        if generator in found and step < len(draws):
            draws[step] = found[generator][0]
    return draws


def _is_noisy(fit: Fit) -> bool:
    """Whether a stream's randomness changes its rows: none recurs, though the data is the same."""
    if len(fit.epochs) < 2 or not fit.facts.held or not all(p.ending == "finished" for p in fit.epochs[0]):
        return False
    first, second = (np.unique(np.concatenate([p.contents for p in ranks])) for ranks in fit.epochs[:2])
    is_row_by_row = abs(len(first) - fit.facts.held) <= 0.1 * fit.facts.held
    return is_row_by_row and n_repeats(np.concatenate([first, second])) < 0.1 * len(second)
