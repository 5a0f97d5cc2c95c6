from pytorch_pfn_extras.distributed import DistributedValidationSampler

list(DistributedValidationSampler(list(range(100)), num_replicas=4, rank=0, shuffle=True, seed=1))
