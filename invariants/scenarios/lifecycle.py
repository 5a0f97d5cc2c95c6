"""Run any sequence of operations on a sampler, beside a model too simple to be wrong."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..cases.searches import MOST_OPEN, SEQUENCES
from ..cases.sequences import most_open
from ..probe.handles import PassHandle, Sampler, Steps, joined
from ..probe.probe import Probe
from ..probe.setup import Setup
from ..probe.value import Value
from ..roles.options import AS_GENERATOR, AS_RNG
from ..runtime.snapshots import copy_fails
from . import needs
from .comparing import REPEATABLE
from .judging import VALIDITY, expect_valid
from .masks import other_masks
from .open_passes import allows_second_pass, is_own_iterator
from .randomness import can_reseed
from .registry import invariant
from .resuming import state_methods

# The invariants whose failure takes operations out of the sequences.
BUILDS_ON = (
    *("mask-mid-pass", "queries-are-pure", "independent-passes", "abandoned-pass", "resume"),
    *("epochs", "reseed", "copies-independent", "wrapped-unmodified", *REPEATABLE, *VALIDITY),
)
OWN_EPOCHS = 16  # under the case's own seed, which are more than a sequence gets to


@invariant(
    "lifecycle",
    why="training code mixes these operations freely, "
    "and state that leaks between them shows only in combination",
    fix="A flag stands where a count is needed, or a cache outlives a change of mask or epoch. "
    "Keep state per pass.",
    needs=needs.passes,
    _search=SEQUENCES,
    _presumes=[*REPEATABLE, *VALIDITY],
    _owns_crashes=True,
    _needs_two_passes=lambda config: most_open(config.operations) > 1,
)
def lifecycle(probe: Probe) -> None:
    """Any generated sequence of the operations above agrees with a simple model. It leaves out
    operations whose own invariant already failed: one fault, one finding. A copy made during a pass has
    none open."""
    model = SamplerModel(probe)
    for name, number in probe.case.config.operations:
        getattr(model, name)(number)
    while model.passes:
        model.finish(0)
    model.length(0)


def idle_operations(setup: Setup) -> set[str]:
    offered = {
        "move": setup.has_mask,
        "set_epoch": setup.offers and setup.offers.set_epoch,
        "reseed": setup.binding.takes(AS_RNG, AS_GENERATOR),
        "wrap": setup.binding.wraps,
    }
    return {name for name, is_offered in offered.items() if not is_offered}


@dataclass
class ModelledPass:
    handle: PassHandle
    parts: list[Steps]  # what it has yielded
    length: Value[int | None] | None
    epoch: int | None  # set where set_epoch alone decides this pass
    is_first: bool

    @property
    def n_yielded(self) -> int:
        return sum(len(part.value) for part in self.parts)


class SamplerModel:
    """In this model a sampler has a mask, a length for that mask, and open passes that each end valid."""

    def __init__(self, probe: Probe) -> None:
        self.probe, self.case, self.failed = probe, probe.case, probe.setup.failed
        self.sampler = probe.build()
        self.passes: list[ModelledPass] = []
        self.epoch: int | None = None
        self.n_opened, self.reseeded, self.moved = 0, False, False
        self.steady: dict[str, bool] = {}  # by mask
        self.lengths: dict[str, int | None] = {}

    def holds(self, *invariants: str) -> bool:
        return not self.failed.intersection(invariants)

    @cached_property
    def masks(self) -> list[slice]:
        return other_masks(self.probe) if self.holds("mask-mid-pass") else []

    @cached_property
    def most_open(self) -> int:
        return MOST_OPEN if self.holds("independent-passes") and allows_second_pass(self.probe) else 1

    def fresh(self, probe: Probe) -> Sampler:
        sampler = probe.build()
        if self.moved:
            sampler.try_mask(self.case.mask)
        return sampler

    def size(self) -> int:
        return len(self.fresh(self.probe.scratch()).full_pass().value)

    def has_steady_length(self) -> bool:
        """Say whether the length depends on nothing but the mask, as for most samplers."""
        if (key := repr(self.case.mask)) not in self.steady:
            scratch, lengths = self.probe.scratch(), set()
            for seed in range(1, 9):
                sampler = scratch.build(seed, seed=seed)
                if self.moved:
                    sampler.try_mask(self.case.mask)
                for epoch in range(2):
                    lengths.add(sampler.length().value)
                    sampler.full_pass()
                    sampler.set_epoch(seed % 4 + epoch)
            own = self.fresh(scratch)
            for epoch in range(OWN_EPOCHS):
                lengths.add(own.length().value)
                own.set_epoch(epoch)
            # Bucketed samplers make more or fewer batches from one shuffle to the next, however rarely.
            self.steady[key] = len(lengths) == 1 and not self.case.bucketed_by
        return self.steady[key]

    def unsettle(self) -> None:
        """Forget the order of the open passes, which may share a generator or read the epoch late."""
        for open_pass in self.passes:
            open_pass.epoch, open_pass.is_first = None, False

    def open(self, _: int) -> None:
        if self.passes and len(self.passes) >= self.most_open:
            self.finish(0)
        self.unsettle()
        may_ask = self.holds("queries-are-pure", "length") and not self.passes
        length = self.sampler.length() if may_ask else None
        alone = not self.passes and not self.reseeded
        self.probe.seed_globals(1)
        handle = self.sampler.open()
        epoch, is_first = self.epoch if alone else None, alone and not self.n_opened
        self.passes.append(ModelledPass(handle, [handle.take(1)], length, epoch, is_first))
        self.epoch, self.n_opened = None, self.n_opened + 1

    def step(self, number: int) -> None:
        if self.passes:
            open_pass = self.passes[number % len(self.passes)]
            open_pass.parts.append(open_pass.handle.take(1))

    def finish(self, number: int) -> None:
        if not self.passes:
            return
        open_pass, probe = self.passes.pop(number % len(self.passes)), self.probe
        steps = joined([*open_pass.parts, open_pass.handle.rest()])
        if self.holds(*VALIDITY):
            lengths = None if open_pass.length is None else [open_pass.length]
            expect_valid(probe, [steps], lengths, "at the end of this sequence, ", self.case)
        if (
            open_pass.epoch is not None
            and self.case.seeding == "own"
            and self.sampler.offers.epoch_owner == ""
            and probe.promises.length != "endless"
            and not probe.binding.has_cursor
            and self.holds("epochs", *REPEATABLE)
            and (not probe.binding.inner or probe.scratch().build_inner().offers.set_epoch)
        ):
            twin = self.fresh(probe)
            twin.set_epoch(open_pass.epoch)
            message = (
                f"at the end of this sequence, epoch {open_pass.epoch} is {{}}, but on a new sampler {{}}"
            )
            probe.expect_equal(steps, twin.full_pass(), message)

    def close(self, number: int, drops: bool = False) -> None:
        if not self.passes:
            return
        can_be_left = self.holds("abandoned-pass", "mask-mid-pass") and not self.probe.binding.has_cursor
        if not can_be_left or (is_own_iterator(self.probe) and self.masks):
            self.finish(number)
        else:
            handle = self.passes.pop(number % len(self.passes)).handle
            handle.drop() if drops else handle.close()

    def drop(self, number: int) -> None:
        self.close(number, drops=True)

    def length(self, _: int) -> None:
        is_exact = self.probe.promises.length not in ("estimate", "endless")
        if not is_exact or not self.holds("queries-are-pure", "length"):
            return
        if self.passes and is_own_iterator(self.probe):
            return  # it may count what is left
        length = self.sampler.length()
        if (key := repr(self.case.mask)) not in self.lengths:
            self.lengths[key] = self.fresh(self.probe.scratch()).length().value
        if length.value == self.lengths[key] or not self.has_steady_length():
            return
        if not self.passes and self.holds(*VALIDITY):
            # A packer's length may change in a rare epoch, so the pass that it is of decides.
            self.open(0)
            self.finish(0)
        else:
            twin = self.fresh(self.probe)
            self.probe.expect_equal(
                length, twin.length(), "after this sequence the length is {}, but on a new sampler {}"
            )

    def move(self, number: int) -> None:
        if not self.masks or (mask := self.masks[number % len(self.masks)]) == self.case.mask:
            return
        # A pass that has yielded its last item may or may not count as open.
        if self.passes and min(open_pass.n_yielded for open_pass in self.passes) >= self.size():
            return
        error = self.sampler.try_mask(mask)
        if self.passes:
            self.probe.expect(error, f"after this sequence, mask = {mask} is accepted while a pass is open")
        else:
            message = "after this sequence no pass is open, yet moving the mask raises {}"
            self.probe.expect(~error, message, error)
            self.case, self.moved = self.case.but(mask=mask), True

    def set_epoch(self, number: int) -> None:
        if self.sampler.offers.set_epoch and self.holds("epochs"):
            if self.passes and is_own_iterator(self.probe):
                self.finish(0)  # a new epoch rightly begins its one pass anew
            self.sampler.set_epoch(number)
            self.unsettle()
            self.epoch = None if self.probe.promises.draws_go_on else number

    def reseed(self, number: int) -> None:
        has_lost_it = self.probe.binding.takes(AS_GENERATOR) and self.sampler.call.generator is None
        if self.holds("reseed") and can_reseed(self.probe) and not has_lost_it:
            self.sampler.reseed(number + 1)
            self.unsettle()
            self.reseeded = True

    def copy(self, number: int) -> None:
        way = ("deepcopy", "pickle")[number % 2]
        if self.probe.offers.protocol.has_workers or not self.holds("copies-independent"):
            return
        if self.probe.term(copy_fails, self.sampler, way).value:
            return
        if not self.passes:
            self.sampler = self.sampler.copy(way)
        elif self.masks and not is_own_iterator(self.probe):
            error = self.sampler.copy(way).try_mask(self.masks[number % len(self.masks)])
            message = "a copy made during a pass has none open, yet moving its mask raises {}"
            self.probe.expect(~error, message, error)

    def wrap(self, _: int) -> None:
        """Build a second wrapper around the same object, which must not disturb the first."""
        inner = self.sampler.call.inner
        if inner is not None and self.holds("wrapped-unmodified", "queries-are-pure"):
            self.probe.build(None, inner=inner).length()

    def resume(self, _: int) -> None:
        if len(self.passes) != 1 or self.case.seeding != "own" or not self.holds("resume", *REPEATABLE):
            return
        open_pass = self.passes[0]
        if (open_pass.epoch is None and not open_pass.is_first) or not state_methods(self.probe):
            return
        if open_pass.n_yielded < open_pass.handle.n_taken or open_pass.n_yielded >= self.size():
            return  # the pass is at its end, and may resume with the next one
        saved, self.sampler = open_pass.handle.save(), self.fresh(self.probe)
        if open_pass.epoch is not None:
            self.sampler.set_epoch(open_pass.epoch)
        open_pass.handle = replace(self.sampler.resumed(saved), n_taken=open_pass.handle.n_taken)
        self.step(0)
