"""Pipelines over data that carries no index. Those named in FAULTY have a fault, and the others have none."""

import dataclasses
import itertools
import os
import random
import threading

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import (
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
)

N = 103
_MAKER = np.random.default_rng(0)
PICTURES = torch.tensor(_MAKER.normal(size=(N, 3, 4, 4)), dtype=torch.float32)
LABELS = _MAKER.integers(0, 3, N).tolist()
DOCUMENTS = [_MAKER.integers(1, 5000, _MAKER.integers(5, 30)).tolist() for _ in range(N)]
LINES = [f"line {row % 60}" for row in range(120)]  # each stands twice


def share(rows, rank=0, world_size=1):
    rows, worker = rows[rank::world_size], get_worker_info()
    return rows[worker.id :: worker.num_workers] if worker else rows


class Pictures(Dataset):
    def __init__(self, noise=None, rows=range(N)):
        self.noise, self.rows = noise, rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        picture = PICTURES[self.rows[at]]
        return picture + self.noise(at) if self.noise else picture, LABELS[self.rows[at]]


class OwnNoise:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, _):
        return self.rng.normal()


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows, self.epoch = rows, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.rows(self.epoch))


def shuffled(rows, *key):
    return random.Random(str(key)).sample(rows, len(rows))


def distributed(dataset, rank, world_size, num_workers, seed, **options):
    sampler = DistributedSampler(dataset, world_size, rank, seed=seed)
    return DataLoader(dataset, 8, sampler=sampler, num_workers=num_workers, **options)


def global_noise(_):
    return torch.randn(())


def plain():
    return DataLoader(Pictures(), 8, shuffle=True)


def augmented(rank, world_size, num_workers, seed):
    return distributed(Pictures(global_noise), rank, world_size, num_workers, seed, drop_last=True)


def seeded_by_sample(num_workers, seed):
    def noise(row):
        np.random.seed(row)
        return np.random.rand()

    generator = torch.Generator().manual_seed(seed)
    return DataLoader(Pictures(noise), 8, shuffle=True, generator=generator, num_workers=num_workers)


def made_in_the_factory(rank, world_size, seed):
    return distributed(TensorDataset(torch.randn(N, 2), torch.randint(3, (N,))), rank, world_size, 0, seed)


def weighted(rank, world_size):
    return DataLoader(Pictures(global_noise), 8, sampler=WeightedRandomSampler([1 + y for y in LABELS], N))


def split_before_loading(rank, world_size):
    return DataLoader(Pictures(global_noise, range(N)[rank::world_size]), 8)


def asks_for_its_rank():
    return DataLoader(Pictures(), 8, sampler=DistributedSampler(range(N)))


def padded(rank, world_size, num_workers):
    def collate(rows):
        return {"input_ids": pad_sequence(list(map(torch.tensor, rows)), True, 5001), "n": len(rows)}

    return DataLoader(
        Stream(lambda _: share(DOCUMENTS, rank, world_size)), 4, collate_fn=collate, num_workers=num_workers
    )


def equal_lines(rank, world_size):
    return Stream(lambda _: share(LINES[rank * 120 // world_size : (rank + 1) * 120 // world_size]))


@dataclasses.dataclass
class Example:
    text: str
    worker: int


def marked(num_workers, seed):
    def rows(epoch):
        worker = get_worker_info()
        return [
            Example(f"text {row}", worker.id if worker else -1)
            for row in share(shuffled(range(N), seed, epoch))
        ]

    return DataLoader(Stream(rows), 8, collate_fn=list, num_workers=num_workers)


def endless(rank, world_size, seed):
    rng = random.Random(f"{seed} {rank}")
    return DataLoader(Stream(lambda _: (f"text {rng.randrange(N)}" for _ in itertools.count())), 50)


def blocks(documents, keeps_rest=True):
    buffer = []
    for document in documents:
        buffer += document
        while len(buffer) >= 16:
            yield torch.tensor(buffer[:16])
            buffer = buffer[16:] if keeps_rest else []


def packer(rank, world_size, num_workers):
    return DataLoader(
        Stream(lambda _: blocks(share(DOCUMENTS, rank, world_size))), 4, num_workers=num_workers
    )


def shuffled_packer(num_workers, seed):
    stream = Stream(lambda epoch: blocks(share(shuffled(DOCUMENTS, seed, epoch))))
    return DataLoader(stream, 4, num_workers=num_workers)


class Resumable:
    """A loader that keeps its position."""

    batch_size = 8

    def __init__(self, seed):
        self.seed, self.epoch, self.position, self.start = seed, 0, 0, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.start = self.position = state["position"]

    def begin(self):
        start, self.start = self.start, 0
        return start

    def end(self):
        self.position = 0

    def __iter__(self):
        rows = shuffled(range(N), self.seed, self.epoch)
        for at in range(self.begin(), N, 8):
            self.position = at + 8
            yield {
                "path": [f"{row}.png" for row in rows[at : at + 8]],
                "x": torch.randn(len(rows[at : at + 8]), 2),
            }
        self.end()


class Sticks(Resumable):
    def begin(self):
        return self.start


class StaysAtItsEnd(Resumable):
    def end(self):
        pass


class WrapsAround(Resumable):
    def state_dict(self):
        return {"position": self.position if self.position < N else 0}


class ForgetsItsStart(Resumable):
    def __iter__(self):
        start = self.start
        for batch in super().__iter__():
            self.position -= start
            yield batch


def copied_into_workers(num_workers):
    return DataLoader(
        Stream(lambda _: ({"text": f"text {row}"} for row in range(N))), 8, num_workers=num_workers
    )


def copied_into_fixed_workers():
    return copied_into_workers(2)


def ranks_shuffle_apart(rank, world_size, num_workers, seed):
    return distributed(Pictures(global_noise), rank, world_size, num_workers, seed + rank)


def loses_a_remainder(num_workers):
    def rows(_):
        worker = get_worker_info()
        size = N // worker.num_workers if worker else N
        return [(PICTURES[row], f"{row}.png") for row in range(N)[worker.id * size if worker else 0 :][:size]]

    return DataLoader(Stream(rows), 8, num_workers=num_workers)


def padded_on_the_left(num_workers):
    def collate(rows):
        return {"input_ids": pad_sequence([torch.tensor(row[::-1]) for row in rows], True).flip(1)}

    def rows(_):
        return share([*DOCUMENTS, *([] if get_worker_info() else [[7, 8, 9]])][::-1])

    return DataLoader(Stream(rows), 4, collate_fn=collate, num_workers=num_workers)


def shuffled_by_the_clock():
    return DataLoader(Stream(lambda _: random.Random().sample(LINES[:60], 60)), 8)


def one_order(seed):
    return DataLoader(Stream(lambda _: shuffled([f"text {row}" for row in range(N)], seed)), 8)


def deaf_workers(num_workers, seed):
    stream = Stream(lambda epoch: share(shuffled([f"text {row}" for row in range(N)], seed, epoch)))
    return DataLoader(stream, 8, num_workers=num_workers, persistent_workers=num_workers > 0)


def uneven(rank, world_size, seed):
    return DataLoader(Stream(lambda epoch: shuffled(DOCUMENTS, seed, epoch)[rank::world_size]), None)


def cloned_transform(num_workers, seed):
    generator = torch.Generator().manual_seed(seed)
    return DataLoader(Pictures(OwnNoise()), 8, shuffle=True, generator=generator, num_workers=num_workers)


class NoisyStream(IterableDataset):
    def __init__(self):
        self.rng = random.Random(0)

    def __iter__(self):
        return ({"key": f"k{row}", "x": row + self.rng.random()} for row in share(range(N)))


def same_draws(rank, world_size, seed):
    return endless(0, world_size, seed)


def packs_twice(num_workers, seed):
    return DataLoader(
        Stream(lambda epoch: blocks(shuffled(DOCUMENTS, seed, epoch))), 4, num_workers=num_workers
    )


def packs_and_forgets(num_workers):
    return DataLoader(Stream(lambda _: blocks(share(DOCUMENTS), False)), 4, num_workers=num_workers)


def unreadable():
    return DataLoader(Stream(lambda _: (threading.Lock() for _ in range(N))), 8, collate_fn=list)


def corrupt():
    return DataLoader(Pictures(lambda row: 1 / (row - 90)), 8)


def sized(n, batch_size, seed):
    pictures = TensorDataset(torch.arange(n * 4.0).reshape(n, 4), torch.arange(n) % 3)
    return DataLoader(pictures, batch_size, shuffle=True, generator=torch.Generator().manual_seed(seed))


def long_table():
    return TensorDataset(torch.arange(120_000.0) / 7)


def long_and_sharded(rank, world_size):
    return DataLoader(rows := long_table(), 256, sampler=DistributedSampler(rows, world_size, rank))


def long_with_no_sampler(rank, world_size):
    return DataLoader(long_table(), 256, shuffle=True, generator=torch.Generator().manual_seed(rank))


def long_and_sharded_twice(rank, world_size):
    part = Subset(rows := long_table(), range(rank, len(rows), world_size))
    return DataLoader(part, 256, sampler=DistributedSampler(part, world_size, rank))


class Filtered(IterableDataset):
    def __iter__(self):
        rows = (torch.tensor([row % 50, row % 37, row]) for row in share(range(600)))
        return ((row, int(row[0]) % 2) for row in rows if random.random() < 0.7)


def filtered_at_random(num_workers):
    return DataLoader(Filtered(), 16, num_workers=num_workers)


class NeverEmptiesItsBuffer(IterableDataset):
    def __init__(self, rank=0, world_size=1, n_kept=100):
        self.place, self.n_kept = (rank, world_size), n_kept

    def __iter__(self):
        buffer = []
        for row in share(range(600), *self.place):
            buffer.append(torch.tensor([row % 50, row % 37, row]))
            if len(buffer) > self.n_kept:
                yield buffer.pop(random.randrange(len(buffer)))


def never_empties_its_buffer(num_workers):
    return DataLoader(NeverEmptiesItsBuffer(), 16, num_workers=num_workers)


def split_and_shuffled_by_the_global_generator():
    return DataLoader(Subset(Pictures(), torch.randperm(N)[:80].tolist()), 8, shuffle=True)


def endless_generator(rank, world_size, seed):
    generator = random.Random(seed * 100 + rank)
    while True:
        yield [f"line {generator.randrange(10**6)}" for _ in range(4000)]


class Repeated:
    """Each row comes three times running, as for repeated augmentation."""

    def __init__(self, rank, world_size):
        self.rank, self.world_size, self.epoch = rank, world_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        rows = np.random.default_rng(self.epoch).permutation(N).repeat(3).tolist()
        return iter(rows[self.rank :: self.world_size][: N // self.world_size])


def repeated(rank, world_size):
    return DataLoader(Pictures(lambda _: torch.randn(4)), 8, sampler=Repeated(rank, world_size))


def flatten(documents):
    return {
        "input_ids": torch.tensor([list(itertools.chain(*documents))]),
        "longest": max(map(len, documents)),
    }


def flattened(rank, world_size):
    return DataLoader(
        DOCUMENTS, 8, sampler=DistributedSampler(DOCUMENTS, world_size, rank), collate_fn=flatten
    )


def flattened_and_split_on_each_rank(rank, world_size):
    data = Subset(DOCUMENTS, np.random.default_rng(rank).permutation(N)[:80].tolist())
    return DataLoader(data, 8, sampler=DistributedSampler(data, world_size, rank), collate_fn=flatten)


def flattened_in_one_order():
    return DataLoader(DOCUMENTS, 8, sampler=OneOrder(DOCUMENTS, 1, 0), collate_fn=flatten)


class OneOrder(DistributedSampler):
    def set_epoch(self, epoch):
        pass


def noisy_and_dropping_with_no_sampler(rank, world_size):
    return DataLoader(Pictures(lambda _: torch.randn(4)), 8, shuffle=True, drop_last=True)


def sharded_by_the_local_rank():
    place = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("LOCAL_RANK", 0))
    return DataLoader(Pictures(), 8, sampler=DistributedSampler(Pictures(), *place))


def two_views_with_targets_that_count():
    def collate(rows):
        views = torch.stack([picture for picture, _ in rows]).repeat(2, 1, 1, 1)
        return views + torch.randn_like(views), torch.arange(len(rows)).repeat(2)

    return DataLoader(Pictures(), 8, shuffle=True, drop_last=True, collate_fn=collate)


class Batched(IterableDataset):
    """It makes its own batches of documents."""

    def __init__(self, collate, rank=0, world_size=1, is_shared=True):
        self.collate, self.place, self.is_shared = collate, (rank, world_size), is_shared

    def __iter__(self):
        rows = share(DOCUMENTS, *self.place) if self.is_shared else DOCUMENTS
        for step, at in enumerate(range(0, len(rows), 8)):
            yield self.collate(step, [torch.tensor(row) for row in rows[at : at + 8]])


def with_a_step_number(rank, world_size, num_workers):
    stream = Batched(lambda step, rows: {"tokens": pad_sequence(rows, True), "step": step}, rank, world_size)
    return DataLoader(stream, None, num_workers=num_workers)


def with_lengths(_, rows):
    lengths = torch.tensor(list(map(len, rows)))
    return pad_sequence(rows), lengths, pad_sequence([row.flip(0) for row in rows]), lengths


def four_tensors(rank, world_size, num_workers):
    return DataLoader(Batched(with_lengths, rank, world_size), None, num_workers=num_workers)


def four_tensors_in_every_worker(num_workers):
    return DataLoader(Batched(with_lengths, is_shared=False), None, num_workers=num_workers)


def flattened_with_a_generator():
    return DataLoader(DOCUMENTS, 8, True, collate_fn=flatten, generator=torch.Generator().manual_seed(0))


class SkipGrams(IterableDataset):
    def __iter__(self):
        for words in DOCUMENTS:
            for at, word in enumerate(words):
                for other in words[at + 1 : at + 1 + random.randint(1, 2)]:
                    yield word, other, np.random.randint(500, size=3)


def skip_grams():
    return DataLoader(SkipGrams(), 64)


class ThinnedLog(IterableDataset):
    def __iter__(self):
        return ((f"event {row}", row // 250) for row in range(750) if random.random() < 0.8)


def thinned_in_time_order():
    return DataLoader(ThinnedLog(), 8)


class FixedDraws(IterableDataset):
    """Each worker draws rows of its own, and the same in every epoch."""

    def __iter__(self):
        worker = get_worker_info()
        rows = np.random.default_rng(worker.id if worker else 0).integers(10**6, size=len(share(range(240))))
        return ((f"line {row}", row % 5) for row in rows.tolist())


def fixed_draws(num_workers):
    return DataLoader(FixedDraws(), 8, num_workers=num_workers)


class Numbered:
    def __init__(self, rank, world_size):
        self.place, self.epoch = slice(rank, None, world_size), 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        order = torch.randperm(96, generator=torch.Generator().manual_seed(self.epoch))
        for step, rows in enumerate(order[self.place].split(8)):
            yield {"pictures": PICTURES[rows], "step": step}


class ReadsItsRankLate(IterableDataset):
    def __iter__(self):
        start = int(os.environ.get("RANK", 0))
        return iter(PICTURES[start : start + N // int(os.environ.get("WORLD_SIZE", 1))])


def reads_its_rank_late():
    return DataLoader(ReadsItsRankLate(), 8)


class Cropped(IterableDataset):
    def __iter__(self):
        return ({"id": row, "picture": PICTURES[row] + random.randrange(9)} for row in range(N))


def cropped_in_order():
    return DataLoader(Cropped(), 8)


class Tiles(Dataset):
    def __getitem__(self, corner):
        return PICTURES[corner[0] * 10 + corner[1]]


def tiles_in_order():
    return DataLoader(Tiles(), 8, sampler=list(itertools.product(range(10), repeat=2)))


def thinned_in_every_worker(num_workers):
    return DataLoader(ThinnedLog(), 8, num_workers=num_workers)


class Cycled:
    """One iterator goes on through all its epochs."""

    def __init__(self):
        loader = DataLoader(Pictures(), 8, shuffle=True)
        self.steps, vars(loader)["batch_sampler"] = len(loader), itertools.cycle(loader.batch_sampler)
        self.batches = iter(loader)

    def __iter__(self):
        return itertools.islice(self.batches, self.steps)


def sharded_by_slurms_local_id():
    place = int(os.environ.get("SLURM_NTASKS", 1)), int(os.environ.get("SLURM_LOCALID", 0))
    return DataLoader(Pictures(), 8, sampler=DistributedSampler(Pictures(), *place))


class Zipped:
    """Gives a batch of each of two loaders in one step, so that its items have no common rows."""

    def __init__(self, *loaders, tells=slice(None)):
        self.loaders, self.tells = loaders, tells

    def set_epoch(self, epoch):
        for loader in self.loaders[self.tells]:
            getattr(loader.sampler, "set_epoch", int)(epoch)

    def __iter__(self):
        return zip(*self.loaders, strict=True)


def _sharded(rank, world_size, n=96, size=8):
    data = Pictures(lambda _: torch.rand(()), range(n))
    return DataLoader(data, size, sampler=DistributedSampler(data, world_size, rank))


def zipped(rank, world_size):
    return Zipped(_sharded(rank, world_size), _sharded(rank, world_size, 48, 4))


def zipped_and_one_is_not_told(rank, world_size):
    return Zipped(*zipped(rank, world_size).loaders, tells=slice(1))


def zipped_and_one_is_not_sharded(rank, world_size):
    return Zipped(
        DataLoader(Pictures(rows=range(96)), 8 * world_size, True), _sharded(rank, world_size, 48, 4)
    )


class Doubled:
    def __init__(self, rank, world_size):
        self.loader = DataLoader(Pictures(), 8, sampler=DistributedSampler(Pictures(), world_size, rank))

    def __iter__(self):
        return ((2 * pictures, labels) for pictures, labels in self.loader)


def masked_with_one_seed():
    def masked(rows):
        generator = np.random.default_rng(0)
        return torch.stack([picture for picture, _ in rows]) * torch.tensor(generator.random(4))

    return DataLoader(Pictures(), 8, shuffle=True, collate_fn=masked)


class Pairs(Dataset):
    """Draws a pair for any index, which says only whether the pair is to match."""

    def __init__(self, size=N):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, at):
        return PICTURES[random.randrange(N)], PICTURES[random.randrange(N)], at % 2


def drawn_pairs(rank, world_size):
    random.seed(rank)
    return DataLoader(Pairs(), 8)


def many_drawn_pairs(rank, world_size):
    random.seed(rank)
    return DataLoader(Pairs(500_000), 8, shuffle=True)


def pairs_drawn_alike(rank, world_size):
    random.seed(0)
    return DataLoader(Pairs(), 8)


def weighted_by_class():
    return DataLoader(Pictures(), 8, sampler=WeightedRandomSampler([1.0, 2.0, 3.0], N))


SOUND = [
    *(plain, augmented, seeded_by_sample, made_in_the_factory, weighted, split_before_loading),
    *(asks_for_its_rank, padded, equal_lines, marked, endless, packer, shuffled_packer, Resumable, sized),
    *(split_and_shuffled_by_the_global_generator, flattened, two_views_with_targets_that_count),
    *(with_a_step_number, four_tensors, Numbered, zipped),
]
# Each with its invariant, and words of its finding.
FAULTY = {
    copied_into_workers: ("coverage", "103 repeats (of text='text "),
    copied_into_fixed_workers: ("coverage", "103 repeats"),
    ranks_shuffle_apart: ("coverage", "never drawn (dataset["),
    loses_a_remainder: ("coverage", "1 of 103 rows never drawn (item[1]='102.png')"),
    padded_on_the_left: ("coverage", "never drawn (input_ids=[7, 8, 9, ...])"),
    shuffled_by_the_clock: ("reproducible", "the same global seeds give"),
    packs_twice: ("coverage", "tokens are not conserved"),
    packs_and_forgets: ("coverage", "tokens are not conserved"),
    one_order: ("epochs", "epochs 0 and 1 have one order"),
    deaf_workers: ("epochs", "epochs 0 and 1 have one order"),
    uneven: ("equal-steps", "[52, 51] steps"),
    cloned_transform: ("independent-draws", "cloned across workers and epochs"),
    NoisyStream: ("independent-draws", "dataset.rng"),
    same_draws: ("independent-draws", "ranks 0 and 1 both yield"),
    Sticks: ("resume", "sticks"),
    StaysAtItsEnd: ("resume", "the next epoch is empty"),
    WrapsAround: ("resume", "saved at the last step"),
    ForgetsItsStart: ("resume", "and again one step after resuming"),
    flattened_and_split_on_each_rank: ("coverage", "share rows"),
    flattened_in_one_order: ("epochs", "epochs 0 and 1 have one order"),
    noisy_and_dropping_with_no_sampler: ("coverage", "repeats"),
    sharded_by_the_local_rank: ("coverage", "never drawn"),
    sharded_by_slurms_local_id: ("coverage", "never drawn"),
    four_tensors_in_every_worker: ("coverage", "repeats"),
    reads_its_rank_late: ("coverage", "never drawn"),
    Cycled: ("epochs", "epochs 0 and 1 have one order"),
    zipped_and_one_is_not_told: ("epochs", "epochs 0 and 1 have one order"),
    zipped_and_one_is_not_sharded: ("coverage", "share rows"),
    pairs_drawn_alike: ("independent-draws", "ranks 0 and 1 both yield"),
    weighted_by_class: ("coverage", "3 weights, so 100 of 103 rows can never be drawn"),
    corrupt: ("completes", "ZeroDivisionError"),
}
