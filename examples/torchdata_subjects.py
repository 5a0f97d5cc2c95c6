from torchdata.stateful_dataloader import sampler

from samplercheck.invariants import subject

RandomSampler = subject(sampler.RandomSampler)
BatchSampler = subject(sampler.BatchSampler, inner=sampler.RandomSampler)
if hasattr(sampler, "StatefulDistributedSampler"):
    StatefulDistributedSampler = subject(sampler.StatefulDistributedSampler)
