import numpy as np
from selfeeg.dataloading.load import EEGSampler


class Windows:
    """What the sampler asks of an EEGDataset, which would open recordings."""

    def __init__(self):
        self.EEGcumlen = np.cumsum([14, 22, 9, 25, 18, 12])

    def __len__(self):
        return int(self.EEGcumlen[-1])


list(EEGSampler(Windows(), 8, 2))
