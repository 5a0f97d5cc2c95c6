import torch
from clustered_batch_sampler import ClusteredBatchSampler

images = [torch.full((3, side, side), row) for row, side in enumerate([4, 6, 4, 8, 6] * 21)]
list(ClusteredBatchSampler(images, key=lambda image: tuple(image.shape), batch_size=8))
