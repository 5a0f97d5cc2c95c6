import torch
import torch.distributed as dist
from vissl.data.data_helper import StatefulDistributedSampler

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
list(StatefulDistributedSampler(torch.utils.data.TensorDataset(torch.zeros(50)), batch_size=5))
