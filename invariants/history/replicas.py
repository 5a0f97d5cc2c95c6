"""Find the ranks that are replicas: those whose input meets the same weights, also after an update."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from ..trace import layout
from ..trace.counting import distinct
from ..trace.feeds import FeedTrace, Partition
from ..trace.model import Numbers
from ..trace.recordings import Recording
from .feeds import Fit
from .timeline import MOST_MODELS

FEWEST_AVERAGES = 2
Weighings = dict[int, tuple[tuple[int, ...], int]]


def note_replicas(trace: FeedTrace, fit: Fit) -> None:
    """Note each way in which the ranks can be read as sets of replicas, and how they work together."""
    processes = fit.attempt.processes
    everyone = [[process.placement.rank for process in processes]]
    if len(processes) == 1:
        trace.replicas = [everyone]
        return
    models = {stretch.source.process: stretch.use.model or 0 for stretch in fit.passes[0]}
    found: dict[int, Weighings] = {}
    for process in processes:
        if own := process.weighings.get(models.get(process, 0)) or next(iter(process.weighings.values()), {}):
            found[process.placement.rank] = own
    calls = sorted(set.intersection(*map(set, found.values()))) if found else []
    # Once a rank has joined, the ranks' calls are out of step.
    if any(process.placement.joins for process in processes):
        calls = [call for call in calls if call <= min(len(stretch.steps) for stretch in fit.passes[0])]
    if not calls or any(stretch.rank not in found for stretch in fit.passes[0]):
        return
    n_collectives = max(own[calls[-1]][1] - own[calls[0]][1] for own in found.values())
    trace.communicates, trace.is_in_lockstep = n_collectives > 0, n_collectives >= calls[-1] - calls[0] > 0
    # NCCL counts no message from one rank to another. But a later stage of a pipeline begins with an output.
    if len(set(map(_begins_with_an_output, processes))) > 1:
        trace.communicates = trace.is_in_lockstep = True
    inputs = [process.leaf_inputs.get(model, []) for process, model in models.items()]
    trace.n_parts_inside = max((_n_parts(inputs[0], other) for other in inputs[1:]), default=1)
    first, last = ({rank: own[call][0] for rank, own in found.items()} for call in (calls[0], calls[-1]))
    if not all(last.values()):
        return
    # Experts leave only some weights alike, and replicas that are averaged now and then drift apart.
    readings = [_alike(last), _partly_alike(last), _alike(first)]
    if trace.communicates and len(readings[0]) > 1 and _are_averaged(processes):
        readings = [everyone]
    if not trace.communicates:  # then no rank holds a part of another's model, and they may divide the data
        readings.append(everyone)
    trace.replicas = [reading for at, reading in enumerate(readings) if reading not in readings[:at]]


def _are_averaged(processes: list[Recording]) -> bool:
    """Say whether all ranks' weights drift apart and then become alike again, as in local SGD."""
    first, *others = map(_weights_by_module, processes)
    return all(
        any(_n_averages(first[module], other[module]) >= FEWEST_AVERAGES for module in first.keys() & other)
        for other in others
    )


def _weights_by_module(process: Recording) -> dict[int, Numbers]:
    """Give the signature of the weights at each call, for each module that is called by itself."""
    calls = process.entries[process.entries["kind"] == layout.CALL]
    modules = np.array([site.module for site in process.sites], np.int64)[calls["source"]]
    return {module: calls["value"][modules == module] for module in distinct(modules)[:MOST_MODELS].tolist()}


def _n_averages(one: Numbers, other: Numbers) -> int:
    differ = one[: len(other)] != other[: len(one)]
    are_new = ~np.isin(one[1 : len(differ)], [0, *one[:1]])  # each fold may begin from one start
    return int(np.count_nonzero(differ[:-1] & ~differ[1:] & are_new))


def _begins_with_an_output(process: Recording) -> bool:
    """Say whether the first input that it trains on has gradients of its own."""
    flags = process.entries["flags"][process.entries["kind"] == layout.CALL]
    return bool((flags[flags & layout.WITHOUT_GRAD == 0][:1] & layout.DERIVED).any())


def _n_parts(inputs: list[list[int]], others: list[list[int]]) -> int:
    """Give how many times shorter two ranks' activations are, in rows or tokens, where they first differ."""
    at = next((at for at, pair in enumerate(zip(inputs, others, strict=False)) if pair[0] != pair[1]), 0)
    if not at or len(inputs[at]) != len(inputs[at - 1]):
        return 1
    ratios = sorted(
        before / (after or 1) for before, after in zip(inputs[at - 1][1:], inputs[at][1:], strict=True)
    )
    return int(ratios[-1]) if ratios and set(ratios[:-1]) <= {1} and ratios[-1].is_integer() else 1


def _alike(weights: Mapping[int, Hashable]) -> Partition:
    sets: dict[Hashable, list[int]] = defaultdict(list)
    for rank, own in weights.items():
        sets[own].append(rank)
    return sorted(sets.values())


def _partly_alike(weights: dict[int, tuple[int, ...]]) -> Partition:
    """Give the sets by the leaf that most ranks have alike."""
    n_leaves = min(map(len, weights.values()))
    return min((_alike({rank: own[at] for rank, own in weights.items()}) for at in range(n_leaves)), key=len)
