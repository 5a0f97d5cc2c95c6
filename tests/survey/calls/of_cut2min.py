import torch
from cut2min_bucket import BucketBatchSampler, DatasetWrapper, DistributedBucketBatchSampler

lengths = torch.tensor([5 + row * 37 % 101 for row in range(100)])
padded = torch.utils.data.TensorDataset(torch.ones(100, 105), torch.arange(100) % 2)
dataset = DatasetWrapper(padded, lengths, index_or_key=0)
list(BucketBatchSampler(dataset, lengths, batch_size=8, n_partitions=5))
list(DistributedBucketBatchSampler(dataset, lengths, batch_size=8, n_partitions=5, num_replicas=2, rank=0))
