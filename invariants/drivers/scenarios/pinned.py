"""Across commits: today's code against what `samplercheck pin` wrote down."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...cases.searches import PINNED
from ...roles.codec import STATES
from ...roles.values import state_source
from ...runtime.passes import show
from ...runtime.pinning import FIRST_ROWS, PARTS, fingerprint
from ...stored import versions
from ...stored.pins import Entry, PinnedCase
from ..probe.handles import Sampler, SavedState, Steps
from ..probe.probe import Probe
from ..probe.record import Evidence
from ..probe.value import Value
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


def rest_from(probe: Probe, state: Entry) -> Steps:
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


def _expect_as_pinned(probe: Probe, steps: Steps, entry: Entry, context: str) -> None:
    if (difference := _difference(probe, steps, entry)) and probe.setup.pin:
        (condition, message), upgraded = difference, versions.changes(probe.setup.pin.versions)
        context = f"with {upgraded}: {context}" if upgraded else context
        cause = (
            "A library has changed. Keep its old release for runs under way, or run `samplercheck pin` again."
        )
        probe.fail(condition, context + message, Evidence(cause=cause if upgraded else ""))


def _difference(probe: Probe, steps: Steps, pinned: Entry) -> tuple[str, str] | None:
    """Give what a script asserts, and the same in words."""
    now, first, size = fingerprint(steps.value), pinned["first"], pinned["steps"]
    if now["first"] != first:
        rows = f"{steps.rows()}[:{FIRST_ROWS}]"
        rows = rows if all(type(row) is int for row in first) else f"list(map(str, {rows}))"
        message = f"the first rows are {show(now['first'])}, but {show(first)} were pinned"
        return f"{probe.show('first', rows)} == {first}", message
    if now["steps"] != size:
        count = probe.show("count", steps.count())
        return f"{count} == {size}", f"there are {now['steps']} steps, but {size} were pinned"
    for at in range(PARTS):
        if now["digest"][6 * at : 6 * at + 6] != (digest := pinned["digest"][6 * at : 6 * at + 6]):
            start, stop = at * size // PARTS, (at + 1) * size // PARTS
            where = f"step {start}" if stop == start + 1 else f"steps {start} to {stop - 1}"
            shown = show(steps.value[start:stop])
            batches = probe.show("batches", f"{steps.batches()}[{start}:{stop}]")
            return (
                f"sha256(ascii({batches}).encode()).hexdigest()[:6] == {digest!r}",
                f"the first difference from the pin is in {where} of {size}, now {shown}",
            )
    return None


def _place(probe: Probe, entry: Entry) -> str:
    rank = f"on rank {entry['rank']} " if probe.case.world_size > 1 else ""
    return f"{rank}in epoch {entry['epoch']}, "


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
