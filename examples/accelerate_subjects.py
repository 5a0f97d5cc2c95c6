from accelerate import data_loader

from samplercheck.invariants import subject

SeedableRandomSampler = subject(data_loader.SeedableRandomSampler)
BatchSamplerShard = subject(data_loader.BatchSamplerShard)
SkipBatchSampler = subject(data_loader.SkipBatchSampler, params={"skip_batches": [0, 2]}, coverage="subset")
