"""The samplers of eight more packages, the first four of each, each checked from one real call."""

from cache import Pin
from called_4 import MMCV, OLDER_TORCH
from corpus import Package
from slimming import STUB, emptied, stubbed

# One class reads its cache with torch.load, which took any pickle in the torch of its day.
_OLDER_LOAD = "import functools, torch\ntorch.load = functools.partial(torch.load, weights_only=False)\n"
_S3PRL = "s3prl.dataio.sampler"

CALLED_5 = [
    Package(
        Pin(
            "descript-audiotools==0.7.2",
            slimmed=emptied("audiotools.data")
            | {
                "audiotools/core": "import audiotools.core.util\n" + STUB,
                "audiotools/core/util": "AUDIO_EXTENSIONS = []\n" + STUB,
            },
        ),
        "audio",
        {"audiotools.data.datasets": "ResumableDistributedSampler ResumableSequentialSampler"},
        "of_audiotools.py",
    ),
    Package(
        Pin(
            "gluonnlp==0.10.0",
            slimmed=emptied("gluonnlp.data", "mxnet.gluon")
            | {
                "gluonnlp/_constants": "import numpy as np\nINT_TYPES = (int, np.int32, np.int64)\n",
                "mxnet/gluon/data": "class Sampler: ...\n",
            },
        ),
        "text",
        {"gluonnlp.data.sampler": "SortedSampler FixedBucketSampler SortedBucketSampler SplitSampler"},
        "of_gluonnlp.py",
    ),
    Package(
        Pin("graphium==2.4.7", slimmed=emptied("graphium.data") | {"graphium": _OLDER_LOAD}),
        "graphs",
        {"graphium.data.sampler": "DatasetSubSampler"},
        "of_graphium.py",
    ),
    Package(
        Pin("mmfewshot==0.1.0", slimmed=emptied("mmfewshot.utils") | MMCV),
        "vision",
        {
            "mmfewshot.utils.infinite_sampler": "InfiniteSampler InfiniteGroupSampler "
            "DistributedInfiniteSampler DistributedInfiniteGroupSampler"
        },
        "of_mmfewshot.py",
    ),
    Package(
        Pin(
            "pyqlib==0.9.7",
            slimmed=emptied("qlib.contrib.model", "qlib.data.dataset", "qlib.model")
            | stubbed("qlib.utils", "qlib.log", "qlib.model.base", "qlib.data.dataset.handler")
            | stubbed(*(f"qlib.contrib.model.pytorch_{name}" for name in ("utils", "lstm", "gru"))),
        ),
        "time series",
        {"qlib.contrib.model.pytorch_gats_ts": "DailyBatchSampler"},
        "of_qlib.py",
    ),
    Package(
        Pin("s3prl==0.4.18", slimmed=emptied(_S3PRL)),
        "speech",
        {
            f"{_S3PRL}.balanced_weighted_sampler": "BalancedWeightedSampler",
            f"{_S3PRL}.distributed_sampler": "DistributedBatchSamplerWrapper",
            f"{_S3PRL}.fixed_batch_size_batch_sampler": "FixedBatchSizeBatchSampler",
            f"{_S3PRL}.group_same_item_sampler": "GroupSameItemSampler",
        },
        "of_s3prl.py",
    ),
    Package(
        Pin("scgpt==0.2.4", slimmed=emptied("scgpt")),
        "biology",
        {"scgpt.data_sampler": "SubsetSequentialSampler SubsetsBatchSampler"},
        "of_scgpt.py",
    ),
    Package(
        Pin("tape-proteins==0.5", slimmed=emptied("tape.utils") | {"tape": OLDER_TORCH}),
        "biology",
        {"tape.utils._sampler": "SortedSampler BucketBatchSampler"},
        "of_tape.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
# Each fault was shown in plain Python.
FORESEEN = {
    # With a start_idx, len() is still that of a whole epoch.
    # Meant: the offset holds until a pass has ended, and is rounded down to whole steps of the ranks.
    "descript-audiotools": {"ResumableDistributedSampler": "length", "ResumableSequentialSampler": "length"},
    "gluonnlp": {
        "SortedSampler": "",
        # Each pass shuffles its buckets in place.
        # Meant: ratio and use_average_length resize the batches, and num_shards nests and pads them.
        "FixedBucketSampler": "reseed independent-passes",
        "SortedBucketSampler": "",
        # Meant: it yields one part. Parts differ by a row, unless even_size pads them with random rows.
        "SplitSampler": "",
    },
    # Before the first pass, len() raises an AttributeError.
    # Meant: each epoch has another share of each task's rows. It promises no order, and yields a set's.
    "graphium": {"DatasetSubSampler": "completes"},
    # Meant, in all four: one endless stream, which every pass goes on with, whatever set_epoch is told.
    # len() is that of one lap.
    "mmfewshot": {
        "InfiniteSampler": "",
        "DistributedInfiniteSampler": "",
        # A pass that is left or paused keeps a group's buffer full, so the next yields no row of that group.
        # Once every group is stuck, it hangs.
        "InfiniteGroupSampler": "abandoned-pass independent-passes",
        "DistributedInfiniteGroupSampler": "abandoned-pass independent-passes",
    },
    # len() counts rows, and it yields batches. They also mix days, which no default promise forbids.
    "pyqlib": {"DailyBatchSampler": "length"},
    "s3prl": {
        # Meant: it draws with replacement, classes equally, and duplicate multiplies the draws.
        "BalancedWeightedSampler": "",
        # len() runs a pass of the caller's sampler. With allow_duplicates or allow_uneven, it loops for ever
        # on batches of one row that do not divide among the ranks.
        # Meant: it halves batches to even the ranks, and otherwise refuses where it cannot.
        "DistributedBatchSamplerWrapper": "completes wrapped-unmodified queries-are-pure",
        # len() runs a pass, which advances its generator. Until set_epoch is called, the seed is not read.
        "FixedBatchSizeBatchSampler": "queries-are-pure seed-matters",
        "GroupSameItemSampler": "",
    },
    "scgpt": {
        "SubsetSequentialSampler": "",
        # With inter_subset_shuffle, its iterators are made once, so a second pass crashes. Whatever else
        # takes two passes, such as abandoned-pass or independent-passes, meets the same fault.
        # Meant: each subset ends on a short batch of its own, or drops it.
        "SubsetsBatchSampler": "completes",
    },
    "tape-proteins": {
        # len() is the dataset's. It also crashes with indices=None, which the call does not pass.
        # Meant: it yields only the indices that it is given.
        "SortedSampler": "length",
        # It sorts before it drops the last batch, so under drop_last the longest rows go in every epoch.
        "BucketBatchSampler": "reachable",
    },
}
