"""Small, correct samplers. They need only numpy."""

from ._by_class import ClassSampler, WeightedClassSampler
from ._datasets import MinMaxRandomDataset, ensure_enough_samples
from ._distributed import DistributedSampler
from ._elastic import ElasticSampler
from ._evaluation import DistributedEvaluationSampler
from ._fragmented import FragmentedRandomSampler
from ._index_batches import IndexBatches
from ._plain import RandomSampler, SequentialSampler

__all__ = [
    "ClassSampler",
    "DistributedEvaluationSampler",
    "DistributedSampler",
    "ElasticSampler",
    "FragmentedRandomSampler",
    "IndexBatches",
    "MinMaxRandomDataset",
    "RandomSampler",
    "SequentialSampler",
    "WeightedClassSampler",
    "ensure_enough_samples",
]
