import numpy as np
from torch_points3d.datasets.samplers import BalancedRandomSampler

list(BalancedRandomSampler(np.array([3, 2, 3, 1, 3, 2, 3, 0, 2, 3] * 10)))
