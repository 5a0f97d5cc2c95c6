from annbatch import samplers

from samplercheck.invariants import subject

SequentialSampler = subject(samplers.SequentialSampler)
RandomSampler = subject(samplers.RandomSampler)
ClassSampler = subject(samplers.ClassSampler, batches="one_class")
WeightedClassSampler = subject(samplers.WeightedClassSampler)
DistributedSampler = subject(
    samplers.DistributedSampler, inner=samplers.SequentialSampler, coverage="dropped"
)
