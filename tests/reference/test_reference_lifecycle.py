"""Seeds, epochs, masks and copies, which all load-request samplers share."""

import copy
import pickle

import numpy as np
import pytest
from reference_passes import N_OBS, SHUFFLERS, rows_of


@pytest.fixture(params=SHUFFLERS)
def build(request):
    return SHUFFLERS[request.param]


def epoch(sampler):
    return rows_of(sampler.sample(N_OBS))


def test_zero_is_a_seed(build):
    assert epoch(build(0)) == epoch(build(0)) == epoch(build(np.random.default_rng(0)))
    assert epoch(build(0)) != epoch(build(1))
    assert epoch(build(None)) != epoch(build(None))


def test_passes_count_as_epochs_until_one_is_set(build):
    sampler = build(0)
    first, second, third = (epoch(sampler) for _ in range(3))
    assert first != second != third
    sampler.set_epoch(1)
    assert [epoch(sampler), epoch(sampler)] == [second, third]


def test_the_next_seed_is_not_the_next_epoch(build):
    sampler = build(0)
    sampler.set_epoch(1)
    assert epoch(sampler) != epoch(build(1))


def test_assigning_rng_reseeds_the_next_pass(build):
    sampler = build(5)
    epoch(sampler)
    sampler.rng = 0
    assert epoch(sampler) == epoch(build(0))


def test_open_passes_do_not_disturb_each_other(build):
    sampler, twin = build(0), build(0)
    first, second = zip(*zip(sampler.sample(N_OBS), sampler.sample(N_OBS), strict=True), strict=True)
    assert [rows_of(first), rows_of(second)] == [epoch(twin), epoch(twin)]


def test_the_mask_cannot_move_during_a_pass(build):
    sampler = build(0)
    requests = sampler.sample(N_OBS)
    first = next(requests)
    with pytest.raises(ValueError, match="while a pass is open"):
        sampler.mask = slice(20, 30)
    sampler.mask = slice(0, N_OBS)
    assert rows_of([first, *requests]) == epoch(build(0))


@pytest.mark.parametrize("end", ["finished", "closed", "dropped"])
def test_the_mask_moves_once_the_pass_is_over(build, end):
    sampler = build(0)
    requests = sampler.sample(N_OBS)
    next(requests)
    if end == "finished":
        list(requests)
    elif end == "closed":
        requests.close()
    else:
        del requests
    sampler.mask = slice(20, 30)
    assert set() < set(epoch(sampler)) <= set(range(20, 30))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_alike_and_has_no_open_pass(build, clone):
    sampler = build(0)
    requests = sampler.sample(N_OBS)
    next(requests)
    twin = clone(sampler)
    assert epoch(twin) == epoch(sampler)
    twin.mask = slice(20, 30)
    assert sampler.mask == slice(0, None)
