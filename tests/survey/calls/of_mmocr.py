from mmocr.datasets.samplers.batch_aug import BatchAugSampler

list(BatchAugSampler(list(range(100)), num_repeats=3, shuffle=False))
