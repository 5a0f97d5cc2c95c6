"""Find out whether a subject ends, shuffles, keeps a cursor or draws by class."""

from functools import partial

import numpy as np

from ..cases.case import Case
from ..cases.space import Recipe
from ..errors import CannotCheck
from ..probe.probe import Probe
from ..probe.protocols import epoch_methods, reached
from ..roles import DRAWN_BY, ROLES, SORTED_BY
from ..roles.options import BUDGET
from ..roles.role import Shape
from ..runtime.orders import looks_shuffled
from ..subjects.parameters import Bound
from ..trace.counting import count_rows
from ..trace.model import Trace
from .columns import FEWEST_BATCHES
from .effects import are_alike, lengths_agree, rows_of, totals_of
from .surveyor import Surveyor, TrialRun, endless_from

# Of the rows: a pass with no end that reaches no more is stuck, and not endless by design.
STUCK_SHARE = 1 / 3
PRIME_SIZE = 149  # rows, which no step divides
ONE_ROW_OVER = 169  # rows, which leave most batch sizes a last batch of one
EPOCHS_OF_A_TAIL = 4  # two may drop the same batch by chance
MOST_STAYING = 0.25  # of a tail's rows, that chance may leave out of all those epochs


def with_end(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Take it as endless if no pass ends, unless it is stuck on a few rows.

    One with a length is faulty, unless a real call shows that its own program gets past it.
    """
    if surveyor.binding.promises.length or (seen[0].has_length and not surveyor.binding.example):
        return surveyor
    cases = surveyor.cases([surveyor.usual_recipe() or seen[0].recipe])
    traces = (surveyor.trace(*pair, asks_length=False) for pair in cases)  # it may have none, and crash
    if not (trace := next(traces, None)) or trace.whole_epochs():
        return surveyor
    if len(np.unique(rows_of(trace))) <= len(() if trace.expected is None else trace.expected) * STUCK_SHARE:
        return surveyor
    return surveyor.observing('no pass of it ends, so it is taken as length="endless"', is_endless=True)


def with_order(surveyor: Surveyor) -> Surveyor:
    """Find out whether it shuffles, and whether a wrapper only keeps the order that it is given."""
    usual = surveyor.usual_recipe()
    shuffles = _shuffles(surveyor, usual)
    for switch in surveyor.binding.own_parameters("shuffle") if shuffles is False else ():
        if surveyor.binding.example and switch.name in surveyor.example.inherited:
            note = f"it never shuffles, and only **kwargs takes {switch.path}, so that is not varied"
            unbound = surveyor.learning(renamed={switch.name: None})
            return unbound.trying({switch.name: [switch.default]}, note)
    in_order = usual | {"inner": "in order"} if usual and usual.get("inner") == "shuffled" else None
    keeps_order = _shuffles(surveyor, in_order) is False
    return surveyor if shuffles is None else surveyor.observing(shuffles=shuffles, keeps_order=keeps_order)


def _shuffles(surveyor: Surveyor, usual: Recipe | None) -> bool | None:
    for case, recipe in surveyor.cases(filter(None, [usual])):
        other = case.but(seed=(case.seed or 0) + 1) if "seed" in surveyor.space.free else case
        first, second = surveyor.trace(case, recipe), surveyor.trace(other, recipe, epoch=1)
        if first and second:
            is_told_to = case.shuffle and looks_shuffled(rows_of(first).tolist())
            return bool(is_told_to or not are_alike(first, second))
    return None


def with_ignored_roles(surveyor: Surveyor) -> Surveyor:
    """Find labels or weights that change nothing, and so cannot be why rows are lost."""
    base, ignored = surveyor.usual_recipe(), set()
    for key in (DRAWN_BY | SORTED_BY) & surveyor.space.free.keys() - {"sizes"} if base else ():
        assert base
        shapes = [*ROLES[key].at_size.get("ordinary", ()), *ROLES[key].small]  # type: ignore[misc]
        recipes = [base, *(base | {key: shape} for shape in shapes)]
        traces = [surveyor.trace(*pair) for pair in surveyor.cases(recipes)]
        if all(trace and traces[0] and are_alike(trace, traces[0]) for trace in traces):
            ignored.add(key)
    return surveyor.observing(ignored_roles=frozenset(ignored)) if ignored else surveyor


def with_partition(surveyor: Surveyor) -> Surveyor:
    """Find out whether one that takes labels, weights or sources gives every row once all the same."""
    binding = surveyor.binding
    if not (binding.roles - binding.observed.ignored_roles) & DRAWN_BY:
        return surveyor
    recipes = surveyor.recipes(8, "even")
    if "sizes" in binding.roles and "shares" in binding.roles:
        recipes += surveyor.recipes(4, "uneven", "even")
    cases = surveyor.cases(map(surveyor.at_defaults, recipes))
    dealt = [(case, recipe) for case, recipe in cases if case.world_size == 1 and not case.replacement]
    traces = [trace for pair in dealt if (trace := surveyor.trace(*pair))]
    if len(traces) < 2 or any(totals_of(trace) != (0, 0) for trace in traces):
        return surveyor
    if _balances_sources(surveyor):
        return surveyor.learning(
            "it draws its sources in fixed shares, and len() agrees, so no coverage is expected"
        )
    note = (
        f"it gave every row exactly once in all {len(traces)} cases whose sizes divide evenly, "
        "so it is held to that at other sizes"
    )
    return surveyor.observing(note, is_partition=True)


def _balances_sources(surveyor: Surveyor) -> bool:
    """Say whether it draws its sources in fixed shares on purpose, as its length would confirm."""
    if "sizes" not in surveyor.binding.roles or not surveyor.offers:
        return False
    trials = list(surveyor.trial_runs(map(surveyor.at_defaults, surveyor.recipes(4, "uneven", "even"))))
    is_a_sampler = surveyor.offers.protocol.is_given_to_loaders
    if not trials or not is_a_sampler or hasattr(trials[0].built, "__getitem__"):
        return False
    return all(
        trace and np.ptp(_draws_by_source(trace)) == 0 and trace.passes[0].length == trace.passes[0].steps
        for trace in (surveyor.trace(trial.case, trial.recipe) for trial in trials)
    )


def _draws_by_source(trace: Trace) -> np.ndarray:
    edges = np.cumsum(trace.sources or [])
    return np.bincount(np.searchsorted(edges, rows_of(trace), side="right"), minlength=len(edges))


def with_dropped_tail(surveyor: Surveyor) -> Surveyor:
    """Find a drop_last that is built in: len() leaves a tail out, and each epoch has other rows in it."""
    if "drop_last" in surveyor.binding.roles:
        return surveyor
    # Lengths are spread widely, so that a cut after a sort loses the same rows each time.
    changes = [{"n": PRIME_SIZE, "world_size": n, "lengths": Shape("long tail", 3)} for n in (3, 4, 7)]
    # Only where those leave no tail: it may drop a lone row, or a call's data may divide into its batches.
    sizes = surveyor.space.axes.get("batch_size", []) if surveyor.binding.learned.n_rows else []
    rarer = [{"n": ONE_ROW_OVER}, *({"batch_size": size} for size in sizes)]
    for group in (changes, rarer):
        seen = [tails for pair in surveyor.usual_cases(*group) if (tails := _tails(surveyor, *pair))]
        if any(len(set.intersection(*tails)) < MOST_STAYING * len(tails[0]) for tails in seen):
            return surveyor.observing(drops_tail=True)
        if any(tails[0] for tails in seen):
            break
    return surveyor


def _tails(surveyor: Surveyor, case: Case, recipe: Recipe) -> list[set[int]]:
    """List the rows that each of a few epochs loses, for as long as len() agrees and no row repeats."""
    left_out, tails = surveyor.binding.observed.left_out, list[set[int]]()
    epoch = None if surveyor.offers and surveyor.offers.set_epoch else surveyor.binding.epoch_parameter
    for n_before in range(EPOCHS_OF_A_TAIL):
        built_for = {str(epoch.key): n_before} if epoch and epoch.key else {}
        trace = surveyor.trace(case.but(**built_for), recipe, n_before=n_before)
        if not trace or not lengths_agree([trace], False):
            break
        counts = count_rows(trace.passes, trace.expected)
        n_lost, n_repeats = counts.totals()
        if n_repeats or not (n_lost or len(counts.strays)):
            break
        if loses_a_row_a_batch(surveyor, n_lost, sum(rank.steps for rank in trace.passes)):
            break
        tails.append(set(counts.lost(n_lost)).difference(left_out.rows if left_out else ()))
    return tails


def loses_a_row_a_batch(surveyor: Surveyor, n_lost: int, n_steps: int) -> bool:
    """Say whether a row is lost wherever a budget ends a batch, which is no tail and no way to draw."""
    has_budget = any(parameter.role is BUDGET for parameter in surveyor.binding.parameters)
    return has_budget and n_steps >= FEWEST_BATCHES and abs(n_lost - n_steps) <= 1


def with_epoch_method(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Find a method that begins a new epoch. It is only suggested, since a loop may not call it."""
    if declared := surveyor.binding.promises.next_epoch:
        if not callable(reached(seen[0].built, f".{declared.partition('(')[0]}")):
            raise CannotCheck(f"next_epoch={declared!r} names no method of {type(seen[0].built).__name__}")
        return surveyor

    def begins_an_epoch(method: str, probe: Probe) -> bool:
        sampler = probe.build()
        first, again = sampler.full_pass().value, sampler.full_pass().value
        sampler.begin_epoch(method, 1)
        return first == again != sampler.full_pass().value

    for method in () if seen[0].offers.set_epoch else epoch_methods(seen[0].built):
        if any(surveyor.result(partial(begins_an_epoch, method), *pair) for pair in surveyor.usual_cases()):
            return surveyor.learning(epoch_method=method)
    return surveyor


def without_own_flags(surveyor: Surveyor) -> Surveyor:
    """Leave a switch at its default if the sampler turns it itself in a pass, since it is then its state."""

    def turns(switch: Bound, probe: Probe) -> bool:
        sampler = probe.build()
        held = getattr(sampler.name.value, "__dict__", {})
        names = [name for name in (switch.name, f"_{switch.name}") if held.get(name) is switch.default]
        (opened := sampler.open()).take(1)
        turned = [name for name in names if held.get(name) is (not switch.default)]
        opened.rest()
        return any(held.get(name) is switch.default for name in turned)

    switches = [one for one in surveyor.binding.unexplained if one.source == "both ways"]
    for switch in switches if surveyor.binding.promises.length != "endless" else ():
        if any(surveyor.result(partial(turns, switch), *pair) for pair in surveyor.usual_cases()):
            note = f"it turns {switch.path} itself for as long as a pass runs, so that is not varied"
            surveyor = surveyor.trying({switch.name: [switch.default]}, note)
    return surveyor


def with_cursor(surveyor: Surveyor) -> Surveyor:
    """Find out whether a pass goes on where the last was left, and something shows that this is meant."""

    def goes_on(probe: Probe) -> bool:
        whole, sampler = probe.build().open().take(4).value, probe.build()
        begun = sampler.open().take(2).value
        return len(whole) == 4 and begun + sampler.open().take(2).value == whole

    def is_one_stream(probe: Probe) -> bool:
        (sampler := probe.build()).open().take(2)
        length, steps = sampler.length().value, sampler.open().take(endless_from(probe.case)).value
        whole = (twin := probe.build()).open().take(endless_from(probe.case)).value
        return length == len(whole) > 2 and steps == whole[2:] + twin.open().take(2).value

    binding, offset = surveyor.binding, surveyor.binding.offset
    if offset and any(surveyor.result(goes_on, *pair) for pair in surveyor.usual_cases()):
        note = f"it counts {offset.path} on, so a pass starts where the last was left"
    elif binding.example and any(surveyor.result(is_one_stream, *pair) for pair in surveyor.usual_cases()):
        note = "each pass is the next len() steps of one stream, so it starts where the last was left"
    else:
        return surveyor
    return surveyor.observing(note, has_cursor=True)
