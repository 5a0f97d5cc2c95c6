import pandas as pd
import torch
from viscy_data.distributed import ShardedDistributedSampler
from viscy_data.sampler import FlexibleBatchSampler

anchors = pd.DataFrame(
    {"experiment": ["a"] * 100 + ["b"] * 100, "perturbation": ["infected", "uninfected"] * 100}
)
list(FlexibleBatchSampler(valid_anchors=anchors, batch_size=8, batch_group_by=["experiment"], seed=42))
list(ShardedDistributedSampler(torch.utils.data.TensorDataset(torch.zeros(40)), num_replicas=2, rank=0))
