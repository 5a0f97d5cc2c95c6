from itertools import islice

import pytest
from recipes import ROWS, check_recipe, flat, order
from torch.utils.data import BatchSampler
from torchdata.stateful_dataloader import StatefulDataLoader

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


for workers in (0, 1):
    # Asking for a state starts the workers, which must not fix the epoch.
    loader, sampler = elastic(workers)
    loader.state_dict()
    sampler.set_epoch(3)
    assert flat(islice(loader, 2)) == order(3)[:4]
    assert sampler.state_dict()["position"] == 4
    loader, sampler = elastic(workers, loader.state_dict())
    loader.state_dict()
    sampler.set_epoch(3)
    assert flat(islice(loader, 2)) == order(3)[4:8]
    assert sampler.state_dict()["position"] == 8

    loader = StatefulDataLoader(ROWS, batch_sampler=chunked(), num_workers=workers)
    loader.state_dict()
    loader.batch_sampler.set_epoch(3)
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
