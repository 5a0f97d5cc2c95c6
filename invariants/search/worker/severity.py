"""Find whether a finding shows at the sizes of a real run, or only at an edge.

A fixed list of cases decides, so that no grade depends on a clock.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from ...cases import sized
from ...cases.case import Case
from ...cases.space import OPERATIONS, REPEATED, Recipe, Space
from ...scenarios.registry import INVARIANTS
from ..messages import Finding
from .runner import ORDINARY_ROWS, Status, Verdict, cannot_be_met

CASES_FOR_THE_WORST = 28  # damage, once the grade is settled; it leaves out the scan of sizes
FEWEST_FOR_AN_EDGE = 6  # ordinary cases, which hold each number of ranks and of rows
DIVISORS = ("batch_size", "world_size", "num_workers")
ROWS_FOR_A_SCAN = 32  # a smallest case with more needs some remainder, which a run of sizes holds
# Damage under other switches is another fault from this share of the rows, and so many times the first's.
SHARE_OF_ANOTHER, TIMES_AS_BAD = 0.1, 10


def ordinary_recipes(space: Space, found: Recipe, count: int) -> Iterator[tuple[Case, Recipe]]:
    """List cases of a real run's size, first with the switches of the case that was found."""
    recipes = list(sized.ordinary(space, Random(0), count))
    is_sized = {key for key, role in space.free.items() if "ordinary" in role.at_size}
    kept = {
        k: v for k, v in found.items() if k not in is_sized and not (k in space.free and isinstance(v, list))
    }
    sequence = {key: found[key] for key in (OPERATIONS, REPEATED) if key in found}
    needs_a_remainder = space.size(found) > ROWS_FOR_A_SCAN and count > FEWEST_FOR_AN_EDGE
    scan = [recipes[0] | kept | {"n": n} for n in range(1000, 1040) if needs_a_remainder]
    alike = [base | kept for base in recipes]
    grown = [base | sizes for sizes in _same_remainders(space, found) for base in alike[:2]]
    for recipe in (*alike, *grown, *(base | sequence for base in recipes), *scan):
        if (case := space.case(recipe := space.mended(recipe))) and not cannot_be_met(case):
            yield case, recipe


def _same_remainders(space: Space, found: Recipe) -> Iterator[Recipe]:
    """Keep the case's batches and ranks, and add many rows that leave the same last step."""
    if "n" in space.free:
        divisors = {key: found[key] for key in DIVISORS if key in space.free and type(found[key]) is int}
        step = math.prod(max(1, divisor) for divisor in divisors.values())
        for period in dict.fromkeys((step, math.lcm(step, 120))):
            yield divisors | {"n": found["n"] + period * math.ceil(max(1000, 4 * step) / period)}


def is_large(case: Case) -> bool:
    """Say whether a case is of a real run's size, or of the user's own, so that no other can be tried."""
    is_free = case.n is not None and not case.binding.size_keys
    return not is_free or case.n >= ORDINARY_ROWS


def as_fault(finding: Finding, seen: Finding) -> Finding:
    quotes_a_pass = re.search(r"\[[\d, .\[\]]{38,}", seen.message)  # which says nothing of the damage
    damage = seen.damage or ("" if quotes_a_pass else seen.message)
    return replace(finding, severity="fault", ordinary=seen.config, damage=damage, share=seen.share)


def measured(
    finding: Finding, recipe: Recipe, space: Space, judged: Callable[[Case, Recipe], Verdict], is_costly: bool
) -> tuple[Finding, list[tuple[Finding, Recipe]]]:
    """Give the finding with its severity, and any other fault that the ordinary cases showed on the way."""
    invariant, case = INVARIANTS[finding.found_by], Case(finding.config, space.binding)
    edge = replace(finding, severity="edge")
    if invariant.needs_two_passes(finding.config):
        return edge, []
    if is_large(case) or finding.config.repeated or invariant.search.is_lifelike:
        return as_fault(finding, finding), []
    same, others = list[tuple[Finding, Recipe]](), []
    switches = [key for key in space.axes if isinstance(recipe[key], bool) or key not in space.free]
    alike, n_judged = list[Finding](), 0
    cases = list(ordinary_recipes(space, recipe, FEWEST_FOR_AN_EDGE if is_costly else 12))
    for n_tried, (case, tried) in enumerate(cases):
        if (same and not finding.share) or (alike and n_tried >= CASES_FOR_THE_WORST):
            break
        verdict = judged(case, tried)
        n_judged += verdict.outcome in (Status.HELD, Status.FAILED, Status.REFUSED)
        if verdict.finding and verdict.finding.key == finding.key:
            same.append((verdict.finding, tried))
            if all(tried[key] == recipe[key] for key in switches):
                alike.append(verdict.finding)
        elif verdict.finding:
            others.append((verdict.finding, tried))
    if not same:
        # `--fail-on fault` lets an edge through, so a few cases cannot make one. A minor clause comes last,
        # and is not reached where another fails.
        n_unreached = len(others) * finding.is_minor
        is_unmeasured = not cases or (n_unreached and n_judged - n_unreached < FEWEST_FOR_AN_EDGE)
        return finding if is_unmeasured else edge, others
    worst, at = max(same, key=lambda pair: pair[0].share)
    if finding.kind == "crash" and _is_of_guesses(space, at, judged):
        return edge, others
    if finding.share and worst.share > max(
        SHARE_OF_ANOTHER, TIMES_AS_BAD * max((same_finding.share for same_finding in alike), default=0)
    ):
        # A harmless smallest case must not hide a loss that other switches bring.
        first = as_fault(finding, max(alike, key=lambda same_finding: same_finding.share)) if alike else edge
        return first, [(replace(worst, signature=f"{finding.invariant} at ordinary sizes"), at), *others]
    return as_fault(finding, worst), others


def _is_of_guesses(space: Space, recipe: Recipe, judged: Callable[[Case, Recipe], Verdict]) -> bool:
    others = (recipe | {key: value} for key in space.binding.guessed for value in space.axes[key])
    return any(judged(case, other).outcome is Status.HELD for other in others if (case := space.case(other)))
