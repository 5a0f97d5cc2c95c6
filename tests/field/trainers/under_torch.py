from itertools import islice

import pytest
from recipes import ROWS, check_recipe, check_stops, flat, order
from torch.utils.data import BatchSampler, DataLoader
from torchdata.nodes import Batcher, Loader, Prefetcher, SamplerWrapper
from torchdata.stateful_dataloader import StatefulDataLoader
from tqdm import tqdm

from samplercheck.reference import ElasticSampler, IndexBatches, RandomSampler

check_recipe("Plain torch")
check_recipe("StatefulDataLoader")


def elastic(workers, state=None, wrapped=False):
    sampler = ElasticSampler(ROWS, 1, 0)
    batching = (
        {"batch_sampler": BatchSampler(sampler, 2, False)}
        if wrapped
        else {"batch_size": 2, "sampler": sampler}
    )
    loader = StatefulDataLoader(ROWS, num_workers=workers, **batching)
    loader.load_state_dict(state or {})
    return loader, sampler


def chunked(epoch=0):
    batches = IndexBatches(RandomSampler(2, 2, 2, rng=0), len(ROWS))
    batches.set_epoch(epoch)
    return batches


def choose_after_asking(loader, sampler, epoch):
    """Asking for a state starts the workers, and what they have read cannot be taken back."""
    loader.state_dict()
    if loader.num_workers:
        with pytest.raises(ValueError, match=r"began epoch 0 .* loader.load_state_dict\({}\)"):
            sampler.set_epoch(epoch)
        loader.load_state_dict({})
    sampler.set_epoch(epoch)


for workers in (0, 1):
    loader, sampler = elastic(workers)
    choose_after_asking(loader, sampler, 3)
    assert flat(islice(loader, 2)) == order(3)[:4]
    assert sampler.state_dict()["position"] == 4
    loader, sampler = elastic(workers, loader.state_dict())
    loader.state_dict()
    sampler.set_epoch(3)
    assert flat(islice(loader, 2)) == order(3)[4:8]
    assert sampler.state_dict()["position"] == 8

    loader = StatefulDataLoader(ROWS, batch_sampler=chunked(), num_workers=workers)
    choose_after_asking(loader, loader.batch_sampler, 3)
    assert flat(loader) == flat(chunked(3))

    # Behind torch's BatchSampler the loader saves only a count.
    loader, sampler = elastic(workers, wrapped=True)
    sampler.set_epoch(3)
    list(islice(loader, 2))
    state, own = loader.state_dict(), sampler.state_dict()
    with pytest.raises(ValueError, match=r"call set_epoch\(saved_epoch\)"):
        list(elastic(workers, state, wrapped=True)[0])
    loader, sampler = elastic(workers, state, wrapped=True)
    sampler.load_state_dict(own)
    assert flat(loader) == order(3)[4:]

    # A look at one batch uses up the loader's state, but not the sampler's position.
    loader, sampler = elastic(workers)
    sampler.set_epoch(3)
    list(islice(loader, 2))
    loader, sampler = elastic(workers, loader.state_dict())
    next(iter(loader))
    sampler.set_epoch(3)
    assert flat(loader) == order(3)[4:]

    loader, resumed = (
        StatefulDataLoader(ROWS, batch_sampler=chunked(epoch), num_workers=workers) for epoch in (3, 0)
    )
    seen = flat(islice(loader, 2))
    resumed.load_state_dict(loader.state_dict())
    next(iter(resumed))
    assert seen + flat(resumed) + flat(resumed) == flat(chunked(3)) + flat(chunked(4))


def nodes(sampler, ahead=4):
    batches = Batcher(SamplerWrapper(sampler), 4, drop_last=False)
    return Loader(Prefetcher(batches, ahead) if ahead else batches)


check_stops(lambda sampler: tqdm(DataLoader(ROWS, 4, sampler=sampler), disable=True))
check_stops(lambda sampler: StatefulDataLoader(ROWS, 4, sampler=sampler))
check_stops(lambda sampler: nodes(sampler, ahead=0))
check_stops(nodes, needs_track=True)

# The nodes' own state is taken in the thread that reads, and their own count of epochs goes on from it.
loader, resumed = (nodes(ElasticSampler(ROWS, 1, 0)) for _ in range(2))
seen = flat(loader) + flat(islice(loader, 2))
resumed.load_state_dict(loader.state_dict())
assert seen + flat(resumed) + flat(resumed) == order(0) + order(1) + order(2)
