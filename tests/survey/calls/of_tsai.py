import numpy as np
from tsai.data.core import StratifiedSampler

activities = np.array([{0: 2, 1: 1, 2: 1}.get(row % 5, 0) for row in range(100)])
list(StratifiedSampler(activities, bs=16, shuffle=True))
