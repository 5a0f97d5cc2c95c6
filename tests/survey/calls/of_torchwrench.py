from itertools import islice

from torchwrench.utils.data.sampler import SubsetCycleSampler, SubsetSampler

rows = list(range(0, 100, 2))
list(SubsetSampler(rows))
list(islice(SubsetCycleSampler(rows, shuffle=True, seed=42), 150))
