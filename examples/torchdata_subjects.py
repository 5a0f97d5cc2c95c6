from torchdata.stateful_dataloader import sampler

from samplercheck.invariants import subject

RESEED = {"reseed": "with no generator, it reads the global seed once, when it is built"}

RandomSampler = subject(sampler.RandomSampler, known=RESEED)
BatchSampler = subject(sampler.BatchSampler, inner=sampler.RandomSampler, known=RESEED)
StatefulDistributedSampler = subject(
    sampler.StatefulDistributedSampler, known={"resume": "saved right after loading, the position is 0"}
)
