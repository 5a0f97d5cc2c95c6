"""What tells rows apart, on passes that are written by hand."""

import tracemalloc

import numpy as np
import pytest

from samplercheck.invariants.contract.terms import Contract
from samplercheck.invariants.judges.coverage import coverage
from samplercheck.invariants.loops.rows.baseline import Baseline
from samplercheck.invariants.loops.rows.columns import Column
from samplercheck.invariants.loops.rows.identity import Identity, identity_of
from samplercheck.invariants.loops.rows.reads import INDEX, Read
from samplercheck.invariants.trace.model import Trace


def written(stem, *columns, rank=0):
    size = len(columns[0])
    read = Read(stem, rank, 0, 0, None, [], False, steps=size, n_rows=size, extent=0)
    np.ones(size, np.int32).tofile(read.path("sizes"))
    for at, values in enumerate(columns):
        np.asarray(values, np.uint64).tofile(read.path(at))
    return read


def test_a_field_that_counts_a_workers_rows_is_not_taken_for_them(tmp_path):
    keys, kinds = np.arange(40) + 1000, [Column("batch[0]", "number"), Column("batch[1]", "number")]
    base = Baseline(kinds, *(written(tmp_path / name, range(40), keys) for name in "ab"))
    in_workers = written(tmp_path / "c", np.arange(40) % 20, keys)
    assert identity_of(base, [[in_workers]], None).columns == (1,)


def test_the_table_of_indices_numbers_rows_as_the_search_does(tmp_path):
    def indexed(name, indices):
        read = written(tmp_path / name, indices)
        np.asarray(indices, np.int64).tofile(read.path(INDEX))
        read.extent = 10
        return read

    base = Baseline([], indexed("a", [7, 2, 7, 0, 5]), indexed("b", [0, 2, 5, 7, 7]))
    identity, other = Identity(base, (INDEX,)), indexed("c", [5, 9, 7, 9, 0, 3])
    numbers = identity.numbered(other).tolist()
    assert numbers == identity._searched_numbers(other).tolist()
    assert ([numbers[at] for at in (0, 2, 4)], numbers[1] == numbers[3] != numbers[5]) == ([4, 0, 3], True)


@pytest.mark.slow
def test_counting_takes_at_most_64_bytes_a_row(tmp_path):
    size, rng = 300_000, np.random.default_rng(0)
    epochs = [written(tmp_path / name, rng.permutation(size)) for name in "ab"]
    ranks = [written(tmp_path / f"r{rank}", range(rank, size, 2), rank=rank) for rank in range(2)]
    tracemalloc.start()
    identity = identity_of(Baseline([Column("batch", "array")], *epochs), [ranks], None)
    answer = coverage(Trace(list(map(identity.as_pass, ranks)), identity.numbered(epochs[0])), Contract())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer is None
    assert peak <= 64 * size, peak / size
