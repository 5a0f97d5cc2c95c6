"""The invariants of one pass, judged on counts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...cases.case import Case
from ...cases.space import of_case
from ...runtime.judgements import wrong_draws
from ...runtime.passes import show
from ...search.messages import Finding
from ..probe.probe import Probe
from ..scenarios import validity
from ..scenarios.coverage import allowance, likely_cause, promised_coverage, why_any_coverage
from .counting import Counts, EpochCounts, blocks
from .ranks import judgements
from .scripts import Scripts

# Each length may be a bucket with a remainder of its own. Thousands of them would excuse anything.
MOST_BUCKETS = 64
NOTABLE = 0.01  # a share of the rows, lost or repeated, that deserves a note though it is allowed


class Judged:
    """Findings, notes, and the reason why an invariant was not judged."""

    def __init__(self, counts: Counts, scripts: Scripts) -> None:
        self.run, self.scripts, self.case = counts.run, scripts, _condensed(counts)
        self.probe, self.promises = Probe(scripts.setup, self.case), self.case.binding.promises
        self.skipped, self.notes = dict[str, str](), list[str]()
        clauses = (self._length, self._num_samples, self._coverage, self._equal_steps)
        self.findings = [
            each
            for number, epoch in enumerate(counts.epochs)
            for clause in clauses
            for each in clause(number, epoch)
        ]
        if not any(invariant == "batch-composition" for invariant, *_ in judgements(self.run).values()):
            self.skipped["batch-composition"] = "it has no budget and lengths, and declares no batches="
        if not counts.epochs[0].yielded:
            self.findings.append(scripts.finding("completes", "no rank yields a single row", 0, None, "rows"))

    def _length(self, number: int, epoch: EpochCounts) -> Iterator[Finding]:
        told = [(rank, each) for rank, each in enumerate(epoch.ranks) if each.length is not None]
        if not told:
            self.skipped["length"] = "it has no length"
        for rank, each in [pair for pair in told if pair[1].length != pair[1].items][:1]:
            name = self.probe.offers.protocol.length_name
            message = f"{name} is {each.length:,}, but a pass yields {each.items:,} items"
            yield self.scripts.finding("length", message, number, rank, "length == count_of(steps)")

    def _num_samples(self, number: int, epoch: EpochCounts) -> Iterator[Finding]:
        if not validity.counts_draws(self.case):
            self.skipped["num-samples"] = "num_samples is left at its default"
            return
        limits = validity.limits_of_draws(self.case)
        if wrong_draws([range(each.rows) for each in epoch.ranks], *limits):  # type: ignore[misc]
            message = f"num_samples is {limits[0]:,}, but {epoch.yielded:,} rows are yielded"
            condition = f"not wrong_draws(passes, {', '.join(map(str, limits))})"
            yield self.scripts.finding("num-samples", message, number, None, condition)

    def _coverage(self, number: int, epoch: EpochCounts) -> Iterator[Finding]:
        case, expected, allowed = self.case, self.run.expected, self.scripts.allowed
        if (promise := promised_coverage(case)) == "any":
            reason = not self.promises.coverage and why_any_coverage(case)
            self.skipped["coverage"] = reason or 'its coverage is "any"'
            return
        if case.has("budget") and case.has("lengths"):
            expected = expected & (self.run.lengths <= case.budget)  # the others may be left out
            lengths = self.scripts.written("lengths")
            allowed += f" - {{row for row, size in enumerate({lengths}) if size > {case.budget}}}"
        size, lost, repeated = int(np.count_nonzero(expected)), epoch.lost(expected), epoch.repeated
        # A pass in miniature, with a batch of each size.
        batches: list[Any] = [[0] * each for each in epoch.sizes]
        batches = batches or ([0] if epoch.yielded else [])
        most_lost, most_repeats = allowance(self.probe, case, [batches])
        damages = [f"loses {lost:,} of {size:,} rows"] if lost > most_lost else []
        damages += (
            [f"repeats {repeated:,} of the {epoch.yielded:,} rows that it yields"]
            if repeated > most_repeats
            else []
        )
        if damages:
            message = f'coverage is not "{promise}": it {" and ".join(damages)}'
            message += (
                f" (row {np.argmax(expected > epoch.seen)} is the first lost)" if lost > most_lost else ""
            )
            counted = f"lost, repeated = len({allowed} - set(rows)), len(rows) - len(set(rows))"
            condition = f"lost <= {most_lost} and repeated <= {most_repeats}"
            ranks = [[rank] for rank in range(case.world_size)]
            yield replace(
                self.scripts.finding("coverage", message, number, None, counted, condition),
                cause=likely_cause(case, ranks, lost > most_lost, repeated > most_repeats),
                share=max(lost / max(1, size), repeated / max(1, epoch.yielded)),
            )
        elif not number and promise != "subset" and max(lost, repeated) > NOTABLE * size:
            self.notes.append(
                f"it loses {lost:,} rows and repeats {repeated:,}, which coverage allows as the remainders "
                'of its ranks, batches and buckets; coverage="exact" allows none'
            )

    def _equal_steps(self, number: int, epoch: EpochCounts) -> Iterator[Finding]:
        promise, steps = (
            of_case("equal_steps", self.promises.equal_steps, self.case),
            [r.items for r in epoch.ranks],
        )
        is_exact = not epoch.repeated and not epoch.lost(self.run.expected)
        if promise is not None and not promise:
            self.skipped["equal-steps"] = "it declares equal_steps=False"
        elif len(set(steps)) > 1 and is_exact and not promise:
            self.notes += (
                ["ranks take unequal steps, which is right only for evaluation"] if not number else []
            )
        elif len(set(steps)) > 1:
            message = f"the ranks take {show(steps)} steps, so a collective would wait for ever"
            condition = f"not uneven_steps(passes, {None if promise else self.scripts.allowed})"
            yield self.scripts.finding("equal-steps", message, number, None, condition)


def _condensed(counts: Counts) -> Case:
    """The allowances ask only which values there are, and would make lists of a value for each row."""
    run, case, changes = counts.run, counts.run.case, dict[str, Any]()
    mixes_lengths = any(each.padded > each.tokens for each in counts.epochs[0].ranks)
    for role in ("lengths", "labels", "weights"):
        if case.has(role):
            values, distinct = getattr(case, role), set[Any]()
            for part in blocks(len(values)):
                found = np.unique(np.asarray(values[part]))
                distinct.update((found[:1] if role == "weights" else found).tolist())
            if role == "lengths":
                fitting = sorted(each for each in distinct if each <= (case.budget or each))
                distinct = set(fitting[: MOST_BUCKETS if mixes_lengths else None] or [0])
            changes[case.binding.keys.get(role, role)] = sorted(distinct)
    condensed, rows = case.but(**changes), range(int(np.count_nonzero(run.expected)))
    vars(condensed)["allowed_rows"] = rows
    if case.has("sizes"):
        vars(condensed)["groups"] = list(range(len(case.sizes)))
    return condensed
