"""Runs on a real GPU, with NCCL, pinned memory and the compiler. Without one, they are skipped."""

import pytest
import torch

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.device_count(), reason="it needs a GPU")]


@pytest.mark.parametrize("how", ["eager", "compiled", "graphed", "prefetched", "checkpointed"])
def test_a_step_never_waits_for_the_device_and_trains_the_same(watch, how):
    on, off = (watch("plain_gpu:on_a_loader", is_on=each, how=how) for each in (True, False))
    assert on.results == off.results
    assert on.summary == "t:ppssp e:psp"
    assert list(watch("plain_gpu:on_a_loader", how=how, is_stuck=True).findings) == ["epochs"]


def test_tokens_on_the_device_are_rows_and_n_grams(watch):
    assert watch("plain_gpu:on_tokens", first_scored=900).summary == "t:ppsss e:ssp"
    assert "n-grams" in watch("plain_gpu:on_tokens", first_scored=840).findings["disjoint-splits"]


@pytest.mark.parametrize(("is_sharded", "findings"), [(True, []), (False, ["coverage"])])
def test_replicas_are_known_by_weights_on_the_device(watch, is_sharded, findings):
    run = watch("plain_gpu:averaged_by_hand", 2, is_sharded=is_sharded)
    assert (list(run.findings), run.questions) == (findings, {})


@pytest.mark.parametrize("wrapper", ["ddp", "fsdp", "fsdp2"])
@pytest.mark.parametrize(("is_sharded", "findings"), [(True, []), (False, ["coverage"])])
def test_replicas_are_known_over_nccl(watch, wrapper, is_sharded, findings):
    run = watch("plain_gpu:over_nccl", 2, wrapper=wrapper, is_sharded=is_sharded)
    assert (list(run.findings), run.questions, run.status("epochs")) == (findings, {}, "passed")


@pytest.mark.parametrize(("is_sharded", "findings"), [(False, []), (True, ["coverage"])])
def test_the_stages_of_a_pipeline_over_nccl_must_read_the_same_rows(watch, is_sharded, findings):
    run = watch("plain_gpu:in_stages", 2, is_sharded=is_sharded)
    assert (list(run.findings), run.questions) == (findings, {})


def test_a_checkpoint_is_placed_by_weights_and_batches_on_the_device(watch):
    first = watch("plain_gpu:resumed")
    assert [watch("plain_gpu:resumed", resumes=first, done=n).status("resume") for n in (10, 9)] == [
        "passed",
        "failed",
    ]


def test_check_takes_a_loader_that_pins_its_batches(project):
    project.write(
        "pinned.py",
        """
        import torch
        from torch.utils.data import DataLoader, TensorDataset

        DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

        def make():
            data = TensorDataset(torch.arange(512.0).view(64, 8))
            return DataLoader(data, 8, num_workers=1, pin_memory=True)
        """,
    )
    done = project.samplercheck("check", "pinned:make")
    assert done.returncode == 0, done.stdout
