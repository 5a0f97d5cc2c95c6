"""Feeds, rows, roles and ranks that a loader alone does not show. A name begins with the number of ranks."""

import itertools
import random

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import (
    BatchSampler,
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    Subset,
    TensorDataset,
)
from toys import BATCH, Computed, Learner, N, Points, Stream, finds, gives, place, seeded


def language_model():
    model = nn.Sequential(nn.Embedding(200, 4), nn.Linear(4, 2))
    model = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step(tokens):
        optimizer.zero_grad()
        model(tokens[:, :-1]).mean().backward()
        optimizer.step()

    return model, step


def windows_of_a_corpus(seed, held_out=slice(90_000, None), size=100_000, n_scored=10):
    """One function cuts batches from either split, and one line estimates the loss on both."""
    corpus = np.random.default_rng(0).integers(200, size=size)
    splits = {"train": corpus[: size * 9 // 10], "val": corpus[held_out]}
    model, step = language_model()
    torch.manual_seed(seed)

    def get_batch(split):
        starts = torch.randint(len(splits[split]) - 65, (BATCH,))
        return torch.stack([torch.from_numpy(splits[split][at : at + 65]) for at in starts])

    for number in range(61):
        if number % 30 == 0 and not place()[0]:
            with torch.no_grad():
                for split in splits:
                    for _ in range(n_scored):
                        getattr(model, "module", model)(get_batch(split)[:, :-1])
        step(get_batch("train"))


@gives("t:ppsss e:ssp")
def two_windows_of_a_corpus():
    windows_of_a_corpus(seed=place()[0])


@gives("t:ppsss e:ssp")
def two_windows_of_a_small_corpus():
    windows_of_a_corpus(place()[0], slice(4500, None), size=5000)


@finds("disjoint-splits", "sampled passages were trained on")
def one_windows_of_a_corpus_that_is_half_scored():
    windows_of_a_corpus(0, slice(32_000, None), size=40_000, n_scored=40)


@gives("t:Spsss e:ssS")
def one_windows_of_the_training_text_are_scored():
    windows_of_a_corpus(0, slice(90_000), n_scored=40)


@finds("coverage", "Mix the rank into the seed")
def two_windows_from_one_seed():
    windows_of_a_corpus(seed=0)


def slices(epochs, order, held_out=None):
    learner, data = Learner(), Points(256)
    for epoch in range(epochs):
        for rows in order(epoch).split(BATCH):
            learner.step(data[rows])
        learner.score([held_out] if held_out else [])


@gives("t:ppsss e:ssp")
def one_slices_of_a_tensor():
    slices(3, lambda epoch: torch.randperm(256), Points(40, seed=1)[:])


@gives("t:pSsss")
def one_slices_in_a_fixed_order():
    slices(3, lambda epoch: torch.arange(256))


@finds("epochs", "one order")
def one_slices_shuffled_from_one_seed():
    slices(4, lambda epoch: torch.randperm(256, generator=seeded(0)))


@finds("disjoint-splits", "20 of 60 evaluation rows")
def one_slices_overlap_a_tensor_that_is_scored():
    own, other = Points(256)[:20], Points(40, seed=1)[:]
    slices(2, lambda epoch: torch.randperm(256), {key: torch.cat([own[key], other[key]]) for key in own})


@gives("t:ppsss")
def one_teacher_in_every_step_without_a_loader():
    data, teacher, learner = Points(256), nn.Linear(6, 2), Learner()
    for _ in range(2):
        for rows in torch.randperm(256).split(BATCH):
            with torch.no_grad():
                labels = teacher(data.x[rows]).argmax(1)
            learner.step({"x": data.x[rows], "labels": labels})


@gives("t:ppssp")
def one_frozen_encoder_before_a_head():
    encoder, learner = nn.Linear(6, 6).requires_grad_(False).eval(), Learner()
    for _ in range(2):
        for batch in DataLoader(Points(), BATCH, shuffle=True):
            with torch.no_grad():
                features = encoder(batch["x"]).tanh()
            learner.step(batch | {"x": features})


@gives("t:ppssp")
def one_generator_and_discriminator():
    nets = nn.Linear(3, 6), nn.Linear(6, 1)
    optimizers = [torch.optim.Adam(net.parameters()) for net in nets]
    for _ in range(2):
        for batch in DataLoader(Points(), BATCH, shuffle=True):
            optimizers[1].zero_grad()
            fakes = nets[0](torch.randn(BATCH, 3))
            nets[1](batch["x"]).mean().backward()
            (-nets[1](fakes.detach())).mean().backward()
            optimizers[1].step()
            optimizers[0].zero_grad()
            nets[1](fakes).mean().backward()
            optimizers[0].step()


def stuck(**options):
    data = Points()
    return DataLoader(data, BATCH, sampler=DistributedSampler(data, 1, 0), **options)


@finds("epochs", "set_epoch() was never called")
def one_stuck_with_gradients_by_another_route():
    model, loader = nn.Linear(6, 1), stuck(drop_last=True)
    for _ in range(2):
        for batch in loader:
            model.weight.data -= 0.01 * torch.autograd.grad(model(batch["x"]).sum(), model.weight)[0]


@finds("epochs", "set_epoch() was never called")
def one_stuck_with_a_new_optimizer_in_each_epoch():
    learner, loader = Learner(), stuck()
    for _ in range(2):
        learner.optimizer = torch.optim.SGD(learner.model.parameters(), 0.1)
        learner.fit(loader, 1, sets_epoch=False)


@finds("epochs", "set_epoch() was never called")
def one_stuck_beside_averaged_weights_that_are_swapped_in():
    learner, loader = Learner(), stuck()
    for _ in range(3):
        learner.fit(loader, 1, sets_epoch=False)
        kept = {name: value.clone() for name, value in learner.net.state_dict().items()}
        learner.net.load_state_dict({name: value / 2 for name, value in kept.items()})
        learner.score(DataLoader(Points(50, seed=1), BATCH))
        learner.net.load_state_dict(kept)


@finds("epochs", "set_epoch() was never called")
def one_stuck_in_a_compiled_step():
    learner, loader = Learner(), stuck(drop_last=True)
    loss_of = torch.compile(lambda batch: learner.model(**batch)["loss"], backend="eager", fullgraph=True)
    for _ in range(2):
        for batch in loader:
            loss_of(batch).backward()
            learner.optimizer.step()


@gives("t:ppssp e:psp")
def one_evaluation_that_calls_backward():
    learner, held_out = Learner(), Points(50, seed=1)
    scored = DataLoader(held_out, BATCH, sampler=DistributedSampler(held_out, 1, 0))
    for _ in range(2):
        learner.net.train()
        learner.fit(DataLoader(Points(), BATCH, shuffle=True), 1)
        learner.net.eval()
        for batch in scored:
            learner.net(batch["x"].requires_grad_(), batch["labels"])["loss"].backward()


def accumulating(steps_the_rest):
    learner = Learner()
    for _ in range(2):
        learner.optimizer.zero_grad()
        for number, batch in enumerate(DataLoader(Points(23 * BATCH), BATCH, shuffle=True), 1):
            learner.model(**batch)["loss"].backward()
            if number % 8 == 0 or (steps_the_rest and number == 23):
                learner.optimizer.step()
                learner.optimizer.zero_grad()


@gives("t:ppsss")
def one_accumulates():
    accumulating(steps_the_rest=True)


@finds("coverage", "56 of 184 rows never reach an update")
def one_accumulates_and_clears_the_rest():
    accumulating(steps_the_rest=False)


class Files(Computed):
    """A fifth of its files are missing, and it answers each with the next row."""

    def __init__(self):
        super().__init__()
        self.paths = [f"scenes/{i}.json" for i in range(N)]

    def __getitem__(self, i):
        return super().__getitem__(150 if 100 <= i < 150 else i)


@finds("coverage", "51 of 250 indices give one and the same row")
def one_row_stands_in_for_missing_files():
    Learner().fit(DataLoader(Files(), BATCH, shuffle=True))


class Forever:
    def __init__(self, sampler, sets_epoch):
        self.sampler, self.sets_epoch = sampler, sets_epoch

    def __iter__(self):
        for epoch in itertools.count():
            self.sampler.set_epoch(epoch * self.sets_epoch)
            yield from BatchSampler(self.sampler, BATCH, False)


def through_one_iterator(sets_epoch):
    data, learner = Points(), Learner()
    batches = iter(
        DataLoader(data, batch_sampler=Forever(DistributedSampler(data, *place()[::-1]), sets_epoch))
    )
    for _ in range(50):
        learner.step(next(batches))


@gives("t:ppsss")
def two_one_iterator_through_many_epochs():
    through_one_iterator(sets_epoch=True)


@finds("epochs", "epochs 0, 1 and 2 have one order")
def two_one_iterator_with_one_order():
    through_one_iterator(sets_epoch=False)


class Packs(IterableDataset):
    def __init__(self, documents, length=64):
        self.documents, self.length = documents, length

    def __iter__(self):
        tokens = [token for document in self.documents for token in document]
        return iter(torch.tensor(tokens[: len(tokens) // self.length * self.length]).view(-1, self.length))


def documents(numbers):
    """Each begins with one long template."""
    return [[*range(20), *np.random.default_rng(n).integers(200, size=30 + n % 40).tolist()] for n in numbers]


def packed(trained, scored=None):
    model, step = language_model()
    for tokens in itertools.islice(DataLoader(Packs(documents(trained)), 4), 60):
        step(tokens)
    with torch.no_grad():
        for tokens in DataLoader(Packs(documents(scored)), 4) if scored else ():
            model(tokens)


@gives("t:ppsss e:Spp")
def two_packed_documents():
    packed(range(place()[0], 600, 2), range(600, 680))


@finds("disjoint-splits", "n-grams")
def one_packed_documents_leak():
    packed(range(220), random.Random(0).sample(range(180, 260), 80))


def in_laps(numbers):
    return [number for lap in range(3) for number in random.Random(lap).sample(numbers, len(numbers))]


@finds("disjoint-splits", "n-grams")
def one_packed_documents_leak_into_a_stream_that_goes_round():
    packed(in_laps(range(130)), range(100, 160))


@gives("t:ppsss e:Ssp")
def one_packed_stream_goes_round():
    packed(in_laps(range(130)), range(130, 190))


@finds("coverage", "share text")
def two_packed_documents_are_shuffled_apart():
    packed(random.Random(place()[0]).sample(range(230), 230))


class ReadyMade(IterableDataset):
    def __init__(self, rows):
        self.data, self.rows = Points(300), rows

    def __iter__(self):
        return (self.data[rows] for rows in self.rows[torch.randperm(len(self.rows))].split(16))


@finds("disjoint-splits", "30 of 80 evaluation rows")
def one_ready_made_batches_leak():
    loaders = [DataLoader(ReadyMade(torch.arange(*rows)), batch_size=None) for rows in ((250,), (220, 300))]
    Learner().fit(loaders[0], evaluation=loaders[1:])


class Numbered(Computed):
    def __getitem__(self, i):
        return super().__getitem__(i) | {"position": i}


@finds("disjoint-splits", "by field x")
def one_leak_under_other_bookkeeping():
    learner = Learner()
    learner.model.register_forward_pre_hook(
        lambda _, given, named: (given, {"x": named["x"], "labels": named["labels"]}), with_kwargs=True
    )
    learner.fit(
        DataLoader(Numbered(), BATCH, shuffle=True), evaluation=[DataLoader(Numbered(60, 230), BATCH)]
    )


class Counted(Stream):
    def __iter__(self):
        return ((row, position) for position, row in enumerate(super().__iter__()))


@gives("t:pppss")
def two_stream_whose_rows_carry_their_position():
    learner, stream = Learner(), Counted(Points(256))
    for stream.epoch in range(2):
        for batch, _ in DataLoader(stream, BATCH):
            learner.step(batch)


class Documents(Dataset):
    """It packs two documents of a corpus that all splits share, by lists of its own."""

    def __init__(self, corpus, numbers):
        self.dataset, self.indices = corpus, numbers
        self.shuffle_index = np.random.default_rng(0).permutation(len(numbers) // 2)

    def __len__(self):
        return len(self.shuffle_index)

    def __getitem__(self, i):
        first, second = (self.dataset[int(n)] for n in self.indices[2 * self.shuffle_index[i] :][:2])
        return first | {"x": first["x"] + second["x"]}


@gives("t:pssss e:psp")
def one_splits_over_one_corpus():
    corpus = Computed(600)
    train, val = (DataLoader(Documents(corpus, np.arange(*rows)), BATCH) for rows in ((500,), (500, 600)))
    Learner().fit(train, evaluation=[val])


def prompts(seed):
    """Each prompt comes sixteen times running, so that its group spans both ranks."""
    learner, data = Learner(), Points(48)
    for epoch in range(2):
        order = torch.randperm(48, generator=seeded(seed + 10 * epoch)).repeat_interleave(2 * BATCH)
        batches = [rows.tolist() for rows in order.split(BATCH)[place()[0] :: 2]]
        for batch in DataLoader(data, batch_sampler=batches):
            learner.step(batch)


@gives("t:pppss")
def two_groups_of_one_prompt():
    prompts(seed=0)


@finds("coverage", "share rows")
def two_groups_of_mixed_prompts():
    prompts(seed=place()[0])


@finds("coverage", "both yield")
def two_take_the_same_half_of_each_batch():
    learner = Learner()
    for batch in DataLoader(Points(), BATCH, shuffle=True, generator=seeded(0)):
        learner.step({key: value[: BATCH // 2] for key, value in batch.items()})


@finds("coverage", "in epoch 7")
def two_shuffle_apart_in_one_middle_epoch():
    data, learner = Points(96), Learner()
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data))
    for epoch in range(12):
        loader.sampler.set_epoch(epoch + 100 * place()[0] * (epoch == 7))
        learner.fit(loader, 1, sets_epoch=False)


@finds("coverage", "share rows")
def two_no_sampler_over_a_subset_with_a_duplicate():
    loader = DataLoader(Subset(Points(), [*range(N), 0]), BATCH, shuffle=True, generator=seeded(place()[0]))
    Learner().fit(loader)


def on_a_mesh(sampler_of):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    torch.manual_seed(0)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    model = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 2))
    parallelize_module(model, mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
    fully_shard(model, mesh=mesh["dp"])
    data, optimizer = Points(96), torch.optim.SGD(model.parameters(), 0.01, foreach=False)
    for batch in DataLoader(data, BATCH, sampler=DistributedSampler(data, *sampler_of(mesh))):
        optimizer.zero_grad()
        model(batch["x"]).mean().backward()
        optimizer.step()


@gives("t:pSpss")
def four_data_and_tensor_parallel():
    on_a_mesh(lambda mesh: (2, mesh["dp"].get_local_rank()))


@finds("coverage", "ranks 0 and 2 both yield")
def four_tensor_parallel_rank_in_the_sampler():
    on_a_mesh(lambda mesh: (2, mesh["tp"].get_local_rank()))


@finds("coverage", "data-parallel group alone")
def four_global_rank_in_the_sampler():
    on_a_mesh(lambda mesh: (4, place()[0]))


def broadcasting(n_shares):
    torch.manual_seed(place()[0])
    data, learner = Points(256), Learner(replicated=False)
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data, n_shares, 0))
    for batch in (data[:BATCH] for _ in range(len(loader))) if place()[0] else loader:
        batch = {key: value.clone() for key, value in batch.items()}
        for value in batch.values():
            dist.broadcast(value, 0)
        learner.step(batch)


@gives("t:pSssp")
def two_one_rank_loads_for_both():
    broadcasting(n_shares=1)


@finds("coverage", "128 of 256 rows")
def two_one_rank_loads_only_its_share():
    broadcasting(n_shares=2)


class Mixture:
    def __init__(self, in_proportion):
        self.in_proportion, self.rng = in_proportion, random.Random(0)

    def __iter__(self):
        left = [self.rng.sample(range(200), 200), self.rng.sample(range(200, 800), 600)]
        while left := [rows for rows in left if rows]:
            yield self.rng.choices(left, [len(rows) if self.in_proportion else 1 for rows in left])[0].pop()


def sources():
    return ConcatDataset([Points(200), Points(600, seed=1)])


@gives("t:ppssp")
def one_sources_in_proportion():
    Learner().fit(DataLoader(sources(), BATCH, sampler=Mixture(in_proportion=True)))


@finds("mixing", "the mix of source drifts")
def one_source_runs_dry():
    Learner().fit(DataLoader(sources(), BATCH, sampler=Mixture(in_proportion=False)))


def sorted_by_label(n=800):
    data = Points(n)
    data.y = torch.arange(n) * 2 // n
    return data


class SmallBuffer(IterableDataset):
    def __init__(self):
        self.data, self.rng = sorted_by_label(), random.Random(0)

    def __iter__(self):
        rows = list(range(len(self.data)))
        while rows:
            yield self.data[rows.pop(self.rng.randrange(min(40, len(rows))))]


@finds("mixing", "the mix of field labels drifts")
def one_small_buffer_over_sorted_data():
    Learner().fit(DataLoader(SmallBuffer(), BATCH))


@finds("mixing", " 1.0 makes 0%")
def one_small_buffer_over_sorted_floats():
    learner = Learner()
    for batch in DataLoader(Signed(), BATCH):
        learner.step(batch | {"labels": (batch["labels"] > 0).long()})


class Signed(SmallBuffer):
    def __iter__(self):
        return (row | {"labels": 2.0 * row["labels"] - 1} for row in super().__iter__())


class OneClassABatch:
    def __iter__(self):
        batches = torch.cat([torch.randperm(400), 400 + torch.randperm(400)]).view(-1, BATCH)
        return iter(batches[torch.randperm(len(batches))].tolist())


@gives("t:ppssp")
def one_batches_of_one_class_in_random_order():
    Learner().fit(DataLoader(sorted_by_label(), batch_sampler=OneClassABatch()), 4)


@gives("t:ppssp")
def one_imbalanced_classes():
    data = Points(800)
    data.y = (torch.arange(800) < 40).long()
    Learner().fit(DataLoader(data, BATCH, shuffle=True))


@gives("t:upssp")
def one_class_sampler_of_the_reference():
    from samplercheck.reference import ClassSampler, IndexBatches

    data = sorted_by_label()
    sampler = ClassSampler(16, 2, BATCH, classes=data.y.tolist(), num_samples=800, rng=0)
    Learner().fit(DataLoader(data, batch_sampler=IndexBatches(sampler, 800)), 3)


@gives("t:ppssp")
def one_buckets_of_lengths():
    lengths = torch.randint(4, (800,), generator=seeded(0))

    class Buckets:
        def __iter__(self):
            pools = [pool[lengths[pool].argsort()] for pool in torch.randperm(800).split(80)]
            return (batch.tolist() for pool in pools for batch in pool.split(BATCH))

    model, loader = (
        nn.Linear(6, 1),
        DataLoader(TensorDataset(Points(800).x, lengths), batch_sampler=Buckets()),
    )
    for _ in range(2):
        for x, _ in loader:
            model(x).sum().backward()


def disguised(order):
    """No name of an attribute or a method says anything."""

    class Sampler:
        random_crop, shuffle, n_repeats, replacement, weights, drop_last = False, False, 3, True, (), True

        def __init__(self):
            vars(self).update({name: getattr(self, name) for name in vars(Sampler) if name[0] != "_"})

        def __iter__(self):
            return iter(order())

    Learner().fit(DataLoader(Points(), BATCH, sampler=Sampler()))


@finds("epochs", "one order")
def one_stuck_under_names_that_would_excuse_it():
    disguised(lambda: np.random.RandomState(0).permutation(N).tolist())


@gives("t:upsss")
def one_loses_rows_under_names_that_would_excuse_it():
    disguised(lambda: torch.randperm(N)[:175].tolist())


@gives("t:pssss")
def one_in_order_under_names_that_would_accuse_it():
    def shuffle():
        return range(N)

    disguised(shuffle)


@finds("disjoint-splits", "n-grams")
def one_leak_into_sequences_that_run_down_the_columns():
    corpus, (model, step) = torch.randint(200, (24_000,), generator=seeded(0)), language_model()
    for tokens in corpus[:20_000].view(20, -1).T.contiguous().split(40):
        step(tokens)
    with torch.no_grad():
        for tokens in corpus[18_000:22_000].view(10, -1).T.contiguous().split(40):
            model(tokens)


class Seeded(IterableDataset):
    def __iter__(self):
        return (Points()[row] for row in random.Random(0).sample(range(N), N))


@finds("coverage", "both yield")
def two_one_stream_that_one_rank_also_scores():
    learner, batches = Learner(), iter(DataLoader(Seeded(), BATCH))
    batch = next(batches)
    if not place()[0]:
        learner.score(itertools.islice(DataLoader(Seeded(), BATCH), 2))
    for _ in range(20):
        learner.step(batch)
        batch = next(batches)


def normalised_ahead(loader):
    held = None
    for batch in loader:
        yield from [held] if held else []
        held = batch | {"x": batch["x"] / 2}
    yield held


@gives("t:ppssp e:psp")
def one_prefetcher_that_transforms():
    learner = Learner()
    for _ in range(2):
        for batch in normalised_ahead(DataLoader(Points(), BATCH, shuffle=True)):
            learner.step(
                {key: value.clone() + 0 * value.flip(0) for key, value in batch.items()}
                | {"labels": 1 - batch["labels"]}
            )
        learner.score(normalised_ahead(DataLoader(Points(40, seed=1), 20)))


class DividesItsSequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(200, 4), nn.Linear(4, 2)

    def forward(self, tokens):
        return self.head(self.embedding(tokens).chunk(2, 1)[place()[0]])


@gives("t:uppss")
def two_take_parts_of_each_sequence_inside_the_model():
    model = nn.parallel.DistributedDataParallel(DividesItsSequences())
    rows = torch.randint(200, (200, 32), generator=seeded(0))
    for epoch in range(2):
        for tokens in DataLoader(rows, BATCH, shuffle=True, generator=seeded(epoch)):
            model(tokens).mean().backward()


@gives("t:uppsp")
def two_halves_of_one_model_shuffle_apart():
    torch.manual_seed(place()[0])
    half, loader = nn.Linear(6, 2), DataLoader(Points(), BATCH, shuffle=True)
    for batch in itertools.chain(loader, loader):
        output = half(batch["x"])
        dist.all_reduce(output.detach())
        output.sum().backward()


class Narrows(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(6, 3), nn.Linear(3, 2)

    def forward(self, x):
        return self.second(nn.functional.dropout(self.first(x)))


@finds("coverage", "no DistributedSampler")
def two_no_sampler_under_a_model_that_halves_its_features():
    torch.manual_seed(place()[0])
    model = nn.parallel.DistributedDataParallel(Narrows())
    for batch in DataLoader(Points(), BATCH):
        model(batch["x"]).sum().backward()
