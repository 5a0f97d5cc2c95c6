import torch
from gluoncv.data.sampler import SplitSortedBucketSampler
from gluoncv.torch.data.detection.samplers.distributed_sampler import RepeatFactorTrainingSampler
from gluoncv.torch.data.detection.samplers.grouped_batch_sampler import GroupedBatchSampler

list(iter(GroupedBatchSampler(torch.utils.data.SequentialSampler(range(100)), [1, 0] * 50, 2)))
next(iter(RepeatFactorTrainingSampler(torch.tensor([1.0, 1.0, 1.5, 2.2] * 10), seed=1)))
keys = [row * 17 % 23 for row in range(64)]
list(SplitSortedBucketSampler(keys, 4, mult=2, num_parts=2, part_index=0, shuffle=True))
