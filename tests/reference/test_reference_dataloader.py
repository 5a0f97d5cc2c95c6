import pickle

import pytest
import torch
from reference_passes import N_OBS, SHUFFLERS, batches_of
from torch.utils.data import DataLoader, IterableDataset

from samplercheck.reference import IndexBatches, RandomSampler

OFFSET = 1000  # so that a sample is not its own row number


@pytest.mark.parametrize("kind", SHUFFLERS)
def test_two_workers_deliver_the_rows_that_were_drawn(kind):
    twin, batches = SHUFFLERS[kind](0), IndexBatches(SHUFFLERS[kind](0), N_OBS)
    loader = DataLoader(range(OFFSET, OFFSET + N_OBS), batch_sampler=batches, num_workers=2)
    for _ in range(2):
        arrived = [(batch - OFFSET).tolist() for batch in loader]
        assert arrived == batches_of(twin.sample(N_OBS))
        assert len(arrived) == len(loader)


def test_batches_can_be_sent_to_a_spawned_process():
    batches = IndexBatches(RandomSampler(2, 3, 2, rng=0), N_OBS)
    assert list(pickle.loads(pickle.dumps(batches))) == list(batches)


class SampledInWorkers(IterableDataset):
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        return iter(batches_of(self.sampler.sample(N_OBS)))


def test_workers_that_each_hold_the_sampler_share_a_pass_and_reshuffle():
    dataset, generator = SampledInWorkers(RandomSampler(2, 3, 2, rng=0)), torch.Generator().manual_seed(0)
    loader = DataLoader(dataset, batch_size=None, num_workers=2, generator=generator)
    first, second = ([row for batch in loader for row in batch] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(N_OBS))
    assert first != second


class SampledForEachItem:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return list(IndexBatches(RandomSampler(2, 3, 2, rng=0), N_OBS))


def test_a_pass_inside_a_map_style_dataset_is_the_same_in_a_worker():
    dataset = SampledForEachItem()
    assert list(DataLoader(dataset, batch_size=None, num_workers=2)) == [dataset[0], dataset[1]]


class SavedInWorkers(IterableDataset):
    def __iter__(self):
        yield RandomSampler(2, 3, 2, rng=0).sample(N_OBS).state_dict()


def test_the_state_of_a_workers_share_is_refused_elsewhere():
    _, state = DataLoader(SavedInWorkers(), batch_size=None, num_workers=2)
    with pytest.raises(ValueError, match="worker 1 of 2, but this is worker 0 of 1"):
        RandomSampler(2, 3, 2, rng=0).sample(N_OBS).load_state_dict(state)
    with pytest.raises(ValueError, match="saved in a DataLoader worker"):
        RandomSampler(2, 3, 2, rng=0).sample(N_OBS).load_state_dict(state | {"format": 1})
