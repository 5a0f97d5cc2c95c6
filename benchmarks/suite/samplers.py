"""The reference, through the same hook that anyone's sampler uses."""

from samplercheck import reference
from samplercheck.invariants.benchmarks import Workloads
from samplercheck.invariants.benchmarks.trial import least_seconds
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


class Elastic(Workloads):
    subject = reference.ElasticSampler


class ElasticStart:
    """From building one rank of 8 to its first index. No size here is too large for a small run."""

    params = (10**6, 10**12)
    param_names = ("rows",)
    unit = "seconds"
    version = "1"

    def track_first_index_seconds(self, rows: int) -> float:
        return least_seconds(lambda: next(iter(reference.ElasticSampler(range(rows), 8, 0))), tries=200)

    def track_late_resume_seconds(self, rows: int) -> float:
        state = reference.ElasticSampler(range(rows), 4, 0).state_dict() | {"position": rows // 10 * 9}

        def resume() -> int:
            sampler = reference.ElasticSampler(range(rows), 8, 0)
            sampler.load_state_dict(state)
            return next(iter(sampler))

        return least_seconds(resume, tries=200)
