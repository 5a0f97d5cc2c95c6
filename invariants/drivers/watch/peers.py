"""Which ranks are meant to get different rows. Those that hold parts of one model are not."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from .feeds import Fit
from .recordings import RecordedPass
from .rows import Rows

START = 16  # rows


def data_parallel(fit: Fit, rows: Rows) -> tuple[Fit, list[str]]:
    """With one rank of each set of peers, and notes that say so."""
    alike: dict[bytes, list[RecordedPass]] = defaultdict(list)
    for each in fit.epochs[0]:
        alike[rows.by_pass[each][:START].tobytes()].append(each)
    left_out: set[int] = set()
    reason = ""
    for passes in alike.values():
        if passes[1:] and (why := _why_peers(passes)):
            left_out, reason = left_out | {each.rank for each in passes[1:]}, why
    if not left_out and fit.epochs[0][1:] and _train_apart(fit.epochs[0]):
        left_out, reason = {each.rank for each in fit.epochs[0][1:]}, "each trains a model of its own"
    if not left_out:
        return fit, []
    epochs = [kept for ranks in fit.epochs if (kept := [each for each in ranks if each.rank not in left_out])]
    return replace(fit, epochs=epochs), [f"some ranks get the same rows, which is no fault: {reason}"]


def _why_peers(passes: list[RecordedPass]) -> str:
    place, ranks = passes[0].process.placement, sorted(each.rank for each in passes)
    if len({tuple(np.flatnonzero(each.credits)[:1].tolist()) for each in passes}) > 1:
        return "they take turns to train on them"
    if all(_uses_a_part(each, len(passes)) for each in passes):
        return "each trains on a part of every batch"
    if isinstance(place.replicas, list):
        return (
            "" if len(set(place.replicas) & set(ranks)) > 1 else "they average no gradients with each other"
        )
    if ranks in place.groups:
        return "they have a process group of their own, as tensor- or sequence-parallel peers do"
    if place.averages_gradients:
        return ""
    weights = {each.weights[-1] for each in passes if len(each.weights) == len(passes[0].weights)}
    if None in weights:
        return "nothing shows that they average gradients"
    return (
        "their weights differ, as those of tensor- or pipeline-parallel peers do" if len(weights) > 1 else ""
    )


def _uses_a_part(one: RecordedPass, n_ranks: int) -> bool:
    """With several backward passes for a batch, the parts are a rank's own micro-batches."""
    size, sizes = int(one.steps["size"][:1].sum()), set(one.process.placement.leading_sizes)
    parts = {size // n_ranks, -(-size // n_ranks)}
    return size not in sizes and bool(parts & sizes) and one.credits[:1].sum() == 1


def _train_apart(ranks: list[RecordedPass]) -> bool:
    """As the members of an ensemble do. Only ranks that each go through all the data are taken for such."""
    facts, place = ranks[0].facts, ranks[0].process.placement
    if (
        place.averages_gradients
        or facts.shards
        or facts.is_stream
        or any(each.facts != facts for each in ranks)
    ):
        return False
    weights = {each.weights[-1] for each in ranks}
    return not facts.may_choose_rows and (None in weights or len(weights) > 1)
