"""Other libraries' sources of batches, with no DataLoader and no edit. `is_stuck` keeps one order."""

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
    import ray

    ray.init(num_cpus=1, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1")
    data = ray.data.from_numpy(Points().x.numpy()).map_batches(
        lambda batch: {"x": batch["data"], "labels": (batch["data"][:, 0] > 0).astype("int64")}
    )
    data = data.materialize()
    options = {"batch_size": BATCH, "local_shuffle_buffer_size": N}
    trained_on(lambda seed: data.iter_torch_batches(**options, local_shuffle_seed=seed), is_stuck)
    ray.shutdown()
