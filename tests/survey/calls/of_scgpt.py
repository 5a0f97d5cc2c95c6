from scgpt.data_sampler import SubsetsBatchSampler, SubsetSequentialSampler

runs = [[cell for cell in range(100) if cell % 7 % 3 == run] for run in range(3)]
list(SubsetSequentialSampler(runs[0]))
list(SubsetsBatchSampler(runs, 8, intra_subset_shuffle=True, inter_subset_shuffle=True, drop_last=False))
