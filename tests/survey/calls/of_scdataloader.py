from scdataloader.datamodule import RankShardSampler

list(RankShardSampler(1000, start_at=0))
