"""Choose the cases of a pin and run them, in a worker."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from ...cases import sized
from ...cases.case import Case
from ...cases.grid import smallest_first
from ...cases.space import Recipe, Space
from ...config.settings import Settings
from ...errors import CannotCheck, described
from ...probe.journal import Journal
from ...probe.probe import Probe
from ...probe.record import Crash
from ...roles.codec import STATES
from ...roles.values import is_plain
from ...runtime.pinning import fingerprint
from ...runtime.refusals import Refused
from ...scenarios.pinned import epochs_of, rest_from, started
from ...scenarios.registry import INVARIANTS
from ...scenarios.resuming import state_methods
from ...stored.pins import PinEntry, PinnedCase
from ...subjects.binding import Binding
from ..messages import Survey
from ..pool import Send
from .runner import Runner, Status

MOST_PINNED_ROWS = 4097  # No pinned case has more rows.


def take_cases(binding: Binding, survey: Survey, settings: Settings, journal: Journal, send: Send) -> None:
    """Send each case, and notes as text. No choice here depends on the clock, so a pin is stable."""
    setup = survey.setup(binding, journal, real_workers=True)
    runner, space, seen = Runner(setup, settings, frozenset()), survey.space(binding, 0), set[str]()
    for recipes, n_cases, n_states in _stages(space, survey):
        for recipe in recipes:
            case = space.case(recipe) if n_cases else None
            if not case or case.seeding == "none" or case.config.identity in seen:
                continue
            seen.add(case.config.identity)
            if is_plain(case.config.given) and (pinned := _taken(runner, case, recipe, n_states > 0)):
                n_cases, n_states = n_cases - 1, n_states - len(pinned.states)
                send(pinned)
    for note in sorted(setup.notes):
        send(note)


def _stages(space: Space, survey: Survey) -> Iterator[tuple[list[Recipe], int, int]]:
    """Yield recipes, with how many to pin and how many of those with a state, which may take kilobytes."""
    rng = Random(0)
    for recipes, n_cases, n_states in (
        (smallest_first(space, survey.grid[:10]) + survey.grid[10:200], 10, 2),
        (sized.roomy(space, rng, 40), 8, 3),
        (sized.ordinary(space, rng, 40), 8, 1),
        (sized.rung(space, rng, MOST_PINNED_ROWS), 2, 0),
    ):
        yield list(map(space.without_workers, recipes)), n_cases, n_states
    if "num_workers" in space.free:
        yield list(sized.with_workers(space, rng, 12, has_room=True)), 2, 1


def _taken(runner: Runner, case: Case, recipe: Recipe, wants_state: bool) -> PinnedCase | None:
    found: list[PinnedCase] = []

    def take(probe: Probe) -> None:
        passes = _passes(probe)
        if passes != _passes(probe):
            raise CannotCheck(f"it is not reproducible: two runs with {case.config.given} differ")
        if any(entry["steps"] for entry in passes):
            found.append(PinnedCase(case.config, passes, _states(probe, passes) if wants_state else []))

    verdict = runner.attempt(replace(INVARIANTS["completes"], function=take), case, recipe)
    if verdict.outcome is Status.MISTAKEN:
        raise CannotCheck(verdict.reason)
    if verdict.finding:
        runner.setup.notes.add("cases on which it crashes were left out; `samplercheck check` shows them")
    return found[0] if found else None


def _passes(probe: Probe) -> list[PinEntry]:
    return [
        {"rank": rank, "epoch": epoch, **fingerprint(steps.value)}
        for rank in range(probe.case.world_size)
        for epoch, steps in enumerate(epochs_of(probe.scratch(), rank))
    ]


def _states(probe: Probe, passes: list[PinEntry]) -> list[PinEntry]:
    """Give a state from half way through the last rank's pass, if today's code resumes from it."""
    # The state of a stream's workers is that of a loader which the gate chose.
    is_gates = probe.offers.protocol.runs_in_workers and probe.case.n_workers
    if is_gates or passes[-1]["steps"] < 2 or not state_methods(probe):
        return []
    note = probe.setup.notes.add
    try:
        state = _saved(probe, passes[-1])
        if state != _saved(probe, passes[-1]):
            note("states that differ from run to run were left out")
        elif fingerprint(rest_from(probe.scratch(), state).value).items() <= state.items():
            return [state]
        else:
            note("states that it does not resume from exactly were left out; see `resume`")
    except TypeError as error:
        note(f"its state was left out, since {error}")
    except (Crash, Refused) as error:
        cause = error.error if isinstance(error, Crash) else error.__cause__ or error
        note(f"states were left out, since saving or loading one raises {described(cause)}")
    return []


def _saved(probe: Probe, last: PinEntry) -> PinEntry:
    epoch, rank = last["epoch"] * probe.offers.set_epoch, last["rank"]
    counted = started(probe.scratch(), rank)
    counted.set_epoch(epoch)
    step = len(counted.full_pass().value) // 2  # a load request is one step, and holds several batches
    sampler = started(probe.scratch(), rank)
    sampler.set_epoch(epoch)
    opened = sampler.open()
    opened.take(step)
    parts = {
        name: None if part is None else STATES.encode(part.value, "state")
        for name, part in vars(opened.save()).items()
    }
    return {"rank": rank, "epoch": epoch, "saved_at": step, **fingerprint(opened.rest().value), **parts}
