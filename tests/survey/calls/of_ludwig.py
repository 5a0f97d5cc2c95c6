from ludwig.data.sampler import DistributedSampler

list(DistributedSampler(100, shuffle=True, random_seed=42))
