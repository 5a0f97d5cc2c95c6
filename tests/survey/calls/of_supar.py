from supar.utils.data import Sampler

buckets = {5.0: list(range(0, 60, 2)), 12.0: list(range(1, 60, 2))}
list(Sampler(buckets=buckets, batch_size=50, shuffle=True, distributed=False))
