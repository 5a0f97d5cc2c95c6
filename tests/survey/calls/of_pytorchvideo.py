import torch
from pytorchvideo.data.utils import MultiProcessSampler
from torch.utils.data import RandomSampler

list(MultiProcessSampler(RandomSampler(list(range(100)), generator=torch.Generator())))
