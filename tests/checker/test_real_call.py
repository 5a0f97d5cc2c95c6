"""`subject(..., example=...)`: every case is built from the arguments of one real call."""

import random
from types import SimpleNamespace

import libraries
import numpy as np
import pytest
import torch
from libraries import SECRET, Manifest, Options, Recordings
from outcomes import failed, results

from samplercheck.invariants import CannotCheck, run
from samplercheck.reference import ClassSampler

pytestmark = pytest.mark.usefixtures("project")
OF_ROWS = "completes,well-formed,coverage,equal-steps,epochs"


def checked(sampler, only=OF_ROWS, **promises):
    return run(sampler, example=lambda: sampler(Manifest(), 4), only=only, **promises)


def test_a_sound_sampler_passes_and_the_report_says_what_was_taken_and_varied():
    report = checked(Recordings, only=None)
    assert report.exit_status == 0, report
    assert {results(report)[name].status for name in OF_ROWS.split(",")} == {"passed"}
    taken, varied, size, shared = report.subjects[0].inferred
    assert taken.startswith("taken from the call at test_real_call.py:") and taken.endswith(": manifest")
    assert varied.startswith("varied: batch_size, rank, world_size, seed")
    assert "60 rows" in size and shared.startswith("manifest cannot be copied")


@pytest.mark.parametrize(
    ("name", "invariant"),
    [
        ("UnevenRanks", "equal-steps"),
        ("HandsOn", "equal-steps"),
        ("RanksShuffleApart", "coverage"),
        ("LosesEveryTenth", "coverage"),
        ("OneOrder", "epochs"),
        ("NamesOnEveryRank", "coverage"),
        ("CrashNamesARow", "completes"),
    ],
)
def test_a_fault_outside_the_call_is_found_and_no_content_is_shown(name, invariant):
    report = checked(getattr(libraries, name))
    assert list(failed(report)) == [invariant]
    assert "zq81" not in report.to_json() + str(report)
    assert "fill_in('the manifest of a real call')" in results(report)[invariant].reproducer


def test_a_refusal_quotes_no_content():
    assert list(checked(libraries.RefusalNamesARow, "completes").subjects[0].refusals) == [
        "ValueError: cannot place ***-***-N"
    ]


def test_rows_that_are_no_numbers_are_judged():
    assert checked(libraries.ByName).counts == {"passed": 5}


def test_a_call_that_draws_its_rows_is_held_to_coverage_only_where_that_is_declared():
    report = checked(libraries.DrawsByDuration)
    assert report.exit_status == 0
    assert any('coverage is taken as "any"' in note for note in report.subjects[0].inferred)
    assert list(failed(checked(libraries.DrawsByDuration, "coverage", coverage="padded"))) == ["coverage"]


def test_ranks_inside_a_config_are_varied():
    report = run(
        libraries.Configured, example=lambda: libraries.Configured(Manifest(), Options(4)), only=OF_ROWS
    )
    assert results(report)["coverage"].case["world_size"] == 2
    assert SECRET not in report.to_json()


def test_data_and_its_lengths_stay_together_and_as_they_were_given():
    def of(sampler):
        lengths = [987_650 + row * 7 % 11 for row in range(40)]
        only = "completes,coverage,inputs-unmodified"
        return run(sampler, example=lambda: sampler(["text"] * 40, lengths, 8), only=only)

    sound, faulty = of(libraries.Sorted), of(libraries.SortsTheCallersList)
    assert (sound.counts, sound.subjects[0].refusals) == ({"passed": 3}, {})
    assert failed(faulty) == {"inputs-unmodified": "the sampler changes the caller's lengths"}
    assert "9876" not in faulty.to_json()


def test_the_size_varies_where_the_data_is_only_measured():
    dataset = torch.utils.data.TensorDataset(torch.zeros(10))
    report = run(libraries.LosesRow500, example=lambda: libraries.LosesRow500(dataset), only="coverage")
    assert results(report)["coverage"].case == {"n": 501}


def wrapping(sampler, dataset):
    assert sampler.data_source is dataset
    return list(sampler)


def test_arguments_that_hold_each_other_are_copied_together():
    def example():
        dataset = [{"text": SECRET}] * 9
        return wrapping(torch.utils.data.SequentialSampler(dataset), dataset)

    assert run(wrapping, example=example, only="coverage").counts == {"passed": 1}


class Rows(torch.utils.data.IterableDataset):
    def __init__(self, manifest):
        self.manifest = manifest

    def __iter__(self):
        return ({"name": name, "id": 987_650 + row} for row, name in enumerate(self.manifest.names))


def test_a_stream_runs_in_workers_and_its_rows_are_not_quoted():
    report = run(Rows, example=lambda: Rows(Manifest()), only="coverage")
    assert list(failed(report)) == ["coverage"]
    assert "zq81" not in report.to_json() and "9876" not in report.to_json()


def from_rows(rows):
    return list(rows)


@pytest.mark.parametrize(
    ("sampler", "example", "cause"),
    [
        (Recordings, lambda: None, "never calls Recordings"),
        (Recordings, lambda: 1 / 0, "example= raised ZeroDivisionError"),
        (Recordings, lambda: Recordings(Manifest(0), 4), "yields nothing"),
        (Recordings, Manifest(), "example must be a function that makes the call"),
        (from_rows, lambda: from_rows(row for row in range(9)), "rows cannot be copied, and may be used up"),
        (Recordings, None, r"no role fills manifest\. .*\n  samplercheck check libraries:Recordings -- "),
    ],
)
def test_an_example_that_is_no_use_is_an_error_with_its_cause(sampler, example, cause):
    with pytest.raises(CannotCheck, match=cause):
        run(sampler, example=example, only="coverage")


class ByTokens:
    """Its batch_size counts tokens, and it draws its order once. A switch adds each row's place."""

    def __init__(self, manifest, batch_size, shuffle=False, drop_last=False, with_places=False):
        self.batches, self.shuffle, total = [[]], shuffle, 0
        for place, row in enumerate(random.sample(range(len(manifest.seconds)), len(manifest.seconds))):
            if (total := total + manifest.seconds[row]) > batch_size:
                self.batches, total = [*self.batches, []], manifest.seconds[row]
            self.batches[-1].append((row, place) if with_places else row)
        self.batches = self.batches[: -1 if drop_last else None]

    def __iter__(self):
        return iter(random.sample(self.batches, len(self.batches)) if self.shuffle else self.batches)


def test_what_a_name_suggests_gives_way_to_what_the_call_shows():
    report = run(ByTokens, example=lambda: ByTokens(Manifest(), 40), only="well-formed,coverage,epochs")
    assert report.counts == {"passed": 3}, report


class OnRanksIfAsked(libraries.UnevenRanks):
    def __init__(self, manifest, batch_size, distributed=False):
        place = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if distributed else (0, 1)
        super().__init__(manifest, batch_size, *place)


def test_a_switch_that_puts_it_on_ranks_is_turned():
    assert list(failed(checked(OnRanksIfAsked))) == ["equal-steps"]


def by_weight(weights, num_samples, manifest, seed=0, power=1):
    return random.Random(seed).choices(
        range(len(weights)), [weight**power for weight in weights], k=num_samples
    )


def by_squared_weight(weights, num_samples, manifest, seed=0):
    return by_weight(weights, num_samples, manifest, seed, power=2)


@pytest.mark.parametrize(("sampler", "status"), [(by_weight, "passed"), (by_squared_weight, "failed")])
def test_the_calls_own_weights_are_judged(sampler, status):
    report = run(sampler, example=lambda: sampler([1.0, 2.0, 3.0, 4.0], 8, Manifest()), only="distribution")
    assert report.counts == {status: 1}


def test_a_sampler_that_is_told_the_size_gets_that_of_the_calls_labels():
    def example():
        return ClassSampler(1, 4, 4, classes=[row % 3 for row in range(57)], num_samples=24, rng=0)

    report = run(ClassSampler, example=example, only="completes,well-formed,length,coverage")
    assert report.counts == {"passed": 3, "skipped": 1}, report


def by_source(datasets, rank=0, world_size=1):
    return [(name, row) for name, rows in datasets.items() for row in range(len(rows))][rank::world_size]


def by_source_on_every_rank(datasets, rank=0, world_size=1):
    return by_source(datasets)


@pytest.mark.parametrize(("sampler", "status"), [(by_source, "passed"), (by_source_on_every_rank, "failed")])
def test_an_index_that_repeats_under_another_source_is_another_row(sampler, status):
    report = run(sampler, example=lambda: sampler({"a": "x" * 30, "b": "y" * 18}), only="coverage")
    assert report.counts == {status: 1}


def slices(dataset, width):
    return [slice(start, start + width) for start in range(0, len(dataset), width)]


def points(region, count, seed=0):
    rng = random.Random(seed)
    return [(rng.uniform(*region), rng.uniform(*region)) for _ in range(count)]


def from_two_lists(labelled, others, seed=0):
    return labelled + random.Random(seed).sample(others, 25)


@pytest.mark.parametrize(
    ("sampler", "arguments"),
    [
        (slices, ([0] * 60, 6)),
        (points, ((0.0, 1.0), 12)),
        (from_two_lists, (list(range(20)), list(range(20, 80)))),
    ],
)
def test_rows_that_no_size_bounds_are_known_by_their_content(sampler, arguments):
    report = run(sampler, example=lambda: sampler(*arguments), only="completes,well-formed")
    assert report.counts == {"passed": 2}, report
    assert any("digest" in note for note in report.subjects[0].inferred)


class Cycles:
    """It never ends, though it has a length. Its `rng` is torch's."""

    def __init__(self, n, shuffle=True, rng=None):
        self.n, self.shuffle, self.rng = n, shuffle, rng

    def __len__(self):
        return self.n

    def __iter__(self):
        while True:
            yield from torch.randperm(self.n, generator=self.rng).tolist() if self.shuffle else range(self.n)


def test_a_call_vouches_for_a_pass_with_no_end_and_a_name_does_not_decide_the_kind_of_generator():
    report = run(Cycles, example=lambda: Cycles(60), only="completes,reproducible")
    assert report.counts == {"passed": 2}, report
    assert "its seed is given as a torch Generator" in report.subjects[0].inferred


def decays(manifest, is_dynamic=False):
    return [row for row in range(60) if not is_dynamic or max(np.array(manifest.seconds), 1)]


def reads_a_column(manifest, is_dynamic=False):
    return [row for row in range(60) if not is_dynamic or manifest.speakers]


@pytest.mark.parametrize(("sampler", "status"), [(decays, "failed"), (reads_a_column, "passed")])
def test_a_switch_that_crashes_is_a_finding_unless_it_lacks_an_input(sampler, status):
    assert run(sampler, example=lambda: sampler(Manifest()), only="completes").counts == {status: 1}


def agrees_on_a_gpu(manifest, rank=0, world_size=1):
    if torch.distributed.is_initialized() and torch.distributed.get_world_size() > 1:
        torch.zeros(1, device="cuda")
    return range(len(manifest.seconds))[rank::world_size]


def asks_only_the_group(manifest):
    return agrees_on_a_gpu(manifest)


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="it needs a torch with no CUDA")
def test_ranks_that_need_a_gpu_are_not_accused():
    report = run(agrees_on_a_gpu, example=lambda: agrees_on_a_gpu(Manifest()), only="completes,equal-steps")
    assert report.counts == {"passed": 2}, report
    with pytest.raises(CannotCheck, match="needs a GPU"):
        run(asks_only_the_group, example=lambda: asks_only_the_group(Manifest()), only="completes")


class PaddedBuckets:
    """Each of three buckets fills its last step with its own rows."""

    def __init__(self, photos, per_card, rank=0, world_size=1, seed=0):
        self.buckets = [[at for at, shape in enumerate(photos.shapes) if shape == own] for own in range(3)]
        self.size, self.rank, self.step, self.seed = per_card, rank, per_card * world_size, seed

    def __len__(self):
        return sum(-(-len(rows) // self.step) for rows in self.buckets)

    def start(self):
        return self.rank * self.size

    def __iter__(self):
        rng = np.random.default_rng(self.seed)
        for rows in self.buckets:
            for step in np.resize(rng.permutation(rows), (-(-len(rows) // self.step), self.step)).tolist():
                yield step[self.start() :][: self.size]


class PaddedBucketsOverlap(PaddedBuckets):
    def start(self):
        return self.rank


@pytest.mark.parametrize(("sampler", "status"), [(PaddedBuckets, "passed"), (PaddedBucketsOverlap, "failed")])
def test_buckets_that_each_pad_their_tail_still_owe_every_row(sampler, status):
    photos = SimpleNamespace(shapes=[at % 3 for at in range(195)])
    report = run(sampler, example=lambda: sampler(photos, 4), only="coverage")
    assert results(report)["coverage"].status == status


class RepacksInOneEpoch:
    """Its length is exact, and differs under one seed in one epoch, as a packer's may by chance."""

    def __init__(self, n, seed):
        self.n, self.seed, self.epoch = n, seed, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        order = random.Random(f"{self.seed} {self.epoch}").sample(range(self.n), self.n)
        size = 2 if (self.seed, self.epoch) == (0, 1) else 3
        return (order[at : at + size] for at in range(0, self.n, size))

    def __len__(self):
        return sum(1 for _ in self)


def test_a_length_that_changes_in_a_rare_epoch_is_no_fault_of_the_lifecycle():
    assert run(RepacksInOneEpoch, only="lifecycle", params={"n": [12, 40]}).counts == {"passed": 1}


class StartsLate:
    def __init__(self, table, start):
        self.n, self.start = len(table["text"]), start

    def __iter__(self):
        return iter(random.Random(0).sample(range(self.n), self.n)[self.start :])


class StartsLateAndEndsEarly(StartsLate):
    def __iter__(self):
        return iter(list(super().__iter__())[:-1])


@pytest.mark.parametrize(("kind", "status"), [(StartsLate, "passed"), (StartsLateAndEndsEarly, "failed")])
def test_a_call_that_starts_in_the_middle_is_held_to_a_whole_epoch_from_its_start(kind, status):
    report = run(kind, example=lambda: kind({"text": [""] * 80}, 16), only="coverage")
    assert results(report)["coverage"].status == status
    assert "start=16" in str(report) and "draws its rows" not in str(report)
