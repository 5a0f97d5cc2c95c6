"""The clauses that only a loop of our own can judge, since it can make more passes, or has a pin."""

from collections.abc import Callable
from typing import Any

from ..contract.terms import Contract
from ..runtime.pinning import PARTS
from ..trace.model import Trace
from .epochs import epochs
from .verdicts import Passed, RunAnswer, Skipped, Undecided, Violation

# With as few as two orders, so many epochs begin alike with a chance of 2e-6.
EPOCHS_TO_BE_SURE = 20
DIGITS = 6  # of the digest of each part of a pinned pass


def epochs_differ(trace: Trace, contract: Contract, all_begin_alike: Callable[[int], bool]) -> RunAnswer:
    """`all_begin_alike` runs the start of so many epochs. A shuffle of a few shards has few orders."""
    if contract.order.value == "fixed":
        return Skipped(contract.order.because)
    if contract.order.value == "varied":
        first, second = (ranks[0] for ranks in trace.epochs()[:2])
        if first.first_difference(second) is not None:
            return None
        message = f"epochs 0 and 1 have one order; {contract.order.because}"
        return Undecided(message, cause="It is shuffled only once, or with one seed in every epoch.")
    answer = epochs(trace, contract)
    if isinstance(answer, Violation) and not all_begin_alike(EPOCHS_TO_BE_SURE):
        return Passed(f"two epochs have one order by chance, but not all of {EPOCHS_TO_BE_SURE}")
    return answer


def matches_pin(now: dict[str, Any] | str, pinned: dict[str, Any], where: str) -> Violation | None:
    """`now` is today's entry for that pass, or says why there is none."""
    if isinstance(now, str):
        return Violation(f"{where}, {now}")
    if now["steps"] != (size := pinned["steps"]):
        return Violation(f"{where}, there are {now['steps']:,} steps, but {size:,} were pinned")
    for part in range(PARTS):
        digits = slice(DIGITS * part, DIGITS * (part + 1))
        if now["digest"][digits] != pinned["digest"][digits]:
            start, stop = part * size // PARTS, (part + 1) * size // PARTS
            steps = f"steps {start:,} to {max(start, stop - 1):,} of {size:,}"
            return Violation(f"{where}, the first rows that differ from the pin are in {steps}")
    return None
