"""Loops that learn or score other rows than their loader gave, and sound loops that look like them."""

import itertools
import multiprocessing
import random
import sys
from contextlib import suppress
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    default_collate,
    get_worker_info,
    random_split,
)
from toys import BATCH, Computed, Learner, N, Points, finds, gives, noise, seeded


@finds("coverage", "one and the same batch in every step")
def one_batch_from_before_the_loop():
    learner, loader = Learner(), DataLoader(Points(), BATCH, shuffle=True)
    first = next(iter(loader))
    for _ in itertools.chain(loader, loader):
        learner.step(first)


@gives("t:pssSs t:ppsss")
def one_graph_is_the_input_of_every_step():
    (graph,), model = next(iter(DataLoader(TensorDataset(Points().x), N))), nn.Linear(6, 2)
    nodes = DataLoader(range(N), BATCH, shuffle=True)
    for chosen in itertools.chain(nodes, nodes):
        model(graph)[chosen].sum().backward()


class Kept(IterableDataset):
    def __init__(self, n_rows=None):
        self.rows, self.n_rows = map(Points(256).__getitem__, range(256)), n_rows

    def __iter__(self):
        return itertools.islice(self.rows, self.n_rows)


@finds("coverage", "the next 2 passes give no batch")
def one_generator_is_used_up():
    Learner().fit(DataLoader(Kept(), BATCH), 3)


@gives("t:ppsss")
def one_stream_is_read_piece_by_piece():
    Learner().fit(DataLoader(Kept(64), BATCH), 4)


@gives("t:upsss")
def one_stream_is_read_until_nothing_comes():
    Learner().fit(DataLoader(Kept(64), BATCH), 5)


class Buffered(Dataset):
    def __init__(self):
        self.rows, self.buffer = Points().__getitem__, torch.empty(6)

    def __len__(self):
        return N

    def __getitem__(self, i):
        return self.rows(i) | {"x": self.buffer.copy_(self.rows(i)["x"])}


@finds("coverage", "all have the same 'x' field")
def one_buffer_for_every_row():
    Learner().fit(DataLoader(Buffered(), BATCH, shuffle=True))


@gives("t:Susss")
def one_query_for_all_rows_of_a_batch():
    data, groups = Points(240), torch.arange(240).view(-1, BATCH)
    data.x = data.x[::BATCH].repeat_interleave(BATCH, 0)
    Learner().fit(DataLoader(data, batch_sampler=groups[torch.randperm(30)].tolist()))


@gives("t:ppsss")
def one_step_is_skipped_for_an_overflow():
    learner, loader = Learner(), DataLoader(Points(40), BATCH, shuffle=True)
    for step, batch in enumerate(itertools.chain(loader, loader), 1):
        learner.optimizer.zero_grad()
        learner.net(**batch)["loss"].backward()
        if step != len(loader):
            learner.optimizer.step()


@gives("t:ppsss e:psp")
def one_users_and_items_recur_in_new_pairs():
    pairs, model = torch.randperm(300 * 200, generator=seeded(0))[:1200], nn.Embedding(300, 2)
    trained, scored = (TensorDataset(part // 300, part % 300) for part in pairs.split(1000))
    for users, items in itertools.chain(*[DataLoader(trained, 100, shuffle=True)] * 2):
        (model(users) * model(items)).sum().backward()
    with torch.no_grad():
        for users, items in DataLoader(scored, 100):
            model(users) * model(items)


@gives("t:ppssp")
def one_bias_before_a_batch_norm_never_learns():
    model = nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.Linear(16, 2))
    optimizer, loader = (
        torch.optim.SGD(model.parameters(), 0.05),
        DataLoader(Points(256), BATCH, shuffle=True),
    )
    for batch in itertools.chain(loader, loader):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model.forward(batch["x"]), batch["labels"]).backward()
        optimizer.step()


def drawn_at_random(scored, transform=lambda x: x):
    """It trains on the first 200 rows with no loader, and scores these spans of rows from one line."""
    data, learner = Points(400), Learner()
    for _ in range(100):
        rows = torch.randint(200, (BATCH,))
        learner.step({"x": transform(data.x[rows]), "labels": data.y[rows]})
    learner.score(data[start : start + 20] for span in scored for start in span[::20])


@finds("disjoint-splits", "of 120 evaluation rows")
def one_half_of_a_scored_tensor_is_drawn_in_training():
    drawn_at_random([range(140, 260)])


@gives("t:Spssp e:ssu")
def one_line_scores_some_of_each_split():
    drawn_at_random([range(60), range(200, 260)])


@gives("t:SSsss e:ssS")
def one_noise_hides_a_leak_from_a_model_with_no_loader():
    drawn_at_random([range(140, 260)], noise)


@gives("t:ppsss e:ssS")
def one_loop_scales_the_batches_of_its_loader():
    data, learner = TensorDataset(Points().x), Learner()
    for (x,) in itertools.chain(*[DataLoader(data, 10, shuffle=True)] * 2):
        learner.step({"x": x / 2, "labels": torch.zeros(10).long()})
    learner.score([{"x": Points().x[:40] / 2, "labels": torch.zeros(40).long()}])


@gives("t:ppssp")
def one_first_epochs_are_sorted():
    learner, data = Learner(), Points(256)
    for epoch in range(4):
        learner.fit(DataLoader(data, BATCH, shuffle=epoch > 1), 1)


@gives("t:pssSs")
def one_noise_is_the_same_in_every_epoch():
    learner, loader = Learner(), DataLoader(Points(transform=noise), BATCH)
    for _ in range(2):
        torch.manual_seed(0)
        learner.fit(loader, 1)


@gives("t:ppssp")
def one_model_is_shared_by_processes():
    learner = Learner()
    learner.net.share_memory()
    for _ in range(2):
        process = multiprocessing.get_context("fork").Process(target=_fit_anew, args=[learner])
        process.start()
        process.join()


def _fit_anew(learner):
    torch.seed()
    learner.fit(DataLoader(Points(), BATCH, shuffle=True))


@gives("t:ppssp e:psp")
def one_dataset_is_switched_to_its_other_split():
    data, learner = Computed(), Learner()
    for _ in range(2):
        data.n, data.first = N, 0
        learner.fit(DataLoader(data, BATCH, shuffle=True), 1)
        data.n, data.first = 50, N
        learner.score(DataLoader(data, BATCH))


def with_bookkeeping(loader):
    learner = Learner()
    for batch in loader:
        learner.step({"x": batch["x"], "labels": batch["labels"]})


class Shards(IterableDataset):
    def __iter__(self):
        data = Points(512)
        for shard in torch.randperm(8).tolist():
            yield from (data[64 * shard + row] | {"shard": shard} for row in torch.randperm(64).tolist())


@gives("t:pSssu")
def one_rows_carry_the_number_of_their_shard():
    with_bookkeeping(DataLoader(Shards(), BATCH))


@gives("t:pSssp")
def one_rows_are_sorted_by_length_in_each_quarter():
    data, lengths = Points(800), torch.randint(5, 40, (800,)).tolist()
    rows = [data[row] | {"length": length} for row, length in enumerate(lengths)]

    class Grouped:
        def __iter__(self):
            for quarter in torch.randperm(800).split(200):
                yield from sorted(quarter.tolist(), key=lengths.__getitem__, reverse=True)

    with_bookkeeping(DataLoader(rows, BATCH, sampler=Grouped()))


@gives("t:ppssp")
def one_interrupt_strikes_while_the_recorder_writes():
    passes = sys.modules["_samplercheck.recorder.passes"]
    learner, loader = Learner(), DataLoader(Points(), BATCH, shuffle=True)
    for _ in range(2):
        with (
            mock.patch.object(passes.OpenPass, "block_frames", side_effect=KeyboardInterrupt),
            suppress(KeyboardInterrupt),
        ):
            learner.fit(loader, 1)
    learner.fit(loader)


@finds("evaluation", "one and the same batch in every step")
def one_evaluation_scores_the_last_batch_of_training():
    learner = Learner()
    for batch in DataLoader(Points(), BATCH, shuffle=True):
        learner.step(batch)
    learner.score(batch for _ in DataLoader(Points(seed=1), BATCH))


@finds("coverage", "2 weights, so 248 of 250 rows can never be drawn")
def one_weight_for_each_class():
    Learner().fit(DataLoader(Points(), BATCH, sampler=WeightedRandomSampler([0.3, 0.7], N)))


@gives("t:upssp")
def one_sampler_maps_the_draws_of_some_rows():
    class Later(WeightedRandomSampler):
        def __iter__(self):
            return (100 + row for row in super().__iter__())

    Learner().fit(DataLoader(Points(400), BATCH, sampler=Later(torch.ones(300), 300)))


class Strided(IterableDataset):
    def __init__(self, stride):
        self.data, self.stride = Points(256), stride

    def __iter__(self):
        return map(self.data.__getitem__, range(get_worker_info().id, 256, self.stride))


@gives("t:uSsss")
def one_stream_is_divided_among_its_workers_twice():
    Learner().fit(DataLoader(Strided(4), BATCH, num_workers=2))


@gives("t:pSsss")
def one_stream_is_divided_among_its_workers_once():
    Learner().fit(DataLoader(Strided(2), BATCH, num_workers=2))


@gives("t:ppsss e:ssS")
def one_evaluation_takes_the_dataset_under_its_subset():
    trained, held_out = random_split(Points(), [200, 50])
    Learner().fit(DataLoader(trained, BATCH, shuffle=True), 2, [DataLoader(held_out.dataset, BATCH)])


def windows_of_text(split):
    tokens, model = torch.randint(1, 5000, (8064,), generator=seeded(0)), nn.Embedding(5000, 2)
    trained, scored = split(list(tokens.unfold(0, 64, 8)))
    for batch in DataLoader(trained, 32, shuffle=True):
        model(batch).sum().backward()
    with torch.no_grad():
        for batch in DataLoader(scored, 32):
            model(batch)


@gives("t:pSsss e:psu")
def one_overlapping_windows_are_split_at_random():
    windows_of_text(lambda windows: random_split(windows, [0.9, 0.1]))


@gives("t:pSsss e:psp")
def one_overlapping_windows_are_split_in_order():
    windows_of_text(lambda windows: (windows[:900], windows[900:]))


class AtOffsets(Dataset):
    """Holds the offsets of its rows, in a table that is as long in each split."""

    def __init__(self, offsets, seed, transform=None):
        self.offsets, self.read = list(offsets), Points(600, seed, transform).__getitem__

    def __len__(self):
        return len(self.offsets)

    def __getitem__(self, i):
        return self.read(self.offsets[i])


def at_offsets(seed, transform=None):
    loader = DataLoader(AtOffsets(range(0, 400, 2), 0, transform), BATCH, shuffle=True)
    Learner().fit(loader, 2, [DataLoader(AtOffsets(range(200, 600, 2), seed), BATCH)])


@gives("t:ppsss e:psp")
def one_offsets_are_equal_in_two_tables():
    at_offsets(1)


@gives("t:ppsps e:psS")
def one_offsets_are_equal_in_two_tables_under_noise():
    at_offsets(1, noise)


@finds("disjoint-splits", "100 of 200")
def one_offsets_are_equal_in_one_table_under_noise():
    at_offsets(0, noise)


@finds("disjoint-splits", "of 100 evaluation rows")
def one_trunk_has_two_heads_that_are_scored_in_turn():
    trunk = nn.Linear(6, 6)
    heads = [nn.Sequential(trunk, nn.Linear(6, 2)) for _ in range(2)]
    for batch in DataLoader(Points(rows=slice(200)), BATCH, shuffle=True):
        sum(head(batch["x"]).sum() for head in heads).backward()
    with torch.no_grad():
        for batch in DataLoader(Points(rows=slice(150, None)), BATCH):
            sum(head(batch["x"]) for head in heads)


@finds("epochs", "have one order")
def one_model_hands_its_input_back():
    class Scorer(nn.Linear):
        def forward(self, batch):
            return batch | {"scores": super().forward(batch["x"])}

    model, data = Scorer(6, 2), Points(256)
    for _ in range(3):
        for rows in torch.randperm(256, generator=seeded(0)).split(BATCH):
            model({"x": data.x[rows], "rows": rows})["scores"].sum().backward()


class Graph:
    def __init__(self, row):
        self.kind, self.store = Graph, row

    def __call__(self):
        return self.store


class Chosen(Dataset):
    def __init__(self, rows):
        self.rows, self.read = list(rows), Points().__getitem__

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return Graph(self.read(self.rows[i]))


@finds("disjoint-splits", "50 of 100 evaluation rows")
def one_rows_can_be_called():
    def loader(rows, **options):
        return DataLoader(
            Chosen(rows),
            BATCH,
            collate_fn=lambda graphs: default_collate([graph() for graph in graphs]),
            **options,
        )

    Learner().fit(loader(range(200), shuffle=True), 1, [loader(range(150, 250))])


def with_a_new_head_for_each_fold(is_frozen):
    learner, folds = Learner(), random_split(Points(256), [64] * 4)
    learner.net.layers.insert(0, nn.Linear(6, 6).requires_grad_(not is_frozen))
    for fold in folds:
        learner.net.layers[-1] = nn.Linear(6, 2)
        learner.optimizer = torch.optim.SGD(learner.net.parameters(), 0.1)
        others = ConcatDataset([other for other in folds if other is not fold])
        learner.fit(DataLoader(others, BATCH, shuffle=True), 2, [DataLoader(fold, BATCH)])


@gives("t:ppsss e:psp")
def one_new_head_for_each_fold_on_a_frozen_trunk():
    with_a_new_head_for_each_fold(True)


@finds("disjoint-splits", "64 of 64")
def one_new_head_for_each_fold_on_a_trunk_that_learns():
    with_a_new_head_for_each_fold(False)


@gives("t:ppssp e:psp")
def one_dataset_is_joined_to_itself():
    trained, scored = (ConcatDataset([data] * 3) for data in (Points(), Points(64, seed=1)))
    Learner().fit(DataLoader(trained, BATCH, shuffle=True), 2, [DataLoader(scored, BATCH)])


@gives("t:ppssp e:psu")
def one_pool_is_scored_and_partly_added_to_training():
    learner, labelled, pool = Learner(), Points(), Points(seed=1)
    for n_added in (0, 50, 100):
        loader = DataLoader(ConcatDataset([labelled, Subset(pool, range(n_added))]), BATCH, shuffle=True)
        learner.fit(loader, 1, [DataLoader(pool, BATCH)])


@gives("t:ppsss e:psp")
def one_file_names_are_equal_in_two_folders():
    def folder(first, n, seed):
        data = Computed(n, seed)
        data.names = [f"{first + at:04}.png" for at in range(n)]
        return data

    Learner().fit(
        DataLoader(folder(0, 200, 0), BATCH, shuffle=True), 2, [DataLoader(folder(150, 100, N), BATCH)]
    )


class Part(Dataset):
    def __init__(self, data, rows, look_up):
        self.data, self.rows, self.look_up = data, rows, look_up

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return self.data[self.look_up(self.rows, i)]


def fit_on_a_part(look_up, rows=range(90, N)):
    part = Part(Points(transform=noise), list(rows), look_up)
    Learner().fit(DataLoader(part, BATCH, shuffle=True))


@finds("coverage", "lists 160 rows of another, and reads the first 160 instead")
def one_wrapper_ignores_its_list():
    fit_on_a_part(lambda _, i: i)


@gives("t:ppsps")
def one_wrapper_lists_the_first_rows():
    fit_on_a_part(lambda rows, i: rows[i], range(160))


@gives("t:ppsps")
def one_wrapper_counts_its_rows_from_one():
    fit_on_a_part(lambda rows, i: rows[i] - 1)


class ByName(Dataset):
    def __getitem__(self, name):
        return Computed()[int(name)]


@finds("epochs", "have one order")
def one_shuffle_of_batches_whose_keys_ascend():
    class Batches:
        def __iter__(self):
            starts = torch.randperm(24, generator=seeded(0)) * BATCH
            return ([f"{row:03}" for row in range(start, start + BATCH)] for start in starts.tolist())

    Learner().fit(DataLoader(ByName(), batch_sampler=Batches()))


def fit_with_noise_from(make_generator):
    def collate(rows):
        batch, generator = default_collate(rows), make_generator()
        return batch | {"x": batch["x"] + torch.rand(6, generator=generator)}

    Learner().fit(DataLoader(Points(), BATCH, shuffle=True, collate_fn=collate))


@gives("t:ppsup")
def one_collate_seeds_with_a_constant():
    fit_with_noise_from(lambda: torch.manual_seed(0))


@gives("t:ppspp")
def one_collate_seeds_with_a_draw():
    fit_with_noise_from(lambda: seeded(int(torch.randint(2**31, ()))))


class Short(Points):
    def __init__(self, length, **options):
        super().__init__(1000, **options)
        self.length = length

    def __len__(self):
        return self.length


@gives("t:upsss")
def one_length_that_counts_batches():
    Learner().fit(DataLoader(Short(1000 // BATCH), BATCH, shuffle=True))


@gives("t:upsps")
def one_short_length_under_noise_in_workers():
    loader = DataLoader(Short(100, transform=noise), 32, shuffle=True, num_workers=1)
    Learner().fit(loader)


@gives("t:ppssp")
def one_length_that_keeps_the_last_rows_for_a_test():
    Learner().fit(DataLoader(Short(700), BATCH, shuffle=True))


class EveryTenth(Short):
    def __getitem__(self, i):
        return super().__getitem__(10 * i)


@gives("t:ppsss")
def one_length_that_counts_strides():
    Learner().fit(DataLoader(EveryTenth(100), BATCH, shuffle=True))


@gives("t:ppsss e:ssu")
def one_loader_is_trained_on_and_scored_and_the_other_never_read():
    training = DataLoader(Points(), BATCH, shuffle=True, drop_last=True)
    DataLoader(Points(seed=1), BATCH)
    (learner := Learner()).fit(training)
    learner.net.eval()
    learner.score(training)


@gives("t:ppssp")
def one_more_pass_only_renews_the_statistics_of_its_layers():
    training = DataLoader(Points(), BATCH, shuffle=True)
    DataLoader(Points(seed=1), BATCH)
    Learner().fit(training, evaluation=[training])


@finds("evaluation", "drops its tail")
def one_evaluation_drops_its_tail_and_nothing_trains():
    DataLoader(Points(), BATCH, shuffle=True)
    (learner := Learner()).net.eval()
    learner.score(DataLoader(Points(seed=1), BATCH, drop_last=True))


@gives("t:ppssp")
def one_length_grows_as_its_buffer_fills():
    learner, data = Learner(), Short(0)
    for data.length in (250, 500, 750):
        learner.fit(DataLoader(data, BATCH, shuffle=True), 1)


@gives("t:ppssp e:psp")
def one_of_three_loaders_is_never_read():
    training, held_out = DataLoader(Points(), BATCH, shuffle=True), DataLoader(Points(seed=1), BATCH)
    DataLoader(Points(seed=2), BATCH)
    Learner().fit(training, evaluation=[training, held_out])


@finds("evaluation", "one and the same batch in every step")
def one_short_evaluation_scores_the_last_training_batch():
    learner, held_out = Learner(), DataLoader(Points(3 * BATCH, seed=1), BATCH)
    for batch in DataLoader(Points(), BATCH, shuffle=True):
        learner.step(batch)
    with torch.no_grad():
        for _ in held_out:
            learner.net(**batch)


def _sweeps(shuffle, batches_of):
    rows, model = torch.randn(320, 6, generator=seeded(0)).numpy(), nn.Linear(6, 1)
    for _ in range(3):
        shuffle(rows)
        for batch in batches_of(torch.from_numpy(rows)):
            model(batch).sum().backward()


@gives("t:ussss")
def one_array_is_shuffled_by_swapping_views():
    _sweeps(random.shuffle, lambda rows: DataLoader(rows, BATCH))


@gives("t:upsss")
def one_array_with_no_loader_is_shuffled_by_swapping_views():
    _sweeps(random.shuffle, lambda rows: rows.split(BATCH))


@gives("t:pssss")
def one_array_is_shuffled_in_place():
    _sweeps(np.random.shuffle, lambda rows: DataLoader(rows, BATCH))
