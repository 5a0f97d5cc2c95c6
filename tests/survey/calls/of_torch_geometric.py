import torch
from torch_geometric.loader.imbalanced_sampler import ImbalancedSampler

list(ImbalancedSampler(torch.tensor([0] * 10 + [1] * 90)))
