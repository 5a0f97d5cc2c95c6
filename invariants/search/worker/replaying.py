"""In a worker: trying the cases of a pin, and saved cases. One that cannot be judged is an error."""

import os
from collections import Counter
from copy import deepcopy
from dataclasses import replace

from ...cases.searches import Search
from ...errors import CannotCheck, ErrorNote, spelled
from ...scenarios.registry import INVARIANTS, Invariant
from ...stored.files import removal
from ...stored.pins import Pin
from ...stored.recipes import Misfit, recipe_for
from ...stored.saved import Saved
from ..messages import Tally
from .trials import Trials


def replay_pin(group: list[Invariant], pin: Pin, trials: Trials) -> None:
    """Replay every pinned case, with no time limit, in real workers, since their order is pinned."""
    setup, left_out = trials.setup, Counter[str]()
    setup.real_workers = True
    for pinned in pin.cases:
        try:
            recipe = recipe_for(pinned.config, trials.space)
        except Misfit as misfit:
            left_out[str(misfit)] += not (pin.is_shared and misfit.is_of_promises)
            continue
        case = trials.space.case(recipe)
        assert case
        setup.pin = replace(pin, cases=[replace(pinned, config=case.config)])
        before = deepcopy(trials.tallies)
        trials.visit(group, recipe, shrinks=False)
        due = [invariant.id for invariant in group if pinned.states or invariant.id != "pinned-resume"]
        reasons = (
            _why_unjudged(before.get(invariant_id, Tally()), trials.tallies.get(invariant_id, Tally()))
            for invariant_id in due
        )
        if not trials.failed & {invariant.id for invariant in group} and (
            reason := next(filter(None, reasons), None)
        ):
            left_out[reason] += 1
    if left_out.total():
        setup.notes.add(
            ErrorNote(
                f"{left_out.total()} of the {len(pin.cases)} cases of the pin {os.path.relpath(pin.path)} "
                f"cannot be compared: {left_out.most_common(1)[0][0]}.\n"
                f"If that is meant, pin again: samplercheck pin {pin.target}"
            )
        )


def replay_saved(group: list[Invariant], how: Search, case: Saved, trials: Trials) -> None:
    try:
        name = spelled("invariant", case.invariant, INVARIANTS)
        judges = [invariant for invariant in group if how.shared or invariant.id == name]
        recipe = recipe_for(case.config, trials.space) if judges else None
    except (Misfit, CannotCheck) as error:
        said = f"saved case {os.path.relpath(case.path)} was not replayed: {error}"
        is_anothers = case.is_shared and (not isinstance(error, Misfit) or error.is_of_promises)
        repair = f"Correct it, or delete it: {removal(case.path)}"
        trials.setup.notes.add(said if is_anothers else ErrorNote(f"{said}\n{repair}"))
        return
    if recipe:
        trials.visit(judges, recipe, shrinks=False)


def _why_unjudged(before: Tally, after: Tally) -> str | None:
    if refused := after.refused - before.refused:
        return f"the sampler now refuses them ({next(iter(refused))})"
    return next(iter(after.skipped - before.skipped), None)
