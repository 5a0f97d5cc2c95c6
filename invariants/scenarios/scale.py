"""Check a sampler's memory, and its passes in DataLoader workers."""

import sys
import time

from ..cases.searches import IN_WORKERS, MEASURED
from ..judges.batches import well_formed
from ..judges.counts import num_samples
from ..judges.coverage import coverage
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.value import Value
from ..runtime.memory import MEGABYTE, megabytes
from ..runtime.refusals import Refused
from . import needs
from .judging import VALIDITY, RecordedPasses, ranks_may_differ
from .registry import invariant
from .shuffling import has_room

# Rows and categories. Each step is measured only if the last was quick.
SCALES = ((2_000, 100), (8_000, 500), (16_000, 1_000), (40_000, 2_000))
FEW_CATEGORIES = 4  # With so few categories, memory shows the cost of the rows alone.
STEPS_MEASURED = 300
SECONDS_A_SCALE = 1.5
SLACK = MEGABYTE
# Eight times the rows may take three times their share, since lists and tables grow in leaps.
MOST_GROWTH = 3 * 8
# Once rows are scattered, an object for each run of a class costs so many times more, plus bytes a row.
SCATTERED_FACTOR, SCATTERED_BYTES = 3, 100
ROWS_FOR_A_BUDGET = 16_000  # below which fixed costs would count against `max_bytes_per_row`
ORDERS_OF_A_SHUFFLE = 12  # so many passes in a row all differ only if it shuffles


@invariant(
    "memory-growth",
    why="what fits in a test needs gigabytes at real sizes, once in every rank and worker",
    fix="A mask or an array of all rows is kept for each category. "
    "Sort the rows by category once, and keep offsets.",
    needs=[
        needs.passes,
        needs.when(
            lambda binding: not binding.size_keys, "its size is fixed, by params or by the call's data"
        ),
    ],
    _search=MEASURED,
    _permitted_by="a higher `max_bytes_per_row`, for the budget",
)
def memory_growth(probe: Probe) -> None:
    """Peak memory grows no faster than rows plus categories (never their product), and keeps to
    `max_bytes_per_row`."""
    if probe.case.n is None:
        probe.skip("it takes no size")
    probe.build().open().take(STEPS_MEASURED)  # imports and caches are not the sampler's memory
    for n, k in SCALES:
        began = time.process_time()
        _expect_linear(probe, n, k)
        if time.process_time() - began > SECONDS_A_SCALE and n < SCALES[-1][0]:
            probe.setup.notes.add(f"memory-growth stopped at {n:,} rows, since the sampler is slow")
            break


def _expect_linear(probe: Probe, n: int, k: int) -> None:
    def peak(n: int, k: int) -> int:
        return _measured(probe, n, k, "peak_bytes" if "torch" in sys.modules else "traced_bytes")[1].value

    def expect(size: int, n_classes: int, limit: float, message: str) -> None:
        if size > limit:
            own, measured = _measured(probe, n, n_classes, "traced_bytes")
            if measured.value <= limit:  # so it is held in tensors
                own, measured = _measured(probe, n, n_classes, "peak_bytes")
            Probe(probe.setup, probe.case, own.record).fail(measured <= limit, message)

    fewer_rows, few_classes = peak(n // 8, FEW_CATEGORIES), peak(n, FEW_CATEGORIES)
    message = f"{n // 8:,} rows take {megabytes(fewer_rows)}, and {n:,} rows take {megabytes(few_classes)}"
    expect(few_classes, FEW_CATEGORIES, MOST_GROWTH * fewer_rows + 4 * SLACK, message)
    largest = few_classes
    if probe.case.has("labels"):
        few_rows, largest = peak(2 * k, k), peak(n, k)
        message = (
            f"{n:,} rows take {megabytes(few_classes)} in {FEW_CATEGORIES} categories, "
            f"{k:,} categories take {megabytes(few_rows)} in {2 * k:,} rows, "
            f"and both take {megabytes(largest)}"
        )
        if largest > (allowed := SCATTERED_FACTOR * (few_classes + few_rows) + SLACK + SCATTERED_BYTES * n):
            expect(largest, k, allowed * _growth_of_a_pass(probe, n, k), message)
    if (budget := probe.promises.max_bytes_per_row) and n >= ROWS_FOR_A_BUDGET:
        worst, n_classes = max((few_classes, FEW_CATEGORIES), (largest, k))
        message = f"{n:,} rows take {worst // n} bytes each, above max_bytes_per_row={budget}"
        expect(worst, n_classes, budget * n + SLACK // 8, message)


def _growth_of_a_pass(probe: Probe, n: int, k: int) -> int:
    """Give how many times longer a pass gets with many classes, as when rare ones are repeated."""
    if probe.case.has("batch_size"):
        return 1  # its length counts batches, and each class may end on a short one
    few, many = (
        probe.scratch(probe.case.scaled(n, count)).build().length().value for count in (FEW_CATEGORIES, k)
    )
    return max(1, many // few) if few and many and many > n else 1


def _measured(probe: Probe, n: int, k: int, measure: str) -> tuple[Probe, Value[int]]:
    """Give the memory that building a sampler and taking some steps adds, and the probe that measured it."""
    scaled = probe.scratch(probe.case.scaled(n, k))
    scaled.rank, scaled.record.patience = probe.rank, 60
    expression = f"{measure}({scaled.new_pass()}, {STEPS_MEASURED})"
    return scaled, scaled.record.assign("peak", expression, "may_refuse(ValueError, AssertionError)")


@invariant(
    "workers",
    why="each worker gets a copy of the sampler, "
    "so rows repeat once a worker and every epoch has the same order",
    fix="Share the requests out by `get_worker_info()`, and mix the loader's base seed into each pass; "
    "or raise.",
    needs=[needs.requests, needs.an_end, needs.processes, needs.package("torch")],
    _search=IN_WORKERS,
    _presumes=[*VALIDITY, "epochs"],
    _owns_crashes=True,
)
def workers(probe: Probe) -> None:
    """With `--processes`: inside real DataLoader workers a load-request sampler keeps its coverage and
    reshuffles between epochs, or refuses."""
    case, record = probe.case, probe.record
    alone = probe.scratch().build()
    orders = (repr(alone.full_pass().value) for _ in range(ORDERS_OF_A_SHUFFLE))
    shuffles = has_room(probe) and len(set(orders)) == ORDERS_OF_A_SHUFFLE
    record.patience = 30
    record.run("import torch")  # before the global generators are seeded, since the workers' seed is torch's
    try:
        ranks = [
            record.assign("epochs", f"[in_workers({sampler}, {case.n}, epoch) for epoch in range(3)]")
            for sampler in probe.build_ranks()
        ]
    except Refused:
        return  # refusing to run in workers keeps the invariant
    passes = [Steps(str(epochs[0]), record) for epochs in ranks]
    context = "in two DataLoader workers, "
    recording = RecordedPasses(probe, case)
    for rank, steps in enumerate(passes):
        recording.add(steps, rank=rank, n_workers=2 if case.drop_last else 0)  # each may drop a tail
    for judge in (well_formed, num_samples, *([] if ranks_may_differ(probe) else [coverage])):
        recording.expect(judge, context)
    if shuffles:
        probe.expect(ranks[0] != ranks[0][:1] * 3, context + "every epoch is {}", passes[0])
