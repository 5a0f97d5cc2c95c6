"""The samplers of thirteen more packages, the first three of each, each checked from one real call."""

from cache import Pin
from called_4 import OLDER_TORCH
from corpus import MMENGINE, Package
from slimming import STUB, emptied, stubbed

# Paddle's own samplers are the base classes. They are plain Python, so its compiled core is never loaded.
_PADDLE = ("paddlepaddle==3.3.1",)
_SLIM_PADDLE = (
    emptied("paddle.io.dataloader")
    | stubbed(*(f"paddle.{name}" for name in ("framework", "nn", "optimizer", "tensor")))
    | {
        "paddle": "from . import io, nn, optimizer\n" + STUB,
        "paddle/io": "from .dataloader.batch_sampler import BatchSampler, DistributedBatchSampler\n"
        "from .dataloader.sampler import SequenceSampler\n" + STUB,
        "paddle/distributed": "class ParallelEnv:\n    nranks, local_rank = 1, 0\n",
    }
)
_AUDIO, _LAB = "paddlespeech.audiotools", "instructlab.training"
_FASTAI = (
    "fastai==2.8.12",
    "fastcore==2.3.47",
    "fastprogress==1.0.3",
    "fasttransform",
    "fastdownload",
    "plum-dispatch<2.10",
    "beartype",
    "tqdm",
    "requests",
    "urllib3",
    "idna",
    "certifi",
    "charset-normalizer",
)

# The candidates were listed in rounds of ten areas, and searched by class name in that order. These have no
# sampler of rows: pytext-nlp, recpack, cogdl, cellarium-ml, torchio, nussl, farm, rectools, pykeen,
# torch-spatiotemporal, hippynn, grelu, torch-em, lightly, pyannote.audio, parlai, cornac, dgl, gluonts,
# boltz, nnunetv2, llm-foundry, mmagic, flagembedding, recbox, graphstorm, uni2ts, megatron-core, mmrazor,
# macls, lenskit, dive-into-graphs, torcheeg, sevenn, scarches, clinicadl, fms-hf-tuning, so-vits-svc-fork,
# torchrec, dgllife and pypots. pymic's one cannot be iterated, for its module lacks two imports.
# torchdrug has no release for Python 3.11. The twentieth class is the first of deepmd-kit's two.
CALLED_6 = [
    Package(
        # Its setup.py imports torch, which an isolated build would lack.
        Pin("yolox==0.3.0", ("--no-build-isolation",), emptied("yolox.data")),
        "vision",
        {"yolox.data.samplers": "YoloBatchSampler InfiniteSampler"},
        "of_yolox.py",
    ),
    Package(
        Pin(
            "paddlespeech==1.5.0",
            _PADDLE,
            _SLIM_PADDLE
            | emptied(f"{_AUDIO}.data", f"{_AUDIO}.ml")
            | {
                "paddlespeech/audiotools/core": "from . import util\n" + STUB,
                "paddlespeech/audiotools/core/util": "AUDIO_EXTENSIONS = []\n" + STUB,
            },
        ),
        "speech",
        {
            f"{_AUDIO}.data.datasets": "ResumableDistributedSampler ResumableSequentialSampler",
            f"{_AUDIO}.ml.accelerator": "ResumableDistributedSampler",
        },
        "of_paddlespeech.py",
    ),
    Package(
        Pin(
            "tsai==1.0.1",
            (*_FASTAI, "scikit-learn==1.9.1", "joblib", "narwhals"),
            emptied("tsai.data", "fastai.vision") | stubbed("fastai.vision.data"),
        ),
        "time series",
        {"tsai.data.core": "StratifiedSampler"},
        "of_tsai.py",
    ),
    Package(
        Pin("nequip==0.19.1", slimmed=emptied("nequip.data")),
        "chemistry",
        {"nequip.data._sampler": "PartialSampler"},
        "of_nequip.py",
    ),
    Package(
        Pin("openrlhf==0.11.2", slimmed=emptied("openrlhf.utils")),
        "language models",
        {"openrlhf.utils.distributed_sampler": "DistributedSampler"},
        "of_openrlhf.py",
    ),
    Package(
        Pin(
            "mmpose==1.3.2",
            MMENGINE,
            emptied("mmpose", "mmengine") | {"mmpose/datasets": "class CombinedDataset: ...\n"},
        ),
        "vision",
        {"mmpose.datasets.samplers": "MultiSourceSampler"},
        "of_mmpose.py",
    ),
    Package(
        Pin(
            "instructlab-training==0.16.2",
            slimmed=emptied(_LAB)
            | stubbed("datasets", f"{_LAB}.config", f"{_LAB}.type_definitions")
            | stubbed(f"{_LAB}.batch_packer", f"{_LAB}.padded_batch_packer"),
        ),
        "language models",
        {f"{_LAB}.sampler": "EpochSampler"},
        "of_instructlab.py",
    ),
    Package(
        Pin("ppasr==3.0.3", _PADDLE, _SLIM_PADDLE | emptied("ppasr.data_utils")),
        "speech",
        {"ppasr.data_utils.sampler": "SortagradDistributedBatchSampler SortagradBatchSampler"},
        "of_ppasr.py",
    ),
    Package(
        Pin("aimnet==0.2.6", ("h5py",), emptied("aimnet.data")),
        "chemistry",
        {"aimnet.data.sgdataset": "SizeGroupedSampler"},
        "of_aimnet.py",
    ),
    Package(
        Pin(
            "cell-load==0.10.4",
            slimmed=emptied("cell_load.data_modules", "cell_load.utils")
            | stubbed("cell_load.dataset", "cell_load.utils.data_utils"),
        ),
        "biology",
        {"cell_load.data_modules.samplers": "PerturbationBatchSampler"},
        "of_cell_load.py",
    ),
    Package(
        Pin("pytorch-wrapper==1.1.0", slimmed={"pytorch_wrapper": OLDER_TORCH}),
        "text",
        {
            "pytorch_wrapper.samplers": "SubsetSequentialSampler OrderedBatchWiseRandomSampler "
            "SubsetOrderedBatchWiseRandomSampler"
        },
        "of_pytorch_wrapper.py",
    ),
    Package(
        Pin("paddlenlp==2.8.1", _PADDLE, _SLIM_PADDLE | emptied("paddlenlp.data", "paddlenlp.utils")),
        "text",
        {
            "paddlenlp.data.sampler": "SamplerHelper",
            "paddlenlp.utils.batch_sampler": "DistributedBatchSampler",
        },
        "of_paddlenlp.py",
    ),
    Package(
        Pin(
            "deepmd-kit==3.2.0",
            ("lmdb", "msgpack"),
            emptied("deepmd.dpmodel.utils", "deepmd.utils")
            | stubbed("deepmd.env", "deepmd.dpmodel.utils.dist_check")
            | stubbed("deepmd.utils.data", "deepmd.utils.random"),
        ),
        "chemistry",
        {"deepmd.dpmodel.utils.lmdb_data": "LmdbBatchSampler"},
        "of_deepmd.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
# Each fault was shown in plain Python. One that is "beyond the call" needs an argument that the call does
# not pass: a finding of it is true, and none is due.
FORESEEN = {
    # Meant, in both: one endless stream, which each pass starts anew. len() is that of one lap.
    "yolox": {
        # Meant: each index comes in a pair, behind the mosaic switch.
        "YoloBatchSampler": "",
        # Beyond the call: seed=None, which its docstring offers, raises a TypeError.
        "InfiniteSampler": "",
    },
    # Beyond the call, in both distributed classes: any start_idx raises an AttributeError.
    "paddlespeech": {
        # shuffle=True raises an AttributeError. len() counts batches, and it yields rows.
        # Meant: it pads the ranks, and under drop_last each rank then drops its short batch.
        "datasets:ResumableDistributedSampler": "completes length",
        # With a start_idx, len() is still that of a whole epoch.
        # Meant: the offset holds until a pass has ended.
        "ResumableSequentialSampler": "length",
        # Meant: it takes its epoch for its seed, and each shuffled pass moves the epoch on.
        "accelerator:ResumableDistributedSampler": "",
    },
    # A pass is one list of all rows, whatever bs and drop_last are, and len() counts rows. tsai's own loader
    # makes one batch of that list.
    # Meant: scikit-learn refuses to make a single batch, or more batches than the largest class has rows.
    "tsai": {"StratifiedSampler": "length well-formed"},
    # Meant: it refuses a pass until step_epoch is called, and then any epoch but the next. A pass is a
    # stretch of an endless shuffle, so one that spans two laps may repeat a row.
    # Beyond the call: it shuffles by default, and then raises an AttributeError if it has no generator.
    "nequip": {"PartialSampler": ""},
    # Meant: consumed_samples is rounded down to whole steps of the ranks, and holds until set_epoch, which
    # takes an offset of its own and otherwise clears it.
    "openrlhf": {"DistributedSampler": ""},
    # len() leaves out the rounding to whole batches. It loops for ever where a source's share of a batch
    # rounds to no rows, as with a batch size of 1 or 2.
    # Meant: sources are drawn by their ratio, so rows repeat or wait. Each source is an endless stream that
    # goes on from pass to pass, shuffled or not, and set_epoch is there only for the runner to call.
    "mmpose": {"MultiSourceSampler": "length completes"},
    # Meant: every rank gets all rows, and the collator splits them.
    "instructlab-training": {"EpochSampler": ""},
    # In both, the shuffle crashes on a step of one row, and fails its own assert where its shift is longer
    # than the data. Under drop_last, with a tail one row short of a step, no epoch has the last row.
    # Meant: they take the epoch for the seed, count finished passes as epochs, shuffle whole batches of
    # neighbours, and with sortagrad leave the first epoch in order.
    "ppasr": {
        # Its assert also fails where the padding is longer than the data.
        "SortagradDistributedBatchSampler": "completes reachable",
        "SortagradBatchSampler": "completes reachable",
    },
    # With a seed, each pass makes its generator anew, so all epochs have one order.
    # Meant: an item is a group's key with positions in that group, and a group is cut into even batches.
    # Beyond the call: with a seed, batches_per_epoch keeps the same batches in every epoch. In the mode
    # "atoms", len() is too high where one molecule exceeds the batch size.
    "aimnet": {"SizeGroupedSampler": "epochs"},
    # It forms and shuffles its sets of cells once, from numpy's global generator, which reseed and
    # cross-process may also show. One process never reads the seed, and has one order of sets in all epochs.
    # Ranks whose global generators differ share some cells and lose others, and sets that do not divide among
    # them give some a step more. drop_last also drops a last batch that is full.
    # Meant: batch_size counts sets, not cells. A short set is drawn again with replacement to fill it, or
    # dropped under drop_last. With test=True, each set is a batch.
    "cell-load": {
        "PerturbationBatchSampler": "reproducible seed-matters global-rng epochs coverage equal-steps"
    },
    # Meant: the Subset classes yield only the indices that they are given. The Ordered classes yield single
    # rows, shuffle only whole runs of batch_size sorted rows, and add one to the seed for each pass.
    "pytorch-wrapper": {
        "SubsetSequentialSampler": "",
        "OrderedBatchWiseRandomSampler": "",
        "SubsetOrderedBatchWiseRandomSampler": "",
    },
    "paddlenlp": {
        "SamplerHelper": "",
        # shuffle is never read, which epochs and seed-matters may also show. Without drop_last, every rank
        # gets the whole tail, which may exceed the batch size and is padded with rows beyond the dataset.
        # independent-draws may show that too.
        # Beyond the call: with consumed_samples, len() is still that of a whole epoch.
        "DistributedBatchSampler": "switches well-formed coverage",
    },
    # Meant: each count of atoms ends on a short batch of its own. A pass that is begun moves the epoch on,
    # and len() is that of the pass to come.
    "deepmd-kit": {"LmdbBatchSampler": ""},
}
