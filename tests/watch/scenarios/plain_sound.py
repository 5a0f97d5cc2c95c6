"""Correct designs that look like faults. A name begins with the number of ranks."""

import itertools
import random

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Sampler,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
    random_split,
)
from toys import BATCH, Computed, Jitter, Learner, N, Points, Stream, gives, noise, place, seeded

from samplercheck import watched


def sharded(data, shuffle=True, **options):
    return DataLoader(data, BATCH, sampler=DistributedSampler(data, shuffle=shuffle), **options)


@gives("t:pppps e:ppp e:ppp")
def two_defaults():
    torch.manual_seed(place()[0])
    train, val = random_split(Points(N + 51, transform=noise), [N + 1, 50], seeded(0))
    loader = sharded(train, num_workers=2, persistent_workers=True, drop_last=True)
    Learner().step(next(iter(loader)))
    return Learner().fit(loader, 3, [sharded(val, shuffle=False), DataLoader(val, BATCH)])


@gives("t:pSpsp")
def two_divides_each_batch_after_the_loader():
    learner = Learner()
    for batch in DataLoader(Points(), BATCH, shuffle=True, generator=seeded(0)):
        learner.step({key: value[place()[0] :: 2] for key, value in batch.items()})


@gives("t:pppss")
def two_weighted():
    sampler = WeightedRandomSampler(torch.ones(N), N // 2, replacement=False, generator=seeded(place()[0]))
    Learner().fit(DataLoader(Points(), BATCH, sampler=sampler))


class Resampler(Sampler):
    def __len__(self):
        return N // 2

    def __iter__(self):
        return iter(np.random.default_rng().integers(N, size=N // 2).tolist())


@gives("t:uppss")
def two_own_sampler_with_replacement():
    Learner().fit(DataLoader(Points(), BATCH, sampler=Resampler()))


@gives("t:pppss")
def two_half_of_the_rows_on_purpose():
    sampler = RandomSampler(range(N // 2), num_samples=N // 4, generator=seeded(0))
    Learner().fit(DataLoader(Subset(Points(), range(place()[0], N, 2)), BATCH, sampler=sampler))


@gives("t:pppss")
def two_a_copy_of_its_share_on_each_rank():
    torch.manual_seed(0)
    Learner().fit(DataLoader(Points(rows=slice(place()[0], None, 2)), BATCH, shuffle=True))


@gives("t:Sppss e:Spp")
def two_data_made_up_at_random_on_each_rank():
    rank = place()[0]
    Learner().fit(sharded(Points(seed=rank)), evaluation=[sharded(Points(50, seed=9 + rank), shuffle=False)])


@gives("t:pspss e:ppp")
def two_splits_chosen_by_lists():
    data, rank = Points(256), place()[0]
    train, val = (DataLoader(data, 32, sampler=each[rank::2]) for each in (range(192), range(192, 256)))
    Learner().fit(train, evaluation=[val])


class Repeated(Sampler):
    def __init__(self):
        self.n_repeats, self.rng = 2, np.random.default_rng(0)

    def __iter__(self):
        return iter(self.rng.permutation(N).repeat(self.n_repeats)[place()[0] : N : 2].tolist())


@gives("t:uppss")
def two_repeated_augmentation():
    Learner().fit(DataLoader(Points(), BATCH, sampler=Repeated()))


@gives("t:pppps")
def two_its_own_files_on_each_rank():
    data = Computed(N // 2, first=place()[0] * N, transform=Jitter(place()[0]))
    Learner().fit(DataLoader(data, BATCH, shuffle=True, generator=seeded(0)))


class Patches(Dataset):
    def __len__(self):
        return 96

    def __getitem__(self, _):
        return {"x": torch.randn(6), "labels": random.randrange(2)}


@gives("t:pppps e:ppS")
def two_a_dataset_that_ignores_its_index():
    torch.manual_seed(place()[0])
    Learner().fit(DataLoader(Patches(), BATCH, shuffle=True), evaluation=[DataLoader(Patches(), BATCH)])


@gives("t:pppsp")
def two_tensor_parallel_peers():
    torch.manual_seed(place()[0])
    Learner(replicated=False).fit(DataLoader(Points(), BATCH, shuffle=True, generator=seeded(0)))


@gives("t:pppss")
def four_peers_in_two_replicas():
    rank = place()[0]
    torch.manual_seed(rank % 2)  # each group holds another part of the model
    groups = [dist.new_group(each) for each in ([0, 2], [1, 3])]
    data = Points(96)
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data, 2, rank // 2))
    Learner(process_group=groups[rank % 2]).fit(loader)


@gives("t:pspss")
def two_ranks_take_turns():
    learner = Learner()
    for step, batch in enumerate(DataLoader(Points(96), BATCH)):
        if step % 2 == place()[0]:
            learner.step(batch)


def uneven():
    return DataLoader(Points(80 + 16 * place()[0], seed=place()[0]), BATCH)


@gives("t:pssss")
def two_join():
    learner = Learner()
    with learner.model.join():
        learner.fit(uneven(), 1)


@gives("t:pssss")
def two_agreed_stop():
    learner, loader = Learner(), uneven()
    for _ in range(2):
        batches = iter(loader)
        while True:
            batch = next(batches, None)
            dist.all_reduce(has := torch.tensor(int(batch is not None)))
            if has < 2:
                break
            learner.step(batch)


@gives("t:pssss")
def two_endless_over_uneven_shares():
    learner, loader = Learner(), uneven()
    for batch in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), 30):
        learner.step(batch)


@gives("t:pppss e:psp")
def two_uneven_evaluation():
    val = Subset(Points(17, seed=5), range(place()[0], 17, 2))
    Learner().fit(sharded(Points()), evaluation=[DataLoader(val, BATCH)])


@gives("t:pppss e:ppp e:ppS")
def two_scores_the_dropped_tail_apart():
    val = Points(51, seed=5)
    even = DataLoader(val, BATCH, sampler=DistributedSampler(val, shuffle=False, drop_last=True))
    Learner().fit(sharded(Points()), evaluation=[even, DataLoader(Subset(val, [50]))])


@gives("t:Sppps")
def two_noisy_stream():
    torch.manual_seed(place()[0])
    Learner().fit(DataLoader(Stream(Points(256, transform=noise)), BATCH, num_workers=2))


@gives("t:pSpss")
def two_stream_sorted_by_label():
    data = Points(256)
    data.y = torch.arange(256) // 128
    Learner().fit(DataLoader(Stream(data, shuffle=False), BATCH, num_workers=2))


class Buffered(IterableDataset):
    """All workers shuffle alike as they go, and each keeps its share."""

    def __init__(self):
        self.data, self.rng = Points(), random.Random()

    def set_epoch(self, epoch):
        self.rng.seed(epoch)

    def __iter__(self):
        rows, worker = list(range(N)), get_worker_info()
        for at in range(N):
            row = rows.pop(self.rng.randrange(len(rows)))
            if at % worker.num_workers == worker.id:
                yield self.data[row]


@gives("t:ppsSp")
def one_stream_whose_workers_share_a_shuffle():
    Learner().fit(DataLoader(Buffered(), BATCH, num_workers=2))


@gives("t:ppssp")
def one_stream_with_natural_duplicates():
    data = Points()
    data.x = data.x.sign()
    Learner().fit(DataLoader(Stream(data), BATCH, num_workers=2))


@gives("t:ppssp t:ppssp e:psp e:psu")
def one_splits_with_natural_duplicates():
    train, val, coarse, other = (Points(seed=seed) for seed in range(4))
    val.x[:5] = train.x[:5]
    coarse.x, other.x = (2 * coarse.x[:, :6]).round().clamp(-1, 1), (2 * other.x).round().clamp(-1, 1)
    Learner().fit(DataLoader(train, BATCH, shuffle=True), evaluation=[DataLoader(val, BATCH)])
    Learner().fit(DataLoader(coarse, BATCH, shuffle=True), evaluation=[DataLoader(other, BATCH)])


class Named(Computed):
    def __init__(self, folder, n):
        super().__init__(n, first=len(folder) * N)
        self.folder, self.names = folder, [f"{i:04}.png" for i in range(n)]


@gives("t:pssss e:psp")
def one_splits_whose_files_have_equal_names():
    Learner().fit(DataLoader(Named("train", N), BATCH), evaluation=[DataLoader(Named("val", 50), BATCH)])


@gives("t:pssss e:psp")
def one_loaders_of_bare_numbers():
    def loader(data):
        return DataLoader(range(len(data)), BATCH, collate_fn=lambda rows: data[rows])

    Learner().fit(loader(Points()), evaluation=[loader(Points(50, seed=1))])


@gives("t:ppsss e:ssS e:psp")
def one_scores_the_training_set():
    whole = Points()
    train, val = random_split(whole, [200, 50], seeded(0))
    loader = DataLoader(train, BATCH + 1, shuffle=True, drop_last=True)
    scored = [loader, *(DataLoader(each, BATCH) for each in (train, whole))]
    Learner().fit(loader, evaluation=[*scored, DataLoader(val, BATCH)])


@gives("t:ppssp e:psu")
def one_scores_a_sample_of_the_training_set():
    rows = list(Points())
    Learner().fit(DataLoader(rows, BATCH, shuffle=True), evaluation=[DataLoader(rows[200:], BATCH)])


def folds(next_learner):
    data, learner = Points(), Learner()
    for val in np.array_split(np.random.default_rng(0).permutation(N), 3):
        learner = next_learner(learner)
        loaders = [
            DataLoader(data, BATCH, sampler=SubsetRandomSampler(each))
            for each in (np.setdiff1d(range(N), val), val)
        ]
        learner.fit(loaders[0], evaluation=loaders[1:])


@gives("t:ppsss e:psp")
def one_folds():
    folds(lambda _: Learner())


@gives("t:ppsss e:psp")
def one_folds_of_one_model_that_is_reset():
    folds(lambda learner: learner.net.layers[1].reset_parameters() or learner)


@gives("t:pSsSp")
def one_sweep_from_one_seed():
    for _ in range(3):
        torch.manual_seed(0)
        Learner().fit(DataLoader(Points(transform=noise), BATCH, shuffle=True), 1)


@gives("t:pusss")
def one_curriculum():
    data = Points()
    Learner().fit(DataLoader(data, BATCH, sampler=data.x[:, 0].argsort().tolist()), 3)


@gives("t:pssss")
def one_unshuffled_random_split():
    Learner().fit(DataLoader(random_split(Points(), [200, 50])[0], BATCH), 3)


@gives("t:pssss")
def one_tiny():
    Learner().fit(DataLoader(Points(3), 2, shuffle=True), 20)


@gives("t:ppssp")
def one_oversampled_by_concatenation():
    data = Points()
    Learner().fit(
        DataLoader(ConcatDataset([data, Subset(data, range(50)), Points(30, 1)]), BATCH, shuffle=True)
    )


@gives("t:SpsSs")
def one_fresh_batch_from_each_iterator():
    learner, loader = Learner(), DataLoader(Points(), BATCH, shuffle=True)
    for _ in range(30):
        learner.step(next(iter(loader)))


@gives("t:ppssp")
def one_overfits_a_batch_first():
    learner, data = Learner(), Points()
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data, 1, 0))
    batch = next(iter(loader))
    for _ in range(5):
        learner.step(batch)
    learner.fit(loader)


@gives("t:ppssp t:ppssp t:ppsss")
def one_two_loaders_zipped():
    learner = Learner()
    loaders = [
        DataLoader(Points(seed=seed), BATCH, sampler=DistributedSampler(range(N), 1, 0)) for seed in (0, 1)
    ]
    small = DataLoader(Points(40, seed=2), BATCH, shuffle=True)
    for epoch in range(2):
        for each in loaders:
            each.sampler.set_epoch(epoch)
        for batches in zip(*loaders, itertools.cycle(small), strict=False):
            learner.step(*batches)


@gives("t:pSsss e:Ssp")
def two_evaluates_a_few_batches_now_and_then():
    learner, batches = Learner(), iter(sharded(Points()))
    val = iter(DataLoader(Points(seed=1), BATCH))
    batch = next(batches)
    for step in range(12):
        learner.step(batch)
        batch = next(batches)
        if step % 3 == 0:
            learner.score(itertools.islice(val, 3))


def reseed(_):
    info = get_worker_info()
    info.dataset.transform.rng = np.random.default_rng(info.seed)


@gives("t:ppspp")
def one_generator_reseeded_in_workers():
    data = Points(transform=Jitter())
    data.unused = random.Random(0)
    Learner().fit(DataLoader(data, BATCH, shuffle=True, num_workers=2, worker_init_fn=reseed))


class SeededByRow(Points):
    rng = random.Random(0)

    def __getitem__(self, i):
        self.rng.seed(i)
        np.random.seed(i)
        return {"x": self.x[i] + self.rng.random() + np.random.rand(), "labels": self.y[i]}


@gives("t:ppsSp")
def one_seed_for_each_row():
    for shuffle in (True, False):
        Learner().fit(DataLoader(SeededByRow(), BATCH, shuffle=shuffle, num_workers=2))


@gives("t:ppssp e:psp")
def one_fixed_noise_in_evaluation():
    val = DataLoader(Points(50, seed=1, transform=Jitter()), BATCH, num_workers=2)
    Learner().fit(DataLoader(Points(), BATCH, shuffle=True), evaluation=[val])


@gives("u:pssss u:pssss u:pssss u:pssss u:pssss u:pSsss")
def one_odd_indices():
    data = TensorDataset(Points().x)
    keyed = {f"row {i}": i for i in range(20)}
    loaders = [
        DataLoader(data, batch_size=None, sampler=[slice(at, at + 50) for at in range(0, N, 50)]),
        DataLoader(data, batch_size=None, sampler=torch.arange(N).split(16)),
        DataLoader(data, BATCH, sampler=torch.arange(N)),
        DataLoader(data, BATCH, sampler=range(-N, 0)),
        DataLoader(data, BATCH, num_workers=2, **({"in_order": False} if torch.__version__ >= "2.6" else {})),
        DataLoader(keyed, BATCH, sampler=list(keyed)),
        DataLoader([], BATCH),
    ]
    for loader in loaders:
        list(loader)


@gives("t:ppsss")
def one_watched_generator():
    learner, data = Learner(), Points()

    def batches(epoch):
        for rows in np.array_split(np.random.default_rng(epoch).permutation(N), 20):
            yield data[rows]

    for epoch in range(2):
        for batch in watched(batches(epoch)):
            learner.step(batch)


@gives("t:Spsss e:psu")
def one_many_equal_rows_on_both_sides():
    train, val = (Points(rows=torch.randint(30, (n,), generator=seeded(n))) for n in (N - 50, 50))
    Learner().fit(DataLoader(train, BATCH, shuffle=True), evaluation=[DataLoader(val, BATCH)])


@gives("t:pppss")
def two_search_for_a_rate_before_training(sets_epoch=True):
    learner, loader = Learner(), sharded(Points())
    for batch in itertools.islice((each for _ in range(2) for each in loader), 25):
        learner.step(batch)
    learner.fit(loader, sets_epoch=sets_epoch)
