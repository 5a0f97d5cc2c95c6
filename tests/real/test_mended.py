"""A finding's script passes once the fault is mended, also by other means than those that it names."""

import pytest

pytestmark = pytest.mark.slow
FAULTY = """
import numpy as np
import torch
from torch.utils.data import DataLoader


class Order:
    def __init__(self, n, seed):
        self.n, self.seed, self.epoch = n, seed, 0

    def __iter__(self):
        return iter(np.random.default_rng([self.seed, self.epoch]).permutation(self.n).tolist())

    def tell(self, epoch):
        self.epoch = epoch


class Noisy:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __len__(self):
        return 96

    def __getitem__(self, at):
        return self.rng.random(4), f"row {at}"


def real(num_workers, seed):
    return DataLoader(Noisy(), 8, sampler=Order(96, seed), num_workers=num_workers)


def made_up(n, seed):
    return DataLoader(range(n), 4, sampler=Order(n, seed))
"""
ADDS_SET_EPOCH = {"def tell": "def set_epoch"}
DRAWS_FROM_TORCH = {"self.rng.random(4)": "torch.rand(4)"}


@pytest.mark.parametrize(
    ("target", "invariant", "mend"),
    [
        ("Order", "epochs", ADDS_SET_EPOCH),
        ("made_up", "epochs", ADDS_SET_EPOCH),
        ("real", "epochs", ADDS_SET_EPOCH),
        ("real", "independent-draws", DRAWS_FROM_TORCH),
        ("real", "independent-draws", DRAWS_FROM_TORCH | {"self.rng = np.random.default_rng(0)": "pass"}),
    ],
)
def test_the_script_fails_on_the_fault_and_passes_on_its_mend(command, project, target, invariant, mend):
    project.write("mine.py", source := FAULTY)
    assert command("check", f"mine:{target}", f"--only={invariant}")[0] == 1
    project.imported, script = ("torch",), f".samplercheck/{target}-{invariant}.py"
    assert "AssertionError" in project.python(script).stderr
    for old, new in mend.items():
        project.write("mine.py", source := source.replace(old, new))
    done = project.python(script)
    assert (done.returncode, "refused" in done.stdout) == (0, False), done.stderr
