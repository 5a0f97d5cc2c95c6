"""Other libraries' sources of batches, with no DataLoader and no edit. `is_stuck` keeps one order."""

import numpy as np
import torch
from toys import BATCH, Learner, N, Points, seeded


def trained_on(batches_of, is_stuck):
    learner = Learner()
    for epoch in range(2):
        for batch in batches_of(0 if is_stuck else epoch):
            learner.step({key: torch.as_tensor(batch[key]) for key in ("x", "labels")})


def rows():
    return [{key: value.numpy() for key, value in row.items()} for row in Points()]


def with_datasets(is_stuck):
    import datasets

    data = datasets.Dataset.from_dict({key: value.tolist() for key, value in Points()[:].items()})
    stream = data.to_iterable_dataset().map(lambda row: row)
    trained_on(lambda seed: stream.shuffle(seed, buffer_size=N).iter(BATCH), is_stuck)


def with_grain(is_stuck):
    import grain

    source = grain.MapDataset.source(rows())
    trained_on(lambda seed: source.shuffle(seed).to_iter_dataset().batch(BATCH), is_stuck)


def with_nodes(is_stuck):
    from torchdata import nodes

    data = Points()

    def loader(seed):
        sampler = nodes.SamplerWrapper(torch.utils.data.RandomSampler(data, generator=seeded(seed)))
        return nodes.Loader(nodes.Mapper(nodes.Batcher(sampler, BATCH, drop_last=False), data.__getitem__))

    trained_on(loader, is_stuck)


def with_ray(is_stuck):
    """These are the parts that `iter_batches` is made of. A cluster would look for a cloud on the network."""
    import pyarrow
    from ray.data._internal.block_batching import batch_blocks
    from ray.data.iterator import _IterableFromIterator

    data = Points()
    block = pyarrow.table({"x": data.x.tolist(), "labels": data.y.tolist()})

    def batches(seed):
        options = {"batch_size": BATCH, "shuffle_buffer_min_size": N, "shuffle_seed": seed}
        for batch in batch_blocks(iter([block]), batch_format="numpy", **options):
            yield {"x": np.stack(batch["x"]).astype("f"), "labels": batch["labels"].copy()}

    trained_on(lambda seed: _IterableFromIterator(lambda: batches(seed)), is_stuck)
