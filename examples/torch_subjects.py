from torch.utils import data

from samplercheck.invariants import subject

SequentialSampler = subject(data.SequentialSampler)
RandomSampler = subject(data.RandomSampler, uniform=True)
SubsetRandomSampler = subject(data.SubsetRandomSampler, uniform=True)
BatchSampler = subject(data.BatchSampler, inner=data.RandomSampler)
DistributedSampler = subject(data.DistributedSampler, equal_steps=True)
WeightedRandomSampler = subject(
    data.WeightedRandomSampler,
    known={"distribution": "without replacement, rows of weight zero are drawn once the others run out"},
)
