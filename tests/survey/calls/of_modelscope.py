from itertools import islice

from modelscope.models.multi_modal.videocomposer.data.samplers import BatchSampler
from modelscope.models.nlp.mglm.data_utils.samplers import RandomSampler

list(islice(BatchSampler(100, 8, num_replicas=2, rank=0, shuffle=True, seed=8888), 20))
list(RandomSampler(list(range(100)), replacement=True, num_samples=8 * 30))
