import numpy as np
from ppgs.data.sampler import Sampler


class Recordings:
    def __len__(self):
        return 64

    def buckets(self):
        return np.split(np.stack([np.arange(64), 20 + 3 * np.arange(64)], axis=1), 4)


list(Sampler(Recordings(), max_frames=600))
