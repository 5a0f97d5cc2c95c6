from instructlab.training.sampler import EpochSampler

list(EpochSampler(100, seed=42))
