from itertools import islice

import numpy as np
from slideflow.io.torch.indexed import WeightedInfiniteSampler


class Tiles(list):
    def __init__(self, counts):
        super().__init__((slide, tile) for slide, count in enumerate(counts) for tile in range(count))
        self.tfrecords = [f"{slide}.tfrecords" for slide in range(len(counts))]
        self.interleave_index = np.array(self)


list(islice(WeightedInfiniteSampler(Tiles([50, 30, 20]), weights=[0.2, 0.3, 0.5]), 200))
