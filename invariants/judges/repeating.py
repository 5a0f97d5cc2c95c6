"""Compare a run with its repeat, and with its restart."""

from dataclasses import replace

from ..contract.terms import Contract
from ..trace.counting import count_rows
from ..trace.model import Pass, Trace
from .verdicts import Answer, Skipped, Violation, judge
from .wording import place, plural, steps_text

STEPS_IN_VIEW = 8  # a later difference would fall off the end of the message


@judge(
    "reproducible",
    why="a run that cannot be repeated cannot be debugged or compared",
    fix="Some draw comes from a global or unseeded generator. Make every draw from the seed.",
)
def reproducible(trace: Trace, contract: Contract) -> Answer:
    """The same seed gives the same passes whatever the global generators hold. With no seed parameter,
    the same global seeds do. The clock has no say. A seed left at `None` promises nothing."""
    first, *repeats = trace.runs()
    due = {(one.epoch, one.rank): one for one in first}
    pairs = [(due[key], one) for run in repeats for one in run if (key := (one.epoch, one.rank)) in due]
    if not pairs:
        return Skipped("the runs have no pass in common")
    for one, other in pairs:
        if (step := one.first_difference(other)) is not None:
            start = step if step > STEPS_IN_VIEW else 0
            where = place(trace, one) + (f"from step {step} on, " if start else "")
            message = f"{steps_text(trace, one, start)}, and then {steps_text(trace, other, start)}"
            seeds, cause = "seed gives", ""
            if not contract.seeded.value and contract.seeded.source == "observed":
                seeds = "global seeds give"
                cause = (
                    "Its shuffle has a generator of its own, which starts from the clock. Give that a seed."
                )
            message = f"{where}the same {seeds} {message}"
            return Violation(message, (one, other), cause=cause, limits={"step": step})
    return None


@judge(
    "resume",
    why="after a restart, rows are silently skipped or seen twice",
    fix="The state lacks the generator or the epoch, or counts prefetched items, "
    "or a loaded position is lost or outlives its pass.",
)
def resume(trace: Trace, contract: Contract) -> Answer:
    """Saved at any step and loaded into a fresh sampler, it yields exactly the rest, and then the next epoch,
    on every rank and worker. That holds in a later epoch, at an epoch's end, twice in a row, when saved again
    right after loading, and in the order of calls that StatefulDataLoader makes. A state does not move on
    once it is saved. It is given the same `set_epoch` after a restart, unless it counts its own epochs.
    A parameter that sets where a pass starts leaves the rest of that epoch, and later epochs whole."""
    saved = [one for one in trace.passes if one.saved_at is not None]
    restarts = [(one, later) for one in saved if (later := _restart_of(trace, one))]
    if not restarts:
        return Skipped("no pass began from a saved state")
    return next(filter(None, (_of_rank(trace, one, later, contract) for one, later in restarts)), None)


def _restart_of(trace: Trace, saved: Pass) -> list[Pass]:
    """Give the passes of this rank in the next run, if its first one is resumed."""
    later = [one for one in trace.passes if (one.run, one.rank) == (saved.run + 1, saved.rank)]
    return later if later and later[0].is_resumed else []


def _of_rank(trace: Trace, saved: Pass, later: list[Pass], contract: Contract) -> Violation | None:
    rest, (resumed, *following) = saved.part(saved.saved_at or 0), later
    own = [one for one in trace.passes if (one.run, one.rank) == (saved.run, saved.rank)]
    unbroken = [one for one in own if one.epoch > saved.epoch]
    if saved.is_finished and not rest.steps and resumed.epoch > saved.epoch:
        following = later  # a state that is saved at an epoch's end may start the next one
    elif resumed.first_difference(rest) is not None:
        message = f"it resumes with {steps_text(trace, resumed)}, not {steps_text(trace, rest)}"
        return replace(_harm(message, resumed, rest, "rest"), passes=(resumed, saved))
    for one, due in zip(following, unbroken, strict=False):
        if one.is_finished and not one.steps and due.steps:
            cause = "A loaded position outlives its pass. Take it and clear it as a pass begins."
            message = f"the next epoch is empty, where {steps_text(trace, due)} is due"
            return replace(_harm(message, one, due, "empty epoch"), cause=cause, share=1)
        are_whole = one.is_finished and due.is_finished
        if are_whole and one is not resumed and one.steps == resumed.steps < due.steps:
            cause = "The start position is applied to every pass. Clear it once the resumed pass has begun."
            message = (
                f"the start position sticks: the next epoch is as short as the resumed one, with "
                f"{plural(one.steps, 'step')} of {due.steps:,}"
            )
            return replace(_harm(message, one, due, "sticks"), cause=cause)
        if not contract.seeded.value and are_whole and one.steps != due.steps:
            message = f"the next epoch has {plural(one.steps, 'step')}, not {due.steps:,}"
            return _harm(message, one, due, "length")
        if contract.seeded.value and one.first_difference(due) is not None:
            message = f"the next epoch is {steps_text(trace, one)}, not {steps_text(trace, due)}"
            return _harm(message, one, due, "next epoch")
    return None


def _harm(message: str, got: Pass, due: Pass, clause: str) -> Violation:
    counts = count_rows([got], due.rows)
    n_lost = counts.totals()[0]
    n_others = len(got.rows) - len(due.rows) + n_lost
    harms = [f"loses {n_lost:,} of them"] if n_lost else []
    harms += [f"yields {n_others:,} more"] if n_others else []
    harm = " and ".join(harms) or "gives them in another order"
    return Violation(
        message, (got, due), clause, f"with {plural(len(due.rows), 'row')} due, a restart {harm}"
    )
