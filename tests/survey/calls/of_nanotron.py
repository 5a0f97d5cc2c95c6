from nanotron.dataloader import SkipBatchSampler
from torch.utils.data import DistributedSampler

shard = DistributedSampler(list(range(100)), num_replicas=2, rank=0, seed=42, drop_last=True)
list(SkipBatchSampler(shard, skip_batches=16, dp_size=2))
