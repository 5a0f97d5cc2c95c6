import torch
from health_ml.utils.bag_utils import BagSampler

slides = [row * row % 23 for row in range(100)]
list(BagSampler(slides, shuffle_bags=True, shuffle_samples=True, generator=torch.Generator().manual_seed(1)))
