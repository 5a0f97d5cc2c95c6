"""`samplercheck audit` beside a plain loop over the same passes, as it runs by default and on one core."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from .running import ROOT, CannotMeasure, timed

FEW_ROWS = 10_000  # what either takes at this size is the interpreter's, and no row's
LOOP = """
import sys
import numpy as np
from length_buckets import Buckets

lengths, ranks, epochs = np.load("lengths.npy"), int(sys.argv[1]), int(sys.argv[2])
for rank in range(ranks):
    sampler = Buckets(lengths, 32, rank, ranks)
    for epoch in range(epochs):
        sampler.set_epoch(epoch)
        for batch in sampler:
            pass
"""
# The audit counts in its first process, and runs the sampler in others.
AUDIT = """
import sys
from samplercheck.invariants.cli import exit_status

exit_status(sys.argv[1:]) in (0, 1) or sys.exit(2)
"""
PEAK = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"


def measure(rows: int, ranks: int, epochs: int) -> int:
    if sys.platform != "linux":
        raise CannotMeasure("peak memory is read from /proc, which only Linux has")
    settings = ["lengths=@lengths.npy", f"world_size={ranks}", "batch_size=32"]
    audit = [AUDIT + PEAK, "audit", "length_buckets:Buckets", *(f"--set={s}" for s in settings)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ROOT / "examples/length_buckets.py", folder)
        _save_lengths(folder, FEW_ROWS)
        _, _, at_rest = measured_run([*audit, "--epochs=1"], folder)
        _save_lengths(folder, rows)
        loop_wall, loop_cpu, _ = measured_run([LOOP + PEAK, str(ranks), str(epochs)], folder)
        wall, cpu, peak = measured_run([*audit, f"--epochs={epochs}"], folder)
        wall_alone, cpu_alone, _ = measured_run([*audit, f"--epochs={epochs}", "--jobs=1"], folder)
    own = (peak - at_rest) / max(1, rows - FEW_ROWS) - np.dtype(np.int64).itemsize
    print(f"{rows:,} rows on {ranks} ranks, --epochs {epochs}")
    print(f"plain loop  {loop_cpu:6.1f} s of CPU, {loop_wall:6.1f} s by the clock")
    for name, used, waited in (("audit", cpu, wall), ("--jobs=1", cpu_alone, wall_alone)):
        ratios = f"{used / loop_cpu:.2f} and {waited / loop_wall:.2f} times the loop's"
        print(f"{name:<10}  {used:6.1f} s of CPU, {waited:6.1f} s by the clock: {ratios}")
    print(f"the counting process peaks at {peak / 2**20:.0f} MB: {own:.1f} bytes a row beyond the lengths")
    return 0


def _save_lengths(folder: Path, rows: int) -> None:
    lengths = np.random.default_rng(0).lognormal(5, 0.8, rows).clip(1, 2048)
    np.save(folder / "lengths.npy", lengths.astype(np.int64))


def measured_run(arguments: list[str], folder: Path) -> tuple[float, float, int]:
    """Run code that prints its peak memory last. Give its seconds by the clock and of CPU, and that peak."""
    wall, cpu, output = timed(["-c", *arguments], folder)
    return wall, cpu, int(output.split()[-1]) * 1024
