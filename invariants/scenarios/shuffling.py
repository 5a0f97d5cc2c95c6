"""Decide that a sampler is meant to shuffle, before holding it to that."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from ..probe.function import Function
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.record import Crash
from ..probe.value import Value
from ..recorder.randomness import Window
from ..roles import SORTED_BY
from ..roles.data import AS_ROWS
from ..runtime.orders import has_orders, looks_shuffled
from ..runtime.passes import count_of, rows_of
from ..runtime.refusals import Refused
from ..trace import layout

ROWS_OF_SEVERAL_BLOCKS = 5000  # At so many rows, even blocks of a default size are several.
ROWS_BEYOND_CHANCE = 32  # From so many rows on, equal orders are no coincidence.
FEWEST_TO_SHUFFLE = 6  # rows, which have 720 orders
FEWEST_STEPS = 8  # that a pass needs for its order to tell: they have 40,320 orders
FEW_WEIGHTS = 4  # distinct ones; sorting by more of them could give an order that looks random


def has_room(probe: Probe) -> bool:
    case = probe.case
    size = case.num_samples if case.allowed_rows is None else len(case.allowed_rows)
    return size is None or size >= ROWS_BEYOND_CHANCE


def has_many_orders(probe: Probe) -> bool:
    """Say whether twelve seeds can give as many orders. A call's few rows may be all that there is."""
    is_all_there_is = probe.binding.learned.n_rows and probe.case.n_allowed >= FEWEST_TO_SHUFFLE
    return has_room(probe) or bool(is_all_there_is)


def is_surely_shuffled(probe: Probe, steps: list[object]) -> bool:
    """Say whether the order looks random, and the inputs cannot have made it so."""
    binding, case = probe.binding, probe.case
    inputs = [values for values in (case.labels, case.bucketed_by, case.indices) if values is not None]
    tidy = all(a <= b for values in inputs for a, b in pairwise(values))
    tidy &= len(set(case.weights or ())) <= FEW_WEIGHTS
    chosen = any(parameter.source in ("params", "call", "guessed") for parameter in binding.influential)
    by_factory = not all(isinstance(level.subject.factory, type) for level in binding.levels)
    # A factory, or a value under `params`, may bring scattered inputs of its own.
    is_meant_to = "seed" in binding.roles or not (chosen or by_factory)
    meant = case.shuffle if "shuffle" in binding.roles else is_meant_to
    if not (meant and tidy and case.inner != "shuffled" and looks_shuffled(steps)):
        return False
    # A call's own data may scatter the rows. Then one order is meant, where a switch turns the shuffle on.
    is_scattered = binding.learned.n_rows and not has_orders(passes_by_seed(probe.scratch()), 2, 3)
    is_turned = any(switch.is_flipped(case.value_of(switch)) for switch in binding.influential)
    return not (is_scattered and (is_turned or not _draws(probe.scratch())) and shuffles_nearby(probe))


def _draws(probe: Probe) -> bool:
    with Window([np.random.mtrand._rand]) as window:
        probe.build().full_pass()
    return bool(window.flags & layout.DREW)


def passes_by_seed(probe: Probe, is_second: bool = False) -> Function:
    """Record a function from a number to the first pass, or the second, with that seed and epoch."""

    def a_pass(body: Probe, seed: Value[int]) -> Steps:
        sampler = body.build(seed, seed=seed)
        if is_second:
            sampler.full_pass()
        sampler.set_epoch(seed)
        return sampler.full_pass()

    return probe.define(a_pass)


def shuffles_nearby(probe: Probe) -> bool:
    """Say whether seeds give other orders in a like case: with another switch turned, or many more rows."""
    case, binding = probe.case, probe.binding
    near = [
        case.but(**{key: value})
        for key, values in binding.fixed_options.items()
        if isinstance(values, list) and key not in binding.roles
        for value in values[:4]
        if isinstance(value, int | str)
    ]
    for other in near + (
        [case.scaled(ROWS_OF_SEVERAL_BLOCKS, 4)] if binding.influential and not binding.size_keys else []
    ):
        with suppress(Refused, Crash):
            if has_orders(passes_by_seed(probe.scratch(other)), 2, 6):
                return True
    return False


def orders_of(probe: Probe, a_pass: Function, n_seeds: int) -> Value[set[str]]:
    """Write the script's line that collects the orders of the seeds from 1 on."""
    return probe.show("orders", f"{{repr({a_pass}(seed)) for seed in range(1, {n_seeds + 1})}}")


def moves_blocks(passes: list[list[object]]) -> bool:
    """Say whether two orders keep most rows beside the same neighbours, so that there may be few orders."""
    first, *others = (set(pairwise(rows_of(steps))) for steps in passes)
    return any(pairs != first and len(pairs & first) > len(first) / 2 for pairs in others)


def is_told_to_shuffle(probe: Probe, steps: list[object]) -> bool:
    """Say whether it has `shuffle=True`, and nothing that could leave just one block to shuffle."""
    binding = probe.binding
    free = not binding.influential and not binding.roles & {"labels", *SORTED_BY}
    free &= not any(level.promises.params for level in binding.levels)
    is_told = "shuffle" in binding.roles and probe.case.shuffle
    return bool(is_told and free and count_of(steps) >= FEWEST_STEPS)


def is_made_from_its_seed(probe: Probe) -> bool:
    """Say whether a dataset takes only a size and a seed, and so has no other use for it."""
    binding = probe.binding
    keys = {one.key for one in binding.parameters if one.role or one in binding.influential}
    return probe.case.has("seed") and keys <= {"n", "num_samples", "seed"} and not binding.takes(AS_ROWS)
