import numpy as np
from stable_pretraining.data.sampler import RepeatedRandomSampler, SupervisedBatchSampler

list(RepeatedRandomSampler(data_source_or_len=10, n_views=2))
list(SupervisedBatchSampler(batch_size=8, n_views=2, targets_or_dataset=np.arange(100) % 10))
