"""Define Hypothesis strategies for the values of roles. Each is cached, since it costs more than a draw."""

from functools import cache
from itertools import pairwise
from typing import Any

from hypothesis import strategies as st

from .formulas import LONGEST_LITERAL, formula

_WEIGHTS = st.sampled_from([1.0, 0.0, 2.0, 0.5, 3.0, 0.1, 0.001, 100.0])


@cache
def sizes(largest: int) -> st.SearchStrategy[int]:
    """Draw a number of rows: a small one, any one, or one beside a power of two."""
    edges = {size for power in range(largest.bit_length() + 1) for size in range(2**power - 1, 2**power + 2)}
    return st.one_of(
        st.integers(1, min(largest, LONGEST_LITERAL)),
        evenly(max(1, largest // 6)),
        evenly(largest),
        st.sampled_from(sorted(size for size in edges if 1 <= size <= largest)),
    )


@cache
def evenly(largest: int) -> st.SearchStrategy[int]:
    """Draw evenly from 1 to `largest`, in base 100, since Hypothesis favours the low end of a wide range."""
    if largest <= 100:
        return st.integers(1, largest)
    return st.builds(
        lambda hundreds, rest: min(largest, 100 * (hundreds - 1) + rest),
        evenly(-(-largest // 100)),
        st.integers(1, 100),
    )


@cache
@st.composite
def labels(draw: st.DrawFn, n: int, min_run: int) -> Any:
    """Draw a class for each of n rows, in runs of at least `min_run` rows."""
    n_runs = max(1, n // min_run)
    if n <= LONGEST_LITERAL:
        runs = draw(st.lists(st.integers(0, 5), min_size=n_runs, max_size=n_runs))
        if draw(st.booleans()):
            runs.sort()
        return [runs[min(row // min_run, n_runs - 1)] for row in range(n)]
    names = ["sorted", "runs"] + (["rare", "unused"] if n_runs > 1 else [])
    names += ["scattered", "skewed"] if min_run == 1 else []
    k = draw(sizes(min(n_runs, 600)))
    name = draw(st.sampled_from(names))
    return formula(name, n, k, min_run * draw(st.integers(1, max(1, min(5, n_runs // 2)))))


@cache
@st.composite
def weights(draw: st.DrawFn, n: int) -> Any:
    if n <= LONGEST_LITERAL:
        drawn = draw(st.lists(_WEIGHTS, min_size=n, max_size=n))
        return drawn if any(drawn) else [1.0, *drawn[1:]]
    names = ["equal weights", "rising weights", "zero weights", "leading zero", "fractions", "steep weights"]
    return formula(draw(st.sampled_from(names)), n, draw(st.integers(2, 7)))


@cache
@st.composite
def lengths(draw: st.DrawFn, n: int) -> Any:
    if n <= LONGEST_LITERAL:
        return draw(st.lists(st.integers(1, 30), min_size=n, max_size=n))
    return formula(draw(st.sampled_from(["rising lengths", "mixed lengths"])), n, draw(st.integers(1, 30)))


@cache
@st.composite
def indices(draw: st.DrawFn, n: int) -> Any:
    if n <= LONGEST_LITERAL:
        return draw(st.lists(st.integers(0, n - 1), min_size=1, max_size=n, unique=True))
    name = draw(st.sampled_from(["every row", "upper half", "backwards", "unsorted"]))
    return formula(name, n, draw(st.integers(1, 7)))


@cache
def _none_or_up_to(largest: int) -> st.SearchStrategy[int | None]:
    return st.none() | st.integers(0, largest)


@cache
@st.composite
def mask(draw: st.DrawFn, n: int) -> slice:
    start = draw(st.integers(0, n - 1))
    left_out = draw(_none_or_up_to(n - 1 - start))
    return slice(start, None if left_out is None else n - left_out)


@cache
@st.composite
def masks(draw: st.DrawFn, n: int) -> list[slice]:
    cuts = sorted({0, n, *draw(st.lists(st.integers(0, n), max_size=8))})
    pieces = [slice(start, stop) for start, stop in pairwise(cuts)]
    chosen = draw(st.lists(st.integers(0, len(pieces) - 1), min_size=1, unique=True))
    return [pieces[at] for at in chosen]
