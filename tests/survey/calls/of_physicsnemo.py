from itertools import islice

from physicsnemo.diffusion.utils.utils import InfiniteSampler
from physicsnemo.experimental.datapipes.healda.samplers import RestartableDistributedSampler

fields = list(range(100))
list(islice(InfiniteSampler(dataset=fields, rank=0, num_replicas=2, seed=1, start_idx=0), 120))

restartable = RestartableDistributedSampler(fields, rank=0, num_replicas=2, seed=42)
restartable.set_epoch(0)
list(restartable)
