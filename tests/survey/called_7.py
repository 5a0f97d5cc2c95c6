"""The samplers of sixteen more packages, the first two of each, each checked from one real call."""

from cache import Pin
from called_4 import MMCV, OLDER_TORCH
from corpus import Package
from slimming import LOGGER, STUB, emptied, stubbed

_EVA, _CLAY = "eva.core.data", "terratorch.models.backbones.clay_v15"
_SLIM_NNSVS = (
    stubbed("hydra", "hydra.utils", "joblib", "librosa", "librosa.display", "mlflow", "nnmnkwii", "omegaconf")
    | stubbed("pysptk", "pyworld", "sklearn", "sklearn.preprocessing", "tensorboard")
    | stubbed(*(f"nnsvs.{name}" for name in ("base", "gen", "logger", "mdn", "multistream", "pitch", "util")))
    | {
        "nnsvs": "import sys, tensorboard\nsys.modules['torch.utils.tensorboard'] = tensorboard\n",
        # Its import chooses a style of plot that matplotlib no longer has.
        "matplotlib": "",
        "matplotlib/pyplot": "class style:\n    use = lambda name: None\n",
    }
)

# The candidates were listed in rounds of twelve areas, and searched by class name in that order. These have
# no sampler of rows: mmsegmentation, lhotse, fairseq2, torchmd-net, scprint, torchgeo, neuralforecast,
# nvtabular, quaterion, torchrl, mmdet3d, opennmt-py, tgm-lib, openqdc, tangermeme, granite-tsfm,
# deepctr-torch, torchtune, torch-geometric-temporal, kgcnn, selene-sdk, pyhealth, rastervision, pytorchts,
# wildlife-tools, lightning-ir, graphgym, enformer-pytorch, transformers4rec, pytorch-adapt, pytorch-ood,
# tianshou, baal, lightly-train, matcha-tts, unimol-tools, fair-esm, basicts, fuxictr, lightning-flash,
# mmrotate and lmflow. All but the first were searched in their repositories, and not in a release.
# learn2learn needs a compiler, and renate has no release for Python 3.11. braindecode's
# DistributedRecordingSampler is a base class, whose pass is of recordings and not of rows.
CALLED_7 = [
    Package(
        Pin(
            "fuse-med-ml==0.4.1",
            slimmed=emptied("fuse.data.utils", "fuse.data.datasets")
            | stubbed("fuse.data.datasets.dataset_base"),
        ),
        "medicine",
        {"fuse.data.utils.samplers": "BatchSamplerDefault"},
        "of_fuse.py",
    ),
    Package(
        Pin("nnsvs==0.1.1", slimmed=_SLIM_NNSVS),
        "speech",
        {"nnsvs.train_util": "ShuffleBatchSampler"},
        "of_nnsvs.py",
    ),
    Package(
        Pin("braindecode==1.8.1", ("scikit-learn==1.9.1", "joblib", "narwhals"), emptied("braindecode")),
        "medicine",
        {"braindecode.samplers.base": "SequenceSampler BalancedSequenceSampler"},
        "of_braindecode.py",
    ),
    Package(
        Pin(
            "rslearn==0.1.19",
            slimmed=emptied("rslearn.train")
            | stubbed("lightning", "upath", "rslearn.dataset", "rslearn.train.tasks")
            | stubbed("rslearn.train.all_crops_dataset", "rslearn.train.in_memory_dataset")
            | {
                "rslearn/log_utils": LOGGER,
                "rslearn/train/dataset": "SplitConfig = dict\nclass IndexMode:\n    OFF = 'off'\n" + STUB,
            },
        ),
        "earth observation",
        {"rslearn.train.data_module": "DistributedPerDatasetBatchSampler"},
        "of_rslearn.py",
    ),
    Package(
        # Its setup.py imports torch, which an isolated build would lack.
        Pin(
            "mmgen==0.7.3",
            ("--no-build-isolation",),
            emptied("mmgen.datasets.samplers")
            | {"mmgen/utils": "from .dist_util import sync_random_seed\n"}
            | MMCV,
        ),
        "vision",
        {"mmgen.datasets.samplers.distributed_sampler": "DistributedSampler"},
        "of_mmgen.py",
    ),
    Package(
        Pin(
            "openspeech-core==0.4.0",
            slimmed=emptied("openspeech.data.audio") | stubbed("librosa") | {"openspeech": OLDER_TORCH},
        ),
        "speech",
        {"openspeech.data.sampler": "RandomSampler SmartBatchingSampler"},
        "of_openspeech.py",
    ),
    Package(
        Pin(
            "pytorch-lifestream==0.7.0",
            slimmed=stubbed("pyarrow", "pyarrow.parquet")
            | stubbed("ptls.data_load.augmentations", "ptls.data_load.augmentations.all_time_shuffle")
            | stubbed("ptls.data_load.iterable_processing_dataset", "ptls.data_load.padded_batch")
            | {"ptls": OLDER_TORCH},
        ),
        "event sequences",
        {"ptls.data_load": "ZeroDownSampler"},
        "of_ptls.py",
    ),
    Package(
        Pin("wilds==2.0.0", slimmed=emptied("wilds")),
        "distribution shift",
        {"wilds.common.data_loaders": "GroupSampler"},
        "of_wilds.py",
    ),
    Package(
        Pin(
            "pytorchvideo==0.1.5",
            slimmed=emptied("pytorchvideo.data", "iopath.common") | stubbed("iopath.common.file_io"),
        ),
        "vision",
        {"pytorchvideo.data.utils": "MultiProcessSampler"},
        "of_pytorchvideo.py",
    ),
    Package(
        Pin(
            "kaiko-eva==0.4.5",
            ("loguru", "tqdm"),
            emptied(f"{_EVA}.samplers", "eva.core.utils") | stubbed(f"{_EVA}.datasets"),
        ),
        "medicine",
        {f"{_EVA}.samplers.classification": "BalancedSampler StratifiedRandomSampler"},
        "of_eva.py",
    ),
    Package(
        Pin(
            "terratorch==1.2.13",
            slimmed=emptied("terratorch.datamodules", "terratorch.io", _CLAY)
            | stubbed("albumentations", "box", "einops", "lightning", "sklearn", "sklearn.model_selection")
            | stubbed("torchgeo", "torchgeo.datamodules", "torchvision", "torchvision.transforms")
            | stubbed("terratorch.datasets", "terratorch.io.file", "terratorch.datamodules.utils")
            | stubbed("terratorch.datamodules.generic_pixel_wise_data_module"),
        ),
        "earth observation",
        {
            "terratorch.datamodules.generic_multimodal_data_module": "MultiModalBatchSampler",
            f"{_CLAY}.datamodule": "ClaySampler",
        },
        "of_terratorch.py",
    ),
    Package(
        Pin(
            "nanotron==0.4",
            slimmed=emptied("nanotron.parallel.pipeline_parallel")
            | stubbed("datasets", "transformers", "transformers.trainer_pt_utils")
            | stubbed("nanotron.config", "nanotron.distributed", "nanotron.parallel")
            | stubbed("nanotron.random", "nanotron.sanity_checks")
            | {"nanotron/logging": LOGGER},
        ),
        "language models",
        {"nanotron.dataloader": "SkipBatchSampler"},
        "of_nanotron.py",
    ),
    Package(
        Pin(
            "relbench==3.0.2",
            slimmed=emptied("relbench.modeling", "torch_geometric")
            | stubbed(*(f"torch_geometric.{name}" for name in ("data", "loader", "sampler", "typing")))
            | {"torch_geometric/sampler/base": "class SubgraphType:\n    directional = 'directional'\n"},
        ),
        "graphs",
        {"relbench.modeling.loader": "TimestampSampler"},
        "of_relbench.py",
    ),
    Package(
        Pin("pymia==0.3.4", slimmed=emptied("pymia.data.backends.pytorch") | {"pymia": OLDER_TORCH}),
        "medicine",
        {"pymia.data.backends.pytorch.sample": "SubsetSequentialSampler"},
        "of_pymia.py",
    ),
    Package(
        Pin(
            "f5-tts==1.1.22",
            ("tqdm",),
            emptied("f5_tts.model")
            | stubbed("datasets", "torchaudio", "f5_tts.model.modules", "f5_tts.model.utils"),
        ),
        "speech",
        {"f5_tts.model.dataset": "DynamicBatchSampler"},
        "of_f5_tts.py",
    ),
    Package(
        Pin("torch-points3d==1.3.0", slimmed=emptied("torch_points3d.datasets")),
        "point clouds",
        {"torch_points3d.datasets.samplers": "BalancedRandomSampler"},
        "of_torch_points3d.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
# Each fault was shown in plain Python. One that is "beyond the call" needs an argument or data that the call
# does not pass: a finding of it is true, and none is due.
FORESEEN = {
    # Each class's order is drawn when it is built, and shuffled in place whenever it runs out.
    # Meant: the classes fill equal parts of a batch, so rare rows repeat. Each class goes on from pass to
    # pass, so a later pass may lack a few rows.
    # Beyond the call: a batch size that the classes do not divide, which its docstring rules out, raises an
    # IndexError.
    "fuse-med-ml": {"BatchSamplerDefault": "reseed"},
    # Each pass shuffles the caller's own list of batches in place, and then reads from that list.
    # Meant: the batches are given, so drop_last has no size to go by.
    "nnsvs": {"ShuffleBatchSampler": "inputs-unmodified reseed independent-passes"},
    # Meant, in both: an item is a run of consecutive rows within one recording.
    "braindecode": {
        # Meant: runs overlap or leave gaps as the stride says, and a recording's tail that fills none goes.
        "SequenceSampler": "",
        # Meant: it draws a recording, a class and a run around a row of that class, with replacement.
        "BalancedSequenceSampler": "",
    },
    # Meant: each dataset has its own batch size, pads the ranks, and ends on a short batch of its own. It
    # takes its epoch for its seed, and picks the datasets at random also unshuffled. With refill_batches,
    # those of fewer batches repeat.
    # Beyond the call: the mode "reptile" raises an IndexError once a dataset runs out, and with
    # refill_batches it loses rows.
    "rslearn": {"DistributedPerDatasetBatchSampler": ""},
    # Meant: it pads each rank to whole batches of samples_per_gpu, and refuses fewer rows than one step.
    "mmgen": {"DistributedSampler": ""},
    # In both, drop_last is never read.
    # Meant: the batches are fixed, and keep their order until the caller calls shuffle().
    "openspeech-core": {
        # Each pass shuffles in place the very lists that the last one yielded.
        "RandomSampler": "well-formed no-aliasing reseed",
        "SmartBatchingSampler": "well-formed",
    },
    # Meant: a pass has each positive row, and as many negative ones, drawn anew.
    # Beyond the call: with more positive rows than negative ones, len() is too high.
    "pytorch-lifestream": {"ZeroDownSampler": ""},
    # Meant: each batch is drawn afresh from a few groups, so rows repeat or wait. It refuses a batch size
    # that the count of groups does not divide, or that exceeds the data.
    "wilds": {"GroupSampler": ""},
    # Meant: it has no len(). Each worker takes its stretch of the wrapped sampler's pass, and the dataset
    # that owns the generator seeds it alike in all workers, anew for each epoch.
    "pytorchvideo": {"MultiProcessSampler": ""},
    # In both, the rows are shuffled once, in set_dataset, so all epochs have one order.
    # Meant: the dataset comes after the constructor, and all epochs have the same subset of it.
    "kaiko-eva": {
        # Meant: num_samples counts for each class, and without replacement it refuses a smaller class.
        "BalancedSampler": "epochs",
        # Beyond the call: len() is wrong where num_samples exceeds the rows, or where the rounded shares of
        # the other classes come to more than num_samples.
        "StratifiedRandomSampler": "epochs",
    },
    "terratorch": {
        # Meant: each index comes in a pair, before the names of some modalities. Those are drawn once for a
        # pass, though its docstring says for each batch, which no invariant covers.
        "MultiModalBatchSampler": "",
        # len() leaves out the repeats. Each pass makes a generator that no seed reaches, which reseed and
        # cross-process may also show.
        # Meant: a batch is of one platform, the smaller platforms repeat, and each drops a short last batch.
        "ClaySampler": "length reproducible",
    },
    # Meant: every pass skips the first skip_batches // dp_size items of the wrapped sampler.
    # Beyond the call: len() is negative, and so raises, where it skips more items than there are.
    "nanotron": {"SkipBatchSampler": ""},
    # Meant: a batch is of one timestamp, and each timestamp drops its short batch, even if that is all of it.
    "relbench": {"TimestampSampler": ""},
    "pymia": {"SubsetSequentialSampler": ""},
    # It sorts, and under drop_residual then drops the last batch, so no epoch has the longest rows.
    # Meant: the batches are formed once, and only their order is shuffled, if it has a seed. max_samples
    # caps the rows of a batch, and a row above the threshold is left out. Its attribute drop_last is there
    # only for accelerate to read.
    "f5-tts": {"DynamicBatchSampler": "reachable"},
    # replacement is never read, so rows repeat also where it is False.
    # Meant: it draws the classes equally often.
    "torch-points3d": {"BalancedRandomSampler": "switches"},
}
