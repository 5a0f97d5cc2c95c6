"""Learning what a subject is trying to do, before it is held to that."""

import re
from collections import Counter
from typing import Any

from ...plain.passes import batches_of, is_flat, rows_of
from ...probe.probe import Probe
from ...roles.role import AS_INPUT
from .glances import Glance, Glancer, endless_from

_ENDLESS = re.compile(r"(?i)infinite|endless|forever|indefinite")


def with_true_roles(glancer: Glancer, seen: list[Glance]) -> Glancer:
    """`lengths` and `sizes` may each mean the other, and `num_samples` may be the rows of a class."""
    binding = glancer.binding
    passes = [(each.case, steps) for each in seen[:4] if (steps := _numbers(glancer, each))]

    def renamed(key: str, role: str | None, why: str) -> Glancer:
        names = [each.name for each in binding.own(key) if each.form is AS_INPUT or role is None]
        return (
            glancer.learning(f"{names[0]} is {why}", renamed=dict.fromkeys(names, role)) if names else glancer
        )

    if not passes or binding.fixing_the_size:
        return glancer
    if "lengths" in binding.roles and all(
        2 * case.n < max(rows_of(steps)) < sum(case.lengths) for case, steps in passes
    ):
        return renamed("lengths", "sizes", "read as the sizes of sources, since the rows run up to their sum")
    if "sizes" in binding.roles and all(
        set(rows_of(steps)) <= set(range(len(case.sizes))) for case, steps in passes
    ):
        is_whole = any(len(set(rows_of(steps))) == len(case.sizes) for case, steps in passes)
        return renamed("sizes", "lengths", "read as a length for each row") if is_whole else glancer
    if {"labels", "num_samples"} <= binding.roles - binding.fixed:
        counted = [(case, steps) for case, steps in passes if case.has("num_samples")]
        if counted and all(_counts_each_class(case, steps) for case, steps in counted):
            return renamed("num_samples", None, "the rows of each class, and not the draws of an epoch")
    return glancer


def _numbers(glancer: Glancer, glance: Glance) -> list[Any] | None:
    if not glancer.binding.roles & {"lengths", "sizes", "labels"} or glance.offers.protocol.no_rows:
        return None
    steps = glancer.steps(glance.case, glance.recipe) or []
    return steps if set(map(type, rows_of(steps))) == {int} else None


def _counts_each_class(case: Any, steps: list[Any]) -> bool:
    batches = [steps] if is_flat(steps) else batches_of(steps)
    counts = {
        count for each in batches for count in Counter(case.labels[row % case.n] for row in each).values()
    }
    return counts == {case.num_samples} and len(rows_of(steps)) > case.num_samples


def with_end(glancer: Glancer, seen: list[Glance]) -> Glancer:
    """Elsewhere a pass that never ends is more likely a fault."""
    built, protocol = seen[0].built, seen[0].offers.protocol
    says_so = _ENDLESS.search(f"{type(built).__name__} {type(built).__doc__}")
    if glancer.binding.promises.length or not (says_so or (protocol.reads_data and not seen[0].has_length)):
        return glancer
    if all(len(glancer.steps(each.case, each.recipe) or ()) == endless_from(each.case) for each in seen[:3]):
        return glancer.learning('no pass of it ends, so it is taken as length="endless"', is_endless=True)
    return glancer


def with_position(glancer: Glancer, seen: list[Glance]) -> Glancer:
    """Only a parameter such as `consumed_samples` says that going on from a pass that was left is meant."""
    names = [each.name for each in glancer.binding.unexplained if "consumed" in each.name.lower()]
    glance, found = max(seen, key=lambda each: len(each.items)), list[bool]()

    def left_and_taken_up(probe: Probe) -> None:
        whole, sampler = probe.build().open().take(4).value, probe.build()
        begun = sampler.open().take(2).value
        found.append(len(whole) == 4 and begun + sampler.open().take(2).value == whole)

    if names:
        glancer.verdict(left_and_taken_up, glance.case, glance.recipe)
    if not any(found):
        return glancer
    return glancer.learning(f"it counts {names[0]}, so a pass goes on where the last was left", goes_on=True)
