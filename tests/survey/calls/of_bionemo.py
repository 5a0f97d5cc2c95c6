import torch
from bionemo.size_aware_batching.sampler import BucketBatchSampler, SizeAwareBatchSampler

dataset = [torch.zeros(1 + row % 3, 10) for row in range(15)]
in_order = torch.utils.data.SequentialSampler(dataset)
list(SizeAwareBatchSampler(in_order, lambda row: dataset[row].numel(), 60))
list(
    BucketBatchSampler(
        sizes=torch.arange(25),
        bucket_boundaries=torch.tensor([0, 6, 15, 25]),
        base_batch_sampler_class=torch.utils.data.BatchSampler,
        base_batch_sampler_shared_kwargs={"drop_last": False},
        base_batch_sampler_individual_kwargs={"batch_size": [2, 3, 5]},
        shuffle=True,
        generator=torch.Generator().manual_seed(0),
    )
)
