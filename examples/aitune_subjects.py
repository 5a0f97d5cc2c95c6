from aitune.torch import dataloader
from aitune.torch.dataloader import DataLoaderFactory, InputConfig

from samplercheck.invariants import subject

MinMaxRandomDataset = subject(
    dataloader.MinMaxRandomDataset,
    params={"input_configs": [[InputConfig(min_input=(1,), max_input=(3,))]]},
    known=dict.fromkeys(["length", "num-samples", "index-iter-agree"], "iterating it gives no samples"),
)
ensure_enough_samples = subject(
    dataloader.ensure_enough_samples,
    inner=lambda dataset: DataLoaderFactory(dataset),
    params={"number_of_samples": [2, 5]},
    known={"wrapped-unmodified": "it replaces the dataset of the caller's factory"},
)
