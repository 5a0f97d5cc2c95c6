"""Save a pass, and check that it goes on from there."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..cases.searches import RESUMED
from ..judges.repeating import resume as judge_resume
from ..probe.handles import PassHandle, Sampler, SavedState, Steps
from ..probe.probe import Probe, once_a_case
from ..probe.protocols import is_lack_of_state
from ..probe.record import Crash, Skip, Unmet
from . import needs
from .comparing import REPEATABLE, need_seed
from .judging import VALIDITY, expect_valid, saved_and_resumed
from .offsets import expect_offset_resumes
from .registry import judged_by

AT_ONCE, EMPTY = "saved again at once", "an empty epoch"
NO_STATE = "it has no state_dict() and load_state_dict(state)"
STARTS_OVER = (
    "a state from an epoch's last step starts a whole pass, so a restart must count that epoch as done"
)


@once_a_case
def state_methods(probe: Probe) -> tuple[str, str] | None:
    """Name the methods that save and load a state: the sampler's, or else those of its passes."""
    if probe.offers.state:
        return None if probe.offers.protocol.has_workers and _saves_nothing(probe) else probe.offers.state
    alone = probe.scratch(probe.case.but(num_workers=0) if probe.offers.protocol.runs_in_workers else None)
    return alone.build().open().state_methods


def _saves_nothing(probe: Probe) -> bool:
    """Say whether a wrapper has the methods of a state, but the loader inside it keeps none."""
    alone = {"num_workers": 0, "persistent_workers": False}
    changes = {key: value for key, value in alone.items() if probe.case.has(key)}
    sampler = probe.scratch(probe.case.but(**changes)).build()
    sampler.open().take(1)
    try:
        state = sampler.save().of_sampler
    except Crash as crash:
        return is_lack_of_state(crash.error, sampler.name.value)
    return state is not None and state.value is None


def has_next_epoch(probe: Probe) -> bool:
    return probe.promises.length != "endless"


@dataclass(frozen=True)
class TrainingLoop:
    """This is a training loop on one rank, which is stopped in some epoch and started again."""

    probe: Probe
    rank: int
    epoch: int
    sets_epochs: bool

    def afresh(self) -> "TrainingLoop":
        scratch = self.probe.scratch()
        scratch.rank = self.rank
        return replace(self, probe=scratch)

    def tell(self, sampler: Sampler, epoch: int) -> Sampler:
        if self.sets_epochs:
            sampler.set_epoch(epoch)
        return sampler

    def opened(self) -> PassHandle:
        sampler = self.probe.build(keeps_state=True)
        if self.epoch:
            sampler.full_pass()
            if self.probe.case.seeding != "own":
                self.probe.seed_globals()
        return self.tell(sampler, self.epoch).open()

    def checkpoints(self, steps: list[int]) -> list["Checkpoint"]:
        """Save a state at each of these steps of one pass, as a training loop does."""
        original, states, parts = self.opened(), [], []
        for step in steps:
            parts.append(original.take(step - original.n_taken))
            states.append(original.save())
        parts.append(original.rest())
        due = None
        # State on the iterator alone speaks for that pass, and for no later one.
        if has_next_epoch(self.probe) and self.probe.case.seeding == "own" and original.sampler.state_methods:
            due = self.tell(original.sampler, self.epoch + 1).full_pass()
        return [
            Checkpoint(self, step, states[at], sum(parts[at + 2 :], parts[at + 1]), due, len(steps) == 1)
            for at, step in enumerate(steps)
        ]

    def restarted(self) -> Sampler:
        """Build a new sampler, as a new process would."""
        sampler = self.probe.build(7 if self.probe.case.seeding == "own" else 0, keeps_state=True)
        return self.tell(sampler, self.epoch)

    def resumed(self, saved: SavedState, step: int, sampler: Sampler | None = None) -> PassHandle:
        opened = (sampler or self.restarted()).resumed(saved)
        opened.n_taken = step
        return opened


@dataclass(frozen=True)
class Checkpoint:
    run: TrainingLoop
    step: int
    saved: SavedState
    rest: Steps
    next_epoch: Steps | None  # where the state decides it
    is_alone: bool  # in its pass

    def judge(self, clause: Callable[["Checkpoint"], None]) -> None:
        try:
            clause(self)
        except Unmet:
            if not self.is_alone:
                clause(*self.run.afresh().checkpoints([self.step]))  # for a script that saves only once
            raise

    def restart(self) -> TrainingLoop:
        """Begin a new run, whose script holds the saved run and no other restart."""
        probe = self.run.probe
        branch = Probe(probe.setup, probe.case, probe.record.copy())
        branch.rank = probe.rank
        return replace(self.run, probe=branch)


@judged_by(
    judge_resume,
    needs=needs.rows,
    _search=RESUMED,
    _presumes=[*REPEATABLE, *VALIDITY],
    _permits=[{"caller_clears_start": True}],
    _permitted_by="`caller_clears_start=True`, where the training loop resets a start offset",
    _owns_crashes=True,
    _in_workers=True,
)
def resume(probe: Probe) -> None:
    if (offset := probe.binding.offset) and not state_methods(probe):
        need_seed(probe)
        return expect_offset_resumes(probe, offset)
    if offset and probe.case.seeding != "none":
        with suppress(Skip):
            expect_offset_resumes(probe, offset)
    if not (methods := state_methods(probe)):
        probe.skip(NO_STATE)
    if probe.offers.protocol.runs_in_workers and probe.case.n_workers and "state_dict" not in methods:
        probe.setup.notes.add(
            f"resume was judged without workers, since no loader calls {methods[0]} in them"
        )
        probe.skip(f"no loader calls {methods[0]} in its workers")
    need_seed(probe)
    case = probe.case
    # Without set_epoch, a sampler that draws from the global generators cannot know a later epoch's order.
    epochs = (0, 1) if probe.offers.set_epoch or case.seeding == "own" else (0,)
    # The last rank has the remainder. The others take their turns from case to case.
    ranks = {case.world_size - 1} | ({case.checksum % case.world_size} if not case.n_workers else set())
    runs = [TrainingLoop(probe, rank, epoch, True) for rank in sorted(ranks) for epoch in epochs]
    if probe.offers.set_epoch and _counts_its_epochs(probe):
        runs.append(TrainingLoop(probe, case.world_size - 1, 1, False))
    tried: list[Checkpoint] = []
    # A state that is saved at the last step may begin the next pass, as when a loader looks ahead.
    looks_ahead = has_next_epoch(probe) and (probe.offers.protocol.has_workers or _starts_over(runs[0]))
    # First, and as a fault of its own, since it loses a whole epoch and another fault must not hide it.
    if looks_ahead and probe.offers.state and EMPTY not in probe.setup.minor_kinds:
        _expect_epoch_after_the_end(runs[0].afresh())
    for run in runs:
        whole = run.afresh()
        ended = whole.opened()
        size = len(ended.rest().value)
        # An iterator that has not begun may still show the last epoch's position.
        stops = {1, size, (case.checksum + run.rank) % (size + 1)} | ({size - 1} if run.epoch else {0})
        if case.n_workers:  # each restart starts workers
            stops = {1 + case.checksum % max(1, size - 1)}
        steps = sorted(step for step in stops if run.epoch <= step <= size - looks_ahead)
        for checkpoint in run.afresh().checkpoints(steps) if steps else ():
            checkpoint.judge(partial(_expect_rest, looks_ahead=looks_ahead))
            tried.append(checkpoint)
        if probe.setup.only_worker is not None and has_next_epoch(probe):
            # A worker whose share is short has ended while the others go on.
            rest = whole.resumed(ended.save(), size).rest()
            _expect_alike(whole.probe, rest, Steps("[]", whole.probe.record), "saved once a worker has ended")
        if looks_ahead and size:
            (last := (again := run.afresh()).opened()).take(size)
            _expect_next_epoch(again, last, is_open=True)
        if has_next_epoch(probe) and not (case.n_workers and probe.offers.protocol.runs_in_workers):
            _expect_next_epoch(whole, ended, is_open=False)
    midway = [one for one in tried if one.step and len(one.rest.value) > looks_ahead]
    if midway and not case.n_workers:
        _expect_state_held(midway[0].run.afresh(), midway[0].step)
    # Last, and as a fault of its own, since it is common and must not hide a plain resume that is wrong.
    if AT_ONCE not in probe.setup.minor_kinds:
        for checkpoint in tried[:2] + tried[2:][-2:]:
            checkpoint.judge(_expect_state_kept)


def _starts_over(run: TrainingLoop) -> bool:
    """Say whether a state that is saved at the last step gives a whole pass, and not an empty rest."""
    if run.probe.case.n_workers:
        return False  # a worker whose share is short would start again while the others go on
    size, again = len(run.afresh().opened().rest().value), run.afresh()
    with suppress(Crash):  # it is reported where a script can show it
        (last := again.opened()).take(size)
        if len(again.resumed(last.save(), 0).rest().value) == size > 0:
            run.probe.setup.notes.update([STARTS_OVER] if size > 1 else [])
            return True
    return False


def _counts_its_epochs(probe: Probe) -> bool:
    """Say whether its second pass, left alone, is the one that `set_epoch(1)` gives."""
    if not has_next_epoch(probe) or probe.case.seeding != "own":
        return False
    alone = probe.scratch().build()
    first, second = alone.full_pass().value, alone.full_pass().value
    if first == second:
        return False
    told = probe.scratch().build()
    told.set_epoch(1)
    return told.full_pass().value == second


def _expect_rest(checkpoint: Checkpoint, looks_ahead: bool) -> None:
    run, step, saved, rest = checkpoint.restart(), checkpoint.step, checkpoint.saved, checkpoint.rest
    probe, has_more = run.probe, len(rest.value) > looks_ahead
    where = f"saved at step {step}" + (" of the second epoch" if run.epoch else "")
    where += ", and restarted with no set_epoch" if not run.sets_epochs else ""
    opened = run.resumed(saved, step)
    first, again = (opened.take(1), opened.save()) if has_more else (None, None)
    steps = opened.rest() if first is None else first + opened.rest()
    _expect_alike(probe, steps, rest, where)
    resumed = steps
    # A loader throws each worker's copy away after an epoch.
    if has_next_epoch(probe) and (rest.value or step) and probe.setup.only_worker is None:
        length = run.tell(opened.sampler, run.epoch + 1).length()
        steps = opened.sampler.full_pass()
        try:
            expect_valid(probe, [steps], [length], "in the epoch after a resumed one, ")
        except Unmet:
            if len(steps.value) == len(resumed.value):  # it sticks, which is the better thing to say
                due = run.restarted().full_pass() if checkpoint.next_epoch is None else checkpoint.next_epoch
                recording = saved_and_resumed(probe, rest, resumed).add(due, epoch=1)
                recording.add(steps, run=1, epoch=1).expect(judge_resume, f"{where}, ")
            raise
        if checkpoint.next_epoch is not None:
            recording = saved_and_resumed(probe, rest, resumed).add(checkpoint.next_epoch, epoch=1)
            recording.add(steps, run=1, epoch=1).expect(judge_resume, f"{where}, ")
    if first is None or again is None:
        return
    message = where + " and again one step after resuming"
    _expect_alike(probe, first + run.resumed(again, step + 1).rest(), rest, message)
    if probe.offers.protocol.is_given_to_loaders:
        run = checkpoint.restart()
        sampler = run.restarted()
        sampler.open()
        sampler.open()
        if probe.case.seeding != "own":
            run.probe.seed_globals()
        message = where + ", and resumed as StatefulDataLoader does (iter, iter, load, iter)"
        _expect_alike(run.probe, run.resumed(saved, step, sampler).rest(), rest, message)


def _expect_alike(probe: Probe, steps: Steps, rest: Steps, where: str, **evidence: Any) -> None:
    if steps.value != rest.value:  # there are thousands of restarts, and equal passes need no trace
        saved_and_resumed(probe, rest, steps).expect(judge_resume, f"{where}, ", **evidence)


def _expect_state_kept(checkpoint: Checkpoint) -> None:
    run, step, saved, rest = checkpoint.restart(), checkpoint.step, checkpoint.saved, checkpoint.rest
    where = f"saved at step {step}, loaded and saved again at once"
    cause = "state_dict() reports a loaded position only once a step is taken. Report it from the load on."

    def expect_rest_from(again: SavedState) -> None:
        steps = run.resumed(again, step).rest()
        _expect_alike(run.probe, steps, rest, where, cause=cause, kind=AT_ONCE, is_minor=True)

    expect_rest_from(run.resumed(saved, step).save())
    if saved.of_pass is None:
        loaded = run.restarted()
        loaded.load(saved)
        expect_rest_from(loaded.save())


def _expect_state_held(run: TrainingLoop, step: int) -> None:
    """Check a state that is held with no copy while the pass goes on, as in an asynchronous checkpoint."""
    opened = run.opened()
    opened.take(step)
    saved, rest = opened.save(is_copied=False), opened.rest()
    where = f"saved at step {step} and held while the pass went on"
    cause = "state_dict() returns the sampler's own dict, list or generator. Return a copy."
    _expect_alike(run.probe, run.resumed(saved, step).rest(), rest, where, cause=cause, kind="moves on")


def _expect_epoch_after_the_end(run: TrainingLoop) -> None:
    """Save between epochs, and expect the next one, told before loading or after."""
    probe, original = run.probe, run.opened()
    original.rest()
    saved, later = original.save(), replace(run, epoch=run.epoch + 1)
    following, steps = run.tell(original.sampler, later.epoch).full_pass(), later.resumed(saved, 0).rest()
    if following.value and not steps.value and probe.offers.set_epoch:
        loaded = run.restarted()
        loaded.load(saved)
        steps = run.tell(loaded, later.epoch).full_pass()
    if following.value and not steps.value:
        recording = saved_and_resumed(probe, Steps("[]", probe.record), steps, epoch=1)
        recording.add(following, epoch=1)
        recording.expect(judge_resume, "saved after the end of an epoch, ", kind=EMPTY, is_minor=True)


def _expect_next_epoch(run: TrainingLoop, original: PassHandle, is_open: bool) -> None:
    """Check that a state saved at an epoch's end resumes with nothing, or with the next epoch."""
    probe, saved = run.probe, original.save()
    if is_open:
        original.rest()
    following, resumed = original.sampler.full_pass(), run.resumed(saved, 0)
    if not (steps := resumed.rest()).value and is_open:  # the loop then goes on to the next epoch
        next_pass = run.tell(resumed.sampler, run.epoch + 1).full_pass()
        probe.expect(next_pass, "saved at an epoch's last step, the next epoch is empty")
    recording = saved_and_resumed(probe, Steps("[]", probe.record), steps, epoch=int(bool(steps.value)))
    recording.add(following, epoch=1).expect(judge_resume, "saved after the end of an epoch, ")
