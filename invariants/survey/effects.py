"""Decide what a parameter is from the passes that a few values of it give. Its name has no say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ..cases.case import Case
from ..cases.space import Recipe
from ..contract.experiments import USUAL, with_any_tail
from ..contract.settling import contract_of
from ..contract.terms import Contract, Tail
from ..judges.coverage import coverage
from ..roles import DRAWN_BY
from ..runtime.orders import looks_shuffled
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from ..trace.counting import count_rows
from ..trace.model import Numbers, Trace
from .columns import FEWEST_BATCHES, columns_of
from .surveyor import Surveyor

SWITCH = Effect(Kind.OTHER, "only its truth matters")
BEYOND_ANY_SIZE = 10**6
ROWS_OF_A_CLASS = 10  # on average; the rates of smaller classes differ by chance
SIZE_UNDER_SEEDS = 0.8  # of a pass: other seeds may drop another tail, but keep most rows
ORDERS_OF_LARGE = 3  # of four large values, that must give distinct orders; few rows may tie by chance
STRIDES_OF_A_RULE = 3  # an offset or a stride moves from row to row by at most so many distinct amounts
FEWEST_REPEATED = 8  # distinct rows, for their counts to be a pattern
SHARE_REPEATED = 0.9  # of the rows, since the end of a pass may cut off a row's copies, or pad a few
DEVIATIONS = 5  # of a Poisson count, which chance exceeds once in 1.7 million
LEAST_IMBALANCE = 1.5  # between the rates of two classes; padding a tail does not reach it


@dataclass(frozen=True)
class Setting:
    """This sets up one experiment. Without a remainder, the rows divide into whole steps."""

    has_remainder: bool = False
    world_size: int = 1
    drop_last: bool = False


EVEN, ODD = Setting(), Setting(has_remainder=True)
# Six ranks divide into groups of one, two and three.
SIX_RANKS, ODD_RANKS = Setting(world_size=6), Setting(has_remainder=True, world_size=3)
DROPPING = replace(ODD_RANKS, drop_last=True)


@dataclass
class Varying:
    """This traces one epoch under any value of one parameter, with the others at their usual values."""

    surveyor: Surveyor
    base: Recipe
    parameter: Bound
    default: Any
    traces: dict[tuple[Any, Setting], Trace | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        binding = self.surveyor.binding
        self.name, self.n = self.parameter.path, self.surveyor.space.size(self.base)
        self.has_own_data = bool(binding.learned.n_rows)
        columns = [] if binding.observed.drawn else columns_of(binding)
        self.classes = [one for one in columns if ROWS_OF_A_CLASS * len(np.unique(one)) <= len(one)]
        self.draws_by_class = bool(binding.roles & DRAWN_BY) and binding.observed.is_partition

    def case(self, value: Any, setting: Setting) -> tuple[Case, Recipe] | None:
        size = self.n + 5 if setting.has_remainder else self.n  # 149 and 293 are primes
        changes = {"n": size, "world_size": setting.world_size, "drop_last": setting.drop_last}
        case = self.surveyor.space.case(recipe := self.surveyor.changed(self.base, changes))
        return (case.but(**{str(self.parameter.key): value}), recipe) if case else None

    def trace(self, value: Any, setting: Setting = EVEN) -> Trace | None:
        """Trace one epoch, or give None where the sampler refuses the value or fails."""
        free = self.surveyor.space.free
        if "n" not in free and setting.has_remainder and setting.world_size > 1:
            # The rows are the call's own, so the ranks must leave the remainder.
            setting = replace(setting, world_size=next((size for size in (3, 4, 7) if self.n % size), 3))
        setting = Setting(
            setting.has_remainder and "n" in free,
            setting.world_size if "world_size" in free else 1,
            setting.drop_last and "drop_last" in free,
        )
        if (value, setting) not in self.traces:
            found = self.case(value, setting)
            self.traces[value, setting] = self.surveyor.trace(*found) if found else None
        return self.traces[value, setting]

    def contract(self, setting: Setting) -> Contract:
        found = self.case(self.default, setting)
        return contract_of(found[0]) if found else USUAL

    def turning(self, switch: str) -> "Varying":
        return replace(self, base=self.base | {switch: not self.base[switch]}, traces={})


def rows_of(trace: Trace) -> Numbers:
    return np.concatenate([rank.rows for rank in trace.passes])


def are_alike(one: Trace, other: Trace) -> bool:
    pairs = zip(one.passes, other.passes, strict=True)
    return all(mine.first_difference(its) is None and mine.ending == its.ending for mine, its in pairs)


def _all(trying: Varying, values: Sequence[Any], setting: Setting = EVEN) -> list[Trace]:
    """Give a trace for each value, or none at all if one of the passes fails or has no end."""
    traces = []
    for value in values:
        if not (trace := trying.trace(value, setting)) or not trace.whole_epochs():
            return []
        traces.append(trace)
    return traces


def totals_of(trace: Trace) -> tuple[int, int]:
    return count_rows(trace.passes, trace.expected).totals()


def lengths_agree(traces: list[Trace], if_there_is_none: bool) -> bool:
    passes = [rank for trace in traces for rank in trace.passes]
    return all(if_there_is_none if rank.length is None else rank.length == rank.steps for rank in passes)


def is_one_batch(trace: Trace) -> bool:
    """Say whether a long pass is one batch again and again, which is no way to draw."""
    first = trace.passes[0]
    if first.sizes is None or first.steps < FEWEST_BATCHES:
        return False
    (batch, *others), n_rows = first.as_lists(), 0 if trace.expected is None else len(trace.expected)
    return all(other == batch for other in others) and 1 < len(set(batch)) < n_rows


def as_seed(trying: Varying) -> Effect | None:
    """Test whether each value gives another order, even above the number of rows, as no buffer does."""
    small = [trace for value in (1, 2, 3) if (trace := trying.trace(value))]
    sizes = [len(rows_of(trace)) for trace in small]
    if len(small) < 3 or min(sizes) < SIZE_UNDER_SEEDS * max(sizes) or _n_orders(small) < 2:
        return None
    large = [trace for value in range(trying.n + 5, trying.n + 9) if (trace := trying.trace(value))]
    fewest = min((len(rows_of(trace)) for trace in large), default=0)
    if _n_orders(large) < ORDERS_OF_LARGE or fewest < SIZE_UNDER_SEEDS * min(sizes):
        return None
    # A budget regroups the rows for each value, and a seed leaves about as many steps.
    if 2 * large[0].passes[0].steps < small[0].passes[0].steps:
        return None
    # An offset or a stride gives a new order for each value too, by a plain rule.
    if all(len(np.unique(np.diff(rows_of(trace)))) <= STRIDES_OF_A_RULE for trace in (*small, *large)):
        return None
    # A count of shuffles gives a new order too. It does not come back from this, which ends the experiment.
    trying.trace(100 * BEYOND_ANY_SIZE)
    return Effect(Kind.SEED, f"each value of {trying.name} gives another order")


def _n_orders(traces: list[Trace]) -> int:
    return len({rows_of(trace).tobytes() for trace in traces})


def as_repeats(trying: Varying) -> Effect | None:
    for setting in (EVEN, SIX_RANKS):
        if not (traces := _all(trying, (1, 2, 3), setting)):
            continue
        copies = [np.unique(rows_of(trace), return_counts=True)[1] for trace in traces]
        if min(map(len, copies)) < FEWEST_REPEATED:
            continue
        once = int(np.median(copies[0]))  # another parameter may repeat them as well
        if all(np.mean(counts == once * k) > SHARE_REPEATED for k, counts in enumerate(copies, 1)):
            is_cut = len(copies[2]) < 0.5 * len(copies[0]) and lengths_agree(traces, False)
            because = f"{trying.name} asks for each row to come that many times"
            covers = {None: "subset"} if is_cut else {}
            return Effect(Kind.REPEATS, because, (1,), covers, is_across_ranks=setting is SIX_RANKS)
    return None


def as_cap(trying: Varying) -> Effect | None:
    """Test whether the size of a pass is in proportion to the value. A loss that merely grows is no cap."""
    is_fraction = isinstance(trying.default, float)
    for values in [(0.25, 0.5, 0.75)] if is_fraction else [(24, 48, 72), (4, 8, 12), (2, 3, 5)]:
        traces = _all(trying, values)
        if not traces or not lengths_agree(traces, True):
            continue
        sizes = np.array([len(rows_of(trace)) for trace in traces])
        slack = _batch_size(traces[0]) if is_fraction or values[0] == 24 else 0
        errors = abs(sizes - np.multiply(values, sizes[2] / values[2]))
        if (np.diff(sizes) > 0).all() and (errors <= slack).all():
            return _cap(trying, traces, [1.0] if is_fraction else [4 * trying.n, 8 * trying.n])
    return None


def _batch_size(trace: Trace) -> int:
    return max((1 if rank.sizes is None else int(rank.sizes.max(initial=1))) for rank in trace.passes)


def _cap(trying: Varying, traces: list[Trace], large: list[Any]) -> Effect:
    usual, unbound = trying.trace(trying.default), _all(trying, large)
    # It stops at the end of the data, where another kind would draw the rows again.
    tried = filter(None, (*traces, *unbound, usual))
    is_subset = all(totals_of(trace)[1] < _batch_size(trace) for trace in tried)
    because = f"the size of a pass follows {trying.name}"
    if is_subset and trying.has_own_data and trying.default == trying.n:  # the call asks for all of its rows
        return Effect(Kind.CAP, because, (trying.default,), {None: "subset"})
    is_subset &= len({len(rows_of(trace)) for trace in unbound}) < 2  # new items may never run out
    # A window that is wider than the data leaves no row at all.
    is_lifted = is_subset and unbound and len(rows_of(unbound[0])) >= len(rows_of(traces[-1]))
    neutral = (1.0 if isinstance(large[0], float) else BEYOND_ANY_SIZE,) if is_lifted else ()
    is_drawn = not is_subset and not is_one_batch(usual or traces[-1])
    return Effect(Kind.CAP, because, neutral, {None: "any" if is_drawn else "subset"})


def as_rate(trying: Varying) -> Effect | None:
    """Test whether each batch takes that share of the rows by chance, whatever the other batches took."""
    values = (0.0625, 0.125, 0.25)
    traces = _all(trying, values)
    for value, trace in zip(values, traces, strict=False):
        one = trace.passes[0]
        if one.sizes is None or not one.steps or any(len(set(rows)) < len(rows) for rows in one.as_lists()):
            return None
        due = value * trying.n * one.steps
        if abs(len(one.rows) - due) > DEVIATIONS * due**0.5:
            return None
    # Batches that are cut from one permutation have one size, but for the last.
    if not any(len(set(trace.passes[0].sizes.tolist())) > 2 for trace in traces):  # type: ignore[union-attr]
        return None
    return Effect(Kind.RATE, f"each row is in a batch with the chance {trying.name}", coverage={None: "any"})


def as_offset(trying: Varying) -> Effect | None:
    """Test whether equal increases of the value take equal parts off the start of a pass."""
    for values in ((0, 12, 24, 36), (0, 2, 4, 6)):
        if not (traces := _all(trying, values)):
            continue
        whole, *rests = map(rows_of, traces)
        cuts = np.diff([len(whole), *map(len, rests)])
        are_ends = all(np.array_equal(whole[len(whole) - len(rest) :], rest) for rest in rests)
        if cuts[0] < 0 and np.ptp(cuts) == 0 and are_ends:
            return Effect(Kind.OFFSET, f"{trying.name} sets where a pass starts", (0,), {None: "subset"})
    return None


def as_selection(trying: Varying) -> Effect | None:
    """Test whether it chooses rows by a plain rule, as a margin or a stride does, and len() agrees."""
    is_fraction = isinstance(trying.default, float)
    for values in [(0.125, 0.25, 0.375)] if is_fraction else [(12, 24, 36), (1, 2, 3)]:
        traces = _all(trying, values)
        if not traces or any(totals_of(trace)[1] for trace in traces) or not lengths_agree(traces, False):
            continue
        rows = list(map(rows_of, traces))
        first, second = np.diff([len(kept) for kept in rows])
        is_linear = first < 0 and abs(first - second) <= (2 if is_fraction else 0)
        whole = [value for value in (1, 0) if (one := trying.trace(value)) and totals_of(one) == (0, 0)]
        # A margin that is usually 0, or is on each group of a call's rows, must leave them all at 0.
        is_idle_at_zero = trying.default == 0 or (first < -1 and trying.has_own_data)
        if not whole and is_linear and is_idle_at_zero and trying.trace(0):
            whole = [0]
        is_one_range = all(np.ptp(kept) + 1 == len(kept) for kept in rows if len(kept))
        pairs = zip(values, rows, strict=True)
        is_stride = all(len(kept) > 1 and len(np.unique(kept % value)) == 1 for value, kept in pairs)
        if is_stride or (is_linear and (whole or is_one_range or is_fraction)):
            because = f"{trying.name} chooses the rows of a pass, and len() agrees"
            return Effect(Kind.SELECTION, because, tuple(whole[:1]), {None: "subset"})
    return None


def as_quota(trying: Varying) -> Effect | None:
    """Test whether it chooses rows in each group of a call's data, as a quota or a horizon does."""
    steps = (0, 1, 2) if trying.has_own_data else ()
    traces = _all(trying, [trying.default + step for step in steps])
    if not traces or not lengths_agree(traces, False) or traces[0].passes[0].sizes is not None:
        return None
    lost, repeated = np.array(list(map(totals_of, traces))).T
    whole = [value for value in (1, trying.n) if (one := trying.trace(value)) and totals_of(one) == (0, 0)]
    # A tail grows by one row at a time, or comes and goes.
    if repeated.any() or not whole or not ((np.diff(lost) > 1).all() or (np.diff(lost) < -1).all()):
        return None
    because = f"{trying.name} chooses rows in each group, and len() agrees"
    kind = Kind.SELECTION if lost[0] < lost[-1] else Kind.CAP  # any rows may fill a quota
    return Effect(kind, because, tuple(whole[:1]), {None: "subset"})


def as_multiple(trying: Varying) -> Effect | None:
    values = (5, 7, 11)
    for setting in (ODD, ODD_RANKS, replace(ODD, drop_last=True), DROPPING):
        if not (traces := _all(trying, (1, *values), setting)):
            continue
        plain, *rounded = traces
        changes = [len(rows_of(trace)) - len(rows_of(plain)) for trace in rounded]
        batch = max(_batch_size(plain), trying.contract(setting).batch_size.value or 1)
        are_rounded = map(partial(_is_rounded, plain, batch, setting.drop_last), rounded, values)
        if sum(map(bool, changes)) >= 2 and all(are_rounded):
            way = "dropped" if max(changes) <= 0 else "padded" if min(changes) >= 0 else "rounded"
            because = f"a pass is rounded to a multiple of {trying.name}"
            return Effect(Kind.MULTIPLE, because, coverage={} if setting.drop_last else {None: way})
    return None


def _is_rounded(plain: Trace, size: int, may_reorder: bool, rounded: Trace, multiple: int) -> bool:
    """Say whether only the tail has changed, to make a multiple. An unflushed buffer changes more."""
    before, after = rows_of(plain), rows_of(rounded)
    counts = [len(after), sum(rank.steps for rank in rounded.passes)]
    if _batch_size(rounded) != _batch_size(plain) or all(count % multiple for count in counts):
        return False
    if abs(len(after) - len(before)) >= multiple * size * plain.world_size:
        return False
    start = min(len(plain.passes[0].rows), len(rounded.passes[0].rows)) - size
    return may_reorder or np.array_equal(before[: max(0, start)], after[: max(0, start)])


def as_filter(trying: Varying) -> Effect | None:
    if not (usual := trying.trace(trying.default)) or usual.lengths is None:
        return None
    lengths = np.asarray(usual.lengths)
    values = [type(trying.default)(length) for length in np.quantile(lengths, [0.4, 0.7], method="nearest")]
    if values[0] == values[1] or not (traces := _all(trying, values)):
        return None
    kept = [np.isin(np.arange(len(lengths)), rows_of(trace)) for trace in traces]
    for keeps in (np.less, np.less_equal, np.greater, np.greater_equal):
        if np.array_equal([keeps(lengths, value) for value in values], kept):
            side = "longer" if keeps in (np.less, np.less_equal) else "shorter"
            because = f"rows that are {side} than {trying.name} are left out"
            return Effect(Kind.FILTER, because, is_upper_bound=side == "longer")
    return None


def as_balance(trying: Varying) -> Effect | None:
    """Test whether some value changes how often each class is drawn. The usual value may not."""
    if not trying.draws_by_class and not trying.classes:
        return None
    is_switch = isinstance(trying.default, bool)
    values = {bool: (False, True), float: (0.5, 1.0, 2.0)}.get(type(trying.default), (2, 30, 60))
    if not any(_is_rebalanced(trace, trying.classes) for value in values if (trace := trying.trace(value))):
        return None
    idle = values if is_switch else (type(trying.default)(0), 8 * trying.n)
    neutral = [value for value in idle if (trace := trying.trace(value)) and totals_of(trace) == (0, 0)][:1]
    neutral = [BEYOND_ANY_SIZE if value == 8 * trying.n else value for value in neutral]
    # The call's own value was seen to deal its rows out, whatever other values do.
    if (
        trying.classes
        and (usual := trying.trace(trying.default))
        and not _is_rebalanced(usual, trying.classes)
    ):
        neutral.append(trying.default)
    because = f"{trying.name} changes how often each class is drawn"
    return Effect(Kind.BALANCE, because, tuple(neutral), {None: "any"})


def _is_rebalanced(trace: Trace, inside: list[Numbers]) -> bool:
    """Say whether the rows of one class are drawn markedly more often than another's, and len() agrees."""
    given = trace.labels if trace.sources is None else np.repeat(np.arange(len(trace.sources)), trace.sources)
    rows = rows_of(trace)
    for groups in inside if given is None else [np.asarray(given)]:
        if trace.names or not len(rows) or rows.min() < 0 or rows.max() >= len(groups):
            return False
        _, classes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        rates = np.bincount(classes[rows], minlength=len(sizes)) / sizes
        # A class inside the call's objects may as well be a tail that is lost, so each must still come.
        if rates.max() >= LEAST_IMBALANCE * rates.min() and (given is not None or rates.min()):
            return lengths_agree([trace], given is not None)
    return False


def as_oversampling(trying: Varying) -> Effect | None:
    """Test whether turning the switch only adds repeats to an exact pass, and len() counts them."""
    turned = not trying.default
    if not (traces := _all(trying, (trying.default, turned))) or not lengths_agree(traces, False):
        return None
    usual, (n_lost, n_repeats) = map(totals_of, traces)
    # Fewer repeats than a tail has are an overlap, and balance nothing.
    if usual != (0, 0) or n_lost or n_repeats <= Tail().most_share * trying.n:
        return None
    because = f"{trying.name}={turned} repeats some rows and loses none, and len() agrees"
    return Effect(Kind.BALANCE, because, (trying.default,), {None: "any"})


def as_endless(trying: Varying) -> Effect | None:
    off, on = trying.trace(False), trying.trace(True)
    if off and on and bool(off.whole_epochs()) != bool(on.whole_epochs()):
        return Effect(Kind.ENDLESS, f"{trying.name} decides whether a pass ends")
    return None


def as_sharding(trying: Varying) -> Effect | None:
    traces = _all(trying, (False, True), SIX_RANKS)
    are_whole = [
        all(count_rows([one], trace.expected).totals() == (0, 0) for one in trace.passes) for trace in traces
    ]
    if sum(are_whole) != 1 or traces[0].world_size == 1:
        return None
    binding, dividing = trying.surveyor.binding, are_whole[0]
    because = f"{trying.name}={not dividing} gives every rank all rows, so it is not tried"
    effect = Effect(Kind.SHARDING, because, (dividing,))
    if dividing == trying.default:
        return effect if totals_of(traces[dividing]) == (0, 0) else None
    # If its default gives every rank all rows, they all train on the same, which is a finding.
    # A call on one rank has no use for the other value, if that changes nothing there.
    alone = _all(trying, (False, True))
    return effect if binding.is_called_on_one_rank and alone and are_alike(*alone) else None


def as_shuffle(trying: Varying) -> Effect | None:
    """Test whether the switch turns rows in order into the same rows shuffled, in as many steps."""
    for setting in (ODD, ODD_RANKS, DROPPING):
        if not (traces := _all(trying, (False, True), setting)):
            return None
        off, on = ((totals_of(trace), [rank.steps for rank in trace.passes]) for trace in traces)
        if off != on:
            return None
    plain, shuffled = map(rows_of, _all(trying, (False, True), ODD))
    if (np.diff(plain) > 0).all() and looks_shuffled(shuffled.tolist()):
        return Effect(Kind.SHUFFLE, f"{trying.name} turns the shuffle on")
    return None


def as_tail(trying: Varying, values: tuple[Any, Any] = (False, True)) -> Effect | None:
    """Test whether the switch decides only what becomes of a short tail. `values` are its off and on."""
    ways: dict[Any, set[str]] = {False: set(), True: set()}
    uneven, keeps_short_batch = set[bool](), False
    for setting in (ODD, ODD_RANKS, DROPPING):
        traces = _all(trying, values, setting)
        if len(set(totals := list(map(totals_of, traces)))) < 2:
            continue
        rounded = with_any_tail(trying.contract(setting))
        if any(coverage(trace, rounded) for trace in traces):
            return None  # more than a tail goes
        steps = [len({rank.steps for rank in trace.passes}) > 1 for trace in traces]
        for value, (lost, repeated) in enumerate(totals):
            ways[value] |= {"dropped"} if lost > totals[not value][0] else set()
            ways[value] |= {"padded"} if repeated > totals[not value][1] else set()
            uneven |= {bool(value)} if steps[value] > steps[not value] else set()
        sizes = [rank.sizes for rank in traces[1].passes if rank.sizes is not None]
        keeps_short_batch |= any(len(np.unique(own)) > 1 for own in sizes)
    if not any(ways.values()):
        return None
    # A switch for training also turns the shuffle on, and is more than a `drop_last`.
    shuffled = [looks_shuffled(rows_of(trace).tolist()) for trace in _all(trying, values, ODD)]
    in_order = (values[shuffled.index(False)],) if sum(shuffled) == 1 else ()
    if ways[True] == {"dropped"} and "dropped" not in ways[False] and not (keeps_short_batch or in_order):
        kind, because = Kind.DROP_LAST, f"{trying.name} drops a short tail"
    else:
        kind, because = Kind.TAIL, f"{trying.name} decides whether a short tail is dropped, kept or padded"
    covers = {value: "rounded" if len(way) > 1 else "".join(way) for value, way in ways.items()}
    return Effect(kind, because, coverage=covers, uneven=tuple(uneven), in_order=in_order)


def as_tail_mode(trying: Varying, others: list[str]) -> Effect | None:
    """Test whether its word, unlike one of these others, drops or pads a tail."""
    for other in others:
        if (effect := as_tail(trying, (other, trying.default))) and (way := effect.coverage[True]):
            return replace(effect, kind=Kind.TAIL, coverage={trying.default: way}, uneven=(), in_order=())
    return None


def as_switch(trying: Varying) -> Effect | None:
    """Test whether False changes a pass, and every other number does what True does."""
    for setting in (ODD, ODD_RANKS):
        off, on, *others = (trying.trace(value, setting) for value in (False, True, 2, 39))
        if off and on and not are_alike(off, on):
            return SWITCH if all(other and are_alike(on, other) for other in others) else None
    return None


def has_influence(trying: Varying, is_repeatable: bool) -> bool:
    def is_same(one: Trace, other: Trace) -> bool:
        return are_alike(one, other) if is_repeatable else len(rows_of(one)) == len(rows_of(other))

    default = trying.default
    values = {bool: (not default,), float: (0.25, 2.0)}.get(type(default), (1, 2, 5, 24))
    for setting in (ODD_RANKS, DROPPING, ODD, SIX_RANKS):
        traces = [trace for value in (default, *values) if (trace := trying.trace(value, setting))]
        if not all(is_same(one, other) for one, other in combinations(traces, 2)):
            return True
    return False


def readings(default: Any) -> list[Callable[[Varying], Effect | None]]:
    """List the tests that apply to a parameter with such a value, the narrowest first."""
    if isinstance(default, bool):
        return [as_endless, as_sharding, as_tail, as_balance, as_oversampling, as_shuffle]
    if isinstance(default, int):
        return [as_repeats, as_filter, as_cap, as_multiple, as_offset, as_selection, as_quota, as_balance]
    return [as_filter, as_rate, as_cap, as_selection, as_balance]
