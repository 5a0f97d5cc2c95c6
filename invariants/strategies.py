"""These Hypothesis strategies make the inputs of samplers, for use in your own tests."""

from typing import Any

from hypothesis import strategies as st

from .roles import layouts
from .roles.formulas import Formula

__all__ = ["labels", "mask", "masks", "ranks", "sizes", "weights"]


def sizes(max_size: int = 1000) -> st.SearchStrategy[int]:
    """Generate numbers of rows from 1 to `max_size`: small ones, any, and those beside a power of two."""
    return layouts.sizes(_positive("max_size", max_size))


def labels(n: int, *, min_run: int = 1) -> st.SearchStrategy[list[int]]:
    """Generate `n` labels: sorted, in runs, scattered or skewed, with rare and unused classes.

    No run of one class is shorter than `min_run`, unless `n` is.
    """
    return layouts.labels(_positive("n", n), _positive("min_run", min_run)).map(_as_list)


def weights(n: int) -> st.SearchStrategy[list[float]]:
    """Generate `n` weights: equal, steep or partly zero, but never all zero."""
    return layouts.weights(_positive("n", n)).map(_as_list)


def mask(n: int) -> st.SearchStrategy[slice]:
    """Generate a slice of `n` rows that is not empty."""
    return layouts.mask(_positive("n", n))


def masks(n: int) -> st.SearchStrategy[list[slice]]:
    """Generate disjoint slices of `n` rows, none empty, in any order and sometimes adjacent."""
    return layouts.masks(_positive("n", n))


def ranks(max_world_size: int = 16) -> st.SearchStrategy[tuple[int, int]]:
    """Generate a pair `(rank, world_size)`."""
    worlds = st.integers(1, _positive("max_world_size", max_world_size))
    return worlds.flatmap(lambda world: st.tuples(st.integers(0, world - 1), st.just(world)))


def _positive(name: str, value: int) -> int:
    if value < 1:
        raise ValueError(f"{name} must be at least 1, got {value}")
    return value


def _as_list(value: Any) -> list[Any]:
    return list(value.value if isinstance(value, Formula) else value)
