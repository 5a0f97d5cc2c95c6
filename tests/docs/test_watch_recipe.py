"""The recipe for `watch` in docs/ci.md passes a sound run, and never one that leaks into evaluation."""

import re
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SECTION = (
    (Path(__file__).parents[2] / "docs/ci.md").read_text("utf-8").partition("## Watch a training run")[2]
)
OPTIONS = re.search(r"samplercheck watch (.*) -- ", SECTION)[1].split()
SETTINGS = re.search(r"```toml\n(.*?)```", SECTION, re.DOTALL)[1]
TRAIN = """
import sys
import torch
from torch.utils.data import DataLoader, Dataset

DATA = torch.randn(1200, 8, generator=torch.Generator().manual_seed(0))


class Split(Dataset):
    def __init__(self, start, stop, is_augmented=False):
        self.start, self.stop, self.is_augmented = start, stop, is_augmented

    def __len__(self):
        return self.stop - self.start

    def __getitem__(self, index):
        row = DATA[self.start + index]
        return row + torch.randn(8) / 100 if self.is_augmented else row


first = 900 if "leaks" in sys.argv else 1000
training = DataLoader(Split(0, 1000, "augments" in sys.argv), 20, shuffle=True)
evaluation = DataLoader(Split(first, first + 200), 20)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for epoch in range(4):
    for batch in training:
        model(batch).mean().backward()
        optimizer.step()
    if epoch == 3 or "scores-last" not in sys.argv:
        with torch.no_grad():
            for batch in evaluation:
                model(batch)
"""


@pytest.mark.parametrize(
    ("flags", "status", "shown"),
    [
        ("", 0, "passed"),
        ("leaks", 1, "100 of 200 evaluation rows were trained on"),
        ("leaks augments", 2, "UNDECIDED disjoint-splits"),
        ("leaks scores-last", 2, "UNDECIDED disjoint-splits"),
    ],
)
def test_half_of_the_evaluation_rows_cannot_leak_unseen(project, flags, status, shown):
    project.write("pyproject.toml", SETTINGS)
    project.write("train.py", TRAIN)
    done = project.samplercheck("watch", *OPTIONS, "--", sys.executable, "train.py", *flags.split())
    assert (done.returncode, shown in done.stdout) == (status, True), done.stdout + done.stderr
