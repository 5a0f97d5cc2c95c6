from monai import data

from samplercheck.invariants import subject

DistributedSampler = subject(data.DistributedSampler)
DistributedWeightedRandomSampler = subject(data.DistributedWeightedRandomSampler)
