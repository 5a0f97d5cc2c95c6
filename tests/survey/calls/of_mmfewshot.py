from itertools import islice

import numpy as np
from mmfewshot.utils.infinite_sampler import (
    DistributedInfiniteGroupSampler,
    DistributedInfiniteSampler,
    InfiniteGroupSampler,
    InfiniteSampler,
)


class Images:
    def __init__(self, n):
        self.flag = np.array([row % 3 == 0 for row in range(n)], dtype=np.uint8)

    def __len__(self):
        return len(self.flag)


images = Images(60)
list(islice(InfiniteSampler(images, seed=0, shuffle=True), 120))
list(islice(InfiniteGroupSampler(images, 4, seed=0, shuffle=True), 120))
list(islice(DistributedInfiniteSampler(images, 2, 0, shuffle=True), 120))
list(islice(DistributedInfiniteGroupSampler(images, 4, 2, 0, seed=0), 120))
