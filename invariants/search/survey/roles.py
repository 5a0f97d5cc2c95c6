"""Correcting a role whose name misleads, by what the subject does with it."""

from collections import Counter
from typing import Any

from ...roles.role import AS_INPUT
from ...runtime.passes import batches_of, is_flat, rows_of
from .surveyor import Surveyor, TrialRun


def with_true_roles(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Correct `lengths` and `sizes` that mean each other, and `num_samples` that counts a class."""
    binding = surveyor.binding
    passes = [(trial.case, steps) for trial in seen[:4] if (steps := _numbers(surveyor, trial))]

    def renamed(key: str, role: str | None, why: str) -> Surveyor:
        names = [
            parameter.name
            for parameter in binding.own_parameters(key)
            if parameter.form is AS_INPUT or role is None
        ]
        return (
            surveyor.learning(f"{names[0]} is {why}", renamed=dict.fromkeys(names, role))
            if names
            else surveyor
        )

    if not passes or binding.size_keys:
        return surveyor
    if "lengths" in binding.roles and all(
        2 * case.n < max(rows_of(steps)) < sum(case.lengths) for case, steps in passes
    ):
        return renamed("lengths", "sizes", "read as the sizes of sources, since the rows run up to their sum")
    if "sizes" in binding.roles and all(
        set(rows_of(steps)) <= set(range(len(case.sizes))) for case, steps in passes
    ):
        is_whole = any(len(set(rows_of(steps))) == len(case.sizes) for case, steps in passes)
        return renamed("sizes", "lengths", "read as a length for each row") if is_whole else surveyor
    if {"labels", "num_samples"} <= binding.roles - binding.fixed:
        counted = [(case, steps) for case, steps in passes if case.has("num_samples")]
        if counted and all(_counts_each_class(case, steps) for case, steps in counted):
            return renamed("num_samples", None, "the rows of each class, and not the draws of an epoch")
    return surveyor


def _numbers(surveyor: Surveyor, trial: TrialRun) -> list[Any] | None:
    if not surveyor.binding.roles & {"lengths", "sizes", "labels"} or trial.offers.protocol.no_rows:
        return None
    steps = surveyor.steps(trial.case, trial.recipe) or []
    return steps if set(map(type, rows_of(steps))) == {int} else None


def _counts_each_class(case: Any, steps: list[Any]) -> bool:
    batches = [steps] if is_flat(steps) else batches_of(steps)
    counts = {
        count for batch in batches for count in Counter(case.labels[row % case.n] for row in batch).values()
    }
    return counts == {case.num_samples} and len(rows_of(steps)) > case.num_samples
