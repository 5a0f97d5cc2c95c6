"""Which cases an invariant is tried on. Invariants with one shared search see each case together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from . import sized
from .space import Recipe, Space

MOST_OPEN = 4  # passes at once, in a sequence of operations


@dataclass(frozen=True)
class Search:
    small: int = 0  # cases from the grid
    generated: int = 0  # cases from Hypothesis
    special: Callable[[Space, Random, int], Iterator[Recipe]] = sized.roomy
    n_special: int = 0
    shrinks_special: bool = True  # not where each attempt costs thousands of passes
    ladder: bool = False
    sequences: bool = False
    shared: bool = False


OBSERVED = Search(small=700, generated=100, ladder=True, shared=True)
IN_PROCESSES = Search(small=60, n_special=3, shared=True)
SCENARIO = Search(small=70, generated=14, n_special=6)
ROOMY = Search(n_special=16)
ELSEWHERE = Search(small=10, n_special=12)
IN_WORKERS = Search(small=4, n_special=4, shrinks_special=False)
SEQUENCES = Search(small=150, generated=25, sequences=True)
COUNTED = Search(special=sized.counted, n_special=24, shrinks_special=False)
WEIGHED = Search(small=150, generated=20, special=sized.weighed, n_special=6, shrinks_special=False)
MEASURED = Search(special=sized.measured, n_special=2, shrinks_special=False)
