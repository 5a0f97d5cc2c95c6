from hanlp.common.dataset import KMeansSampler, SortingSampler

lengths = [3 + row * 17 % 29 for row in range(80)]
list(KMeansSampler(lengths, 120, shuffle=True, n_buckets=4))
list(SortingSampler(lengths, batch_size=8, batch_max_tokens=120, shuffle=True))
