from s3prl.dataio.sampler.balanced_weighted_sampler import BalancedWeightedSampler
from s3prl.dataio.sampler.distributed_sampler import DistributedBatchSamplerWrapper
from s3prl.dataio.sampler.fixed_batch_size_batch_sampler import FixedBatchSizeBatchSampler
from s3prl.dataio.sampler.group_same_item_sampler import GroupSameItemSampler

keywords = [{0: "yes", 1: "no", 2: "no"}.get(row % 10, "unknown") for row in range(100)]
list(BalancedWeightedSampler(keywords, batch_size=8))
batches = FixedBatchSizeBatchSampler(list(range(100)), batch_size=8, shuffle=True)
list(DistributedBatchSamplerWrapper(batches, num_replicas=2, rank=0))
list(GroupSameItemSampler([f"meeting-{row // 7}" for row in range(100)]))
