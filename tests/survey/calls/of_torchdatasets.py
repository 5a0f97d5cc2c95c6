import torch
from torchdatasets.samplers import RandomSubsetSampler, WeightedImbalancedSampler

list(RandomSubsetSampler(list(range(10, 130, 2))))
list(WeightedImbalancedSampler(torch.tensor([0] * 70 + [1] * 21 + [2] * 9), num_samples=100))
