import torch
from nequip.data._sampler import PartialSampler

frames, generator = list(range(100)), torch.Generator().manual_seed(7)
sampler = PartialSampler(frames, shuffle=True, num_samples_per_epoch=30, generator=generator)
for epoch in range(4):
    sampler.step_epoch(epoch)
    list(sampler)
