"""Check `length` and `resume` for a parameter that sets where a pass starts."""

from contextlib import suppress

from ..cases.case import Case
from ..contract.experiments import USUAL
from ..judges.repeating import resume as judge_resume
from ..probe.handles import Sampler, Steps
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence
from ..runtime.refusals import Refused
from ..subjects.binding import Binding
from ..subjects.observed import Kind
from ..subjects.parameters import Bound
from .judging import saved_and_resumed

MOST_ROWS_WITH_AN_OFFSET = 2000  # larger cases are about overflow, and cost two more passes each


def expect_length_after_offset(probe: Probe) -> None:
    """Expect len() to count the rest of a pass, when it is given a start.

    Where the start is only a saved position, which no real call gives, len() may count the whole epoch.
    """
    case, binding = probe.case, probe.binding
    seen = [one for one in binding.unexplained if binding.kind_of(one) is Kind.OFFSET]
    # One that was taken for a start by its name has been 0 in every case so far.
    guessed = [one for one in binding.unexplained if one.source == "guessed" and repr(one.options) == "[0]"]
    starts = [one for one in seen if one.source not in ("params", "guessed")] + guessed
    # A start that skips wrongly is not seen to be one. Then len() shows it, by getting smaller.
    unclear = [one for one in binding.unexplained if one not in starts and _may_be_a_start(one, binding)]
    if case.n_workers or probe.setup.real_ranks or (case.n or 0) > MOST_ROWS_WITH_AN_OFFSET:
        return
    for offset in starts + unclear:
        start, own = 2 * case.batch_size * case.world_size, probe.scratch()
        whole = own.build()
        with suppress(Refused, *[Crash] * (offset in unclear)):
            # It may count batches, and a start beyond the end of a pass means nothing.
            if (full_length := whole.length()).value is None or full_length.value <= 2 * start:
                continue
            started = built_with(own, **{offset.name: start})
            length = started.length()
            if offset in unclear and not 0 < (length.value or 0) < full_length.value:
                continue
            rest = started.full_pass()
            message = f"with {offset.path}={start}, len() is {{}}, but {{}} of {{}} steps are left"
            cause = "The length and the pass skip different amounts. Compute both from one start."
            is_right = length == rest.count()
            is_given = binding.example and binding.called_with(offset)
            if (probe.offers.state or binding.has_cursor) and not is_given:
                is_right |= length == full_length
            own.expect(is_right, message, length, rest.count(), full_length, _evidence=Evidence(cause=cause))


def _may_be_a_start(parameter: Bound, binding: Binding) -> bool:
    """Say whether it is a whole number that stays at 0, and whose other values did not hang the survey."""
    effect, values = binding.observed.effects.get(parameter.name), parameter.options or [parameter.default]
    is_unclear = effect and effect.kind in (Kind.INERT, Kind.OTHER) and effect.has_finished
    return bool(is_unclear) and parameter.source != "params" and repr(values) == "[0]"


def expect_offset_resumes(probe: Probe, offset: Bound) -> None:
    case, epoch = probe.case, probe.binding.epoch_parameter
    if case.n_workers or probe.promises.length == "endless":
        probe.skip(f"{offset.path} is tried without workers, on passes that end")
    # One step on every rank, if it counts rows.
    start = {offset.name: case.batch_size * case.world_size}
    scratch = probe.scratch()
    whole = built_with(scratch).full_pass().value
    # A start beyond the rows is no position that a run could have saved.
    rest = built_with(scratch, **start).full_pass().value if len(whole) > 1 else []
    if not 0 < len(rest) < len(whole) or rest != whole[-len(rest) :]:
        probe.skip(f"{offset.path} does not leave the rest of a pass")
    where = f"started with {offset.path}={start[offset.name]}"
    if epoch:
        _expect_epoch_kept(probe.scratch(), start | {epoch.name: 1}, epoch, len(whole) - len(rest), where)
    # A loader that is built for one epoch is thrown away after it.
    is_kept = not (epoch and probe.offers.protocol.has_workers)
    if is_kept and probe.binding.observed.shuffles and not probe.promises.caller_clears_start:
        _expect_start_cleared(probe.scratch(), start, where)


def built_with(probe: Probe, **values: int) -> Sampler:
    """Build the sampler with these values for parameters that the search leaves alone."""
    options = {**probe.binding.learned.options, **{name: [0] for name in values}}
    binding = probe.binding.learning(options=options)
    keys = {str(one.key): values[one.name] for one in binding.unexplained if one.name in values}
    other = Probe(probe.setup, Case(probe.case.but(**keys).config, binding), probe.record)
    other.rank = probe.rank
    probe.seed_globals()
    return other.build(None).on(probe.record)


def _expect_epoch_kept(probe: Probe, values: dict[str, int], epoch: Bound, step: int, where: str) -> None:
    unbroken = probe.build() if probe.offers.set_epoch else built_with(probe, **{epoch.name: 1})
    if probe.offers.set_epoch:
        unbroken.set_epoch(1)
    opened = unbroken.open()
    opened.take(step)
    rest, resumed = opened.rest(), built_with(probe, **values).full_pass()
    if len(resumed.value) == len(rest.value):
        cause = "Skipping builds a new loader or sampler, which starts at epoch 0. Give it the epoch too."
        recording = saved_and_resumed(probe, rest, resumed)
        context = f"{where} and {epoch.path}=1, the rest of epoch 1 is not what follows its first steps: "
        recording.expect(judge_resume, context, cause=cause, kind="loses its epoch")


def _expect_start_cleared(probe: Probe, start: dict[str, int], where: str) -> None:
    call = probe.promises.next_epoch_call or probe.binding.learned.epoch_method

    def two_passes(sampler: Sampler) -> list[Steps]:
        first = sampler.full_pass()
        sampler.set_epoch(1) if probe.offers.set_epoch else sampler.begin_epoch(call, 1)
        return [first, sampler.full_pass()]

    (resumed, following), (first, due) = two_passes(built_with(probe, **start)), two_passes(probe.build())
    # With one order in every epoch, the parameter may as well choose the rows.
    sticks = len(following.value) == len(resumed.value) and len(first.value) == len(due.value)
    if sticks and first.value != due.value:
        recording = (
            saved_and_resumed(probe, resumed, resumed).add(due, epoch=1).add(following, run=1, epoch=1)
        )
        recording.expect(judge_resume, f"{where}, ", USUAL, kind="sticks")
