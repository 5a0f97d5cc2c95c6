from types import SimpleNamespace

import numpy as np
from kale.loaddata.sampler import BalancedBatchSampler, DomainBalancedBatchSampler, ReweightedBatchSampler

data = SimpleNamespace(
    targets=[row % 7 % 3 for row in range(84)],
    domain_labels=[int(row < 30) for row in range(84)],
    domain_to_idx={"photo": 0, "sketch": 1},
)
list(BalancedBatchSampler(data, batch_size=12))
list(ReweightedBatchSampler(data, batch_size=12, class_weights=np.array([0.5, 0.25, 0.25])))
list(DomainBalancedBatchSampler(data, batch_size=12))
