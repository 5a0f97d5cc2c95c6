"""Compare today's code with what `samplercheck pin` wrote down."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..cases.searches import PINNED
from ..judges.pins import matches_pin
from ..judges.verdicts import Violation
from ..probe.handles import Sampler, SavedState, Steps
from ..probe.probe import Probe
from ..probe.record import Evidence
from ..probe.value import Value
from ..roles.codec import STATES
from ..roles.values import state_source
from ..runtime.passes import show
from ..runtime.pinning import DIGITS, FIRST_ROWS, fingerprint
from ..stored import versions
from ..stored.pins import PinEntry, PinnedCase
from . import needs
from .registry import invariant

_REPIN = "running `samplercheck pin` again"


def started(probe: Probe, rank: int) -> Sampler:
    """Build a rank's sampler under global seeds that are part of the pin's format."""
    probe.rank = rank
    probe.record.run(f"seed_globals({rank})")
    return probe.build(globals_=None)


def epochs_of(probe: Probe, rank: int) -> Iterator[Steps]:
    sampler = started(probe, rank)
    yield sampler.full_pass()
    if probe.promises.length != "endless":
        sampler.set_epoch(1)
        yield sampler.full_pass()


def rest_from(probe: Probe, state: PinEntry) -> Steps:
    sampler = started(probe, state["rank"])
    sampler.set_epoch(state["epoch"])
    saved = SavedState(*(_as_value(probe, state[key]) for key in ("of_sampler", "of_pass")))
    return replace(sampler.resumed(saved), n_taken=state["saved_at"]).rest()


def _as_value(probe: Probe, data: Any) -> Value[Any] | None:
    if data is None:
        return None
    return probe.let("state", Value(state_source(STATES.decode(data)), probe.record))


def _pinned(probe: Probe) -> PinnedCase:
    for pinned in probe.setup.pin.cases if probe.setup.pin else ():
        if pinned.config.identity == probe.case.config.identity:
            return pinned
    probe.skip("this case is not pinned")


def _expect_as_pinned(probe: Probe, steps: Steps, entry: PinEntry, where: str) -> None:
    upgraded = versions.changes(probe.setup.pin.versions) if probe.setup.pin else ""
    if violation := matches_pin(fingerprint(steps.value), entry, where, upgraded):
        message, part = violation.message, violation.limits
        message += f", now {show(steps.value[part['start'] : part['stop']])}" if part else ""
        probe.fail(_condition(probe, steps, entry, violation), message, Evidence(cause=violation.cause))


def _condition(probe: Probe, steps: Steps, pinned: PinEntry, violation: Violation) -> str:
    """Give the comparison that the finding's script asserts."""
    if violation.clause == "first":
        rows = f"{steps.rows()}[:{FIRST_ROWS}]"
        rows = rows if all(type(row) is int for row in pinned["first"]) else f"list(map(str, {rows}))"
        return f"{probe.show('first', rows)} == {pinned['first']}"
    if violation.clause == "steps":
        return f"{probe.show('count', steps.count())} == {pinned['steps']}"
    part = violation.limits
    batches = probe.show("batches", f"{steps.batches()}[{part['start']}:{part['stop']}]")
    return f"sha256(ascii({batches}).encode()).hexdigest()[:{DIGITS}] == {part['digest']!r}"


def _place(probe: Probe, entry: PinEntry) -> str:
    rank = f"on rank {entry['rank']} " if probe.case.world_size > 1 else ""
    return f"{rank}in epoch {entry['epoch']}"


@invariant(
    "pinned-order",
    why="a run that is repeated or resumed on the new code sees other batches, and no longer compares",
    fix="The code draws from its generator in another way or order. "
    "Undo that, or run `samplercheck pin` again.",
    needs=[needs.rows, needs.a_pin],
    _search=PINNED,
    _permitted_by=_REPIN,
    _in_workers=True,
)
def pinned_order(probe: Probe) -> None:
    """The same case and seed give the passes that were pinned, on every rank and in two epochs."""
    pinned = {(entry["rank"], entry["epoch"]): entry for entry in _pinned(probe).passes}
    for rank in range(probe.case.world_size):
        own = probe.scratch()
        for epoch, steps in enumerate(epochs_of(own, rank)):
            if entry := pinned.get((rank, epoch)):
                _expect_as_pinned(own, steps, entry, _place(probe, entry))


@invariant(
    "pinned-resume",
    why="a checkpoint from before the change fails to load, or silently starts its epoch again",
    fix="A key of the state was renamed, or means something else now. Go on reading the old form, "
    "or run `samplercheck pin` again.",
    needs=[needs.rows, needs.a_pin],
    _search=PINNED,
    _presumes=["pinned-order"],
    _permitted_by=_REPIN,
    _owns_crashes=True,
    _in_workers=True,
)
def pinned_resume(probe: Probe) -> None:
    """A state that was pinned loads into today's code, which then yields the pinned rest of the pass."""
    states = _pinned(probe).states
    if not states:
        probe.skip("its pin holds no state")
    for state in states:
        context = f"resumed from the pinned state of step {state['saved_at']} {_place(probe, state)}"
        _expect_as_pinned(probe, rest_from(probe, state), state, context)
