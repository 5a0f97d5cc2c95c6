"""Who is measured on what, and the ratios that the reference aims for."""

from dataclasses import dataclass

from samplercheck.invariants.benchmarks.workload import Workload

REFERENCE, ANNBATCH, TORCH = "reference", "annbatch", "torch"
SLICES, FLOOR = "slices per category", "numpy's bare shuffle"
ROWS = 10_000_000


@dataclass(frozen=True)
class Contest:
    title: str
    workload: Workload
    library: str  # the peer that the targets are about
    times_less_memory: float
    times_faster: float
    by_class: bool = True
    over_ranks: bool = False

    @property
    def entrants(self) -> tuple[str, ...]:
        if self.over_ranks:
            return REFERENCE, self.library
        return REFERENCE, self.library, SLICES if self.by_class else FLOOR

    @property
    def resident(self) -> bool:
        """Whether memory is added RSS, since tracemalloc does not see torch's tensors."""
        return self.library == TORCH


@dataclass(frozen=True)
class Figures:
    peak_bytes: int
    seconds: float
    rows: int
    versions: str


CONTESTS = (
    Contest("2,000 classes, sorted", Workload(ROWS, 2_000, "sorted"), ANNBATCH, 25, 1.25),
    Contest("2,000 classes, in runs", Workload(ROWS, 2_000, "runs"), ANNBATCH, 25, 1.25),
    Contest("2,000 classes, scattered", Workload(ROWS, 2_000, "scattered"), ANNBATCH, 15, 3),
    Contest("100,000 classes, sorted", Workload(ROWS, 100_000, "sorted"), ANNBATCH, 5, 1.5),
    Contest(
        "shuffle in chunks",
        Workload(10 * ROWS, arguments={"chunk_size": 256, "batch_size": 4096}),
        ANNBATCH,
        20,
        1,
        by_class=False,
    ),
    Contest("shuffle of rows", Workload(ROWS, arguments={"chunk_size": 1}), TORCH, 8, 1, by_class=False),
    Contest("one rank of 8", Workload(ROWS), TORCH, 1_000, 6, by_class=False, over_ranks=True),
)
