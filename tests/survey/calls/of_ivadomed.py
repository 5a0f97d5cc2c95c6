import numpy as np
from ivadomed.loader.utils import BalancedSampler

slices = [{"gt": [np.full((2, 2), int(row % 5 == 0))]} for row in range(100)]
for _ in BalancedSampler(slices, "gt"):  # list() would ask for len()
    pass
