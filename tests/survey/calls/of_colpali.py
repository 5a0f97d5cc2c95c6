import torch
from colpali_engine.data.sampler import SingleDatasetBatchSampler

corpora = [list(range(size)) for size in (50, 30, 20)]
list(SingleDatasetBatchSampler(corpora, 8, drop_last=False, generator=torch.Generator().manual_seed(42)))
