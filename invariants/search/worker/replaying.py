"""Try the cases of a pin, and saved cases, in a worker. One that cannot be judged is an error."""

import os
from collections import Counter
from dataclasses import replace

from ...cases.searches import Search
from ...errors import CannotCheck, ErrorNote, spelled
from ...scenarios.registry import INVARIANTS, Invariant
from ...stored.files import removal
from ...stored.pins import Pin
from ...stored.recipes import Misfit, recipe_for
from ...stored.saved import Saved
from .runner import Status
from .trials import Trials


def replay_pin(group: list[Invariant], pin: Pin, trials: Trials) -> None:
    """Replay every pinned case, with no time limit, in real workers, since their order is pinned."""
    setup, left_out = trials.setup, Counter[str]()
    setup.real_workers, ids = True, {invariant.id for invariant in group}
    for pinned in pin.cases:
        try:
            recipe = recipe_for(pinned.config, trials.space)
        except Misfit as misfit:
            left_out[str(misfit)] += not (pin.is_shared and misfit.is_of_promises)
            continue
        case = trials.space.case(recipe)
        assert case
        setup.pin = replace(pin, cases=[replace(pinned, config=case.config)])
        trials.visit(group, recipe, shrinks=False)
        for name, verdict in () if trials.failed & ids else trials.last_verdicts.items():
            if (pinned.states or name != "pinned-resume") and verdict.outcome is not Status.HELD:
                refusal = f"the sampler now refuses them ({verdict.reason})"
                left_out[refusal if verdict.outcome is Status.REFUSED else verdict.reason] += 1
                break
    if left_out.total():
        which = f"{left_out.total()} of the {len(pin.cases)} cases of the pin {os.path.relpath(pin.path)}"
        repair = f"If that is meant, pin again: samplercheck pin {pin.target}"
        setup.notes.add(ErrorNote(f"{which} cannot be compared: {left_out.most_common(1)[0][0]}.\n{repair}"))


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
