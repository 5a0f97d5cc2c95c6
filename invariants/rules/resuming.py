"""Lifecycle: saving a pass and going on from it."""

from ..probe.handles import Pass, Sampler, Saved, Steps
from ..probe.probe import Probe, once_a_case
from . import needs
from .comparing import REPEATABLE, need_seed
from .registry import invariant
from .validity import VALIDITY, expect_valid


@once_a_case
def has_state(probe: Probe) -> bool:
    return probe.offers.state or probe.aside().build().open().has_state


def _restarted(probe: Probe, epoch: int) -> Sampler:
    """A new sampler, as in a restarted process."""
    fresh = probe.build(7 if probe.case.seeding == "own" else 0)
    fresh.set_epoch(epoch)
    return fresh


@invariant(
    "resume",
    why="after a restart, rows are silently skipped or seen twice",
    fix="The state lacks the generator or counts prefetched items, "
    "or a loaded position is lost or outlives its pass.",
    needs=needs.rows,
    _presumes=[*REPEATABLE, *VALIDITY],
    _owns_crashes=True,
)
def resume(probe: Probe) -> None:
    """Saved at any step and loaded into a fresh sampler (given the same `set_epoch`), it yields exactly
    the rest, on every rank; also at an epoch's end, twice in a row, and when saved again right after
    loading."""
    if not has_state(probe):
        probe.skip("it has no state_dict and load_state_dict")
    need_seed(probe)
    # Without set_epoch, a sampler that draws from the global generators cannot know a later epoch's order.
    later = probe.offers.set_epoch or probe.case.seeding == "own"
    # The last rank has the remainder. The others take their turns from case to case.
    for rank in sorted({probe.case.salt % probe.case.world_size, probe.case.world_size - 1}):
        for epoch in (0, 1) if later else (0,):
            size = len(_at_step(_on(probe, rank), epoch, None)[1].value)
            # An iterator that has not begun may still show the last epoch's position.
            stops = {1, size, (probe.case.salt + rank) % (size + 1)} | ({0} if epoch == 0 else {size - 1})
            for step in sorted(stops & set(range(epoch, size + 1))):
                _expect_rest(_on(probe, rank), epoch, step)
            if probe.promises.length != "endless":
                _expect_next_epoch(_on(probe, rank), epoch)


def _on(probe: Probe, rank: int) -> Probe:
    aside = probe.aside()
    aside.rank = rank
    return aside


def _at_step(probe: Probe, epoch: int, step: int | None) -> tuple[Pass, Steps]:
    sampler = probe.build()
    if epoch:
        sampler.full_pass()
        if probe.case.seeding != "own":
            probe.seed_globals()
    sampler.set_epoch(epoch)
    opened = sampler.open()
    return opened, opened.rest() if step is None else opened.take(step)


def _expect_rest(probe: Probe, epoch: int, step: int) -> None:
    original, _ = _at_step(probe, epoch, step)
    saved, rest = original.save(), original.rest()
    where = f"saved at step {step}" + " of the second epoch" * epoch

    def go_on(state: Saved, skipped: int = 0) -> Pass:
        opened = _restarted(probe, epoch).resumed(state)
        opened.n_taken = step + skipped
        return opened

    opened = go_on(saved)
    probe.expect_equal(opened.rest(), rest, where + ", it resumes with {}, not {}")
    if probe.promises.length != "endless" and rest.value:
        sampler = opened.sampler
        sampler.set_epoch(epoch + 1)
        length = sampler.length()
        expect_valid(probe, [sampler.full_pass()], [length], "in the epoch after a resumed one, ")
    at_once = where + ", loaded and saved again at once, it resumes with {}, not {}"
    probe.expect_equal(go_on(go_on(saved).save()).rest(), rest, at_once)
    if saved.of_pass is None:
        loaded = _restarted(probe, epoch)
        loaded.load(saved)
        probe.expect_equal(go_on(loaded.save()).rest(), rest, at_once)
    if rest.value:
        opened = go_on(saved)
        first = opened.take(1)
        message = where + " and again one step after resuming, it goes on with {}, not {}"
        probe.expect_equal(first + go_on(opened.save(), 1).rest(), rest, message)


def _expect_next_epoch(probe: Probe, epoch: int) -> None:
    original, _ = _at_step(probe, epoch, None)
    saved = original.save()
    following = original.sampler.full_pass()
    steps = _restarted(probe, epoch).resumed(saved).rest()
    message = (
        "saved after the end of an epoch, it resumes with {}, which is neither nothing nor the next pass, {}"
    )
    if probe.case.seeding == "own":
        probe.expect(~steps | (steps == following), message, steps, following)
    else:
        probe.expect(
            ~steps | (probe.term(len, steps) == probe.term(len, following)), message, steps, following
        )
