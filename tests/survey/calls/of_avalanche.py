from avalanche.benchmarks.scenarios.online import CyclicSampler
from avalanche.benchmarks.utils.data_loader import MultiDatasetSampler
from torch.utils.data import BatchSampler, RandomSampler

next(iter(CyclicSampler(60, shuffle=True)))
datasets = [list(range(60)), list(range(25))]
samplers = [BatchSampler(RandomSampler(rows), 4, drop_last=False) for rows in datasets]
list(MultiDatasetSampler(datasets, samplers, termination_dataset_idx=0, oversample_small_datasets=True))
