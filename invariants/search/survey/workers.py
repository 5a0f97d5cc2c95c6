"""Finding out whether simulated DataLoader workers can stand in for real ones."""

from contextlib import suppress
from typing import Any

from ...cases.case import Case
from ...cases.space import Recipe
from ...drivers.probe.probe import Probe
from ...drivers.probe.record import Crash, Skip
from ...runtime.processes import starting_by
from ...runtime.refusals import Refused
from .surveyor import FIRST_ITEMS, Surveyor, TrialRun


def with_faithful_workers(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """The two differ where a stream keeps state in a module, say, or the loader shards it, as a DataPipe."""
    if surveyor.binding.learned.real_workers or not (
        surveyor.offers and surveyor.offers.protocol.runs_in_workers
    ):
        return surveyor
    real = surveyor.learning(real_workers=True)
    recipes = [*surveyor.recipes(4, "roomy"), max(seen, key=lambda each: len(each.items)).recipe]
    for case, recipe in surveyor.cases(each | {"num_workers": 2} for each in recipes):
        # Real workers go first, since simulated ones may change what is in this process.
        with starting_by("fork"):
            first, again = (_first_items(real, Case(case.config, real.binding), recipe) for _ in range(2))
        if first == again != _first_items(surveyor, case, recipe):
            return real
        if first:
            break
    return surveyor


def _first_items(surveyor: Surveyor, case: Case, recipe: Recipe) -> Any:
    found: list[Any] = []

    def one_pass(probe: Probe) -> None:
        probe.rank = 0
        with suppress(Crash, Refused, Skip):
            found.extend(probe.build().open().take(FIRST_ITEMS).value)

    surveyor.verdict(one_pass, case, recipe)
    return found
