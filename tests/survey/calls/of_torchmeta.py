from torchmeta.utils.data.dataset import CombinationMetaDataset
from torchmeta.utils.data.sampler import CombinationRandomSampler, CombinationSequentialSampler


class Tasks(CombinationMetaDataset):
    def __init__(self):
        self.dataset, self.num_classes_per_task = list(range(8)), 3


list(CombinationSequentialSampler(Tasks()))
list(CombinationRandomSampler(Tasks()))
