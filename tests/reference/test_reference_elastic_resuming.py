"""ElasticSampler's states, on the same and on other numbers of ranks."""

import json
from itertools import islice, product
from pathlib import Path

import pytest

from samplercheck.reference import ElasticSampler, RandomSampler

# Users' checkpoints rely on these orders: add a file, never edit one.
STORED = json.loads(Path(__file__).with_name("elastic_format_1.json").read_text())


def world(n, ranks, state=None, epoch=2, **options):
    samplers = [ElasticSampler(range(n), ranks, rank, **options) for rank in range(ranks)]
    for sampler in samplers:
        sampler.load_state_dict(state) if state else sampler.set_epoch(epoch)
    return samplers


def train(samplers, steps=None):
    """The indices of some steps, each step sorted, and the state that every rank then has."""
    taken = [sorted(step) for step in zip(*(islice(each, steps) for each in samplers), strict=True)]
    (state,) = {json.dumps(each.state_dict()) for each in samplers}
    return taken, json.loads(state)


def in_steps(order, ranks):
    return [sorted(order[at : at + ranks]) for at in range(0, len(order), ranks)]


@pytest.mark.parametrize("drop_last", [False, True])
def test_two_restarts_on_other_ranks_finish_the_epoch(drop_last):
    n = 23
    order = list(world(n, 1)[0])
    for sizes, steps in product(product((1, 2, 5), repeat=3), range(3)):
        state, done = None, 0
        for ranks in sizes[:2]:
            taken, state = train(world(n, ranks, state, drop_last=drop_last), steps)
            assert taken == in_steps(order[done : done + steps * ranks], ranks)
            done += steps * ranks
        ranks, left = sizes[2], n - done
        rest = order[done : n - left % ranks] if drop_last else order[done:] + order[: -left % ranks]
        assert train(world(n, ranks, state, drop_last=drop_last))[0] == in_steps(rest, ranks)


@pytest.mark.parametrize("steps", [1023, 1024, 1025, 6144, 6145])
def test_the_position_is_exact_at_the_edges_of_blocks(steps):
    order = list(world(20_000, 1)[0])
    _, state = train(world(20_000, 2), steps)
    assert list(world(20_000, 1, state)[0]) == order[2 * steps :]


@pytest.mark.parametrize("done", [0, 10**12 - 1000])
def test_two_restarts_in_a_trillion_rows(done):
    n = 10**12
    state = world(n, 1)[0].state_dict() | {"position": done}
    order = list(islice(world(n, 1, state)[0], 1000))
    assert len(set(order)) == 1000
    for ranks, steps, first in ((8, 50, 0), (3, 100, 400), (5, 60, 700)):
        taken, state = train(world(n, ranks, state), steps)
        assert taken == in_steps(order[first : first + ranks * steps], ranks)
    assert state["position"] == done + 1000
    assert bool(train(world(n, 2, state), 1)[0]) == (not done)


def test_a_position_goes_to_the_same_rank_after_a_restart():
    _, state = train(world(12, 2, shuffle=False), 2)
    assert [list(each) for each in world(12, 3, state, shuffle=False)] == [[6, 9, 0], [4, 7, 10], [5, 8, 11]]


def test_an_ended_epoch_has_nothing_left_on_any_ranks():
    _, state = train(world(23, 5))
    assert [train(world(23, ranks, state))[0] for ranks in (1, 5, 30)] == [[], [], []]


def test_a_loaded_position_waits_for_the_pass_that_is_read_and_holds_for_that_one():
    order, (_, state) = list(world(20, 1)[0]), train(world(20, 1), 7)
    (sampler,) = world(20, 1, state)
    sampler.set_epoch(2)
    iter(sampler)
    assert (sampler.state_dict(), len(sampler)) == (state, 20)
    assert [list(sampler), list(sampler)] == [order[7:], order]


def test_the_later_of_set_epoch_and_a_load_wins_unless_the_epoch_had_ended():
    (_, middle), (_, ended), fifth = train(world(20, 1), 7), train(world(20, 1)), world(20, 1, epoch=5)[0]
    (sampler,) = world(20, 1, middle)
    sampler.set_epoch(5)
    assert sampler.state_dict() == fifth.state_dict()
    sampler.load_state_dict(middle)
    assert list(sampler) == list(world(20, 1)[0])[7:]
    sampler.set_epoch(5)
    sampler.load_state_dict(ended)
    assert list(sampler) == list(fifth)


def test_each_open_pass_saves_its_own_position_and_loads_only_before_it_begins():
    (sampler,) = world(20, 1)
    first, second, resumed = iter(sampler), iter(sampler), iter(world(20, 1)[0])
    next(first), list(second)
    resumed.load_state_dict(first.state_dict())
    assert list(resumed) == list(first) != []
    with pytest.raises(ValueError, match="this pass has begun"):
        resumed.load_state_dict(first.state_dict())


@pytest.mark.parametrize("stored", STORED, ids=lambda each: str(each["state"]["settings"]["len(dataset)"]))
def test_a_stored_state_gives_the_pinned_order(stored):
    n, shuffle, seed = stored["state"]["settings"].values()
    (sampler,) = world(n, 1, stored["state"], shuffle=shuffle, seed=seed)
    assert sampler.state_dict() == stored["state"]
    assert list(islice(sampler, 10)) == stored["next"]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (ElasticSampler(range(21), 1, 0).state_dict(), r"len\(dataset\)=21, but here it is 20"),
        (ElasticSampler(range(20), 1, 0, seed=1).state_dict(), "seed=1, but here it is 0"),
        (ElasticSampler(range(20), 1, 0, shuffle=False).state_dict(), "shuffle=False, but here it is True"),
        (world(20, 1)[0].state_dict() | {"format": 2}, "format 2; this release reads 1"),
        (world(20, 1)[0].state_dict() | {"position": 21}, "position=21, which is not"),
        (world(20, 1)[0].state_dict() | {"epoch": "1"}, "epoch='1', which is not"),
        (RandomSampler(2, 2, 2).sample(20).state_dict() | {"format": 1}, r"lacks \['epoch'\]"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(state, message):
    (sampler,) = world(20, 1, epoch=4)
    with pytest.raises(ValueError, match=message):
        sampler.load_state_dict(state)
    assert list(sampler) == list(world(20, 1, epoch=4)[0])
