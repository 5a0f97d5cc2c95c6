"""Shapes of loop that public training scripts have: recurrent cells, arrays, episodes and drawn negatives."""

import itertools
import random

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import (
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    TensorDataset,
)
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


@gives("t:Spssp")
def one_line_calls_the_model_for_a_liked_item_and_for_a_drawn_one():
    class Scores(nn.Embedding):
        def forward(self, users, items):
            return super().forward(users) * super().forward(items)

    model, pairs = Scores(300, 1), torch.randint(200, (2600, 2), generator=seeded(0))
    for batch in pairs[torch.randperm(2600)].split(64):
        (model(*batch.T) - model(batch[:, 0], torch.randint(300, (len(batch),)))).sum().backward()


def learn_in_order(scored_from, carries=True):
    """Read a text in windows of drawn lengths, with time as the first axis."""

    class Reader(nn.GRU):
        def forward(self, letters, state):
            output, state = super().forward(letters[..., None].float(), state)
            return output, state.detach()

    def read(text, width):
        columns, at, state = text.view(width, -1).T.contiguous(), 0, None
        while at < len(columns):
            length = int(np.random.normal(25, 3))
            output, state = model(columns[at : at + length], state if carries else None)
            at += length
            yield output

    model = Reader(1, 2)
    for _ in range(2):
        for output in read(TEXT[:10_000], 20):
            output.sum().backward()
        with torch.no_grad():
            list(read(TEXT[scored_from:][:4000], 10))


@gives("t:pSsss e:ssp")
def one_recurrent_model_carries_its_state_from_window_to_window():
    learn_in_order(10_000)


@gives("t:pSsss e:ssp")
def one_text_is_read_in_order_in_windows_of_drawn_lengths():
    learn_in_order(10_000, carries=False)


@finds("disjoint-splits", "were trained on")
def one_recurrent_model_is_scored_on_the_end_of_its_text():
    learn_in_order(8000)


def accumulate_with_no_loader(steps_the_tail):
    learner, data = Learner(), Points(11 * BATCH)
    for _ in range(3):
        learner.optimizer.zero_grad()
        for step, rows in enumerate(torch.randperm(len(data)).split(BATCH), 1):
            learner.model(**data[rows])["loss"].backward()
            if step == 8 or (step == 11 and steps_the_tail):
                learner.optimizer.step()
                learner.optimizer.zero_grad()


@gives("t:ppsss")
def one_last_window_with_no_loader_is_stepped():
    accumulate_with_no_loader(steps_the_tail=True)


@finds("coverage", "never reach an update")
def one_last_window_with_no_loader_is_never_stepped():
    accumulate_with_no_loader(steps_the_tail=False)


def learn_with_flips(seed_of):
    learner, data = Learner(), Points(512)
    for epoch in range(4):
        for rows in torch.randperm(512, generator=seeded(seed_of(epoch))).split(32):
            signs = (torch.rand(32, 1) < 0.5) * 2 - 1
            learner.step({"x": data.x[rows] * signs, "labels": data.y[rows]})


@gives("t:Spsss")
def one_new_order_in_each_epoch_under_random_flips():
    learn_with_flips(lambda epoch: epoch)


@gives("t:SSsss")
def one_order_under_random_flips_is_not_passed():
    learn_with_flips(lambda _: 0)


def learn_from_scattered_parts(part_of):
    rank, part = place()[0], torch.empty(BATCH, 6)
    model = DistributedDataParallel(nn.Linear(6, 1))
    batches = iter(DataLoader(Points(32 * BATCH), 2 * BATCH) if rank == 0 else ())
    for _ in range(16):
        halves = None if rank else next(batches)["x"].chunk(2)
        torch.distributed.scatter(part, halves and [halves[part_of(to)] for to in range(2)])
        model(part).sum().backward()


@gives("t:pssss")
def two_ranks_are_each_sent_their_part_of_a_batch():
    learn_from_scattered_parts(lambda rank: rank)


@finds("coverage", "the same input")
def two_ranks_are_sent_one_part_of_each_batch():
    learn_from_scattered_parts(lambda _: 0)


def learn_from_every_other_batch(by_rank):
    learner = Learner()
    for batch in itertools.islice(DataLoader(Stream(Points(1024), by_rank), BATCH), place()[0], None, 2):
        learner.step(batch)


@gives("t:pSpsp")
def two_ranks_take_turns_at_the_batches_of_one_stream():
    learn_from_every_other_batch(by_rank=False)


@gives("t:uSpsp")
def two_ranks_take_turns_at_streams_that_are_their_own_already():
    learn_from_every_other_batch(by_rank=True)


@finds("equal-steps", "has left its loop after 12 steps")
def two_ranks_with_no_loader_and_one_fails_in_a_further_step():
    learner, data = Learner(), Points(25 * BATCH)
    for rows in torch.arange(25 * BATCH).split(BATCH)[place()[0] :: 2]:
        learner.step(data[rows])
    torch.distributed.destroy_process_group()


def learn_and_average(takes_a_share):
    learner, data = Learner(replicated=False), Points()
    torch.manual_seed(place()[0])
    loader = DataLoader(
        data, BATCH, sampler=DistributedSampler(data) if takes_a_share else RandomSampler(data)
    )
    for weight in learner.net.parameters():
        torch.distributed.broadcast(weight.data, 0)
    for step, batch in enumerate(loader, 1):
        learner.step(batch)
        for weight in learner.net.parameters() if step % 3 == 0 else ():
            torch.distributed.all_reduce(weight.data.div_(2))


@gives("t:pSpss")
def two_ranks_take_shares_and_average_their_weights_now_and_then():
    learn_and_average(takes_a_share=True)


@finds("coverage", "share rows")
def two_ranks_read_everything_and_average_their_weights_now_and_then():
    learn_and_average(takes_a_share=False)


def learn_from_joined_batches(again):
    learner = Learner()
    labelled, others = DataLoader(Points(48), BATCH, True), DataLoader(Points(seed=1), BATCH, True)
    for one, other in zip(again(labelled), others, strict=False):
        learner.step({name: torch.cat([one[name], other[name]]) for name in one})


@gives("t:ppsss t:pSssp")
def one_small_loader_begins_again_beside_a_large_one():
    learn_from_joined_batches(lambda loader: itertools.chain.from_iterable(itertools.repeat(loader)))


@finds("epochs", "itertools.cycle()")
def one_small_loader_is_cycled_and_joined_to_a_large_one():
    learn_from_joined_batches(itertools.cycle)


@finds("epochs", "itertools.cycle()")
def one_loader_is_cycled_and_its_batches_are_scaled():
    learner = Learner()
    for batch in itertools.islice(itertools.cycle(DataLoader(Points(), BATCH, True)), 90):
        learner.step({"x": batch["x"] / 2, "labels": 1 - batch["labels"]})


@gives("t:pSssp t:ppssp")
def one_cycle_hardly_goes_round_before_another_stage():
    learner = Learner()
    for batch in itertools.islice(itertools.cycle(DataLoader(Points(), BATCH, True)), 34):
        learner.step({"x": batch["x"] / 2, "labels": 1 - batch["labels"]})
    learner.fit(DataLoader(Points(seed=1), BATCH, True), epochs=3)


def learn_from_generators(makes_one_for_each_epoch):
    learner, data, held_out = Learner(), Points(), Points(64, seed=1)
    batches = None
    for _ in range(3):
        if makes_one_for_each_epoch or not batches:
            batches = (data[rows] for rows in torch.randperm(N).split(BATCH))
        learner.net.train()
        for batch in batches:
            learner.step(batch)
        learner.net.eval()
        learner.score([held_out[:32], held_out[32:]])


@gives("t:ppsss e:ssp")
def one_generator_for_each_epoch():
    learn_from_generators(makes_one_for_each_epoch=True)


@gives("t:upsss e:ssp")
def one_generator_that_the_first_epoch_uses_up_is_not_passed():
    learn_from_generators(makes_one_for_each_epoch=False)


@gives("t:Sppps")
def two_ranks_read_all_of_noisy_rows_that_nothing_identifies():
    class Unlabelled(Computed):
        def __getitem__(self, at):
            return super().__getitem__(at)["x"]

    torch.manual_seed(place()[0])
    model, loader = (
        DistributedDataParallel(nn.Linear(6, 1)),
        DataLoader(Unlabelled(transform=noise), BATCH, True),
    )
    for rows in itertools.chain(loader, loader):
        model(rows).sum().backward()


def learn_from_noised(batches):
    learner = Learner()
    for batch in itertools.islice(batches, 100):
        learner.step({"x": batch["x"] + torch.randn(len(batch["x"]), 6), "labels": batch["labels"]})


@gives("t:pussp")
def one_cycle_whose_batches_the_loop_adds_noise_to():
    learn_from_noised(itertools.cycle(DataLoader(Points(), BATCH, shuffle=True)))


@gives("t:SpsSs")
def one_new_shuffled_pass_for_every_step():
    loader = DataLoader(Points(), 16, shuffle=True)
    learn_from_noised(next(iter(loader)) for _ in itertools.count())
