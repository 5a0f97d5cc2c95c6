"""Compare the samples that a dataset gives by index with those that it gives by iteration."""

from copy import deepcopy

from ..probe.probe import Probe
from ..runtime.passes import attempt
from ..runtime.snapshots import by_index, frozen
from . import needs
from .registry import invariant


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
        message = context + "iteration gives {}, but indexing gives {}"
        probe.expect_equal(dataset.full_pass(), indexed, message)

    twin = scratch.build()
    if "NotImplementedError" in str(scratch.call(attempt, twin.name.attribute("__getitem__"), 0).value):
        probe.skip("it can only be iterated")
    readings = [scratch.let("reading", scratch.term(by_index, twin)).value for _ in range(24)]
    if any(reading != readings[0] for reading in readings):
        probe.skip("a sample is different each time it is read")
    expect_agreement("")
    if len(readings[0]) > 1 and hasattr(dataset.name.value, "__setitem__"):
        sample = probe.let("sample", probe.term(deepcopy, dataset.name[len(readings[0]) - 1]))
        if probe.call(attempt, dataset.name.attribute("__setitem__"), 0, sample).value is None:
            expect_agreement("after dataset[0] = x, ")
            is_assigned = probe.term(frozen, dataset.name[0]) == probe.term(frozen, sample)
            probe.expect(is_assigned, "after dataset[0] = {}, it is unchanged", sample)
