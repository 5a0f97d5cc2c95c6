from protenix.data.pipeline.dataloader import DistributedWeightedSampler, WeightedSampler

weights = [1 / (1 + row % 7) for row in range(100)]
options = {"num_samples": 64, "replacement": True, "seed": 42}
list(WeightedSampler(weights=weights, **options))
list(DistributedWeightedSampler(list(range(100)), weights, num_replicas=2, rank=0, **options))
