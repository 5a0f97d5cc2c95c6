"""Make sure that a subject which passes has run at an ordinary size, and on several ranks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from random import Random

from ...cases import sized
from ...cases.space import Recipe, Space
from ...probe.collectives import NEEDS_REAL_RANKS
from ...scenarios.registry import INVARIANTS
from ..messages import SEVERAL_RANKS, Usability, is_avoided
from .runner import Status, Verdict
from .trials import Trials

DIVISIBLE_SIZES = (1024, 1680, 3840)  # for a sampler that refuses a remainder


def try_out(reports_crashes: bool, trials: Trials) -> None:
    """Run a fixed list of cases with no time limit, and report if none of an ordinary size runs through."""
    space, problems = trials.space, list[str]()
    roomy = map(space.without_workers, sized.roomy(space, Random(0), 40))
    if space.sized and not space.binding.size_keys:
        verdicts = _unless_one_runs(trials, _ordinary(space), least_ranks=1)
        what = "of an ordinary size (about 1,000 rows, in batches of 8 to 32)"
        problems.append(_problem(verdicts, what, "which sizes it is for with assume=", reports_crashes))
    verdicts = []
    if "world_size" in space.binding.roles and SEVERAL_RANKS not in trials.avoided:
        recipes = chain(roomy, _ordinary(space), map(space.without_workers, trials.grid))
        verdicts = _unless_one_runs(trials, recipes, least_ranks=2)
    if not (needs_real_ranks := any(verdict.reason == NEEDS_REAL_RANKS for verdict in verdicts)):
        advice = "that it is for one rank with assume=lambda case: case.world_size == 1"
        problems.append(_problem(verdicts, "with several ranks", advice, reports_crashes))
    trials.send(Usability(next(filter(None, problems), ""), needs_real_ranks))


def _ordinary(space: Space) -> Iterator[Recipe]:
    usual = [space.without_workers(recipe) for recipe in sized.ordinary(space, Random(0), 60)]
    yield from usual
    yield from (space.mended(recipe | {"n": n}) for n in DIVISIBLE_SIZES for recipe in usual)


def _unless_one_runs(trials: Trials, recipes: Iterable[Recipe], least_ranks: int) -> list[Verdict]:
    """Give the verdict on each case, or none if one of them runs through."""
    verdicts = []
    for recipe in recipes:
        case = trials.space.case(recipe)
        if case and case.world_size >= least_ranks and not is_avoided(case, trials.avoided):
            verdicts.append(trials.runner.attempt(INVARIANTS["completes"], case, recipe))
            if verdicts[-1].outcome is Status.HELD:
                return []
            if least_ranks > 1 and verdicts[-1].reason == NEEDS_REAL_RANKS:
                break
    return verdicts


def _problem(verdicts: list[Verdict], what: str, advice: str, reports_crashes: bool) -> str:
    if crashes := [verdict.finding.message for verdict in verdicts if verdict.finding]:
        return "" if reports_crashes else f"no case {what} ran, since it fails completes: {crashes[0]}"
    reasons = Counter(verdict.reason for verdict in verdicts if verdict.reason != NEEDS_REAL_RANKS)
    if not reasons:
        return ""
    return (
        f"it refuses every case {what}, most often with: {reasons.most_common(1)[0][0]}. "
        f"If that is meant, give values that work with params=, or say {advice}"
    )
