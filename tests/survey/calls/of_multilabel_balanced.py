import torch
from pytorch_multilabel_balanced_sampler.samplers import ClassCycleSampler, RandomClassSampler

labels = torch.tensor([[row % 10 != 0, row % 5 == 0, row % 12 == 0] for row in range(100)]).long()
list(RandomClassSampler(labels=labels, indices=list(range(20, 100))))
list(ClassCycleSampler(labels=labels))
