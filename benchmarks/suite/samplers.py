"""The reference, through the same hook that anyone's sampler uses."""

from samplercheck import reference
from samplercheck.invariants.benchmarks import Workloads
from samplercheck.invariants.subjects.declaration import subject


class ByClass(Workloads):
    subject = reference.ClassSampler


class WeightedByClass(Workloads):
    subject = reference.WeightedClassSampler


class Fragmented(Workloads):
    subject = reference.FragmentedRandomSampler
    rows = (10_000_000,)
    ranges = (1_000, 100_000, 1_000_000)


class Shuffled(Workloads):
    subject = reference.RandomSampler
    rows = (1_000_000, 10_000_000, 100_000_000)


class ShuffledRows(Workloads):
    subject = subject(reference.IndexBatches, inner=reference.RandomSampler)
    arguments = {"chunk_size": 1}  # noqa: RUF012


class DistributedShuffled(Workloads):
    subject = subject(reference.DistributedSampler, inner=reference.RandomSampler)


class DistributedByClass(Workloads):
    subject = subject(reference.DistributedSampler, inner=reference.ClassSampler)
    categories = (2_000, 100_000)
    layouts = ("runs",)


class DistributedEvaluation(Workloads):
    subject = reference.DistributedEvaluationSampler
