"""Learning which rows a subject means an epoch to hold, where it declares no coverage."""

import re
from collections import Counter
from itertools import islice, product
from typing import Any

from ...cases.space import Recipe
from ...drivers.scenarios.registry import INVARIANTS
from ...roles import DRAWN_BY
from ...roles.values import is_plain
from ...runtime.passes import rows_of
from ...subjects.binding import Bound
from ..stopwatch import Stopwatch
from ..worker.runner import Outcome
from .surveyor import Surveyor

_OF_THE_TAIL = re.compile(
    r"drop|tail|pad|even|equal|round|divisib|trunc|remainder|partial|incomplete|full|keep|last"
)
_OF_THE_PASS = re.compile(
    r"repeat|copies|replicat|views|generations|rollouts|augment|over_?sampl|under_?sampl|sub_?sampl|up_?sampl"
    r"|parallel|^[tscp]p_|ratio|frac|percent|limit|^(max|min)_|skip|start|consumed|offset|round|epoch|cycle"
    r"|(n|num)_(batches|steps|iter|tasks|episodes|samples|passes)|per_(class|row|sample|prompt|item)|total|new_iter"
)
# Such a parameter acts only on a rare or a huge class, so even sizes say nothing of it.
_OF_EXTREMES = re.compile(
    r"thresh|(over|under|up|down)_?sampl|(max|min)_\w*per_(class|label|group)|(^|_)cap$"
)


def with_coverage(surveyor: Surveyor) -> Surveyor:
    promises = surveyor.binding.promises
    if promises.coverage or promises.length == "endless" or not surveyor.binding.has_size:
        return surveyor
    if surveyor.binding.roles & DRAWN_BY:
        surveyor = _with_partition(surveyor)
    return _with_neutral_values(surveyor)


def _with_partition(surveyor: Surveyor) -> Surveyor:
    binding, recipes = surveyor.binding, surveyor.recipes(8, "even")
    if any(
        _OF_EXTREMES.search(each.name) and not isinstance(each.default, bool) for each in binding.unexplained
    ):
        return surveyor
    if "sizes" in binding.roles and (binding.unexplained or "shares" in binding.roles):
        recipes += surveyor.recipes(4, "uneven", "even")  # a temperature or a share may explain these
    n_exact = 0
    for case, recipe in surveyor.cases(recipes, 6):
        if (
            case.world_size == 1
            and not case.replacement
            and (steps := surveyor.steps(case, recipe)) is not None
        ):
            if Counter(rows_of(steps)) != Counter(case.allowed_rows):
                return surveyor
            n_exact += 1
    if n_exact >= 2 and _balances_sources(surveyor):
        return surveyor.learning(
            "it draws its sources equally, and its len() agrees, so no coverage is expected"
        )
    note = (
        f"it gave every row exactly once in all {n_exact} cases whose sizes divide evenly, "
        "so it is held to that at other sizes"
    )
    return surveyor.learning(note, is_partition=True) if n_exact >= 2 else surveyor


def _balances_sources(surveyor: Surveyor) -> bool:
    """One that stops with its shortest source, or cycles it, by mistake would not say so in its length."""
    if "sizes" not in surveyor.binding.roles or not (
        surveyor.offers and surveyor.offers.protocol.is_given_to_loaders
    ):
        return False
    verdicts = []
    for each in surveyor.trial_runs(surveyor.recipes(4, "uneven", "even")):
        steps, sources = surveyor.steps(each.case, each.recipe) or [], each.case.groups or []
        draws = Counter(sources[row] for row in rows_of(steps) if row in range(len(sources)))
        is_equal = len(draws) == len(each.case.sizes) and len(set(draws.values())) == 1
        says_so = each.has_length and not hasattr(each.built, "__getitem__") and len(each.built) == len(steps)
        verdicts.append(is_equal and says_so)
    return bool(verdicts) and all(verdicts)


def _with_neutral_values(surveyor: Surveyor) -> Surveyor:
    """Only a parameter whose name speaks of repeats or losses can explain them, or faults would hide."""
    suspects = {
        each.key or each.name: each
        for each in surveyor.binding.unexplained
        if _values(each)[1:] or _may_set_pass(each)
    }
    if not suspects:
        return surveyor
    options = {**surveyor.binding.learned.options, **{each.name: _values(each) for each in suspects.values()}}
    wide, watch = surveyor.learning(options=options), Stopwatch()
    keys = {
        each.key: each
        for each in wide.binding.unexplained
        if each.key and each.name in {p.name for p in suspects.values()}
    }
    even = wide.recipes(3, "even")
    recipes = [*even, *wide.recipes(8, "workers"), *wide.recipes(5, "roomy")]
    failing: dict[tuple[Any, ...], set[int]] = {}
    for values in islice(product(*(wide.space.axes[key] for key in keys)), 40):
        if (
            watch.seconds < 8
            and (found := _failing(wide, recipes, dict(zip(keys, values, strict=True)))) is not None
        ):
            failing[values] = found
    usual = [
        values
        for values in failing
        if all(v in (p.options or [p.default]) for v, p in zip(values, suspects.values(), strict=False))
    ]
    if not any(failing[each] for each in usual):
        return surveyor
    best = min(failing, key=lambda values: len(failing[values]))
    if failing[best] & set(range(len(even))):
        return _with_pass_length(surveyor, wide, even, keys)
    neutral = {
        key: best[at]
        for at, key in enumerate(keys)
        if any(
            found - failing[best]
            for values, found in failing.items()
            if values[:at] + values[at + 1 :] == best[:at] + best[at + 1 :]
        )
    }
    if not neutral:
        return surveyor
    tried = {
        p.name: [p.default, neutral[k]]
        for k, p in keys.items()
        if k in neutral and suspects.get(p.name, p).key is None and p.default != neutral[k]
    }
    tried |= {p.name: options[p.name] for k, p in keys.items() if k in neutral and p.source == "guessed"}
    of_the_tail = frozenset(
        key for key, value in neutral.items() if isinstance(value, bool) and _OF_THE_TAIL.search(key)
    )
    where = ", ".join(f"{key}={value!r}" for key, value in neutral.items())
    note = (
        f"{', '.join(neutral)} can repeat or leave out rows, so coverage is judged in full only where {where}"
    )
    return surveyor.learning(
        note, options={**surveyor.binding.learned.options, **tried}, neutral=neutral, of_the_tail=of_the_tail
    )


def _may_set_pass(parameter: Bound) -> bool:
    values = _values(parameter)
    return bool(values) and type(values[0]) is int


def _values(parameter: Bound) -> list[Any]:
    """Its usual values, and then those at which such a parameter does nothing."""
    usual = [parameter.default] if parameter.options is None else parameter.options
    if not isinstance(usual, list) or not all(
        is_plain(each) and isinstance(each, int | float) for each in usual
    ):
        return []
    name = parameter.name.lower()
    if isinstance(usual[0], bool):
        return usual if _OF_THE_TAIL.search(name) or _OF_THE_PASS.search(name) else []
    if not _OF_THE_PASS.search(name):
        return []
    idle = (
        [10**6]
        if re.search("^max_|limit", name)
        else [0]
        if re.search("^min_|skip|start|consumed|offset|round", name)
        else [1]
    )
    is_chosen = parameter.source == "params" or name == "epoch"
    return list(dict.fromkeys([*usual, *(type(usual[0])(each) for each in idle if not is_chosen)]))


def _failing(surveyor: Surveyor, recipes: list[Recipe], values: dict[str, Any]) -> set[int] | None:
    """None where it takes none of these cases."""
    outcomes = {
        at: surveyor.runner.attempt(INVARIANTS["coverage"], case, recipe)
        for at, each in enumerate(recipes)
        for case, recipe in surveyor.cases([each | values])
    }
    failed = {at for at, each in outcomes.items() if each.finding and each.finding.invariant == "coverage"}
    return failed if failed or any(each.outcome is Outcome.HELD for each in outcomes.values()) else None


def _with_pass_length(
    surveyor: Surveyor, wide: Surveyor, recipes: list[Recipe], keys: dict[str, Bound]
) -> Surveyor:
    for case, recipe in wide.cases(recipes):
        for key in (key for key in keys if type(getattr(case, key)) is int):
            passes = [wide.steps(case.but(**{key: value}), recipe) for value in (2, 4, getattr(case, key))]
            if len({len(rows_of(steps)) for steps in passes if steps}) > 1:
                note = f"the length of a pass follows {key}, so no coverage is expected"
                return surveyor.learning(note, sets_the_pass=key)
    return surveyor
