"""Check that a state goes on rightly on another number of ranks."""

from ..cases.case import Case
from ..cases.searches import RESIZED
from ..cases.space import of_case
from ..contract.settling import contract_of
from ..judges.coverage import coverage
from ..probe.handles import SavedState
from ..probe.probe import Probe
from ..probe.record import Crash, Unmet
from ..probe.value import Value
from ..runtime.refusals import Refused
from . import needs
from .comparing import REPEATABLE, need_seed
from .judging import VALIDITY, RecordedPasses
from .registry import invariant
from .resuming import NO_STATE, state_methods

ROWS_FOR_A_NOTE = 900


@invariant(
    "elastic-resume",
    why="after a restart on fewer or more machines, rows are silently skipped or seen twice",
    fix="The state counts one rank's steps, or the order depends on the number of ranks. "
    "Save the position in one order that all ranks share.",
    needs=[needs.rows, needs.an_end, needs.role("world_size", lacking="rank")],
    _search=RESIZED,
    _presumes=[*REPEATABLE, *VALIDITY, "resume"],
    _permitted_by="leaving out `elastic=True`",
    _owns_crashes=True,
)
def elastic_resume(probe: Probe) -> None:
    """With `elastic=True`, a state saved on one number of ranks and loaded on another finishes the epoch
    with its coverage kept. Without the promise, a note says what would be lost or repeated."""
    case = probe.case
    if not state_methods(probe):
        probe.skip(NO_STATE)
    if not probe.promises.elastic:
        _note_damage(probe)
        probe.skip("it does not declare elastic=True")
    need_seed(probe)
    if contract_of(case).coverage.value == "any":
        probe.skip("it promises no coverage that could be kept")
    if not (others := _other_sizes(case)):
        probe.skip("it allows no other number of ranks")
    n_steps = _fewest_steps(probe)
    for other in others:
        for step in sorted({n_steps // 2, case.checksum % (n_steps + 1)}):
            _expect_kept(probe.scratch(), other, step, epoch=case.checksum % 2 * probe.offers.set_epoch)


def _other_sizes(case: Case) -> list[Case]:
    key = case.binding.keys.get("world_size", "world_size")
    if key not in case.config.given:
        return []
    listed = case.binding.fixed_options.get(key)
    sizes = listed if isinstance(listed, list) else [case.world_size // 2, case.world_size + 1]
    others = [case.but(**{key: size}) for size in sizes if size and size != case.world_size]
    assumptions = [level.promises.assume for level in case.binding.levels if level.promises.assume]
    return [other for other in others if all(of_case("assume", one, other) for one in assumptions)]


def _fewest_steps(probe: Probe) -> int:
    return min(len(sampler.full_pass().value) for sampler in probe.scratch().build_ranks())


def _expect_kept(probe: Probe, other: Case, step: int, epoch: int) -> None:
    case, passes, states = probe.case, [], []
    for sampler in probe.build_ranks():
        sampler.set_epoch(epoch)
        opened = sampler.open()
        passes.append(opened.take(step))
        states.append(opened.save())
    # As lists, so that a script can restart the ranks in a loop.
    lists = [
        None if parts[0] is None else probe.record.assign("states", list(parts))
        for parts in zip(*((state.of_sampler, state.of_pass) for state in states), strict=True)
    ]
    for rank, sampler in enumerate(Probe(probe.setup, other, probe.record).build_ranks()):
        sampler.set_epoch(epoch)
        at = Value[int](f"{rank} % {len(states)}", probe.record)
        saved = SavedState(*(None if listed is None else listed[at] for listed in lists))
        passes.append(sampler.resumed(saved).rest())
    context = f"saved at step {step} with world_size={case.world_size} and resumed with {other.world_size}, "
    # The last step may be padded or dropped on either number of ranks.
    recording = RecordedPasses(probe, max(case, other, key=lambda resized: resized.world_size))
    for rank, steps in enumerate(passes):
        recording.add(steps, rank=rank)
    recording.expect(coverage, context, picture=None)  # a picture would show one run


def _note_damage(probe: Probe) -> None:
    """Note what a resume on other ranks would do, once, on a case of an ordinary size."""
    case, memo = probe.case, probe.setup.memo
    if "resized" in memo or case.world_size < 2 or (case.n or 0) < ROWS_FOR_A_NOTE or case.seeding == "none":
        return
    if contract_of(case).coverage.value == "any" or not (others := _other_sizes(case)):
        return
    step = _fewest_steps(probe) // 2
    try:
        _expect_kept(probe.scratch(), others[0], step, epoch=0)
        outcome = "keeps its coverage; to hold it to that, declare elastic=True"
    except Unmet as violation:
        outcome = violation.evidence.damage
    except (Refused, Crash):
        outcome = "raises an error"
    memo["resized"] = True
    probe.setup.notes.add(
        f"saved half way on {case.world_size} ranks and resumed on {others[0].world_size}, it {outcome}"
    )
