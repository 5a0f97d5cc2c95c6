"""These samplers are small and correct, and need only numpy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._chunk_samplers import DistributedSampler, FragmentedRandomSampler, RandomSampler, SequentialSampler
from ._class_samplers import ClassSampler, WeightedClassSampler
from ._datasets import MinMaxRandomDataset, ensure_enough_samples
from ._index_batches import IndexBatches

if TYPE_CHECKING:
    from ._elastic import ElasticSampler
    from ._evaluation import DistributedEvaluationSampler

__all__ = ["ClassSampler", "DistributedEvaluationSampler", "DistributedSampler", "ElasticSampler"]
__all__ += ["FragmentedRandomSampler", "IndexBatches", "MinMaxRandomDataset", "RandomSampler"]
__all__ += ["SequentialSampler", "WeightedClassSampler", "ensure_enough_samples"]


def __getattr__(name: str) -> Any:
    """Import a subclass of torch's DistributedSampler, and so torch, only when it is first named."""
    if module := {"ElasticSampler": "._elastic", "DistributedEvaluationSampler": "._evaluation"}.get(name):
        return globals().setdefault(name, getattr(import_module(module, __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
