"""Settle the contract of one case. A declaration wins over an observation, and that over a default."""

from collections.abc import Iterator
from functools import partial
from math import inf, prod
from typing import Any

from ..cases.case import Case
from ..cases.space import of_case
from ..errors import spelled
from ..roles import DRAWN_BY
from ..subjects.binding import Binding
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from ..subjects.promises import COVERAGES
from .tails import tail_of
from .terms import MOVING_TAIL, Contract, Term

ONE_SHARE = "the call gives one rank's share, and no other rank can be built from it"
Acting = list[tuple[Bound, Any, Effect]]


def contract_of(case: Case) -> Contract:
    """Give the contract of a case. It is kept with the case, since every judge asks for it."""
    if "contract" not in case.derived:
        case.derived["contract"] = _settled(case)
    contract: Contract = case.derived["contract"]
    return contract


def _settled(case: Case) -> Contract:
    acting, promises = list(acting_parameters(case)), case.binding.promises
    coverage, order = _coverage(case, acting), _order(case)
    is_sized = case.has("batch_size") and not case.binding.learned.has_packs  # a batch of packs counts packs
    has_budget = case.has("budget") and lengths_of(case) is not None and not case.binding.learned.has_packs
    # A wrapper may split the batches of the checker's own sampler, whose drop_last it does not know of.
    may_split = not any(parameter.key == "drop_last" for parameter in case.binding.everywhere)
    batches = partial(_accepts, promises.batches, case) if callable(promises.batches) else promises.batches
    return Contract(
        coverage=coverage,
        tail=tail_of(case, acting),
        repeats=_repeats(case, acting),
        kept_lengths=_kept_lengths(case, acting),
        left_out=_left_out(case),
        length=_length(case),
        draws=_draws(case),
        equal_steps=_equal_steps(case, acting, order),
        order=_declared(promises.order, "order") if promises.order else order,
        seeded=Term(case.seeding == "own", "assumed", _SEEDING[case.seeding]),
        batch_size=_given(case.batch_size, "batch_size") if is_sized else Term(None),
        full_batches=_given(True, "drop_last") if case.drop_last and not may_split else Term(False),
        empty_batches=_empty_batches(case, acting),
        larger_batches=_larger_batches(case),
        budget=_given(case.budget, "budget") if has_budget else Term(None),
        batches=_declared(batches) if batches else Term(None),
        shares=_shares(case),
        cursor=_cursor(case),
    )


_SEEDING = {
    "own": "it is given a seed",
    "global": "it may draw from the global generators",
    "none": "its seed is left at None, which promises nothing",
}


def lengths_of(case: Case) -> list[float] | None:
    """Give each row's length, be it an argument or found inside the objects of a real call."""
    return case.lengths if case.has("lengths") else list(case.binding.observed.row_sizes) or None


def acting_parameters(case: Case) -> Iterator[tuple[Bound, Any, Effect]]:
    """Give each parameter that was seen to cause something and is set to do so, with its value."""
    for parameter in case.binding.influential:
        effect, value = case.binding.observed.effects.get(parameter.name), case.value_of(parameter)
        if not effect or not isinstance(value, int | float | str) or value in effect.neutral:
            continue
        if all(getattr(case, switch) == needed for switch, needed in effect.requires.items()):
            yield parameter, value, effect


def _declared(value: Any, name: str = "") -> Term[Any]:
    written = f'"{value}"' if isinstance(value, str) else value
    return Term(value, "declared", f"it declares {name}={written}" if name else "it is declared")


def _given(value: Any, role: str) -> Term[Any]:
    return Term(value, "assumed", f"it is given {role}")


def _accepts(promise: Any, case: Case, batch: list[Any]) -> bool:
    return bool(of_case("batches", partial(promise, batch), case))


def _coverage(case: Case, acting: Acting) -> Term[str]:
    binding = case.binding
    if promise := of_case("coverage", binding.promises.coverage, case):
        return _declared(spelled("value of coverage", promise, COVERAGES), "coverage")
    if binding.promises.windows:
        return Term("any", "declared", "it declares windows=True, so its windows are judged and not its rows")
    if binding.promises.length == "endless":
        return Term("any", _length(case).source, "its passes have no end")
    if binding.observed.is_one_share:
        return Term("any", "observed", ONE_SHARE)
    if draws := _why_it_draws(case, acting):
        return draws
    caused = {effect.coverage_at(value): effect for _, value, effect in acting}
    if drawn := binding.observed.drawn:
        # Under another batch size, it may draw more rows than there are.
        sizes = binding.fixed_options.get("batch_size")
        is_other_size = isinstance(sizes, list) and case.batch_size != sizes[0]
        drawn = "any" if drawn == "subset" and is_other_size else drawn
        caused.setdefault(drawn, Effect(Kind.OTHER, "the call itself draws its rows"))
    if "any" in caused or ("subset" in caused and case.world_size * max(1, case.n_workers) > 1):
        # Each rank or worker may choose a part for itself.
        return Term("any", "observed", caused.get("any", caused.get("subset")).because)  # type: ignore[union-attr]
    if "subset" in caused:
        return Term("subset", "observed", caused["subset"].because)
    if case.has("num_samples") and case.num_samples < case.n_allowed:
        return Term("subset", "assumed", "num_samples is below the number of rows")
    usual = _usual_coverage(case)
    if not (tails := [way for way in ("dropped", "padded", "rounded") if way in caused]):
        return usual
    is_one_way = not tails[1:] and usual.value in ("exact", "padded", tails[0])
    return Term(tails[0] if is_one_way else "rounded", "observed", caused[tails[0]].because)


def _why_it_draws(case: Case, acting: Acting) -> Term[str] | None:
    """Give the reason why no coverage is expected, where the rows are drawn and not dealt out."""
    observed, roles = case.binding.observed, case.binding.roles - case.binding.observed.ignored_roles
    if case.setting("replacement"):
        return Term("any", "assumed", "it draws with replacement")
    if roles & DRAWN_BY and not observed.is_partition:
        return Term(
            "any", "observed", f"it draws by {min(roles & DRAWN_BY)}, so it may repeat and leave out rows"
        )
    weights = (getattr(case, key) for key in ("weights", "class_weights") if key in roles and case.has(key))
    if not all(map(all, weights)):
        return Term("any", "assumed", "some rows have no weight")
    for parameter, value, effect in acting:
        if effect.is_across_ranks and case.world_size % value:
            return Term("any", "observed", f"{parameter.path} does not divide the number of ranks")
    if case.has("num_samples") and case.n_allowed:
        if observed.is_partition and case.world_size > 1:
            return Term("any", "assumed", "each rank may make its own draws")
        # Over several ranks it may count for each, or be padded to divide among them.
        shares = case.world_size * max(1, case.n_workers)
        if case.num_samples * shares > case.n_allowed or case.num_samples % shares:
            return Term("any", "assumed", "num_samples may ask for more draws than there are rows")
    return None


def is_in_order(case: Case) -> bool:
    return bool(case.inner == "in order" or (case.has("shuffle") and not case.shuffle))


def is_told_to_keep_order(case: Case) -> bool:
    return bool(case.has("shuffle") and not case.shuffle and case.binding.own_parameters("shuffle"))


def call_shuffles(binding: Binding) -> bool | None:
    """Say what a real call sets `shuffle` to. It is None where there is no call, or no such switch."""
    switches = binding.own_parameters("shuffle")
    return bool(binding.called_with(switches[0])) if binding.example and switches else None


def may_forget_a_batch(case: Case) -> bool:
    """Say whether a real call fills batches up to a budget, on one rank, which needs to drop nothing."""
    binding = case.binding
    return bool(
        binding.example and case.has("budget") and "batch_size" not in binding.roles and case.world_size == 1
    )


def shuffles_only_if_told(binding: Binding) -> bool:
    return any(switch.default is False for switch in binding.own_parameters("shuffle"))


def _usual_coverage(case: Case) -> Term[str]:
    roles, is_partition = case.binding.roles, case.binding.observed.is_partition
    if case.drop_last or case.binding.learned.settings.get("drop_last"):
        return _given("dropped", "drop_last")
    # With no shuffle, the same rows are lost every time. That harms evaluation, which the call may rule out.
    may_drop = case.binding.observed.drops_tail and not may_forget_a_batch(case)
    if may_drop and (not is_in_order(case) or call_shuffles(case.binding)):
        return MOVING_TAIL
    if is_partition:
        is_open = case.world_size > 1 and "drop_last" not in roles  # nothing says how the ranks are evened
        promise = "rounded" if is_open else "padded" if "world_size" in roles else "exact"
        return Term(promise, "observed", "it gave every row once where the sizes divide evenly")
    if "world_size" in roles:
        return Term("padded", "assumed", "it takes a rank, and may pad so that the ranks take equal steps")
    return Term("exact")


def _repeats(case: Case, acting: Acting) -> Term[int]:
    if promise := of_case("repeats", case.binding.promises.repeats, case):
        return _declared(int(promise), "repeats")
    counts = [(value, effect) for _, value, effect in acting if effect.kind is Kind.REPEATS and value > 1]
    if not counts:
        return Term(1)
    return Term(prod(int(value) for value, _ in counts), "observed", counts[0][1].because)


def _empty_batches(case: Case, acting: Acting) -> Term[bool]:
    if (promise := case.binding.promises.empty_batches) is not None:
        return _declared(promise, "empty_batches")
    rates = (Term(True, "observed", effect.because) for _, _, effect in acting if effect.kind is Kind.RATE)
    return next(rates, Term(False))


def _kept_lengths(case: Case, acting: Acting) -> Term[tuple[float, float] | None]:
    low, high = -inf, inf
    term: Term[tuple[float, float] | None] = Term(None)
    if case.has("budget") and case.has("lengths"):
        high = case.budget
        term = Term((low, high), "assumed", "a row that is longer than the budget fits in no batch")
    for _, value, effect in acting:
        if effect.kind is Kind.FILTER:
            # A row of exactly that length may fall on either side.
            high = min(high, value - 1e-9) if effect.is_upper_bound else high
            low = low if effect.is_upper_bound else max(low, value + 1e-9)
            term = Term((low, high), "observed", effect.because)
    return term


def _left_out(case: Case) -> Term[frozenset[int]]:
    seen = case.binding.observed.left_out
    if seen and case.binding.promises.leaves_out:
        return Term(frozenset(seen.rows), "declared", "it declares leaves_out=True")
    if seen and seen.ruled_out and case.binding.promises.leaves_out is None:
        return Term(frozenset(seen.ruled_out), "observed", "the call's arguments or data rule them out")
    return Term(frozenset())


def _larger_batches(case: Case) -> Term[bool]:
    if case.binding.promises.larger_batches:
        return _declared(True, "larger_batches")
    if case.binding.observed.larger_batches:
        return Term(True, "observed", "its batches exceed the batch size on one rank, and len() agrees")
    return Term(False)


def _length(case: Case) -> Term[str]:
    if case.binding.observed.is_endless:
        return Term("endless", "observed", "no pass of it ends")
    promise = case.binding.promises.length
    return _declared(promise, "length") if promise else Term("exact")


def _draws(case: Case) -> Term[int | None]:
    if case.binding.observed.caps_draws and (case.num_samples or 0) > case.n_allowed:
        return Term(None, "observed", "num_samples is the most that it yields")
    # A wrapper that promises no coverage need not yield as many rows as the sampler inside it.
    is_loose = case.binding.subject.promises.coverage in ("any", "subset")
    is_own = case.binding.own_parameters("num_samples") or not is_loose
    if case.has("num_samples") and is_own and case.binding.promises.length != "endless":
        return _given(case.num_samples, "num_samples")
    return Term(None, "assumed", "num_samples is left at its default")


def _order(case: Case) -> Term[str]:
    binding = case.binding
    if is_told_to_keep_order(case):
        return Term("fixed", "assumed", "it is given shuffle=False")
    switches = (parameter for parameter in binding.influential if binding.kind_of(parameter) is Kind.OTHER)
    if binding.inner and not binding.own_parameters("shuffle"):
        return Term("fixed", "assumed", "the order is that of the sampler which it wraps")
    if not binding.observed.shuffles:
        return Term("fixed", "observed", "other seeds and epochs gave the same order")
    for switch, value, effect in acting_parameters(case):
        if value in effect.in_order:
            return Term("fixed", "observed", f"{switch.path}={value} turns the shuffle off")
    if flipped := [switch.path for switch in switches if switch.is_flipped(case.value_of(switch))]:
        return Term("fixed", "assumed", f"{flipped[0]} is not at its default, and may turn the shuffle off")
    return Term("varied", "observed", "other seeds and epochs gave other orders")


def _equal_steps(case: Case, acting: Acting, order: Term[str]) -> Term[Any]:
    promise = of_case("equal_steps", case.binding.promises.equal_steps, case)
    if promise is not None:
        return _declared(bool(promise), "equal_steps")
    for parameter, value, effect in acting:
        if value in effect.uneven and value != parameter.default:
            return Term(False, "observed", f"{parameter.path}={value} was seen to leave the ranks uneven")
    if order.value != "fixed" and not case.binding.observed.keeps_order:
        return Term(True, "observed", "it shuffles, as a sampler for training does")
    return Term("unless exact", order.source, "it does not shuffle, and so may be for evaluation")


def _shares(case: Case) -> Term[Any]:
    if promise := case.binding.promises.shares:
        return _declared(promise)
    role = next((key for key in ("shares", "class_weights", "weights") if case.has(key)), None)
    return _given("as given", role) if role else Term(None)


def _cursor(case: Case) -> Term[bool]:
    if case.binding.promises.cursor:
        return _declared(True, "cursor")
    if case.binding.observed.has_cursor:
        return Term(True, "observed", "each pass starts where the last was left")
    return Term(False)
