import numpy as np
from libauc.sampler.sampler import DualSampler

list(DualSampler(None, 16, labels=(np.arange(120) % 10 == 0).astype(int), sampling_rate=0.25))
