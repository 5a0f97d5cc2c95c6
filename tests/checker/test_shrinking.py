"""The shrinker, on faults that are plain functions of a case."""

import pytest

from samplercheck.invariants.cases.grid import grid
from samplercheck.invariants.cases.space import OPERATIONS, Space
from samplercheck.invariants.search.worker.shrink import smallest_failing
from samplercheck.invariants.subjects.binding import bind
from samplercheck.invariants.subjects.declaration import declared, subject


def buckets(lengths, batch_size, drop_last): ...


@pytest.mark.parametrize(
    ("is_faulty", "smallest"),
    [
        (lambda case: case.n % 37 == 3 and case.n > 3, {"n": 40, "batch_size": 1}),
        (lambda case: case.n == 2 * case.batch_size + 1 > 7, {"n": 9, "batch_size": 4}),
        (lambda case: max(case.lengths) >= 5000, {"lengths": [5000]}),
        (lambda case: 9000 in case.lengths[1:], {"lengths": [1, 9000]}),
        (lambda case: case.n > (3 if case.drop_last else 6), {"n": 4, "drop_last": True}),
    ],
)
def test_it_finds_the_smallest_case(is_faulty, smallest):
    space = Space(bind(declared(subject(buckets))), 0, {}, sized=True)
    start = {"n": 77, "lengths": [*range(20, 95), 9000, 7], "batch_size": 38, "drop_last": False}
    assert is_faulty(space.case(start))
    found = smallest_failing(space, start, lambda each: is_faulty(space.case(each)), grid(space))
    assert {key: getattr(space.case(found), key) for key in smallest} == smallest


def test_it_leaves_only_the_operations_that_matter():
    def fails(recipe):
        names = [name for name, _ in recipe[OPERATIONS]]
        return "copy" in names and "move" in names[names.index("copy") :]

    space = Space(bind(declared(subject(buckets))), 0, {}, sized=True)
    operations = [(name, 2) for name in ("move", "open", "copy", "step", "step", "move", "close")]
    found = smallest_failing(space, grid(space)[0] | {OPERATIONS: operations}, fails)
    assert found[OPERATIONS] == [("copy", 0), ("move", 0)]
