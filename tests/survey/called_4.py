"""Every sampler that can be iterated in twelve more packages, each checked from one real call."""

from cache import Pin
from corpus import MMENGINE, Package
from slimming import STUB, emptied, stubbed

# Two classes pass their data to Sampler.__init__, as the torch of their day allowed.
OLDER_TORCH = "import torch\ntorch.utils.data.Sampler.__init__ = lambda self, data_source=None: None\n"
MMCV = {
    "mmcv": "",
    "mmcv/runner": "import torch.distributed as dist\n"
    "get_dist_info = lambda: (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)\n",
}
_BENCHMARKS = "avalanche.benchmarks"
_GENERIC = "def __getattr__(name):\n    return type(name, (), {'__class_getitem__': lambda kind, _: kind})\n"

CALLED_4 = [
    Package(
        Pin(
            "avalanche-lib==0.6.0",
            slimmed=emptied(f"{_BENCHMARKS}.scenarios.deprecated", f"{_BENCHMARKS}.utils.ffcv_support")
            | emptied("avalanche.distributed")
            | stubbed(
                *(f"{_BENCHMARKS}.utils.{name}" for name in ("data", "data_attribute", "utils")),
                f"{_BENCHMARKS}.utils.ffcv_support.ffcv_components",
                f"{_BENCHMARKS}.scenarios.deprecated.benchmark_wrapper_utils",
                "avalanche.distributed.distributed_helper",
            )
            | {
                f"avalanche/benchmarks/scenarios/{name}_scenario": _GENERIC for name in ("generic", "dataset")
            },
        ),
        "continual learning",
        {
            f"{_BENCHMARKS}.scenarios.online": "CyclicSampler",
            f"{_BENCHMARKS}.utils.data_loader": "MultiDatasetSampler",
        },
        "of_avalanche.py",
    ),
    Package(
        Pin(
            "classy-vision==0.7.0",
            slimmed=emptied("classy_vision.dataset", "classy_vision.generic", "torchvision.datasets.samplers")
            | stubbed("classy_vision.dataset.classy_dataset", "classy_vision.generic.distributed_util")
            | stubbed("torchvision", "torchvision.datasets.samplers.clip_sampler"),
        ),
        "video",
        {"classy_vision.dataset.classy_video_dataset": "MaxLengthClipSampler"},
        "of_classy_vision.py",
    ),
    Package(
        Pin("fastmri==0.3.0", slimmed=emptied("fastmri.data") | stubbed("fastmri.data.mri_data")),
        "medical images",
        {"fastmri.data.volume_sampler": "VolumeSampler"},
        "of_fastmri.py",
    ),
    Package(
        Pin(
            "ludwig==0.17.10",
            ("--ignore-requires-python",),
            emptied("ludwig.data", "ludwig.utils")
            | stubbed("ludwig.distributed")
            | {"ludwig/utils/defaults": "default_random_seed = 42\n"},
        ),
        "general",
        {"ludwig.data.sampler": "DistributedSampler"},
        "of_ludwig.py",
    ),
    Package(
        Pin("masr==3.0.3", slimmed=emptied("masr.data_utils")),
        "speech",
        {"masr.data_utils.sampler": "DSRandomSampler DSElasticDistributedSampler"},
        "of_masr.py",
    ),
    Package(
        Pin(
            "mmflow==0.5.2",
            slimmed=emptied("mmflow.datasets.samplers", "mmflow.core")
            | {"mmflow/core/utils": "from .dist_utils import sync_random_seed\n"}
            | MMCV,
        ),
        "vision",
        {"mmflow.datasets.samplers.distributed_sampler": "DistributedSampler MixedBatchDistributedSampler"},
        "of_mmflow.py",
    ),
    Package(
        Pin("mmselfsup==1.0.0", MMENGINE, emptied("mmselfsup.datasets.samplers", "mmengine")),
        "vision",
        {"mmselfsup.datasets.samplers.deepcluster_sampler": "DeepClusterSampler"},
        "of_mmselfsup.py",
    ),
    Package(
        Pin(
            "mmtrack==0.14.0",
            slimmed=emptied("mmtrack.datasets.samplers")
            | stubbed("mmtrack.datasets.base_sot_dataset")
            | {"mmtrack": OLDER_TORCH}
            | MMCV,
        ),
        "video",
        {
            "mmtrack.datasets.samplers.quota_sampler": "DistributedQuotaSampler",
            "mmtrack.datasets.samplers.video_sampler": "SOTVideoSampler DistributedVideoSampler",
        },
        "of_mmtrack.py",
    ),
    Package(
        Pin("mvector==1.1.7", slimmed=emptied("mvector.data_utils") | {"mvector": OLDER_TORCH}),
        "speech",
        {"mvector.data_utils.pk_sampler": "PKSampler"},
        "of_mvector.py",
    ),
    Package(
        Pin(
            "pykale==0.2.1",
            slimmed=emptied("kale.loaddata")
            | {"torchvision": "from . import datasets\n", "torchvision/datasets": STUB},
        ),
        "domain adaptation",
        {"kale.loaddata.sampler": "BalancedBatchSampler ReweightedBatchSampler DomainBalancedBatchSampler"},
        "of_pykale.py",
    ),
    Package(
        Pin(
            "scimilarity==0.4.1",
            slimmed=emptied("scimilarity")
            | stubbed("pytorch_lightning", "scimilarity.utils", "scimilarity.ontologies")
            | {"tiledb": "Config = dict\n" + STUB},
        ),
        "biology",
        {"scimilarity.tiledb_data_models": "scSampler"},
        "of_scimilarity.py",
    ),
    Package(
        Pin(
            "torchmeta==1.8.0",
            slimmed=emptied("torchmeta.utils.data", "torchvision")
            | stubbed("ordered_set", "torchvision.transforms")
            | stubbed("torchmeta.transforms", "torchmeta.transforms.utils"),
        ),
        "meta-learning",
        {"torchmeta.utils.data.sampler": "CombinationSequentialSampler CombinationRandomSampler"},
        "of_torchmeta.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
FORESEEN = {
    "avalanche-lib": {"CyclicSampler": "", "MultiDatasetSampler": ""},
    "classy-vision": {"MaxLengthClipSampler": ""},
    "fastmri": {"VolumeSampler": ""},
    "ludwig": {"DistributedSampler": ""},
    "masr": {"DSRandomSampler": "", "DSElasticDistributedSampler": ""},
    "mmflow": {"DistributedSampler": "completes", "MixedBatchDistributedSampler": ""},
    "mmselfsup": {"DeepClusterSampler": ""},
    "mmtrack": {
        "DistributedQuotaSampler": "reproducible global-rng",
        "SOTVideoSampler": "",
        "DistributedVideoSampler": "length",
    },
    "mvector": {"PKSampler": "reseed"},
    "pykale": dict.fromkeys(
        ["BalancedBatchSampler", "ReweightedBatchSampler", "DomainBalancedBatchSampler"], "reseed"
    ),
    "scimilarity": {"scSampler": "completes"},
    "torchmeta": {"CombinationSequentialSampler": "", "CombinationRandomSampler": ""},
}
