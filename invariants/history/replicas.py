"""Which ranks are replicas: those whose input meets the same weights, also after an update."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from ..trace.feeds import Partition
from .feeds import Fit

Weighings = dict[int, tuple[tuple[int, ...], int]]


def replicas_of(fit: Fit) -> tuple[list[Partition], bool]:
    """Gives each way in which the ranks can be read as sets of replicas, and whether they communicate."""
    processes = fit.attempt.processes
    everyone = [[process.placement.rank for process in processes]]
    if len(processes) == 1:
        return [everyone], False
    models = {stretch.source.process: stretch.use.model for stretch in fit.passes[0]}
    found: dict[int, Weighings] = {}
    for process in processes:
        own = process.weighings.get(models.get(process) or 0) or next(iter(process.weighings.values()), {})
        if own:
            found[process.placement.rank] = own
    calls = sorted(set.intersection(*map(set, found.values()))) if found else []
    if not calls or any(stretch.rank not in found for stretch in fit.passes[0]):
        return [], False
    communicates = any(own[calls[-1]][1] > own[calls[0]][1] for own in found.values())
    first, last = ({rank: own[call][0] for rank, own in found.items()} for call in (calls[0], calls[-1]))
    if not all(last.values()):
        return [], communicates
    # Experts leave only some weights alike, and replicas that are averaged now and then drift apart.
    readings = [_alike(last), _partly_alike(last), _alike(first)]
    if not communicates:  # then no rank holds a part of another's model, and they may divide the data
        readings.append(everyone)
    return [reading for at, reading in enumerate(readings) if reading not in readings[:at]], communicates


def _alike(weights: Mapping[int, Hashable]) -> Partition:
    sets: dict[Hashable, list[int]] = defaultdict(list)
    for rank, own in weights.items():
        sets[own].append(rank)
    return sorted(sets.values())


def _partly_alike(weights: dict[int, tuple[int, ...]]) -> Partition:
    """Gives the sets by the leaf that most ranks have alike."""
    n_leaves = min(map(len, weights.values()))
    return min((_alike({rank: own[at] for rank, own in weights.items()}) for at in range(n_leaves)), key=len)
