"""List the milder contracts that a subject may mean, where the evidence hints at one and proves nothing.

Passes that break the case's contract and keep such a one are an open question, and no finding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..cases.case import Case
from .settling import (
    acting_parameters,
    call_shuffles,
    contract_of,
    is_in_order,
    may_forget_a_batch,
    shuffles_only_if_told,
)
from .terms import Contract, Term


@dataclass(frozen=True)
class Doubt:
    contract: Contract
    because: str  # what speaks for it
    promise: str  # that settles for it
    otherwise: str  # the promise that makes it a finding
    cause: str = ""  # if it is a fault, where the judge's own guess does not fit
    needs_length: bool = True  # it holds only where there is a len(), which then agrees


def doubts_of(case: Case, invariant: str) -> Iterator[Doubt]:
    """Yield the doubts about one invariant. A declared term is never in doubt."""
    contract = contract_of(case)
    if invariant == "coverage" and contract.coverage.source != "declared":
        yield from _of_coverage(case, contract)
    if invariant == "equal-steps" and contract.equal_steps.source != "declared":
        yield from _of_equal_steps(case, contract)


def _of_coverage(case: Case, contract: Contract) -> Iterator[Doubt]:
    binding, left_out = case.binding, case.binding.observed.left_out
    strict = 'coverage="padded"' if "world_size" in binding.roles else 'coverage="exact"'
    dropping = replace(contract, coverage=Term("dropped", "declared"))
    if binding.observed.drops_tail and is_in_order(case) and not binding.example:
        because = "It also drops a tail when it shuffles, and len() agrees. That is harmless only in training"
        yield Doubt(dropping, because, 'coverage="dropped"', strict)
    elif binding.observed.drops_tail and may_forget_a_batch(case):
        because = "They are its last batch, which len() leaves out too, and it has no drop_last"
        yield Doubt(dropping, because, 'coverage="dropped"', strict, "The last batch is never yielded.")
    elif binding.example and binding.roles & {"batch_size", "drop_last", "world_size"} == {"batch_size"}:
        because = "They are a short last batch, which len() leaves out too. That harms evaluation"
        yield Doubt(dropping, because, 'coverage="dropped"', strict)
    if drawn := binding.observed.may_draw:
        because = "With batches of one row it gives each row once. But len() agrees, so it may draw its rows"
        drawing = replace(contract, coverage=Term(drawn, "observed"))
        cause = "A row that does not fit its batch is thrown away, or batches overlap."
        yield Doubt(drawing, because, f'coverage="{drawn}"', strict, cause)
    if (count := binding.observed.repeats) > 1 and contract.repeats.source != "declared":
        because = f"The call gives each row {count} times, and len() agrees, so it may want several views"
        may_vary = binding.influential or "batch_size" in binding.roles
        promise = 'coverage="any"' if may_vary else f"repeats={count}"
        cause = "A list of rows is added twice."
        yield Doubt(replace(contract, repeats=Term(count, "observed")), because, promise, strict, cause)
    # Where a parameter was seen to choose the rows, it is judged at the value that chooses them all.
    is_chosen = any(effect.neutral for effect in binding.observed.effects.values())
    if left_out and left_out.pattern in ("scattered", "undrawn") and left_out.length_agrees and not is_chosen:
        because = "The call itself never yields them, and no len() counts them, so it may choose its rows"
        choosing = replace(contract, left_out=Term(frozenset(left_out.rows)))
        cause = "A bound or a filter is wrong, or the rows are cut before they are shuffled."
        yield Doubt(choosing, because, "leaves_out=True", strict, cause, needs_length=False)


def _of_equal_steps(case: Case, contract: Contract) -> Iterator[Doubt]:
    evening = [(one, value) for one, value, effect in acting_parameters(case) if value in effect.uneven]
    reasons = [f"{switch.path}={not value} evens them" for switch, value in evening]
    reasons += ["it shuffles only if it is told to"] if shuffles_only_if_told(case.binding) else []
    reasons += ["the call does not shuffle"] if call_shuffles(case.binding) is False else []
    for reason in reasons[:1]:
        because = f"They give each row once, len() agrees, and {reason}, so it may be for evaluation"
        exact = replace(contract, equal_steps=Term("unless exact"))
        yield Doubt(exact, because, "equal_steps=False", "equal_steps=True")
