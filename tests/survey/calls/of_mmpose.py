from mmpose.datasets import CombinedDataset
from mmpose.datasets.samplers import MultiSourceSampler


class Poses(CombinedDataset):
    def __init__(self, *sizes):
        self.datasets, self._lens = [list(range(size)) for size in sizes], list(sizes)

    def __len__(self):
        return sum(self._lens)


list(MultiSourceSampler(Poses(70, 30), batch_size=8, source_ratio=[1.0, 0.5], shuffle=True, seed=0))
