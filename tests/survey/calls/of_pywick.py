import torch
from pywick.samplers import MultiSampler, StratifiedSampler

list(StratifiedSampler(torch.tensor([0] * 60 + [1] * 30 + [2] * 10), 10))
list(MultiSampler(30, 100))
