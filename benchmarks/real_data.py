"""`samplercheck check` on a pipeline over real data, beside one plain pass."""

import sys
import tempfile
from pathlib import Path

from .audit import measured_run
from .running import CannotMeasure

FEW_ROWS = 200  # what a check takes at this size is the start of its processes
PIPELINE = """
import io
import numpy as np, torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, DistributedSampler

noise = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
Image.fromarray(noise).save(file := io.BytesIO(), "JPEG")

class Pictures(Dataset):
    def __len__(self):
        return int(open("rows").read())

    def __getitem__(self, row):
        picture = np.array(Image.open(io.BytesIO(file.getvalue())).resize((64, 64)))
        return torch.from_numpy(picture) + torch.rand(()), row % 10

def make_loader(rank, world_size, num_workers, seed):
    sampler = DistributedSampler(pictures := Pictures(), world_size, rank, seed=seed)
    return DataLoader(pictures, 32, sampler=sampler, num_workers=num_workers)
"""
LOOP = "from pictures import make_loader\nfor _ in make_loader(0, 1, 0, 1): pass\nprint(0)"
# The rows are counted in a worker, which tells its own peak.
CHECK = """
import resource
from samplercheck.invariants import check
from samplercheck.invariants.loops.examination import Examination

def measured(self, *arguments, usual=Examination.run):
    examined = usual(self, *arguments)
    open("peak", "w").write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    return examined

Examination.run = measured
check("pictures:make_loader")
print(open("peak").read())
"""


def measure(rows: int) -> int:
    if sys.platform != "linux":
        raise CannotMeasure("peak memory is read as Linux gives it")
    with tempfile.TemporaryDirectory() as name:
        folder, figures = Path(name), []
        (folder / "pictures.py").write_text(PIPELINE)
        for size in (FEW_ROWS, rows):
            (folder / "rows").write_text(str(size))
            figures.append((measured_run([LOOP], folder)[1], *measured_run([CHECK], folder)[1:]))
    loop, check, memory = (large - small for small, large in zip(*figures, strict=True))
    print(f"{rows:,} pictures, beyond the {figures[0][1]:.1f} s that a check of {FEW_ROWS} takes")
    print(f"one plain pass  {loop:6.1f} s of CPU")
    print(f"check           {check:6.1f} s of CPU, or {check / loop:.1f} passes")
    print(f"the counting process takes {memory / (rows - FEW_ROWS):.0f} bytes a row")
    return 0
