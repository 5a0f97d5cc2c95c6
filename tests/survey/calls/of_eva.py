import torch
from eva.core.data.samplers.classification import BalancedSampler, StratifiedRandomSampler

patches = [(torch.zeros(2), torch.tensor({0: 2, 1: 1, 2: 1}.get(row % 6, 0)), {}) for row in range(100)]

balanced = BalancedSampler(num_samples=10, replacement=False, seed=1)
balanced.set_dataset(patches)
list(balanced)

stratified = StratifiedRandomSampler(num_samples=40, seed=42)
stratified.set_dataset(patches)
list(stratified)
