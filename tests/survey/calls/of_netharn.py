import numpy as np
from netharn.data.batch_samplers import BalancedBatchSampler, MatchingSamplerPK

labels = np.repeat(np.arange(20), [2 + animal % 5 for animal in range(19)] + [1])
animals = [tuple(np.flatnonzero(labels == animal).tolist()) for animal in range(20)]
list(MatchingSamplerPK(animals, p=4, k=2, shuffle=True, rng=1))
list(BalancedBatchSampler(np.repeat(np.arange(4), [50, 30, 15, 5]), batch_size=4, shuffle=True, rng=0))
