"""Parameters and items as people write them: what is bound, what is inferred, and what the report says."""

import enum
import os
import random
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pytest
from outcomes import failed, results
from planted.sound_index import Shuffled, cut
from planted.sound_wild import Configured

from samplercheck.invariants import CannotCheck, run, subject
from samplercheck.invariants.roles import ROLES
from samplercheck.invariants.subjects.binding import bind

pytestmark = pytest.mark.usefixtures("project")


def roles(signature, **promises):
    parameters = bind(subject(eval(f"lambda {signature}: None"), **promises)).parameters
    return " ".join(each.role.key if each.role else each.source or "-" for each in parameters)


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        ("data_len, Y, random_seed", "n labels seed"),
        ("N, shard_id, num_shards", "n world_size world_size"),
        ("iterable, my_rank=0, world_size=1", "n world_size world_size"),
        ("dataset, rank=0, size=1", "n world_size world_size"),
        ("dataset, world_size=1", "n -"),
        ("dataset_sizes, weights", "sizes shares"),
        ("n, probabilities", "n weights"),
        ("n, sample_probs", "n weights"),
        ("dataset_sizes, sample_probs", "sizes shares"),
        ("n, n_procs, proc_id", "n world_size world_size"),
        ("durations, max_tokens, num_buckets, consumed_samples", "lengths budget guessed guessed"),
        ("src_lengths, tgt_lengths, max_batch_frames, loader_seed", "lengths lengths budget seed"),
        ("corpus_sizes, domain_weights", "sizes shares"),
        ("person_ids, difficulty, quality_weights", "labels row_values weights"),
        ("train_set, item_sampler", "n inner"),
        ("label, seed", "labels seed"),
        ("n, bucket_lengths=(8, 16), task_sizes=None, samples_per_rank=3", "n - - -"),
        # Of two names for one thing the first is filled, and the other stays at its default.
        ("n, seed, N=3, random_state=0, data=None, sizes=(1, 2)", "n seed - - - -"),
        ("dataset, size=224, length=3", "n - -"),
    ],
)
def test_names(signature, expected):
    assert roles(signature) == expected


@pytest.mark.parametrize(
    "names",
    ["labelled_dataset, unlabelled_dataset", "dataset, val_data", "n, bucket_lens", "n, dropout_probs"],
)
def test_a_name_that_could_mean_something_else_is_not_taken(names):
    with pytest.raises(CannotCheck, match="no role fills"):
        roles(names)


def test_values_under_params_are_of_a_role_only_where_they_could_be():
    params = {"targets": ["train"], "sizes": [(224, 256)], "bs": [2]}
    assert roles("n, targets, sizes, bs", params=params) == "n params params batch_size"


@pytest.mark.parametrize("role", ROLES.values(), ids=ROLES)
def test_every_name_of_a_role_binds_it(role):
    for name in role.names.keys() - {"generator", "classes"}:
        partners = {"world_size": {"rank", "world_size"}, "shares": {"sizes"}}.get(role.key, set())
        assert roles(", ".join([name, *partners - {name}])).split()[0] == role.key, name


class Mode(enum.Enum):
    FORWARD, BACKWARD = 1, -1


def moded(n, mode: Mode, how: Literal["all", "most"], n_spare):
    return range(n - (how == "most" and mode is Mode.BACKWARD))


@pytest.mark.slow
def test_guesses_are_tried_reported_and_scripted(project):
    report = run(moded, only="coverage")
    result = results(report)["coverage"]
    assert result.case["how"] == "most"
    assert report.subjects[0].bound["n_spare"] == "guessed"
    assert sum("guessed" in each for each in report.subjects[0].inferred) == 3
    assert "\nAssertionError" in project.python(project.write("s.py", result.reproducer)).stderr


@pytest.mark.slow
def test_what_cannot_be_bound_comes_with_a_subject_that_works(project, command):
    project.write("lib.py", "def rows(n, boundaries): return range(n + 0 * boundaries[0])")
    status, output = command("check", "lib:rows")
    assert status == 2
    pasted = output[output.index("from lib") : output.index("]})") + 3]
    project.write("pasted.py", "\n".join(map(str.strip, pasted.replace("...", "(1, 2)").splitlines())))
    assert command("check", "pasted.py", "--only=coverage")[0] == 0


class Place(NamedTuple):
    rank: int = 0
    world_size: int = 1


@dataclass
class Nested:
    n: int
    place: Place
    tags: list = field(default_factory=list)


def by_config(config: Nested):
    return range(config.place.rank, config.n - 1, config.place.world_size)


def by_namespace(args):
    return range(args.rank, args.n - 1, args.world_size)


@pytest.mark.slow
@pytest.mark.parametrize("factory", [by_config, by_namespace])
def test_a_config_object_is_built_from_its_fields(factory, project):
    result = results(run(factory, only="coverage"))["coverage"]
    assert result.case == {"n": 1, "world_size": 1}
    assert "\nAssertionError" in project.python(project.write("s.py", result.reproducer)).stderr


@pytest.mark.slow
def test_params_reach_into_a_config():
    report = run(Configured, only="length", params={"config.batch_size": [5], "name": ["a", "b"]})
    assert report.subjects[0].bound["config.batch_size"] == "params"
    assert not failed(report)


@pytest.mark.slow
def test_init_writes_a_subject_that_works_for_a_config(command):
    assert command("init", "planted.sound_wild:Configured")[0] == 0
    assert command("check", "test_configured_invariants.py", "--only=length")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read", "role"),
    [
        (lambda dataset: dataset.targets, "labels"),
        (lambda dataset: dataset.get_labels(), "labels"),
        (lambda dataset: [label for _, label in dataset], "labels"),
        (lambda dataset: [len(each["input_ids"]) for each in dataset], "lengths"),
        (lambda dataset: [dataset.num_tokens(row) for row in range(len(dataset))], "lengths"),
    ],
)
def test_what_is_read_from_the_dataset_becomes_a_role(read, role):
    def grouped(dataset):
        keys = read(dataset)
        return sorted(range(len(dataset)), key=keys.__getitem__)[: len(dataset) // 2 * 2]

    report = run(grouped, only="coverage")
    assert role in results(report)["coverage"].case
    assert "dataset" in report.subjects[0].inferred[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "item",
    [
        lambda rows: {"idx": np.array(rows), "x": 0.5},
        lambda rows: [{"index": row} for row in rows],
        lambda rows: [(row, 224) for row in rows],
        lambda rows: [(160, 160, row) for row in rows],
        lambda rows: (np.array(rows), "extra"),
        tuple,
    ],
)
def test_rows_are_read_from_items(item):
    def lossy(n, batch_size):
        return iter(map(item, cut(list(range(n - (n == 7))), batch_size)))

    report = run(lossy, only="well-formed,coverage")
    assert list(failed(report)) == ["coverage"]
    assert results(report)["coverage"].case["n"] == 7
    assert any("rows=" in each for each in report.subjects[0].inferred) == (item is not tuple)


@pytest.mark.slow
def test_lengths_that_are_sizes_of_sources():
    report = run(lambda lengths: range(sum(lengths)), only="well-formed,coverage")
    assert report.counts == {"passed": 2}
    assert "sizes of sources" in report.subjects[0].inferred[0]


@pytest.mark.slow
def test_lengths_reach_a_budget_under_params():
    def packs(lengths, max_tokens):
        return cut(list(range(len(lengths))), 3)

    assert failed(run(packs, only="batch-composition", params={"max_tokens": [16384]}))


@pytest.mark.slow
def test_a_crash_on_string_labels_alone_is_no_finding():
    report = run(lambda labels: np.argsort(np.array(labels) + 1).tolist(), only="completes")
    assert not failed(report)
    assert "it takes no labels as strings" in report.subjects[0].refusals


@pytest.mark.slow
def test_a_rank_from_the_environment():
    def shard(n):
        return range(int(os.environ.get("RANK", 0)), n, int(os.environ.get("WORLD_SIZE", 1)) + (n == 9))

    assert results(run(shard, only="coverage"))["coverage"].case == {"n": 9, "world_size": 1}
    assert "RANK" not in os.environ


@pytest.mark.slow
def test_a_world_size_with_no_rank_is_named():
    report = run(lambda n, world_size=1: range(n), only="coverage")
    assert "world_size stands without a rank" in report.subjects[0].inferred[0]


class Picky(Shuffled):
    def __init__(self, n, seed):
        if n % 2:
            raise RuntimeError(f"{n} rows do not make pairs")
        super().__init__(n, seed)


@pytest.mark.slow
def test_refusals_are_counted_by_reason():
    (report,) = run(Picky, only="coverage").subjects
    assert list(report.refusals) == ["RuntimeError: N rows do not make pairs"]


@pytest.mark.slow
def test_a_class_that_cannot_be_built_is_told_so():
    class Stale:
        def __init__(self, dataset, n_way):
            super().__init__(dataset)

    assert failed(run(Stale))["completes"].startswith("it cannot be built at all: TypeError")


@pytest.mark.slow
def test_guesses_that_never_work_are_not_the_samplers_fault():
    with pytest.raises(CannotCheck, match="no guess for n_spare works"):
        run(lambda n, n_spare: range(n // (n_spare > 100)))


@pytest.mark.slow
def test_a_seed_that_never_matters_and_ranks_with_no_seed_are_notes():
    (idle,) = run(lambda n, seed: range(n), only="seed-matters,length").subjects
    assert "it takes a seed, which never changes" in idle.notes[0]

    def unseeded(n, rank, world_size, seed=None):
        return random.Random(seed).sample(range(n), n)[rank::world_size]

    assert "ranks shuffle differently" in run(unseeded, only="coverage").subjects[0].notes[0]


@pytest.mark.slow
def test_what_is_not_judged_is_skipped_with_the_declaration_that_turns_it_on():
    def balanced(labels):
        return [labels.index(each) for each in sorted(set(labels))]

    result = results(run(balanced, only="coverage,length"))["coverage"]
    assert (result.status, "declare coverage=" in result.message) == ("skipped", True)


@pytest.mark.slow
def test_a_declaration_wins_over_an_inference():
    def tails_lost(labels):
        return range(len(labels) // 2 * 2)

    assert failed(run(tails_lost, only="coverage"))
    assert not failed(run(tails_lost, only="coverage", coverage="subset"))


def test_a_files_other_samplers_are_named(project):
    project.write(
        "lib.py",
        """
        from samplercheck.invariants import subject
        class ASampler:
            def __init__(self, n): self.n = n
            def __iter__(self): return iter(range(self.n))
        class BSampler(ASampler): pass
        a = subject(ASampler)
        """,
    )
    (note,) = run("lib.py", only="coverage").notes
    assert note.endswith(": lib.py:BSampler")


@pytest.mark.slow
def test_a_generator_function_is_called_anew_for_each_pass():
    def shuffled(n, seed):
        yield from random.Random(seed).sample(range(n), n)

    report = run(shuffled, only="coverage,epochs,abandoned-pass")
    assert (report.subjects[0].protocol, report.counts) == ("generator", {"passed": 2, "skipped": 1})


def clips(num_clips, clips_per_step):
    return cut(list(range(num_clips)), clips_per_step)


def drawn(weights, epoch_length, seed):
    return random.Random(seed).choices(range(len(weights)), weights, k=epoch_length)


def drawn_in_pairs(weights, epoch_length, seed):
    return drawn(weights, epoch_length // 2 * 2 or 2, seed)


def in_windows(n, window_size):
    if window_size < 10:
        raise ValueError("the window is too small")
    return [row for window in cut(list(range(n)), window_size) for row in window[::-1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factory", "bound"),
    [
        (clips, {"num_clips": "n", "clips_per_step": "batch_size"}),
        (drawn, {"epoch_length": "num_samples"}),
        (drawn_in_pairs, {"epoch_length": "guessed"}),
        (in_windows, {"window_size": "guessed"}),
    ],
)
def test_a_guessed_count_gets_the_role_that_it_acts_in(factory, bound):
    (report,) = run(factory, only="well-formed,num-samples").subjects
    assert bound.items() <= report.bound.items()
    assert all(any(name in each for each in report.inferred) for name in bound)
    assert "failed" not in {each.status for each in report.results}


@pytest.mark.slow
def test_a_role_by_resemblance_and_uneven_ranks_are_reported():
    def dealt(doc_lens, rank, world_size, seed):
        return random.Random(seed).sample(range(len(doc_lens)), len(doc_lens))[rank::world_size]

    (report,) = run(dealt, only="equal-steps").subjects
    assert "doc_lens is taken for lengths, by its name" in report.inferred
    assert report.results[0].faults[0].if_intended == "equal_steps=False"


class OverwritesItsGenerator:
    def __init__(self, n, rng, **options):
        self.n, self.data_seed = n, options.pop("data_seed", None)

    def __iter__(self):
        seed = random.random() if self.data_seed is None else self.data_seed
        return iter(random.Random(seed).sample(range(self.n), self.n))


def test_a_seed_in_kwargs_does_not_hide_that_the_one_in_the_signature_is_ignored():
    assert set(failed(run(OverwritesItsGenerator, only=["reproducible"]))) == {"reproducible"}
