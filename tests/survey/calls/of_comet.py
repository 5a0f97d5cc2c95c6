import numpy as np
from comet.models.utils import OrderedSampler

list(OrderedSampler(np.argsort([row * 17 % 23 for row in range(40)])))
