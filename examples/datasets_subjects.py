from itertools import accumulate, pairwise

from datasets import Dataset, interleave_datasets
from datasets.distributed import split_dataset_by_node
from torch.utils.data import DataLoader

from samplercheck.invariants import subject


def rows(start, stop, shards):
    table = Dataset.from_dict({"id": list(range(start, stop))})
    return table.to_iterable_dataset(num_shards=min(shards, len(table)))


def make_stream(n, rank, world_size):
    return split_dataset_by_node(rows(0, n, shards=8), rank=rank, world_size=world_size)


def make_shuffled_loader(n, batch_size, seed, drop_last, rank, world_size, num_workers):
    # Every rank shuffles with one seed, so that they agree on the order that they split.
    shuffled = rows(0, n, shards=8).shuffle(seed=seed, buffer_size=64)
    own = split_dataset_by_node(shuffled, rank=rank, world_size=world_size)
    return DataLoader(own, batch_size=batch_size, drop_last=drop_last, num_workers=num_workers)


def make_mixture(sizes):
    sources = [rows(start, stop, shards=4) for start, stop in pairwise([0, *accumulate(sizes)])]
    return interleave_datasets(sources, stopping_strategy="all_exhausted_without_replacement")


RESUME = {"resume": "saved right after loading, it reports its start"}
stream = subject(make_stream, known=RESUME)
shuffled_loader = subject(
    make_shuffled_loader, known={"equal-steps": "shards differ in size, and so do ranks"}
)
mixture = subject(make_mixture, known=RESUME | {"independent-passes": "two passes share one state"})
