"""Measures one entrant on one workload, and prints the figures as JSON."""

import importlib
import json
import platform
import sys
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from samplercheck import reference
from samplercheck.invariants.benchmarks.trial import Trial, least_seconds
from samplercheck.invariants.subjects.binding import bind
from samplercheck.invariants.subjects.declaration import as_subject

from .contests import ANNBATCH, CONTESTS, FLOOR, REFERENCE, SLICES, TORCH, Contest, Figures
from .designs import SlicesPerCategory, bare_shuffle
from .resident import forget_peak, resident_bytes


def measure(contest: Contest, entrant: str, small: bool) -> Figures:
    workload = contest.workload
    if small:
        workload = replace(workload, rows=workload.rows // 100, categories=max(1, workload.categories // 100))
    binding = bind(as_subject(_factory(contest, entrant)))
    if contest.resident:
        # A Trial begins with a first step. Freed memory stays resident, so that must be counted too.
        Trial(replace(workload, rows=1000).case(binding))
        trials = []

        def first_pass() -> Any:
            trials.append(Trial(workload.case(binding)))
            trials[0].one_pass(sampler := trials[0].build())
            return sampler

        peak, trial = resident_bytes(first_pass), trials[0]
        if entrant == REFERENCE:  # it may fit in pages that were resident already
            peak = max(peak, trial.peak_bytes())
    else:
        trial = Trial(workload.case(binding))
        peak = trial.peak_bytes()
    seconds = least_seconds(lambda: trial.one_pass(trial.build()), tries=10, budget=6)
    versions = [f"{name} {version(name)}" for name in (contest.library, "numpy")]
    versions.append(f"Python {platform.python_version()}")
    if contest.resident and not forget_peak():
        versions.append("memory is a lower bound, since this system cannot reset its peak")
    return Figures(peak, seconds, workload.rows, ", ".join(versions))


def _factory(contest: Contest, entrant: str) -> Any:
    if entrant in (SLICES, FLOOR):
        return SlicesPerCategory if entrant == SLICES else bare_shuffle
    if contest.over_ranks:
        return _torch_rank if entrant == TORCH else _reference_rank
    if contest.library == TORCH:
        return _torch_batches if entrant == TORCH else _reference_batches
    library = importlib.import_module("annbatch.samplers") if entrant == ANNBATCH else reference
    return library.ClassSampler if contest.by_class else library.RandomSampler


def _reference_batches(n: int, chunk_size: int, preload_nchunks: int, batch_size: int, rng: Any) -> Any:
    return reference.IndexBatches(
        reference.RandomSampler(chunk_size, preload_nchunks, batch_size, rng=rng), n
    )


def _torch_batches(n: int, chunk_size: int, batch_size: int, generator: Any) -> Any:
    from torch.utils.data import BatchSampler, RandomSampler

    return BatchSampler(RandomSampler(range(n), generator=generator), batch_size, drop_last=False)


def _reference_rank(n: int, rank: int, world_size: int, seed: int) -> Any:
    return reference.ElasticSampler(range(n), world_size, rank, seed=seed)


def _torch_rank(n: int, rank: int, world_size: int, seed: int) -> Any:
    from torch.utils.data import DistributedSampler

    return DistributedSampler(range(n), world_size, rank, seed=seed)


if __name__ == "__main__":
    index, name, is_small = sys.argv[1:]
    print(json.dumps(asdict(measure(CONTESTS[int(index)], name, is_small == "1"))))
