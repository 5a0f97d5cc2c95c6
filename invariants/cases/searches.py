"""Say which cases an invariant is tried on. Invariants that share a search see each case together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from . import sized
from .space import Recipe, Space

MOST_OPEN = 4  # passes at once, in a sequence of operations


@dataclass(frozen=True)
class Search:
    small: int = 0  # cases from the grid
    generated: int = 0  # cases from a run of Hypothesis
    drawn: int = 0  # of the cases that Hypothesis drew once in the survey, since starting it is costly
    telling: Callable[[Space, Random], list[Recipe]] = lambda *_: []  # special cases with time of their own
    special: Callable[[Space, Random, int], Iterator[Recipe]] = sized.roomy
    n_special: int = 0
    shrinks_special: bool = True  # not where each attempt costs thousands of passes
    ladder: bool = False  # it also tries ordinary sizes, and those near powers of two
    sequences: bool = False  # each case has a sequence of operations
    shared: bool = False  # its invariants all read the same passes
    together: bool = False  # its invariants take their turns at each case, and share what they look ahead at
    seconds: float = 4  # for each invariant, after which a slow sampler is given no more cases
    keeps_its_time: bool = False  # on a slow sampler too, since it finds nothing without many passes
    n_in_workers: int = 3  # cases, where each pass starts real workers
    n_real: int = 0  # cases that a stream meets in real workers, after those in simulated ones
    is_lifelike: bool = (
        False  # its cases are as large as it can afford, so a finding is not tried at a real size
    )


OBSERVED = Search(  # for the invariants that share two epochs of every rank
    small=450,
    generated=60,
    special=sized.sparse,
    n_special=2,
    shared=True,
    seconds=12,
    n_in_workers=30,
    n_real=3,
)
LARGE = Search(ladder=True, shared=True, n_in_workers=0)  # the rest of OBSERVED, as a job of its own
OF_USERS = replace(OBSERVED, shared=False, ladder=True)  # the default for a user's invariant
IN_PROCESSES = Search(small=60, n_special=3, shared=True, seconds=45)  # OBSERVED, on real ranks
# The default for a built-in invariant.
SCENARIO = Search(small=40, drawn=10, n_special=5, together=True, seconds=3, n_real=1)
RESUMED = replace(SCENARIO, together=False, seconds=20, n_in_workers=4)
RESIZED = Search(small=36, special=sized.ordinary, n_special=6)  # for a resume on other ranks
PINNED = Search(shrinks_special=False, is_lifelike=True)  # the cases of a pin, and no others
SWITCHED = Search(small=40, n_special=16)
ROOMY = Search(n_special=16, n_in_workers=1)  # so many rows that no two shuffles agree
APART = Search(special=sized.apart, n_special=12, n_in_workers=0, n_real=2)  # several ranks or workers
ELSEWHERE = Search(small=10, n_special=12, seconds=12)  # in another interpreter
IN_WORKERS = Search(small=4, n_special=4, shrinks_special=False, seconds=15)
SEQUENCES = Search(small=100, generated=15, sequences=True, seconds=8, keeps_its_time=True)
COUNTED = Search(  # few rows, and many draws
    special=sized.counted, n_special=24, shrinks_special=False, keeps_its_time=True, is_lifelike=True
)
WEIGHED = Search(  # unequal weights, whose shares are measured
    small=90,
    drawn=12,
    telling=sized.running_out,
    special=sized.weighed,
    n_special=6,
    shrinks_special=False,
    seconds=12,
    keeps_its_time=True,
)
MEASURED = Search(  # large sizes, for memory
    special=sized.measured,
    n_special=2,
    shrinks_special=False,
    seconds=6,
    keeps_its_time=True,
    is_lifelike=True,
)
