"""Faults of wiring. A name begins with the number of ranks."""

import functools
import itertools
import random

import numpy as np
import torch
import torch.distributed as dist
from plain_sound import Patches, folds, sharded, two_search_for_a_rate_before_training, uneven
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    Subset,
    WeightedRandomSampler,
    random_split,
)
from toys import BATCH, Computed, Jitter, Learner, N, Points, Stream, finds, noise, place, seeded

from samplercheck import watched


@finds("epochs", "DistributedSampler.set_epoch() was never called")
def two_no_set_epoch():
    Learner().fit(sharded(Points()), sets_epoch=False)


@finds("epochs", "set_epoch() was never called")
def two_no_set_epoch_after_a_search_for_a_rate():
    two_search_for_a_rate_before_training(sets_epoch=False)


@finds("epochs", "seeded with one number")
def one_loader_rebuilt_from_one_seed():
    learner = Learner()
    for _ in range(2):
        learner.fit(DataLoader(Computed(), BATCH, shuffle=True, generator=seeded(0)), 1)


@finds("epochs", "one order")
def one_sampler_samples_from_one_seed():
    class Sampled:
        def __iter__(self):
            return iter(random.Random(0).sample(range(N), N))

    Learner().fit(DataLoader(Points(), BATCH, sampler=Sampled()))


@finds("epochs", "one order")
def one_sampler_sorts_by_one_noise():
    class Sortish:
        def __iter__(self):
            return iter(torch.rand(N, generator=seeded(0)).argsort().tolist())

    Learner().fit(DataLoader(Points(), BATCH, sampler=Sortish()))


@finds("epochs", "persistent workers")
def one_epoch_never_reaches_the_workers():
    Learner().fit(DataLoader(Stream(Points(transform=noise)), BATCH, num_workers=2, persistent_workers=True))


@finds("epochs", "next(iter(loader))")
def one_iterator_restarted():
    learner, loader = Learner(), DataLoader(Points(), BATCH)
    for _ in range(10):
        learner.step(next(iter(loader)))


@finds("epochs", "next(iter(loader))")
def one_stream_restarted_each_epoch():
    learner, loader = Learner(), DataLoader(Stream(Points(), shuffle=False), BATCH)
    for _ in range(3):
        for batch in itertools.islice(loader, 5):
            learner.step(batch)


@finds("epochs", "itertools.cycle()")
def one_cycled():
    learner = Learner()
    for batch in itertools.islice(itertools.cycle(DataLoader(Points(), BATCH, shuffle=True)), 70):
        learner.step(batch)


@finds("epochs", "one order")
def one_watched_generator_with_one_seed():
    learner, data = Learner(), Points()

    def batches():
        for rows in np.array_split(np.random.default_rng(0).permutation(N), 20):
            yield data[rows]

    for _ in range(2):
        for batch in watched(batches()):
            learner.step(batch)


@finds("coverage", "no DistributedSampler")
def two_no_sampler():
    Learner().fit(DataLoader(Points(), BATCH, shuffle=True, generator=seeded(0)))


@finds("coverage", "no DistributedSampler")
def two_no_sampler_and_noise():
    torch.manual_seed(place()[0])
    Learner().fit(DataLoader(Computed(transform=noise), BATCH, shuffle=True))


@finds("coverage", "no DistributedSampler")
def two_no_sampler_and_gradients_averaged_by_hand():
    torch.manual_seed(0)
    learner = Learner(replicated=False)
    for batch in DataLoader(Points(), BATCH, shuffle=True, generator=seeded(place()[0])):
        learner.model(**batch)["loss"].backward()
        for each in learner.model.parameters():
            dist.all_reduce(each.grad)
        learner.optimizer.step()


@finds("coverage", "Mix the rank")
def two_weighted_from_one_seed():
    sampler = WeightedRandomSampler(torch.ones(N), N // 2, generator=seeded(0))
    Learner().fit(DataLoader(Points(), BATCH, sampler=sampler))


@finds("coverage", "local rank")
def four_local_rank_for_the_rank():
    data = Points(96)
    Learner().fit(DataLoader(data, BATCH, sampler=DistributedSampler(data, 2, place()[0] % 2)), 1)


@finds("coverage", "another seed")
def two_seed_for_each_rank():
    data = Points()
    Learner().fit(DataLoader(data, BATCH, sampler=DistributedSampler(data, seed=place()[0])))


@finds("coverage", "another seed")
def two_copies_shuffled_apart():
    Learner().fit(sharded(Points(rows=torch.randperm(N, generator=seeded(place()[0])))))


@finds("coverage", "sharded twice")
def two_subset_sharded_again():
    Learner().fit(sharded(Subset(Points(), range(place()[0], N, 2))))


@finds("coverage", "sharded twice")
def two_copy_sharded_again():
    Learner().fit(sharded(Points(rows=slice(place()[0], None, 2))), 1)


@finds("coverage", "get_worker_info()")
def one_workers_not_split():
    Learner().fit(DataLoader(Stream(Points(transform=noise), by_worker=False), BATCH, num_workers=2))


@finds("coverage", "Split it by rank")
def two_stream_not_split():
    Learner().fit(DataLoader(Stream(Points(), by_rank=False), BATCH))


@finds("coverage", "shuffle differently")
def two_streams_shuffled_apart():
    Learner().fit(DataLoader(Stream(Points(), seed=place()[0]), BATCH))


@finds("equal-steps", "[10, 11]")
def two_fails_as_a_rank_runs_dry():
    Learner().fit(uneven(), 1)


def composed(steps, x):
    return steps[1](steps[0](x))


@finds("independent-draws", "workers and epochs")
def one_generator_in_a_nested_transform():
    data = Points(transform=functools.partial(composed, [torch.abs, Jitter()]))
    Learner().fit(DataLoader(Subset(data, range(200)), BATCH, shuffle=True, num_workers=2))


RNG = random.Random(0)


def mask(x):
    return x * sum(RNG.random() for _ in range(1 + int(x[0] > 0)))


@finds("independent-draws", "plain_faults.RNG")
def one_generator_of_a_module():
    Learner().fit(DataLoader(Points(transform=mask), BATCH, shuffle=True, num_workers=2), 1)


def shifted(x):
    return x + np.random.rand()


def seed_by_number(worker):
    np.random.seed(worker)


@finds("independent-draws", "across epochs")
def one_workers_seeded_by_number():
    data = Points(transform=shifted)
    Learner().fit(DataLoader(data, BATCH, shuffle=True, num_workers=2, worker_init_fn=seed_by_number))


@finds("independent-draws", "Add the rank to the seed")
def two_one_seed_on_all_ranks():
    torch.manual_seed(0)
    Learner().fit(sharded(Points(transform=noise), num_workers=1))


@finds("independent-draws", "dataset.data.transform.rng")
def one_generator_in_a_stream():
    Learner().fit(DataLoader(Stream(Points(transform=Jitter())), BATCH, num_workers=2), 1)


@finds("disjoint-splits", "seed of its own")
def two_split_on_each_rank():
    train, val = random_split(Points(), [200, 50], seeded(place()[0]))
    Learner().fit(sharded(train), evaluation=[sharded(val, shuffle=False)])


@finds("disjoint-splits", "seed of its own")
def two_copied_splits_with_noise():
    torch.manual_seed(place()[0])
    rows = torch.randperm(N)
    val = sharded(Points(rows=rows[200:]), shuffle=False)
    Learner().fit(sharded(Points(rows=rows[:200], transform=noise)), evaluation=[val])


class Transformed(Dataset):
    def __init__(self, subset):
        self.subset = subset

    def __len__(self):
        return len(self.subset)

    def __getitem__(self, i):
        return self.subset[i] | {"x": noise(self.subset[i]["x"])}


@finds("disjoint-splits", "10 of 60 evaluation rows")
def one_wrapped_splits_overlap():
    data = Computed()
    train = Transformed(ConcatDataset([Points(30), Subset(data, range(200))]))
    Learner().fit(
        DataLoader(train, BATCH, shuffle=True), evaluation=[DataLoader(Subset(data, range(190, N)), BATCH)]
    )


@finds("disjoint-splits", "20 of 70 evaluation rows")
def one_lists_of_indices_overlap():
    data = Points()
    train, val = (DataLoader(data, BATCH, sampler=each) for each in (range(200), range(180, N)))
    Learner().fit(train, evaluation=[val])


@finds("epochs", "set_epoch() was never called")
def two_no_set_epoch_where_every_field_is_noisy():
    torch.manual_seed(place()[0])
    random.seed(place()[0])
    Learner().fit(sharded(Patches()), sets_epoch=False)


@finds("disjoint-splits", "The same weights were trained on these rows")
def one_folds_of_one_model():
    folds(lambda learner: learner)


@finds("disjoint-splits", "were trained on")
def one_split_again_each_epoch():
    learner, data = Learner(), Points()
    for epoch in range(3):
        train, val = random_split(data, [200, 50], seeded(epoch))
        learner.fit(DataLoader(train, BATCH, shuffle=True), 1, [DataLoader(val, BATCH)])


@finds("evaluation", "2 of 50 rows")
def one_evaluation_drops_last():
    Learner().fit(DataLoader(Points(), BATCH), evaluation=[DataLoader(Points(50, 1), BATCH, drop_last=True)])


@finds("evaluation", "drops its tail")
def one_evaluation_stream_drops_last():
    val = DataLoader(Stream(Points(50, 1), shuffle=False), BATCH, drop_last=True)
    Learner().fit(DataLoader(Points(), BATCH), evaluation=[val])


@finds("evaluation", "only 1 of the ranks")
def two_only_one_rank_scores_its_share():
    val = sharded(Points(50, 1), shuffle=False)
    Learner().fit(sharded(Points()), evaluation=[] if place()[0] else [val])
