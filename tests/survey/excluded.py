"""Public samplers of rows in the packages that were read, which the rule leaves out, by reason."""

EXCLUDED = {
    "needs image or video records": {
        "mmdet": "AspectRatioBatchSampler TrackAspectRatioBatchSampler MultiDataAspectRatioBatchSampler "
        "GroupMultiSourceSampler TrackImgSampler",
        "torchvision": "UniformClipSampler RandomClipSampler",
    },
    "needs texts": {
        "flair": "ImbalancedClassificationDatasetSampler",
        "sentence-transformers": "NoDuplicatesBatchSampler",
    },
    "needs graphs or molecules": {
        "torch-geometric": "DynamicBatchSampler",
        "schnetpack": "StratifiedSampler",
    },
    "needs time series": {"pytorch-forecasting": "TimeSynchronizedBatchSampler"},
    "needs a model or a table of interactions": {"unirec": "BaseSampler MoRecDS"},
    "needs files that describe utterances, and yields their names": {
        "espnet": "CategoryBalancedSampler CategoryPowerSampler CategoryDatasetPowerSampler "
        "FoldedBatchSampler LengthBatchSampler NumElementsBatchSampler SortedBatchSampler "
        "UnsortedBatchSampler RawSampler"
    },
    "needs its framework's parallel context": {
        "colossalai": "DataParallelSampler",
        "ms-swift": "SequenceParallelSampler",
        "xtuner": "InternRepoSampler InternlmRepoSampler",
    },
    "needs a function": {"pytorch-nlp": "OomBatchSampler"},
    "yields slices of a text": {"pytorch-nlp": "BPTTSampler BPTTBatchSampler"},
    "does not import on torch 2.13": {"pytorch-nlp": "BalancedSampler"},
}
