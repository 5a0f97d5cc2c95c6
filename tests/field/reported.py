"""Pipelines that show faults which people reported, each over rows numbered from 0."""

import tempfile
from functools import cache
from itertools import accumulate, pairwise

from torch.utils.data import DataLoader


def table(start, stop):
    import datasets

    return datasets.Dataset.from_dict({"id": list(range(start, stop))})


def tables(sizes):
    return [table(*each) for each in pairwise([0, *accumulate(sizes)])]


def mapped_stream(n):
    return table(0, n).to_iterable_dataset().map(dict)


def mixture_of_every_row(sizes):
    from datasets import interleave_datasets

    return interleave_datasets(tables(sizes), stopping_strategy="all_exhausted_without_replacement")["id"][:]


def mixture_in_workers(sizes, seed, num_workers):
    from datasets import interleave_datasets

    if min(sizes) < num_workers:
        raise ValueError("a source is too small for the workers")
    streams = [each.to_iterable_dataset(max(1, num_workers)) for each in tables(sizes)]
    mixed = interleave_datasets(streams, [1 / len(sizes)] * len(sizes), seed)
    return DataLoader(mixed, None, num_workers=num_workers)


def shuffled_in_lasting_workers(n, seed, num_workers, persistent_workers):
    stream = table(0, n).to_iterable_dataset().shuffle(seed)
    return DataLoader(stream, None, num_workers=num_workers, persistent_workers=persistent_workers)


def shuffled_in_windows(n, seed):
    import grain.experimental
    import grain.python

    rows = grain.python.MapDataset.range(n).to_iter_dataset(grain.python.ReadOptions(0, 0))
    return grain.experimental.WindowShuffleIterDataset(rows, window_size=3, seed=seed)


def prepared_loader(n, batch_size, seed, rank, world_size):
    import accelerate.data_loader

    accelerate.PartialState(cpu=True)
    return accelerate.data_loader.prepare_data_loader(
        DataLoader(range(n), batch_size, shuffle=True),
        num_processes=world_size,
        process_index=rank,
        use_seedable_sampler=True,
        data_seed=seed,
        use_stateful_dataloader=True,
    )


@cache
def chunks(n):
    from litdata.streaming import Cache

    store = Cache(folder := tempfile.mkdtemp(), chunk_size=1 + n // 6)
    for row in range(n):
        store[row] = row
    store.done()
    store.merge()
    return folder


def chunked_loader(n, batch_size, num_workers):
    from litdata.streaming import StreamingDataLoader, StreamingDataset

    rows = StreamingDataset(chunks(n), drop_last=False)
    return StreamingDataLoader(rows, batch_size=batch_size, num_workers=num_workers)
