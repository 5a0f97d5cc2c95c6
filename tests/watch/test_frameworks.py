"""Lightning, accelerate, the transformers Trainer and torchdata, for real, on two ranks with gloo."""

import pytest

from samplercheck.invariants.trace.reading import read

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("framework", ["lightning", "accelerate", "transformers"])
def test_the_defaults_pass_and_train_to_the_same_weights(watch, framework):
    on, off = (watch(f"frameworks:with_{framework}", 2, is_on=each) for each in (True, False))
    assert on.results == off.results
    assert len(on.results[0]) == 64
    assert on.summary == "t:pppps e:ppp"
    assert all(each.name.startswith("frameworks.py:") for each in on.subjects)
    assert on.subjects[0].figures["epochs"] == 3


SOUND = [
    (
        "lightning",
        {"limit_train_batches": 5, "accumulate_grad_batches": 2, "val_check_interval": 2},
        "t:ppsps e:ppp",
    ),
    ("lightning", {"reload_dataloaders_every_n_epochs": 1, "workers": 1}, "t:pppps e:ppp"),
    ("fabric", {}, "t:pppps e:ppp"),
    ("accelerate", {"dispatch_batches": True, "accumulates": 2}, "t:ppspp e:psp"),
    ("accelerate", {"split_batches": True}, "t:ppppp e:ppp"),
    ("accelerate", {"is_stream": True}, "t:Spspp e:ppS"),
    ("accelerate", {"is_stream": True, "dispatch_batches": False}, "t:pppSs e:ppp"),
    (
        "transformers",
        {"gradient_accumulation_steps": 3, "max_steps": 9, "dataloader_num_workers": 1},
        "t:pppps e:ppp",
    ),
    ("transformers", {"is_stream": True, "max_steps": 40}, "t:Spspp e:ppS"),
]


@pytest.mark.parametrize(("framework", "options", "statuses"), SOUND, ids=str)
def test_a_sound_variant_raises_no_alarm(watch, framework, options, statuses):
    run = watch(f"frameworks:with_{framework}", 2, **options)
    assert run.summary == statuses


@pytest.mark.parametrize("cut", ["", "made up", "made up and mapped"])
def test_ranks_with_whole_arrow_tables_raise_no_alarm(watch, cut):
    run = watch("frameworks:with_arrow", 2, cut=cut)
    assert (run.findings, run.status("coverage")) == ({}, "skipped" if cut else "passed")


FAULTS = [
    ("lightning", {"fault": "same ranks"}, "coverage", "use_distributed_sampler=False"),
    ("lightning", {"fault": "sharded twice"}, "coverage", "Lightning adds a DistributedSampler"),
    ("lightning", {"fault": "cloned", "workers": 1}, "independent-draws", "transform.rng"),
    ("lightning", {"fault": "tail"}, "evaluation", "drops its tail"),
    ("accelerate", {"fault": "one order"}, "epochs", "set_epoch()"),
    ("accelerate", {"fault": "same ranks"}, "coverage", "accelerator.prepare()"),
    ("accelerate", {"fault": "sharded twice"}, "coverage", "prepare() shards the loader"),
    ("accelerate", {"fault": "sharded twice", "is_stream": True}, "coverage", "prepare() shards the loader"),
    ("accelerate", {"fault": "shuffled apart"}, "coverage", "seed of its own"),
    ("arrow", {"cut": "slice"}, "coverage", "sharded twice"),
    ("arrow", {"cut": "mapped slice"}, "coverage", "sharded twice"),
    ("arrow", {"cut": "stride"}, "coverage", "sharded twice"),
    ("arrow", {"cut": "shuffle"}, "coverage", "share rows"),
    ("transformers", {"fault": "leak"}, "disjoint-splits", "seed of its own"),
    ("transformers", {"fault": "tail"}, "evaluation", "drops its tail"),
    (
        "transformers",
        {"fault": "same workers", "is_stream": True, "max_steps": 20, "dataloader_num_workers": 2},
        "coverage",
        "get_worker_info()",
    ),
]


@pytest.mark.parametrize(("framework", "options", "invariant", "words"), FAULTS, ids=str)
def test_a_fault_is_found_and_nothing_else(watch, framework, options, invariant, words):
    findings = watch(f"frameworks:with_{framework}", 2, **options).findings
    assert list(findings) == [invariant]
    assert words in findings[invariant]


CHECKPOINT = {"resumes_from": "out/checkpoint-8", "gradient_accumulation_steps": 3}
RESUMES = [
    ("lightning", {"stop_at": 21}, [({"resumes_from": "last.ckpt"}, "starts that epoch again")]),
    (
        "lightning",
        {"stop_at": 21, "is_stateful": True},
        [({"resumes_from": "last.ckpt", "is_stateful": True}, "")],
    ),
    ("accelerate", {"stop_at": 21}, [({"done": 21}, ""), ({"done": 21, "fault": "early"}, "after step 4")]),
    (
        "transformers",
        {"stop_at": 8, "gradient_accumulation_steps": 3},
        [(CHECKPOINT, ""), (CHECKPOINT | {"ignore_data_skip": True}, "starts that epoch again")],
    ),
    (
        "transformers",
        {"stop_at": 5, "is_stream": True, "max_steps": 20},
        [({"resumes_from": "out/checkpoint-5", "is_stream": True, "max_steps": 20}, "")],
    ),
    ("torchdata", {"stop_at": 21, "workers": 2}, [({"workers": 2}, "")]),
    ("torchdata", {"stop_at": 21, "is_stream": True}, [({"is_stream": True}, "")]),
    ("torchdata", {"stop_at": 32}, [({}, ""), ({"fault": "next epoch"}, "the next epoch has 0 rows")]),
]


@pytest.mark.parametrize(("framework", "stopping", "resumes"), RESUMES, ids=lambda each: str(each)[:50])
def test_resumes(watch, framework, stopping, resumes):
    first = watch(f"frameworks:with_{framework}", 2, **stopping)
    assert first.findings == {}
    for options, words in resumes:
        run = watch(f"frameworks:with_{framework}", 2, resumes=first, **options)
        assert list(run.findings) == (["resume"] if words else []), run.findings
        assert words in run.findings.get("resume", "")
        assert (run.status("resume"), run.questions) == ("failed" if words else "passed", {})


@pytest.mark.parametrize("framework", ["lightning", "transformers"])
def test_a_dry_run_of_two_epochs_covers_training_and_evaluation(watch, framework):
    run = watch(f"frameworks:with_{framework}", 2, limits=(3, 2), fault="tail")
    assert list(run.findings) == ["evaluation"]
    assert (run.subjects[0].figures["epochs"], run.status("epochs")) == (2, "passed")


def test_a_limit_on_epochs_ends_the_ranks_that_have_no_loader(watch):
    run = watch("frameworks:with_accelerate", 2, limits=(0, 1), is_stream=True)
    assert (run.statuses, run.subjects[0].figures["epochs"]) == ([0, 0], 1)
    assert [process.had_enough for process in read(run.trace).recordings] == [True, True]
