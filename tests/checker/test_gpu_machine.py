"""A check on a machine whose GPU was asked for at import. A stand-in refuses after a fork, as CUDA does."""

import pytest
import torch

HAS_GPU = torch.cuda.device_count() > 0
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
    assert (done.stdout + done.stderr).count("it uses the GPU") == 2


ON_CUDA = """
import torch
from torch.utils.data import DataLoader

DEVICE = {device}


def drawn(n, seed):
    return torch.randperm(n, generator=torch.Generator(DEVICE).manual_seed(seed), device=DEVICE).tolist()


def switched(n, is_moved=False):
    return (torch.arange(n).cuda() if is_moved else torch.arange(n)).tolist()


def collated():
    rows = list(torch.arange(128.0).view(16, 8))
    return DataLoader(rows, 8, collate_fn=lambda rows: torch.stack(rows).to(DEVICE))
"""


def test_code_that_names_a_gpu_is_not_accused_where_it_cannot_start_one(project):
    project.write("gpu.py", ON_CUDA.format(device='torch.cuda.init() or "cuda"' if HAS_GPU else '"cuda"'))
    project.imported = ("torch",)
    done = project.samplercheck("check", "gpu:drawn", "gpu:collated")
    assert (done.returncode, "FAILED" in done.stdout) == (2, False)
    assert (done.stdout + done.stderr).count("it uses the GPU") == 2


def test_a_switch_that_asks_for_a_gpu_leaves_the_other_cases_to_be_judged(project):
    project.write("gpu.py", ON_CUDA.format(device='"cpu"'))
    project.imported = ("torch",)
    done = project.samplercheck("check", "gpu:switched", "--only=completes,coverage")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize(
    "device", ['"cuda" if torch.cuda.is_available() else "cpu"', '"cpu"; assert torch.cuda.is_available()']
)
def test_a_module_chooses_the_cpu_unless_its_import_needs_the_gpu(project, device):
    project.write("gpu.py", ON_CUDA.format(device=device))
    project.write(
        "machine.py",
        """
        import torch
        from samplercheck.invariants.cli import main

        torch.cuda.is_available = lambda: True
        main()
        """,
    )
    project.imported = ("torch",)
    done = project.python("machine.py", "check", "gpu:drawn", "gpu:collated", "--only=coverage")
    assert done.returncode == 0, done.stdout + done.stderr
