from basicsr.data.data_sampler import EnlargedSampler

list(EnlargedSampler(list(range(50)), 2, 0, ratio=10))
