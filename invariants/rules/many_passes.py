"""Over many passes."""

import math
from collections import Counter
from itertools import groupby
from typing import Any

from ..cases.case import Case
from ..cases.searches import COUNTED, WEIGHED
from ..cases.space import of_case
from ..plain.inputs import series
from ..plain.passes import rows_of
from ..plain.statistics import FALSE_ALARM, favoured_position, unreached, weightless_row, wrong_share
from ..probe.handles import Steps
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.value import Value
from . import needs
from .registry import invariant

MOST_TRIALS = 8000


def row_weights(case: Case) -> dict[int, float]:
    """The chance of each row that has one, up to a factor."""
    rows = case.allowed_rows or []
    if case.has("weights") and "indices" not in case.binding.roles:
        return {row: case.weights[row] for row in rows if case.weights[row] > 0}
    if case.has("labels") and "indices" not in case.binding.roles:
        sizes = Counter(case.labels[row] for row in rows)
        of_class = case.class_weights if case.has("class_weights") else dict.fromkeys(sizes, 1)
        return {
            row: of_class[case.labels[row]] / sizes[case.labels[row]]
            for row in rows
            if of_class[case.labels[row]] > 0
        }
    return dict.fromkeys(rows, 1)


def _trial(probe: Probe) -> Value[Any]:
    """A function from a seed to one epoch of all ranks. Two seeds share nothing."""

    def trial(body: Probe, seed: Value[int]) -> Steps:
        passes = []
        for _ in body.ranks():
            sampler = body.build(seed, seed=seed * 65537)
            sampler.set_epoch(seed)
            passes.append(sampler.full_pass())
        return sum(passes[1:], passes[0])

    return probe.define(trial)


@invariant(
    "reachable",
    why="a row that no seed and no epoch draws is not in the training set",
    fix="An upper bound is one short, or the tail is dropped before the shuffle. Shuffle first, then cut.",
    needs=needs.rows,
    _search=COUNTED,
    _presumes=["well-formed", "coverage"],
)
def reachable(probe: Probe) -> None:
    """A sampler that shuffles can draw every row that has weight."""
    case = probe.case
    if reason := _may_leave_rows_out(case):
        probe.skip(reason)
    weights, trial = row_weights(case), _trial(probe)
    passes = [rows_of(trial(seed).value) for seed in range(1, 5)]
    if not weights or not all(type(row) is int for rows in passes for row in rows):
        probe.skip("its rows are not known")
    if all(rows == passes[0] for rows in passes):
        probe.skip("it does not shuffle")
    # Rows come in stretches that stand or fall together, and a row at an edge is in few chunks.
    stretches = max(1, min(map(len, passes)) // math.lcm(case.chunk_size, case.batch_size))
    chance = min(weights.values()) / sum(weights.values()) / (2 * case.chunk_size)
    n_trials = math.ceil(math.log(len(weights) / FALSE_ALARM) / min(0.1, chance * stretches))
    if n_trials > MOST_TRIALS:
        probe.skip("its rows are too many, or too rarely drawn, to wait for each")
    probe.expect_no(probe.term(unreached, trial, list(weights), n_trials))


def _may_leave_rows_out(case: Case) -> str | None:
    roles = case.binding.roles
    if case.inner == "in order":
        return "it does not shuffle"
    if "lengths" in roles and (case.drop_last or case.binding.promises.coverage):
        return "it may leave rows out for their length"
    if case.has("labels"):
        runs = [len(list(run)) for _, run in groupby(case.labels[row] for row in case.allowed_rows or ())]
        if min(runs, default=0) < max(case.chunk_size, case.batch_size * case.world_size * case.drop_last):
            return "a class is too small to fill a chunk or a step"
    if case.world_size > 1 and case.chunk_size > 1 and roles & {"labels", "masks"}:
        return "a shard may cut off less than a chunk"
    if any(len(part) < case.chunk_size for part in case.ranges or ()):
        return "a range is shorter than a chunk"
    return None


@invariant(
    "distribution",
    why="the model trains on another mix of classes than the one that was asked for",
    fix="Weights are applied twice, rounded or multiplied by class size, "
    "or a hand-made shuffle is off by one.",
    needs=[
        needs.rows,
        needs.when(
            lambda binding: binding.roles & {"weights", "class_weights"} or binding.promises.uniform,
            "it takes no weights, and does not declare uniform=",
        ),
    ],
    _search=WEIGHED,
    _presumes=["well-formed"],
    _permitted_by="leaving out `uniform=`; `assume=` for weights that it is not meant for",
)
def distribution(probe: Probe) -> None:
    """Rows or classes are drawn by the weights given, weight zero never; a shuffle is `uniform` where
    promised."""
    case = probe.case
    by_class = case.has("class_weights") and case.has("labels")
    if "indices" in probe.binding.roles and (by_class or case.has("weights")):
        probe.skip("weights beside indices could belong to either")
    if by_class or case.has("weights"):
        weights = (case.weights,) if case.has("weights") else (case.class_weights, case.labels)
        for epoch in observe(probe):
            for steps in epoch.passes:
                probe.expect_no(probe.term(weightless_row, steps, *weights))
        if case.config.repeated and case.world_size == 1 and not (case.has("weights") and case.has("labels")):
            _expect_shares(probe.aside(), by_class)
    elif case.config.repeated and case.allowed_rows and of_case("uniform", probe.promises.uniform, case):
        probe.expect_no(probe.term(favoured_position, _trial(probe), case.allowed_rows))
    else:
        probe.skip("it has no weights here, and uniform= does not hold")


def _expect_shares(probe: Probe, by_class: bool) -> None:
    case, trial, weights = probe.case, _trial(probe), row_weights(probe.case)
    group_of = case.labels if by_class else range(case.n)
    shares: dict[int, float] = {}
    for row, weight in weights.items():
        shares[group_of[row]] = shares.get(group_of[row], 0) + weight / sum(weights.values())
    passes = [rows_of(trial(seed).value) for seed in range(1, 31)]
    if not all(passes) or not all(type(row) is int for rows in passes for row in rows):
        return
    size = min(map(len, passes))
    # Without replacement only the first draw follows the weights, and chunks blur those of rows.
    if (size > 1 and all(len(set(rows)) == len(rows) for rows in passes)) or (
        case.chunk_size > 1 and not by_class
    ):
        return
    if size == 1 and all(rows == passes[0] for rows in passes):
        return
    shares = {group: round(share, 6) for group, share in shares.items()}
    rounding = 0 if size == 1 else round(1 / size, 6)
    probe.expect_no(
        probe.term(wrong_share, trial, group_of, shares, "class" if by_class else "row", rounding)
    )


@invariant(
    "weights-by-label",
    why="`1 / labels.value_counts()` is ordered by count, so each class gets another's weight",
    fix="`np.asarray` drops the index of a Series. Reindex it by the classes, or refuse it.",
    needs=[needs.rows, needs.role("class_weights"), needs.role("labels"), needs.package("pandas")],
    _presumes=["well-formed", "distribution"],
    _owns_crashes=True,
)
def weights_by_label(probe: Probe) -> None:
    """Class weights given as a labelled Series in another order go to the right classes, or are refused."""
    case = probe.case
    present = sorted({case.labels[row] for row in case.allowed_rows or ()}) if case.has("labels") else []
    if len(present) < 2 or not case.has("class_weights"):
        probe.skip("it needs two classes with weights")
    chosen, n_classes = present[-1], len(case.class_weights)
    weights = [float(label == chosen) for label in range(n_classes)]
    probe = probe.aside(case.but(class_weights=weights))
    names = list(case.classes.categories) if probe.binding.names("classes") else list(range(n_classes))
    in_order = dict(zip(names, weights, strict=True))
    plain = probe.aside().build().full_pass()
    if any(type(row) is not int or case.labels[row] != chosen for row in rows_of(plain.value)):
        probe.skip("it draws classes of weight zero in any form")
    turned = {name: in_order[name] for name in names[1:] + names[:1]}
    sampler = probe.build(guard="may_refuse(Exception)", class_weights=probe.term(series, turned))
    problem = probe.term(weightless_row, sampler.full_pass(), weights, probe.case.labels)
    probe.expect_no(problem, f"with class_weights=Series({turned}), ")
