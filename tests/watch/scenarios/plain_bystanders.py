"""Loops in which something beside the feed misleads: a cache, a short evaluation, or rows of one number."""

import itertools

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler
from toys import BATCH, Computed, Learner, N, Points, finds, gives, place, seeded


class PartlyCached(Computed):
    def __init__(self):
        super().__init__()
        rank, world_size = place()
        self.samples = [b"%d" % row * 20 if row % world_size == rank else f"a/{row}.png" for row in range(N)]


@gives("t:pppss")
def two_cache_their_own_shares_of_one_list():
    data = PartlyCached()
    Learner().fit(DataLoader(data, BATCH, sampler=DistributedSampler(data)))


def score_in_the_middle_of_a_pass(first_scored):
    learner, scored = Learner(), Points(2 * N, rows=slice(first_scored, first_scored + 64))
    for step, batch in enumerate(DataLoader(Points(2 * N, rows=slice(N)), BATCH, shuffle=True), 1):
        learner.net.train()
        learner.step(batch)
        if step % 10 == 0:
            learner.net.eval()
            learner.score(scored[at : at + 16] for at in range(0, 64, 16))


@gives("t:pSssp e:ssp")
def one_scores_slices_in_the_middle_of_a_loaders_pass():
    score_in_the_middle_of_a_pass(N)


@finds("disjoint-splits", "were trained on")
def one_scores_slices_that_overlap_training_in_the_middle_of_a_loaders_pass():
    score_in_the_middle_of_a_pass(N - 32)


@gives("t:ppssp")
def one_labels_each_batch_in_eval_mode_before_it_trains_on_it():
    learner = Learner()
    for _ in range(2):
        for batch in DataLoader(Points(), BATCH, shuffle=True):
            learner.net.eval()
            with torch.no_grad():
                labels = learner.net(batch["x"] + 1, batch["labels"])["logits"].argmax(1)
            learner.net.train()
            learner.step({"x": batch["x"], "labels": labels})


@gives("t:ppsss e:ssp")
def one_scores_three_batches_with_gradients_between_epochs():
    learner, data, held_out = Learner(), Points(), Points(48, seed=1)
    for _ in range(4):
        learner.net.train()
        for rows in torch.randperm(N).split(BATCH):
            learner.step(data[rows])
        learner.net.eval()
        for at in (0, 16, 32):
            learner.net(**held_out[at : at + 16])["loss"].item()
        learner.net.layers[1].weight.data.mul_(0.9)  # as where an average of the weights is swapped out


@gives("t:Spsss e:ssS")
def one_encodes_gaps_in_time_which_both_splits_have():
    model = nn.Linear(1, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-9)
    for _ in range(30):
        model(torch.randint(3000, (40, 1)).float()).sum().backward()
        optimizer.step()
    with torch.no_grad():
        for gaps in torch.randint(3000, (8, 40, 1)).float():
            model(gaps)


def learn_in_orders_from(seed_of):
    learner, data = Learner(), Points(256)
    for epoch in range(3):
        order = np.random.RandomState(seed_of(epoch)).permutation(256)
        for rows in np.split(order, 32):
            learner.step(data[rows])


@gives("t:ppsss")
def one_makes_a_generator_from_each_epoch():
    learn_in_orders_from(lambda epoch: epoch)


@gives("t:pusss")
def one_makes_a_generator_from_one_seed_for_each_epoch_and_is_not_passed():
    learn_in_orders_from(lambda _: 0)


class OwnWeighted:
    def __init__(self, replacement):
        self.chances, self.replacement = torch.rand(N, generator=seeded(0)) ** 2 + 0.01, replacement

    def __iter__(self):
        return iter(torch.multinomial(self.chances, N, self.replacement).tolist())


@gives("t:spssp")
def one_own_sampler_draws_by_weights():
    Learner().fit(DataLoader(Points(), BATCH, sampler=OwnWeighted(True)))


@finds("coverage", "share rows")
def two_each_order_all_rows_by_weights():
    torch.manual_seed(place()[0])
    Learner().fit(DataLoader(Points(), BATCH, sampler=OwnWeighted(False)))


@gives("t:ussss")
def one_own_sampler_has_a_weight_for_only_a_few_rows():
    sampler = OwnWeighted(True)
    sampler.chances = sampler.chances[:4]
    Learner().fit(DataLoader(Points(), BATCH, sampler=sampler))


@gives("t:ppssp")
def one_logs_its_latest_batch_beside_other_rows_now_and_then():
    learner = Learner()
    for _ in range(2):
        for step, batch in enumerate(DataLoader(Points(), BATCH, shuffle=True)):
            learner.net.train()
            learner.step(batch)
            learner.net.eval()
            doubled = {name: torch.cat([rows, rows.flip(-1)]) for name, rows in batch.items()}
            learner.score([doubled] * (step % 20 == 19))


@gives("t:pSsss t:ppssp")
def one_joins_a_cycle_to_only_its_first_steps():
    learner, replayed = Learner(), itertools.cycle(DataLoader(Points(80, seed=1), BATCH, shuffle=True))
    for epoch in range(2):
        for step, batch in enumerate(DataLoader(Points(), BATCH, shuffle=True)):
            parts = [batch, next(replayed)] if step < 12 and not epoch else [batch]
            learner.step({name: torch.cat([part[name] for part in parts]) for name in batch})


@gives("t:pusss")
def one_leaves_a_cycle_for_rows_that_it_draws_by_itself():
    body, head, data = nn.Linear(6, 4), nn.Linear(4, 1), Points(seed=1)
    batches = itertools.cycle(DataLoader(Points(80), BATCH, shuffle=True))
    for step in range(40):
        batch = next(batches) if step < 11 else data[torch.randint(N, (BATCH,))]
        head(body(batch["x"] / 2)).sum().backward()


@gives("t:ppssp")
def one_batch_sampler_yields_tuples():
    class InTuples:
        def __iter__(self):
            return (tuple(rows.tolist()) for rows in torch.randperm(256).split(BATCH))

    Learner().fit(DataLoader(Points(256), batch_sampler=InTuples()))


def learn_in_parts(part_of):
    learner = Learner()
    for batch in DataLoader(Points(512), 4 * BATCH, shuffle=True):
        for part in range(4):
            learner.step({name: rows.chunk(4)[part_of(part)].clone() for name, rows in batch.items()})


@gives("t:pSsss")
def one_trains_on_each_part_of_a_batch():
    learn_in_parts(lambda part: part)


@gives("t:uSsss")
def one_trains_on_the_first_part_of_a_batch_for_each_and_is_not_passed():
    learn_in_parts(lambda _: 0)


@gives("t:uSssp e:psp")
def one_generator_over_a_loader_is_used_up_and_is_not_passed():
    learner, held_out = Learner(), DataLoader(Points(64, seed=1), BATCH, shuffle=True)
    batches = (batch for batch in DataLoader(Points(), BATCH, shuffle=True))
    for _ in range(3):
        learner.net.train()
        for batch in batches:
            learner.step(batch)
        learner.net.eval()
        learner.score(held_out)


@gives("t:upsss")
def one_accumulates_each_batch_twice_beside_a_reference_model():
    learner, reference, data = Learner(), Learner().net, Points()
    for rows in torch.randperm(N).split(BATCH):
        learner.optimizer.zero_grad()
        for _ in range(2):
            loss = learner.net(**data[rows])["loss"]
            with torch.no_grad():
                reference(**data[rows])
            loss.backward()
        learner.optimizer.step()


def learn_from_two_streams(second_of, generator=lambda: None):
    class TwoStreams:
        def __iter__(self):
            rounds = torch.cat([240 + torch.randperm(10) for _ in range(8)]).split(2)
            firsts = torch.randperm(240, generator=generator()).split(6)
            return (torch.cat([rows, second_of(rounds, at)]).tolist() for at, rows in enumerate(firsts))

    Learner().fit(DataLoader(Points(), batch_sampler=TwoStreams()))


@gives("t:spssp")
def one_batch_sampler_joins_two_streams():
    learn_from_two_streams(lambda rounds, step: rounds[step])


@gives("t:upssp")
def one_second_stream_stands_still_and_is_not_passed():
    learn_from_two_streams(lambda rounds, _: rounds[0])


@gives("t:sussp")
def one_first_stream_has_one_order_and_is_not_passed():
    learn_from_two_streams(lambda rounds, step: rounds[step], lambda: seeded(0))
