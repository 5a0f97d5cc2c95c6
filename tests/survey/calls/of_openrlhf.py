from openrlhf.utils.distributed_sampler import DistributedSampler

prompts, options = list(range(100)), {"shuffle": True, "seed": 42, "drop_last": True}
sampler = DistributedSampler(prompts, num_replicas=2, rank=0, consumed_samples=0, **options)
sampler.set_epoch(0, consumed_samples=0)
list(sampler)
