"""The samplers of thirteen more packages, the first two or three of each, each checked from one real call."""

from cache import Pin
from called_4 import OLDER_TORCH
from corpus import Package
from slimming import STUB, emptied, stubbed

_NEMO = "nemo_automodel.components.datasets"
# pandas asks any pyarrow for its version, and leaves an old one alone.
_PYARROW = {"pyarrow": '__version__ = "0"\n' + STUB}
# sidekit uses an alias that numpy no longer has.
_OLDER_NUMPY = "import numpy\nnumpy.int = int\n"
# ivadomed imports a module that torch no longer has, for code other than its sampler.
_OLDER_SIX = """
import sys, types

sys.modules["torch._six"] = types.SimpleNamespace(string_classes=str, int_classes=int)
"""

# The candidates were listed in eleven areas before any was read, from packages that were thought to have a
# sampler. The first two of each made eighteen classes, so the first two packages that have a third gave that
# too. The releases of these have no sampler of rows: uniport, matchzoo-py and finetrainers, whose
# ResolutionSampler cannot be iterated. No release of etna was found, and that of graphnet is another project.
# ivadomed has later releases, which pip does not offer for Python 3.11.
# The releases make no call of the classes of atomworks, torchwrench and pywick, or of semilearn's second, so
# those calls follow the docs or the signature. nemo-automodel's third has the name of one of ms-swift.
CALLED_10 = [
    Package(
        Pin("atomworks==3.0.4", ("toolz",), emptied("atomworks.ml") | _PYARROW),
        "chemistry",
        {"atomworks.ml.samplers": "DistributedMixedSampler MixedSampler FallbackSamplerWrapper"},
        "of_atomworks.py",
    ),
    Package(
        Pin(
            "scalex==1.0.4", slimmed=emptied("scalex") | stubbed("anndata", "scanpy", "sklearn.preprocessing")
        ),
        "biology",
        {"scalex.data": "BatchSampler"},
        "of_scalex.py",
    ),
    Package(
        Pin(
            "ivadomed==2.6.1",
            slimmed=emptied("ivadomed.loader")
            | stubbed("bids", "bids_neuropoly", "ivadomed.utils", "joblib", "nibabel")
            | stubbed("sklearn.model_selection")
            | {"ivadomed": _OLDER_SIX},
        ),
        "medicine",
        {"ivadomed.loader.utils": "BalancedSampler"},
        "of_ivadomed.py",
    ),
    Package(
        Pin(
            "selfeeg==0.2.2",
            slimmed=emptied("selfeeg.dataloading", "selfeeg.utils") | stubbed("selfeeg.utils.utils", "tqdm"),
        ),
        "medicine",
        {"selfeeg.dataloading.load": "EEGSampler"},
        "of_selfeeg.py",
    ),
    Package(
        Pin(
            "sidekit==1.4.3.2",
            slimmed=emptied("sidekit.bosaris", "sidekit.nnet")
            | stubbed("sidekit.bosaris.idmap", "sidekit.nnet.augmentation", "soundfile", "torchaudio", "tqdm")
            | {"sidekit": _OLDER_NUMPY},
        ),
        "speech",
        {"sidekit.nnet.xsets": "SideSampler"},
        "of_sidekit.py",
    ),
    Package(
        Pin("modalities==0.5.0", slimmed=emptied("modalities.dataloader")),
        "language models",
        {"modalities.dataloader.samplers": "ResumableDistributedSampler"},
        "of_modalities.py",
    ),
    Package(
        Pin("nemo-automodel==0.7.0", slimmed=emptied(f"{_NEMO}.diffusion", f"{_NEMO}.llm.megatron")),
        "language models",
        {
            f"{_NEMO}.diffusion.sampler": "SequentialBucketSampler",
            f"{_NEMO}.llm.length_grouped_sampler": "LengthGroupedSampler",
            f"{_NEMO}.llm.megatron.sampler": "MegatronPretrainingSampler",
        },
        "of_nemo_automodel.py",
    ),
    Package(
        Pin(
            "vietocr==0.3.13",
            slimmed=emptied("vietocr.loader", "vietocr.tool")
            | stubbed("lmdb", "six", "tqdm", "vietocr.tool.create_dataset", "vietocr.tool.translate"),
        ),
        "text recognition",
        {"vietocr.loader.dataloader": "ClusterRandomSampler"},
        "of_vietocr.py",
    ),
    Package(
        Pin(
            "cnocr==2.3.3",
            slimmed=stubbed("cnocr.dataset_utils", "cnocr.utils", "pytorch_lightning")
            | {"cnocr": OLDER_TORCH},
        ),
        "text recognition",
        {"cnocr.dataset": "BucketSampler"},
        "of_cnocr.py",
    ),
    Package(
        Pin("semilearn==0.3.2", slimmed=emptied("semilearn.datasets.samplers")),
        "vision",
        {"semilearn.datasets.samplers.sampler": "DistributedSampler WeightedDistributedSampler"},
        "of_semilearn.py",
    ),
    Package(
        Pin(
            "fastvideo==0.2.1",
            slimmed=emptied("fastvideo.dataset")
            | stubbed("fastvideo.dataset.utils", "fastvideo.distributed", "fastvideo.platforms")
            | _PYARROW
            | stubbed("pyarrow.parquet", "torchdata.stateful_dataloader", "tqdm")
            | {"fastvideo/logger": "from logging import getLogger as init_logger\n"},
        ),
        "vision",
        {"fastvideo.dataset.parquet_dataset_map_style": "DP_SP_BatchSampler"},
        "of_fastvideo.py",
    ),
    Package(
        Pin("torchwrench==0.9.2", ("pythonwrench==0.6.8", "lazy-loader")),
        "general",
        {"torchwrench.utils.data.sampler": "SubsetSampler SubsetCycleSampler"},
        "of_torchwrench.py",
    ),
    Package(
        Pin(
            "pywick==0.6.5",
            ("scikit-learn==1.9.1", "joblib", "narwhals"),
            emptied("pywick.callbacks", "pywick.optimizers") | stubbed("pywick.datasets", "torchvision"),
        ),
        "general",
        {"pywick.samplers": "StratifiedSampler MultiSampler"},
        "of_pywick.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: one invariant for each cause of a
# fault. Each fault was shown in plain Python. One that is "beyond the call" needs an argument or data that
# the call does not pass: a finding of it is true, and none is due.
FORESEEN = {
    "atomworks": {
        # In both, building it overwrites num_samples in the caller's samplers, which inputs-unmodified may
        # also show.
        # Meant, in both: each source gives its share of an epoch, with replacement. After set_epoch, the
        # epoch alone decides the draws.
        # Beyond the call: each share is rounded up and the excess is cut from the end, so a small last source
        # may never come.
        "DistributedMixedSampler": "wrapped-unmodified",
        "MixedSampler": "wrapped-unmodified",
        # set_epoch seeds the spare rows from torch's global generator, so an epoch that is set again has the
        # same rows with other spares.
        # Meant: an item is a row, and then the spares to try if it fails to load.
        "FallbackSamplerWrapper": "epochs",
    },
    # len() divides all rows by the batch size, though each experiment ends on a short batch of its own.
    # Meant: a batch keeps to one experiment.
    "scalex": {"BatchSampler": "length"},
    # len() reads an attribute that it never sets.
    # Meant: it draws empty and other masks equally often, with replacement.
    "ivadomed": {"BalancedSampler": "completes"},
    # Each pass seeds the global generator of random.
    # Meant: each worker's batches keep to few recordings.
    # Beyond the call: under Keep_only_ratio, len() still counts all rows.
    "selfeeg": {"EEGSampler": "global-rng"},
    # Each pass seeds numpy's global generator. Its place in each speaker's rows goes on from pass to pass, so
    # set_epoch does not replay one. Its assert admits numbers of ranks, such as four, for which numpy then
    # cannot split the pass.
    # Meant: all speakers come equally often, so some rows repeat and others wait. num_process counts the
    # ranks, and num_replicas the repeats of each row.
    # Beyond the call: a batch that needs more speakers than there are raises a ValueError.
    "sidekit": {"SideSampler": "global-rng epochs completes"},
    # Meant: it is built for one epoch, so its order and the rows that it skips hold for each pass.
    "modalities": {"ResumableDistributedSampler": ""},
    "nemo-automodel": {
        # After a load it counts its batches from 0, so a second restart repeats the ones that it had skipped.
        # Meant: a batch keeps to one bucket. Each bucket is padded for the ranks, and drops its own tail.
        "SequentialBucketSampler": "resume",
        # It drops its tail once, from the sorted rows, so the shortest are in no epoch, which coverage may
        # also show. A state that is saved right after a load has lost its place. Its shards are never padded,
        # so they are uneven outside a process group. In one, they are cut to the shortest, which loses rows
        # also without drop_last.
        # Meant: the same rows share a batch in each epoch.
        "LengthGroupedSampler": "reachable resume equal-steps",
        # len() counts whole global batches, and a pass goes by micro-batches. Without drop_last, a rank that
        # the last rows do not reach gets an empty batch.
        # Meant: it never shuffles. pad_samples_to_global_batch_size marks its padding with negative rows.
        "MegatronPretrainingSampler": "length well-formed",
    },
    # len() counts the tails that it drops. Each pass shuffles the dataset's own lists in place, which reseed
    # may also show.
    # Meant: each run of batch_size rows is of one width, and each width drops its own tail.
    # Beyond the call: a width with less than a batch of rows never comes.
    "vietocr": {"ClusterRandomSampler": "length inputs-unmodified"},
    # Meant: it shuffles only within runs of bucket_size rows.
    "cnocr": {"BucketSampler": ""},
    # Meant, in both: it takes its epoch for its seed, and goes round its rows until all ranks together have
    # num_samples. It refuses a number that the ranks do not divide.
    "semilearn": {
        "DistributedSampler": "",
        # Meant: its weights are those of classes. Without replacement, they only order each round.
        # Beyond the call: without replacement, rows of weight zero are drawn once the others run out.
        "WeightedDistributedSampler": "",
    },
    # It shuffles once, when it is built, so all epochs have one order and drop the same rows, which reachable
    # may also show. Without drop_last, it pads too little where the padding is longer than the data, and then
    # len() leaves out a short batch.
    # Meant: num_sp_groups counts the shards, and the sp_world_size ranks of a group get the same batches.
    # drop_first_row leaves out row 0.
    "fastvideo": {"DP_SP_BatchSampler": "epochs length"},
    "torchwrench": {
        "SubsetSampler": "",
        # It goes round a saved copy of its first lap, so all laps of a pass have one order. That order is
        # drawn when it is built or in the pass before, so re-seeding its generator acts a pass late.
        # Meant: it is endless, and refuses len().
        # Beyond the call: under a cap well below its rows, it never shuffles again and yields the same ones.
        "SubsetCycleSampler": "epochs reseed",
    },
    "pywick": {
        # Beyond the call: it keeps the classes' shares in each half of a pass, and not in each batch as it is
        # documented to. A class of one row raises a ValueError, and a batch larger than the data a
        # StopIteration.
        "StratifiedSampler": "",
        # shuffle is never read.
        # Meant: it goes round its rows, and draws what is left over with replacement.
        # Beyond the call: it raises a RuntimeError where just one row is left over.
        "MultiSampler": "switches",
    },
}
