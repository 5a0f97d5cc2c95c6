"""Loops in which something beside the feed misleads: a cache, a short evaluation, or rows of one number."""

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
