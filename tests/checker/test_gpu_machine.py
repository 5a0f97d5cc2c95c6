"""A check on a machine whose GPU was asked for at import. A stand-in refuses after a fork, as CUDA does."""

import pytest

MODULE = """
import os
import torch
from torch.utils.data import DataLoader, TensorDataset

IMPORTER = os.getpid()
REFUSAL = "raise RuntimeError('Cannot re-initialize CUDA in forked subprocess')"


def start_cuda(*_):
    if os.getpid() != IMPORTER:
        exec(REFUSAL, vars(torch.cuda))
    return 0


torch.cuda.is_available = torch.accelerator.is_available = lambda: True
torch.accelerator.current_accelerator = lambda **_: torch.device("cuda")
torch.accelerator.current_device_index = torch.Tensor.pin_memory = start_cuda
ROWS = TensorDataset(torch.arange(128.0).view(16, 8))


def pinned():
    return DataLoader(ROWS, 8, num_workers=1, pin_memory=True)


def pinned_by_hand():
    return DataLoader(ROWS, 8, collate_fn=lambda rows: torch.stack([row for (row,) in rows]).pin_memory())


def moved():
    return DataLoader(ROWS, 8, collate_fn=start_cuda)


def drawn_there(n):
    start_cuda()
    return range(n)
"""


@pytest.fixture
def checked(project):
    project.write("gpu.py", MODULE)
    project.imported = ("torch",)
    return lambda *names: project.samplercheck("check", *(f"gpu:{name}" for name in names), "--only=coverage")


def test_a_loader_that_pins_memory_is_checked(checked):
    done = checked("pinned", "pinned_by_hand")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed on 2 subjects" in done.stdout


def test_code_that_needs_the_gpu_is_not_blamed_for_the_fork(checked):
    done = checked("moved", "drawn_there")
    assert done.returncode == 2
    assert "FAILED" not in done.stdout
    assert (done.stdout + done.stderr).count("CUDA_VISIBLE_DEVICES=") == 2
