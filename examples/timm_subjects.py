from timm.data import distributed_sampler

from samplercheck.invariants import subject

OrderedDistributedSampler = subject(distributed_sampler.OrderedDistributedSampler)
RepeatAugSampler = subject(distributed_sampler.RepeatAugSampler, coverage="any")
