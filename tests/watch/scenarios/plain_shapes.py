"""Shapes of loop that public training scripts have: recurrent cells, arrays, episodes and drawn negatives."""

import itertools
import random

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset, TensorDataset
from toys import BATCH, Computed, Learner, N, Points, Stream, finds, gives, noise, place, seeded

TEXT = torch.randint(50, (20_000,), generator=seeded(0))


def learn_by_letters(reseeds):
    cell, letters, criterion = nn.GRUCell(1, 4), nn.Embedding(50, 1), nn.MSELoss()

    class Recurrent(nn.ModuleList):
        def forward(self, column, state):
            return cell(letters(column), state)

    model = Recurrent([cell, letters])
    for step in range(48):
        if reseeds and not step % 12:
            random.seed(0)
        starts = [random.randrange(len(TEXT) - 5) for _ in range(16)]
        chunks, state, loss = torch.stack([TEXT[at : at + 5] for at in starts]), torch.zeros(16, 4), 0
        for column in range(5):
            state = model(chunks[:, column], state)
            loss = loss + criterion(state, torch.ones(16, 4))
        loss.backward()


@gives("t:Spsss")
def one_recurrent_cell_gets_a_column_at_a_time():
    learn_by_letters(reseeds=False)


@finds("epochs", "have one order")
def one_recurrent_cell_whose_chunks_are_seeded_again():
    learn_by_letters(reseeds=True)


def learn_from_arrays(seed_of):
    class OfArrays(nn.Linear):
        def forward(self, rows):
            return super().forward(torch.tensor(rows))

    model, criterion, rows = OfArrays(6, 1), nn.MSELoss(), Points(256).x.numpy()
    for epoch in range(3):
        np.random.seed(seed_of(epoch))
        for batch in np.split(rows[np.random.permutation(256)], 16):
            criterion(model(batch), torch.zeros(16, 1)).backward()


@gives("t:ppsss")
def one_model_is_given_arrays():
    learn_from_arrays(lambda epoch: epoch)


@finds("epochs", "have one order")
def one_seed_of_numpy_before_each_shuffle_and_a_loss_module():
    learn_from_arrays(lambda _: 0)


class Episodes:
    def __init__(self, n_steps, n_reached=N):
        self.n_steps, self.n_reached = n_steps, n_reached

    def __iter__(self):
        return (torch.randperm(self.n_reached)[:20].tolist() for _ in range(self.n_steps))


def fit_on_episodes(*how):
    scored = DataLoader(Points(100, seed=1), batch_sampler=Episodes(20, 100))
    Learner().fit(DataLoader(Points(), batch_sampler=Episodes(*how)), 3, [scored])


@gives("t:spsss e:ssp")
def one_sampler_draws_episodes():
    fit_on_episodes(25)


@gives("t:upsss e:ssp")
def one_sampler_s_episodes_never_reach_half_the_rows():
    fit_on_episodes(25, N // 2)


@gives("t:upsss e:ssp")
def one_sampler_draws_as_many_rows_as_there_are_with_replacement():
    fit_on_episodes(N // 20)


@gives("t:ppsss e:psu")
def one_negative_of_training_may_be_a_candidate_in_evaluation():
    def pairs(n, seed):
        return TensorDataset(torch.randint(200, (n, 2), generator=seeded(seed)))

    model = nn.Embedding(200, 1)
    for epoch in range(6):
        for (rows,) in DataLoader(pairs(2000, epoch), 200, shuffle=True):
            model(rows).sum().backward()
    with torch.no_grad():
        for (rows,) in DataLoader(pairs(2000, 6), 200):
            model(rows)


@finds("coverage", "2 more epochs get no batch")
def one_enumeration_is_spent_while_evaluations_go_on():
    learner, steps = Learner(), enumerate(DataLoader(Points(), BATCH, shuffle=True))
    for _ in range(3):
        for _, batch in steps:
            learner.step(batch)
        learner.score(DataLoader(Points(64, seed=1), BATCH))


@gives("t:pSssp e:psp")
def one_iterator_is_read_in_rounds_until_it_ends():
    learner, batches = Learner(), iter(DataLoader(Points(), BATCH, shuffle=True))
    for _ in range(4):
        for batch in itertools.islice(batches, 12):
            learner.step(batch)
        learner.score(DataLoader(Points(64, seed=1), BATCH))


@gives("t:upssp")
def two_endless_readers_happen_to_begin_with_one_shard():
    class Shards(IterableDataset):
        def __iter__(self):
            for shard in itertools.count():
                data = Points(100, seed=shard and 2 * shard + place()[0])
                yield from (data[row] for row in torch.randperm(100, generator=seeded(place()[0])))

    learner = Learner()
    for batch in itertools.islice(DataLoader(Shards(), BATCH), 40):
        learner.step(batch)


@gives("t:ppsss")
def one_model_is_given_lists_of_ids():
    class OfLists(nn.Embedding):
        def forward(self, ids):
            return super().forward(torch.tensor(ids))

    model, ids = OfLists(N, 1), list(np.arange(N))
    for _ in range(2):
        np.random.shuffle(ids)
        for start in range(0, N, 10):
            model(ids[start : start + 10]).sum().backward()


def fit_endlessly(rows):
    class Endless:
        def __iter__(self):
            return rows

    learner = Learner()
    for batch in itertools.islice(DataLoader(Points(), BATCH, sampler=Endless()), 100):
        learner.step(batch)


def swapped_as_they_go(n, window):
    order, generator = torch.randperm(n).tolist(), random.Random(0)
    for at in itertools.cycle(range(n)):
        yield order[at]
        other = at - generator.randrange(window)
        order[at], order[other] = order[other], order[at]


@gives("t:Spssp")
def one_endless_sampler_blurs_its_epochs():
    fit_endlessly(swapped_as_they_go(N, N // 2))


@gives("t:Spsss")
def one_endless_sampler_blurs_its_epochs_a_little():
    fit_endlessly(swapped_as_they_go(N, N // 5))


@gives("t:upsss")
def one_endless_sampler_never_reaches_half_the_rows():
    fit_endlessly(swapped_as_they_go(N // 2, 20))


@gives("t:upsSp")
def one_noisy_stream_is_shuffled_and_not_split_in_each_worker():
    class Whole(Stream):
        def __iter__(self):
            return (self.data[row] for row in torch.randperm(N))

    Learner().fit(DataLoader(Whole(Points(transform=noise)), BATCH, num_workers=2))


def adapt(fetches_in_each_step):
    learner, source = Learner(), DataLoader(Points(), BATCH, shuffle=True)
    target = DataLoader(Points(seed=1), BATCH, shuffle=True)
    for _ in range(2):
        others, other = iter(target), None
        for batch in source:
            other = next(others) if fetches_in_each_step or not other else other
            learner.step(batch, other)


@gives("t:ppssp t:ppssp")
def one_step_takes_a_batch_of_two_loaders():
    adapt(fetches_in_each_step=True)


@gives("t:ppssp t:ussSs")
def one_second_loader_is_asked_once_an_epoch():
    adapt(fetches_in_each_step=False)


@finds("epochs", "have one order")
def one_model_is_given_lists_of_words_from_one_seed():
    class OfWords(nn.Embedding):
        def forward(self, sentences):
            return super().forward(torch.tensor([len(words) for words in sentences]))

    model = OfWords(4, 1)
    for _ in range(4):
        sentences = [["a", "line", str(number)] for number in range(N)]
        random.Random(0).shuffle(sentences)
        for start in range(0, N, 10):
            model(sentences[start : start + 10]).sum().backward()


@finds("coverage", "sharded twice")
def two_lists_of_tokens_are_split_by_rank_and_again_by_the_sampler():
    rows, model = TEXT.view(-1, 50).tolist()[place()[0] :: 2], DistributedDataParallel(nn.Embedding(50, 1))
    for tokens in DataLoader(rows, BATCH, sampler=DistributedSampler(rows), collate_fn=torch.tensor):
        model(tokens).sum().backward()


@gives("t:SSsss")
def one_order_is_hidden_by_noise_with_no_loader():
    model = nn.Linear(6, 1)
    for rows in itertools.islice(itertools.cycle(Points(256).x.split(BATCH)), 100):
        model(rows + torch.randint(1, 9, (BATCH, 1)) * torch.randn_like(rows)).sum().backward()


@gives("t:upsss")
def one_window_of_any_length_moves_by_one_row():
    learner, data = Learner(), Points()
    for step in range(100):
        learner.step(data[step : step + 16 + step % 3])


@gives("t:ppsss t:ppsss")
def one_pass_after_each_task_only_measures_gradients():
    learner = Learner()
    for task in range(3):
        data = Points(256, seed=task)
        for rows in torch.randperm(256).split(BATCH):
            learner.step(data[rows])
        for start in range(0, 256, BATCH):
            learner.optimizer.zero_grad()
            learner.net(**data[start : start + BATCH])["loss"].backward()


@gives("t:pSsss")
def one_model_is_sampled_from_after_each_epoch_in_a_fixed_order():
    model = nn.Embedding(50, 50)
    for _ in range(4):
        for tokens in TEXT[:4000].view(-1, 4, 50):
            model(tokens.clone()).sum().backward()
        with torch.no_grad():
            token = TEXT[:1]
            for _ in range(3):
                token = torch.multinomial(model(token).softmax(1), 1)[0]


def shuffle_the_dataset(persists):
    class Files(Dataset):
        def __init__(self):
            self.names = [f"case{number}" for number in range(64)]

        def set_epoch(self, epoch):
            random.Random(epoch).shuffle(self.names)

        def __len__(self):
            return len(self.names)

        def __getitem__(self, i):
            return Computed()[int(self.names[i][4:])] | {"index": i}

    workers = {"num_workers": 1, "persistent_workers": persists, "multiprocessing_context": "fork"}
    learner, loader = Learner(), DataLoader(Files(), BATCH, **workers)
    for epoch in range(2):
        loader.dataset.set_epoch(epoch)
        for batch in loader:
            learner.step({"x": batch["x"], "labels": batch["labels"]})


@gives("t:pssss")
def one_dataset_shuffles_itself():
    shuffle_the_dataset(persists=False)


@finds("epochs", "its workers give that of epoch 0 again")
def one_dataset_shuffles_itself_and_its_workers_persist():
    shuffle_the_dataset(persists=True)


@gives("t:uppss")
def two_read_their_own_rows_from_a_file_and_shard_them_again():
    rank = place()[0]
    torch.save(Points(256, seed=rank).x, f"{rank}.pt")
    rows, model = list(map(torch.clone, torch.load(f"{rank}.pt"))), DistributedDataParallel(nn.Linear(6, 1))
    loader = DataLoader(rows, BATCH, sampler=DistributedSampler(rows))
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        for batch in loader:
            model(batch).sum().backward()


@finds("coverage", "share rows")
def two_shuffle_apart_in_a_pass_of_several_laps():
    class Laps:
        def __iter__(self):
            generator = seeded(place()[0])
            laps = [torch.randperm(N, generator=generator) for _ in range(5)]
            return iter(torch.cat(laps)[place()[0] :: 2].tolist())

    Learner().fit(DataLoader(Points(), BATCH, sampler=Laps()), 1)
