from itertools import islice, product

import pytest
from accelerate.data_loader import prepare_data_loader, skip_first_batches
from recipes import ROWS, check_recipe, check_stops, flat, order
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from samplercheck.reference import DistributedSampler, ElasticSampler, IndexBatches, RandomSampler

check_recipe("accelerate")


def prepared(loader, processes=1, **options):
    return prepare_data_loader(loader, None, processes, 0, **options)


def elastic(workers=0, processes=1, kind=DataLoader, **options):
    sampler = ElasticSampler(ROWS, 1, 0)
    return prepared(kind(ROWS, 2, sampler=sampler, num_workers=workers), processes, **options), sampler


def chunked(epoch=None, rng=0):
    batches = IndexBatches(RandomSampler(2, 2, 2, rng=rng), len(ROWS))
    if epoch is not None:
        batches.set_epoch(epoch)
    return batches


for workers, (processes, split) in product((0, 1), ((1, False), (2, False), (2, True))):
    loader, sampler = elastic(workers, processes, split_batches=split)
    sampler.set_epoch(3)
    step = 2 if split else 2 * processes
    states = [sampler.state_dict() for _ in loader]
    assert [(each["epoch"], each["position"]) for each in states] == [(3, at + step) for at in ROWS[::step]]

for state, rest in ((states[2], order(3)[6:]), (states[-1], [])):
    loader, sampler = elastic()
    sampler.load_state_dict(state)
    assert [flat(loader), flat(loader)] == [rest, order(4)]

check_stops(lambda sampler: prepared(DataLoader(ROWS, 4, sampler=sampler)))
check_stops(lambda sampler: prepared(DataLoader(ROWS, 4, sampler=sampler, num_workers=1)))

# With no call of set_epoch, the count goes on from a state with any number of batches left.
for position, workers in product((18, 20, 22), (0, 1)):
    loader, sampler = elastic(workers)
    sampler.load_state_dict(states[0] | {"position": position})
    assert [flat(loader) for _ in range(3)] == [order(3)[position:], order(4), order(5)], (position, workers)

# Trainer resumes by skipping, where accelerate's set_epoch does not reach the sampler.
loader = skip_first_batches(elastic(processes=2)[0], 1)
loader.set_epoch(3)
assert flat(loader)[:2] == order(3)[4:6]

loader, sampler = elastic(use_stateful_dataloader=True, workers=1)
assert [sampler.state_dict()["position"] for _ in loader] == [at + 2 for at in ROWS[::2]]
assert flat(loader) == order(1)

loader, sampler = elastic()
next(iter(skip_first_batches(loader, 3)))
assert sampler.state_dict()["position"] == 8

for workers in (0, 1):
    for kind in (DataLoader, StatefulDataLoader):
        loader, resumed = (elastic(workers, kind=kind, use_stateful_dataloader=True)[0] for _ in range(2))
        loader.load_state_dict({})  # prepare() has started its workers on epoch 0
        loader.set_epoch(3)
        assert flat(islice(loader, 3)) == order(3)[:6]
        resumed.load_state_dict(loader.state_dict())
        if kind is DataLoader:
            with pytest.raises(ValueError, match=r"call set_epoch\(saved_epoch\)"):
                list(resumed)
            resumed.set_epoch(3)
        assert [flat(resumed), flat(resumed)] == [order(3)[6:], order(4)], (workers, kind)

    for steps in (3, 12):
        loader, resumed = (
            prepared(DataLoader(ROWS, batch_sampler=each, num_workers=workers), use_stateful_dataloader=True)
            for each in (chunked(3), chunked())
        )
        seen = flat(islice(loader, steps))
        resumed.load_state_dict(loader.state_dict())
        seen += flat(resumed) + flat(resumed)
        assert seen[:48] == flat(chunked(3)) + flat(chunked(4)), (workers, steps)

loader = prepared(DataLoader(ROWS, batch_sampler=chunked()), 2)
loader.set_epoch(3)
assert flat(loader) == flat(list(chunked(3))[::2])

shard = DistributedSampler(RandomSampler(2, 2, 2, rng=0), dist_info=lambda: (0, 2))
for loader, message in (
    (DataLoader(ROWS, 2, sampler=ElasticSampler(ROWS, 2, 0)), "num_replicas=1, rank=0"),
    (DataLoader(ROWS, batch_sampler=IndexBatches(shard, len(ROWS))), "leave out the DistributedSampler"),
    (DataLoader(ROWS, batch_sampler=chunked(rng=None)), "same rng on every rank"),
):
    with pytest.raises(ValueError, match=message):
        list(prepared(loader, 2))
