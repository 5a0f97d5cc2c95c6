"""The samplers of thirteen more packages, the first two of each, each checked from one real call."""

from cache import Pin
from called_4 import OLDER_TORCH
from corpus import Package
from slimming import emptied, stubbed

_PYDANTIC = (
    "pydantic==2.12.5",
    "pydantic_core==2.41.5",
    "annotated-types==0.7.0",
    "typing-inspection==0.4.2",
)
# nonechucks imports a module that torch no longer has, for code other than its sampler.
_OLDER_SIX = """
import sys, types

sys.modules["torch._six"] = types.SimpleNamespace(string_classes=str)
"""

# The candidates were packages that were thought to have a sampler, or whose summary names one. Each was
# chosen before it was read. The releases of these have no public sampler of rows: torchdistill, yolov5,
# paddleclas, style-bert-vits2 and pytorch-lantern. That of torchhydro has some, after the twentieth. sparseml
# did not build, and no wheel for Python 3.11 was found of bagua.
# The releases make no call of the classes of swissarmytransformer, torchdatasets and nonechucks, or of
# cut2min-bucket's second, so those calls follow the signature.
CALLED_11 = [
    Package(
        Pin("swissarmytransformer==0.4.12", slimmed=emptied("sat.data_utils") | {"sat": OLDER_TORCH}),
        "language models",
        {"sat.data_utils.samplers": "RandomSampler DistributedSequentialSampler"},
        "of_sat.py",
    ),
    Package(
        Pin(
            "llava-torch==1.2.2.post1",
            slimmed=emptied("llava.train") | stubbed("transformers", "transformers.trainer"),
        ),
        "language models",
        {"llava.train.llava_trainer": "LengthGroupedSampler"},
        "of_llava.py",
    ),
    Package(
        Pin(
            "adaptdl==0.2.11",
            slimmed=emptied("adaptdl.torch")
            | stubbed("adaptdl._signal", "adaptdl.collective", "adaptdl.torch._metrics"),
        ),
        "elastic training",
        {"adaptdl.torch.data": "ElasticSampler"},
        "of_adaptdl.py",
    ),
    Package(
        Pin("dlrover==0.6.1", slimmed=emptied("dlrover.trainer.torch.elastic")),
        "elastic training",
        {"dlrover.trainer.torch.elastic.sampler": "ElasticDistributedSampler"},
        "of_dlrover.py",
    ),
    Package(
        Pin("dinov2==0.0.1.dev2", slimmed=emptied("dinov2.data")),
        "vision",
        {"dinov2.data.samplers": "EpochSampler InfiniteSampler"},
        "of_dinov2.py",
    ),
    Package(
        Pin("bucketsampler==0.1.0a3", slimmed=emptied("bucketsampler.torch")),
        "vision",
        {"bucketsampler.torch.sampler": "BucketBatchSampler"},
        "of_bucketsampler.py",
    ),
    Package(
        Pin("torchdatasets==0.2.0", slimmed=emptied("torchdatasets")),
        "general",
        {"torchdatasets.samplers": "RandomSubsetSampler WeightedImbalancedSampler"},
        "of_torchdatasets.py",
    ),
    Package(
        Pin("pytorch-datastream==0.4.13", _PYDANTIC),
        "general",
        {"datastream.samplers": "MergeSampler MultiSampler"},
        "of_datastream.py",
    ),
    Package(
        Pin("pytorch-lightning-spells==0.3.0", slimmed=emptied("pytorch_lightning_spells")),
        "general",
        {"pytorch_lightning_spells.samplers": "SortishSampler SortSampler"},
        "of_lightning_spells.py",
    ),
    Package(
        Pin("pytorch-multilabel-balanced-sampler==0.1.3"),
        "general",
        {"pytorch_multilabel_balanced_sampler.samplers": "RandomClassSampler ClassCycleSampler"},
        "of_multilabel_balanced.py",
    ),
    Package(
        Pin("clustered-batch-sampler==0.1.0"),
        "general",
        {"clustered_batch_sampler": "ClusteredBatchSampler"},
        "of_clustered_batch.py",
    ),
    Package(
        Pin("cut2min-bucket==0.1.3"),
        "general",
        {"cut2min_bucket": "BucketBatchSampler DistributedBucketBatchSampler"},
        "of_cut2min.py",
    ),
    Package(
        Pin("nonechucks==0.4.2", slimmed={"nonechucks": _OLDER_SIX}),
        "general",
        {"nonechucks.sampler": "SafeSampler"},
        "of_nonechucks.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: one invariant for each cause of a
# fault. One that is "beyond the call" needs an argument or data that the call does not pass: a finding of it
# is true, and none is due.
FORESEEN = {
    "swissarmytransformer": {
        # Meant: it takes its epoch for its seed, and refuses num_samples without replacement.
        "RandomSampler": "",
        # A pass has ten times the batches that len() says.
        # Meant: num_samples counts the rows, which it goes round unshuffled. The ranks share one batch_size.
        # Beyond the call: with more ranks than a batch has rows, some get empty batches.
        "DistributedSequentialSampler": "length",
    },
    # With both kinds of row, it shuffles each kind from the global generator, also when it is given its own.
    # global-rng, reseed and cross-process may also show that.
    # Meant: world_size only sizes its groups, and every rank gets all rows.
    "llava-torch": {"LengthGroupedSampler": "reproducible"},
    # Meant: it takes its epoch for its seed, and its rank from variables of its own.
    # Beyond the call: with fewer rows than ranks, it raises an IndexError.
    "adaptdl": {"ElasticSampler": ""},
    # Meant: state_dict is told the step and the batch size.
    # Beyond the call: in the epoch after a resumed one, len() is that of its rest until a pass begins.
    "dlrover": {"ElasticDistributedSampler": ""},
    "dinov2": {
        # It multiplies its seed by its epoch, so all seeds have the same first epoch. It never pads, so
        # shuffled ranks take unequal steps.
        # Meant: size counts a pass over all ranks, and sample_count the rows. start and step are the rank and
        # the number of ranks.
        "EpochSampler": "seed-matters equal-steps",
        # Meant: it is endless, each pass starts from its seed, and advance skips that many rows of a rank.
        # Beyond the call: a rank beyond the last row hangs.
        "InfiniteSampler": "",
    },
    # Meant: a batch keeps to one bucket. Each is cut to a multiple of the ranks, also without drop_last.
    # Beyond the call: a bucket with less than a step of rows never comes.
    "bucketsampler": {"BucketBatchSampler": ""},
    "torchdatasets": {
        "RandomSubsetSampler": "",
        # Meant: it draws all classes equally often, with replacement.
        # Beyond the call: a class number that no row has makes every weight NaN.
        "WeightedImbalancedSampler": "",
    },
    # Meant, in both: a pass is the next stretch of one endless stream, so each source goes on where it was
    # left. A state is for the rows' weights, and holds no position.
    "pytorch-datastream": {
        # Meant: the sources take turns, and a pass is as long as the first to run out allows.
        "MergeSampler": "",
        # Meant: each row comes once for each of its samplers.
        "MultiSampler": "",
    },
    "pytorch-lightning-spells": {
        # Meant: the batch with the longest row comes first.
        # Beyond the call: it raises a ValueError on one or two batches of rows, and hangs on less than one.
        "SortishSampler": "",
        "SortSampler": "",
    },
    # Meant, in both: all classes come equally often, with replacement. Each is its own iterator.
    "pytorch-multilabel-balanced-sampler": {
        # Beyond the call: it raises an IndexError where the indices leave a class no row.
        "RandomClassSampler": "",
        # A new pass resets its count and not its class, so re-seeding does not replay an epoch.
        "ClassCycleSampler": "reseed",
    },
    # Meant: a batch keeps to one key. One switch drops each key's tail, and another drops batches in place of
    # padding the ranks. Without distributed=True, it warns that it ignores its rank.
    "clustered-batch-sampler": {"ClusteredBatchSampler": ""},
    # In both, len() takes no notice of drop_last, and miscounts the last partition.
    # Meant, in both: each partition ends on a short batch of its own.
    "cut2min-bucket": {
        "BucketBatchSampler": "length",
        # Its seed only deals rows to ranks. It always batches them from the global generator, which
        # global-rng, epochs, switches and cross-process may also show.
        "DistributedBucketBatchSampler": "length reproducible",
    },
    # Meant: it leaves out the rows that fail to load, which its dataset records. It is its own iterator, and
    # has no len().
    "nonechucks": {"SafeSampler": ""},
}

# The verdicts above stand as they were written. The first run showed one fault that they lack, and plain
# Python confirmed it: under drop_last, both classes of cut2min-bucket drop the tail of each sorted partition,
# so the shortest rows are in no epoch. reachable is therefore due for both.
