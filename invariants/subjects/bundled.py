"""Declare the reference samplers as subjects. No other file of the checker imports the reference."""

from typing import Any

from samplercheck import reference

from .declaration import subject


def _by_class(sampler: Any) -> Any:
    # The factory calls the parameter `labels`, since one named `classes` would need pandas.
    def by_class(
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        labels: list[int],
        num_samples: int,
        class_weights: Any = None,
        drop_last: bool = False,
        mask: slice | None = None,
        rng: Any = None,
    ) -> Any:
        return sampler(
            chunk_size,
            preload_nchunks,
            batch_size,
            classes=labels,
            num_samples=num_samples,
            class_weights=class_weights,
            drop_last=drop_last,
            mask=mask,
            rng=rng,
        )

    return by_class


def _shard_coverage(case: Any) -> str:
    if case.replacement or case.labels or case.masks:
        return "any"
    if case.num_samples:
        return "subset"
    return "dropped" if case.drop_last or case.enforce_equal_batches else "exact"


def _sharded(inner: Any, **promises: Any) -> Any:
    return subject(
        reference.DistributedSampler,
        inner=inner,
        strict=True,
        coverage=_shard_coverage,
        equal_steps=lambda case: case.enforce_equal_batches,
        **promises,
    )


SequentialSampler = subject(reference.SequentialSampler, strict=True)
RandomSampler = subject(reference.RandomSampler, strict=True, uniform=lambda case: case.chunk_size == 1)
FragmentedRandomSampler = subject(reference.FragmentedRandomSampler, strict=True, coverage="any")
ClassSampler = subject(
    _by_class(reference.ClassSampler), strict=True, batches="one_class", max_bytes_per_row=96
)
WeightedClassSampler = subject(_by_class(reference.WeightedClassSampler), strict=True, max_bytes_per_row=96)
DistributedSequential = _sharded(SequentialSampler)
DistributedRandom = _sharded(RandomSampler)
DistributedFragmented = _sharded(FragmentedRandomSampler)
DistributedClass = _sharded(ClassSampler, batches="one_class")
DistributedEvaluationSampler = subject(reference.DistributedEvaluationSampler, strict=True, coverage="exact")
ElasticSampler = subject(reference.ElasticSampler, strict=True, elastic=True, uniform=True, equal_steps=True)
IndexBatches = subject(reference.IndexBatches, inner=RandomSampler, strict=True)
MinMaxRandomDataset = subject(
    reference.MinMaxRandomDataset,
    strict=True,
    params={"min_shape": [(1, 1), (2, 1)], "max_shape": [(2, 1), (4, 3)]},
)
ensure_enough_samples = subject(
    reference.ensure_enough_samples,
    strict=True,
    inner=lambda n, rng: reference.MinMaxRandomDataset(n, (1,), (3,), rng=rng),
)
