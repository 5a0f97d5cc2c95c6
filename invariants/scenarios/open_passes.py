"""Check what may happen while a pass is open, and after it is left."""

from typing import Any

from ..contract.settling import contract_of
from ..probe.handles import PassHandle, Sampler, Steps
from ..probe.probe import Probe, once_a_case
from ..probe.record import Crash
from ..probe.value import Value
from ..roles.values import source
from ..runtime.passes import attempt
from . import needs
from .comparing import REPEATABLE, are_untouched, expect_as_twin, need_seed, remembered, untouched_passes
from .judging import VALIDITY, expect_valid
from .masks import other_masks
from .registry import invariant

LEFT_IN_A_ROW = 6  # passes with no end: each of them is left, and what they leave behind may add up


@invariant(
    "mask-mid-pass",
    why="the sampler reports one range and draws from another, so held-out rows are trained on",
    fix="The mask is read once, when the pass begins. "
    "Count open passes, raise in the setter, and count down in `finally`.",
    needs=[needs.rows, lambda facts: None if facts.has_mask else "it has no mask that moves"],
    _presumes=VALIDITY,
    _owns_crashes=True,
)
def mask_mid_pass(probe: Probe) -> None:
    """Moving `mask` while a pass is open (its first item taken) raises, and leaves mask and pass as
    they were. Assigning the same range is allowed. Once the pass ends, is closed or is dropped, the
    mask moves and the next pass obeys it."""
    if not (masks := other_masks(probe)):
        probe.skip("it has no mask that moves")
    if len(probe.scratch().build().full_pass().value) < 2:
        probe.skip("its passes end with their first item")
    for ending in ("ends", "is closed", "is dropped"):
        if ending != "ends" or probe.promises.length != "endless":
            _expect_mask_held(probe.scratch(), masks[probe.case.checksum % len(masks)], ending)


def _expect_mask_held(probe: Probe, new: slice, ending: str) -> None:
    sampler = probe.build()
    length, old, opened = sampler.length(), sampler.mask(), sampler.open()
    steps = opened.take(1)
    probe.expect(sampler.try_mask(new), f"mask = {new} is accepted while a pass is open")
    probe.expect_equal(sampler.mask(), old, "a move is refused, yet the mask is now {} and was {}")
    error = sampler.try_mask(old.value and slice(old.value.start, old.value.stop))
    probe.expect(~error, "assigning the same range during a pass raises {}", error)
    if ending == "ends":
        expect_valid(probe, [steps + opened.rest()], [length], "after a refused move, ")
    elif ending == "is closed":
        opened.close()
    else:
        opened.drop()
    if ending != "ends" and is_own_iterator(probe):
        return  # it cannot know that its caller has let go
    error = sampler.try_mask(new)
    probe.expect(~error, f"after the pass {ending}, moving the mask still raises {{}}", error)
    expect_valid(probe, [sampler.full_pass()], None, f"after mask = {new}, ", probe.case.but(mask=new))


@invariant(
    "queries-are-pure",
    why="a progress bar or a logger that asks for len() would change what the model sees",
    fix="The length is found by running a pass on the real generator. Compute it, or run a copy.",
    needs=needs.passes,
    _presumes=REPEATABLE,
    _owns_crashes=True,
)
def queries_are_pure(probe: Probe) -> None:
    """`len`, `n_batches` and `validate` change nothing, before or during a pass."""
    need_seed(probe)

    def ask(sampler: Sampler) -> Value[int | None]:
        sampler.validate()
        if sampler.offers.protocol.is_told_size:
            probe.call(attempt, sampler.name.attribute("n_batches"), probe.case.n + 7)
        return sampler.length()

    asked = probe.build()
    probe.seed_globals(1)
    probe.expect_equal(ask(asked), ask(asked), "asked twice, the length is {} and then {}")
    first = asked.full_pass()
    probe.seed_globals(2)
    opened = asked.open()
    steps = opened.take(1)
    ask(asked)
    if not are_untouched(probe, first, second := steps + opened.rest()):
        due = probe.let("untouched", untouched_passes(probe))
        probe.expect_equal(first, due[0], "after the length is asked, a pass is {}, not {}")
        probe.expect_equal(second, due[1], "when the length is asked during it, a pass is {}, not {}")


@once_a_case
def _two_opened(probe: Probe) -> tuple[bool, bool]:
    """Say whether it is its own iterator, and whether it says with an error that only one pass can be
    open."""
    sampler = probe.scratch().build()
    (first := sampler.open()).take(1)
    try:
        if (second := sampler.open()).name.value is first.name.value:
            return True, False
        second.take(1)
        first.take(1)  # some say so only when the older pass goes on
    except Crash as crash:
        raised_on_purpose = crash.frames and (crash.frames[-1].line or "").startswith("raise")
        return False, bool(raised_on_purpose and isinstance(crash.error, ValueError | RuntimeError))
    return False, False


def is_own_iterator(probe: Probe) -> bool:
    return _two_opened(probe)[0]


def allows_second_pass(probe: Probe) -> bool:
    return not (probe.offers.protocol.has_workers or probe.binding.has_cursor or any(_two_opened(probe)))


@invariant(
    "independent-passes",
    why="a validation loop, a prefetcher or a stray iter() opens a second pass while the first is running",
    fix="The position, order or generator of a pass is kept on `self`. Keep it in the iterator.",
    needs=needs.two_passes,
    _presumes=VALIDITY,
    _needs_two_passes=lambda _: True,
    _follows=["abandoned-pass"],
    _permits=[{"cursor": True}],
    _permitted_by="`strict=False` for the strict clause; `cursor=True`. A sampler that is its own "
    "iterator is skipped, since it has only one pass",
    _owns_crashes=True,
)
def independent_passes(probe: Probe) -> None:
    """Passes open at once, stepped in any order, are each a valid pass, coverage included. Strict:
    each is what it would have been alone."""
    if not allows_second_pass(probe):
        probe.skip("only one pass can be open")
    for order in ("first", "second", "by turns", "unstarted"):
        _expect_independent(probe.scratch(), order)


def _expect_independent(probe: Probe, order: str) -> None:
    passes: list[list[Steps]] = [[], []]
    lengths: list[list[Value[Any]]] = [[], []]
    for sampler in probe.build_ranks():
        opened: list[PassHandle] = []
        taken: list[Steps] = []
        for which in range(2):
            lengths[which].append(sampler.length())
            opened.append(sampler.open())
            taken.append(opened[which].take(0 if order == "unstarted" else 1 + probe.case.checksum % 2))
        for count in (1, 2, 1) if order in ("by turns", "unstarted") else ():
            taken = [steps + handle.take(count) for steps, handle in zip(taken, opened, strict=True)]
        for which in (1, 0) if order == "second" else (0, 1):
            passes[which].append(taken[which] + opened[which].rest())
    for which, name in enumerate(("first", "second")):
        context = f"in the {name} of two open passes, "
        expect_valid(probe, passes[which], None if order == "unstarted" else lengths[which], context)
    is_strict = probe.promises.strict and probe.case.seeding != "none"
    if is_strict and [ranks[-1].value for ranks in passes] != remembered(probe, _two_alone, probe.rank):
        alone = probe.let("alone", _two_alone(probe))
        for which, ranks in enumerate(passes):
            expect_as_twin(
                probe, ranks[-1], alone[which], "with another pass open it yields {}, but alone {}"
            )


def _two_alone(probe: Probe) -> Value[list[Any]]:
    twin = probe.build()
    return Value(source([twin.full_pass(), twin.full_pass()]), probe.record)


@invariant(
    "abandoned-pass",
    why="sanity checks peek at one batch and loops break early, and the next epoch comes up short",
    fix="The position is reset only at the end of a pass, or one iterator is shared. "
    "Reset it at the start, unless a state was just loaded.",
    needs=needs.passes,
    _permits=[{"cursor": True}],
    _presumes=VALIDITY,
    _owns_crashes=True,
    _in_workers=True,
)
def abandoned_pass(probe: Probe) -> None:
    """After a peek or a `break`, the next pass is valid."""
    if (cursor := contract_of(probe.case).cursor).value:
        probe.skip(cursor.because)
    is_one_stream = probe.promises.length == "endless" and not probe.case.n_workers
    for count, closes in ((1, False), (2 + probe.case.checksum % 3, True), (0, False)):
        scratch, passes, lengths = probe.scratch(), [], []
        for sampler in scratch.build_ranks():
            for _ in range(LEFT_IN_A_ROW if is_one_stream and closes else 1):
                opened = sampler.open()
                opened.take(count)
                opened.close() if closes else opened.drop()
            lengths.append(sampler.length())
            passes.append(sampler.full_pass())
        expect_valid(scratch, passes, lengths, f"after a pass is left at item {count}, ")
