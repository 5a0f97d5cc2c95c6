from itertools import islice

from dinov2.data.samplers import EpochSampler, InfiniteSampler

list(EpochSampler(size=100, sample_count=100, shuffle=True, seed=0))
list(islice(InfiniteSampler(sample_count=100, shuffle=True, seed=0, advance=0), 250))
