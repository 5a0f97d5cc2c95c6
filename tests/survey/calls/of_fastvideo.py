from fastvideo.dataset.parquet_dataset_map_style import DP_SP_BatchSampler

ranks = {"num_sp_groups": 2, "sp_world_size": 1, "global_rank": 0}
list(DP_SP_BatchSampler(batch_size=4, dataset_size=100, drop_last=True, seed=42, **ranks))
