"""One pass: what its batches and samples hold."""

from copy import deepcopy
from itertools import product
from typing import Any

from ...cases.searches import OBSERVED
from ...runtime.judgements import mixed_batch, over_budget, rejected_batch
from ...runtime.passes import attempt, is_flat
from ...runtime.snapshots import by_index, frozen
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Evidence
from . import needs
from .registry import invariant


@invariant(
    "batch-composition",
    why="a loss that assumes what a batch holds is silently wrong on any other batch",
    fix="Batches are cut across the boundary of a class or bucket. Cut each group into batches by itself.",
    needs=[
        needs.rows,
        needs.when(
            lambda binding: binding.promises.batches or {"budget", "lengths"} <= binding.roles,
            "it has no budget, and declares no batches=",
        ),
        needs.when(
            lambda binding: binding.promises.batches != "one_class" or "labels" in binding.roles,
            'batches="one_class" needs a parameter named labels or classes',
        ),
    ],
    _search=OBSERVED,
    _presumes=["well-formed"],
    _permitted_by="leaving out `batches=`",
)
def batch_composition(probe: Probe) -> None:
    """Every batch is as `batches` promises, and its lengths sum to no more than a budget such as
    `max_tokens`. A lone row may exceed the budget."""
    case, epochs, promise = probe.case, observe(probe), probe.promises.batches
    clauses: list[tuple[Any, ...]] = []
    if callable(promise):
        clauses.append((rejected_batch, probe.promised("batches"), case, case.batch_size))
    elif promise and case.has("labels"):
        clauses.append((mixed_batch, case.labels, case.batch_size))
    if case.has("budget") and case.has("lengths") and not probe.binding.learned.has_packs:
        clauses += (
            [(over_budget, case.lengths, case.budget)]
            if any(not is_flat(e.value) for e in epochs[0].passes)
            else []
        )
    if not clauses:
        probe.skip("it has no batches to judge, or its labels or lengths are left at their default")
    for epoch, (problem, *arguments) in product(epochs, clauses):
        cause = (
            "A row is added before the budget is tested. Test the batch that it would make."
            if problem is over_budget
            else ""
        )
        for steps in epoch.passes:
            probe.expect_no(probe.term(problem, steps, *arguments), epoch.context, Evidence(cause=cause))


@invariant(
    "index-iter-agree",
    why="DataLoader reads by index and other code iterates, so they would train and score on different data",
    fix="Samples live in two stores, such as a list base class and an attribute. Keep one.",
    needs=needs.samples,
    _owns_crashes=True,
)
def index_iter_agree(probe: Probe) -> None:
    """A dataset shows the same samples by iteration and by index, also after `ds[i] = x` where that
    is allowed."""
    dataset, scratch = probe.build(), probe.scratch()

    def expect_agreement(context: str) -> None:
        probe.seed_globals()
        indexed = probe.let("indexed", probe.term(by_index, dataset))
        probe.seed_globals()
        probe.expect_equal(
            dataset.full_pass(), indexed, context + "iteration gives {}, but indexing gives {}"
        )

    twin = scratch.build()
    if "NotImplementedError" in str(scratch.call(attempt, twin.name.attribute("__getitem__"), 0).value):
        probe.skip("it can only be iterated")
    readings = [scratch.let("reading", scratch.term(by_index, twin)).value for _ in range(24)]
    if any(each != readings[0] for each in readings):
        probe.skip("a sample is different each time it is read")
    expect_agreement("")
    if len(readings[0]) > 1 and hasattr(dataset.name.value, "__setitem__"):
        sample = probe.let("sample", probe.term(deepcopy, dataset.name[len(readings[0]) - 1]))
        if probe.call(attempt, dataset.name.attribute("__setitem__"), 0, sample).value is None:
            expect_agreement("after dataset[0] = x, ")
            is_assigned = probe.term(frozen, dataset.name[0]) == probe.term(frozen, sample)
            probe.expect(is_assigned, "after dataset[0] = {}, it is unchanged", sample)
