import numpy as np
import pandas as pd
from opensoundscape.ml.sampling import ClassAwareSampler, ImbalancedDatasetSampler


class Clips:
    def __init__(self, df):
        self.df = df

    def __len__(self):
        return len(self.df)


species = np.array([{0: 2, 1: 1, 2: 1}.get(row % 8, 0) for row in range(100)])
clips = Clips(pd.DataFrame(np.eye(3, dtype=int)[species], columns=["wren", "owl", "rail"]))
list(ImbalancedDatasetSampler(clips))
list(ClassAwareSampler(species, num_samples_cls=2))
