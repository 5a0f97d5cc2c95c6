"""The surveyed releases and their classes. README.md gives the rule that chose them."""

from dataclasses import dataclass

from cache import Pin
from pipelines import HUB
from slimming import LOGGER, STUB, emptied, lacking, stubbed


@dataclass(frozen=True)
class Package:
    pin: Pin
    area: str
    classes: dict[str, str]  # for each module, the names of its classes
    call: str = ""  # the script in calls/ that builds them, where the gate is given one

    @property
    def name(self):
        return self.pin.requirement.partition("==")[0]

    @property
    def targets(self):
        return [f"{module}:{name}" for module, names in self.classes.items() for name in names.split()]


NUMBA = ("numba==0.68.1", "llvmlite==0.50.0")
MMENGINE = ("mmengine==0.10.7", "addict", "pyyaml", "termcolor", "yapf", "platformdirs")
TRANSFORMERS = "transformers==5.27.1"
SLIM_TRANSFORMERS = (
    emptied("transformers.integrations")
    | stubbed("transformers.integrations.deepspeed")
    | {
        "transformers/utils": "from types import SimpleNamespace\n"
        + LOGGER
        + "logging = SimpleNamespace(get_logger=get_logger)\n"
        + "is_torch_available = lambda: True\n"
        + lacking("is_sagemaker_mp_enabled", "is_torch_xla_available", "is_training_run_on_sagemaker")
    }
)
TORCHREID = Pin("torchreid==0.2.5", slimmed=emptied("torchreid.reid.data"))
GEOMETRIC = Pin(
    "torch-geometric==2.8.1",
    ("tqdm",),
    emptied("torch_geometric.loader")
    | stubbed("torch_geometric.data", "torch_geometric.typing", "torch_geometric.utils"),
)

# Every class of these packages that the rule admits.
SURVEYED = [
    Package(
        Pin(TRANSFORMERS, slimmed=SLIM_TRANSFORMERS),
        "language models",
        {
            "transformers.trainer_pt_utils": "DistributedSamplerWithLoop LengthGroupedSampler "
            "DistributedLengthGroupedSampler BatchRebalanceSampler ShardSampler"
        },
    ),
    Package(
        Pin(
            "axolotl==0.19.0",
            (*NUMBA, "accelerate==1.16.0", "safetensors", *HUB),
            emptied("axolotl.core.trainers.grpo", "axolotl.utils.samplers")
            | stubbed("transformers.utils.import_utils"),
        ),
        "language models",
        {
            "axolotl.core.trainers.grpo.sampler": "SequenceParallelRepeatRandomSampler",
            "axolotl.utils.samplers.multipack": "MultipackBatchSampler",
        },
    ),
    Package(
        Pin(
            "ms-swift==4.6.0",
            (TRANSFORMERS,),  # it groups by length
            emptied("swift.dataloader", "swift.megatron.trainers")
            | {"swift/utils": LOGGER + STUB}
            | SLIM_TRANSFORMERS,
        ),
        "language models",
        {
            "swift.dataloader.shard": "BatchSamplerShard",
            "swift.megatron.trainers.batch_sampler": "MegatronPretrainingSampler "
            "MegatronPretrainingRandomSampler",
        },
    ),
    Package(
        Pin("xtuner==0.2.0", MMENGINE, emptied("xtuner.dataset.samplers", "mmengine")),
        "language models",
        {"xtuner.dataset.samplers.length_grouped": "LengthGroupedSampler"},
    ),
    Package(
        Pin("pytorch-nlp==0.5.0", slimmed=emptied("torchnlp.samplers")),
        "text",
        {
            "torchnlp.samplers.bucket_batch_sampler": "BucketBatchSampler",
            "torchnlp.samplers.deterministic_sampler": "DeterministicSampler",
            "torchnlp.samplers.distributed_batch_sampler": "DistributedBatchSampler",
            "torchnlp.samplers.distributed_sampler": "DistributedSampler",
            "torchnlp.samplers.noisy_sorted_sampler": "NoisySortedSampler",
            "torchnlp.samplers.repeat_sampler": "RepeatSampler",
            "torchnlp.samplers.sorted_sampler": "SortedSampler",
            "torchnlp.samplers.noisy_sorted_batch_sampler": "NoisySortedBatchSampler",
            "torchnlp.samplers.shuffle_batch_sampler": "ShuffleBatchSampler",
        },
    ),
    Package(
        Pin("flair==0.15.1", slimmed=emptied("flair")),
        "text",
        {"flair.samplers": "ChunkSampler ExpandingChunkSampler"},
    ),
    Package(
        Pin(
            "nemo-toolkit==3.0.0",
            ("tqdm",),
            emptied(
                "nemo.collections.asr.data",
                "nemo.collections.asr.models",
                "nemo.collections.asr.parts.preprocessing",
                "nemo.collections.asr.parts.utils",
                "nemo.collections.common.tokenizers.text_to_speech",
                "nemo.collections.tts.data",
                "nemo.collections.tts.parts.utils",
                "nemo.collections.tts.torch",
                "nemo.core",
            )
            | stubbed(
                "librosa",
                "nemo.collections.asr.data.audio_to_text",
                "nemo.collections.asr.models.asr_model",
                "nemo.collections.asr.parts.preprocessing.features",
                "nemo.collections.asr.parts.preprocessing.segment",
                "nemo.collections.common.tokenizers.text_to_speech.tts_tokenizers",
                "nemo.collections.tts.parts.utils.tts_dataset_utils",
                "nemo.core.classes",
            )
            | {"nemo/utils": LOGGER + "logging = get_logger('nemo')\n"},
        ),
        "speech",
        {
            "nemo.collections.asr.parts.utils.asr_batching": "SemiSortBatchSampler",
            "nemo.collections.tts.data.dataset": "DistributedBucketSampler",
        },
    ),
    Package(
        Pin("coqui-tts==0.28.0", slimmed=emptied("TTS.utils")),
        "speech",
        {"TTS.utils.samplers": "SubsetSampler PerfectBatchSampler SortedSampler BucketBatchSampler"},
    ),
    Package(
        Pin("coqui-tts-trainer==0.4.0", slimmed=emptied("trainer") | stubbed("trainer.config")),
        "speech",
        {"trainer.torch": "DistributedSamplerWrapper"},
    ),
    Package(
        Pin(
            "torchvision==0.29.1",
            slimmed=emptied("torchvision.datasets") | stubbed("torchvision.datasets.video_utils"),
        ),
        "vision",
        {"torchvision.datasets.samplers": "DistributedSampler"},
    ),
    Package(
        Pin(
            "ultralytics==8.4.190",
            slimmed=emptied("ultralytics.data")
            | stubbed(
                "ultralytics.cfg",
                "ultralytics.data.dataset",
                "ultralytics.data.loaders",
                "ultralytics.data.utils",
                "ultralytics.utils",
                "ultralytics.utils.checks",
                "ultralytics.utils.torch_utils",
            ),
        ),
        "vision",
        {"ultralytics.data.build": "ContiguousDistributedSampler"},
    ),
    Package(
        Pin("mmdet==3.3.0", MMENGINE, emptied("mmdet.datasets.samplers", "mmengine")),
        "vision",
        {
            "mmdet.datasets.samplers.class_aware_sampler": "ClassAwareSampler",
            "mmdet.datasets.samplers.custom_sample_size_sampler": "CustomSampleSizeSampler",
            "mmdet.datasets.samplers.multi_data_sampler": "MultiDataSampler",
            "mmdet.datasets.samplers.multi_source_sampler": "MultiSourceSampler",
        },
    ),
    Package(
        Pin("mmpretrain==1.2.0", MMENGINE, emptied("mmpretrain.datasets", "mmengine")),
        "vision",
        {"mmpretrain.datasets.samplers": "RepeatAugSampler SequentialSampler"},
    ),
    Package(
        Pin(
            "sentence-transformers==6.3.0",
            slimmed=emptied("sentence_transformers.base")
            | {
                "sentence_transformers/util": lacking("is_datasets_available"),
                "transformers/utils": "from enum import Enum as ExplicitEnum\n",
                "transformers/utils/logging": LOGGER,
            },
        ),
        "metric learning",
        {
            "sentence_transformers.base.sampler": "DefaultBatchSampler GroupByLabelBatchSampler "
            "RoundRobinBatchSampler ProportionalBatchSampler"
        },
    ),
    Package(
        Pin(
            "open-metric-learning==4.0.0",
            slimmed=emptied("oml.ddp", "oml.interfaces", "oml.samplers", "oml.utils")
            | stubbed("omegaconf", "matplotlib", "matplotlib.pyplot"),
        ),
        "metric learning",
        {
            "oml.samplers.balance": "BalanceSampler",
            "oml.samplers.category_balance": "CategoryBalanceSampler",
            "oml.samplers.distinct_category_balance": "DistinctCategoryBalanceSampler",
            "oml.ddp.patching": "DDPSamplerWrapper",
        },
    ),
    Package(TORCHREID, "metric learning", {"torchreid.reid.data.sampler": "RandomIdentitySampler"}),
    Package(
        TORCHREID,
        "metric learning",
        {"torchreid.reid.data.sampler": "RandomDomainSampler RandomDatasetSampler"},
        "of_torchreid.py",
    ),
    Package(
        Pin("easyfsl==1.5.0", slimmed=emptied("easyfsl") | stubbed("easyfsl.datasets")),
        "metric learning",
        {"easyfsl.samplers": "TaskSampler"},
    ),
    Package(
        GEOMETRIC,
        "graphs",
        {"torch_geometric.loader.imbalanced_sampler": "ImbalancedSampler"},
        "of_torch_geometric.py",
    ),
    Package(
        GEOMETRIC, "graphs", {"torch_geometric.loader.ibmb_loader": "IBMBOrderedSampler IBMBWeightedSampler"}
    ),
    Package(
        Pin(
            "fairchem-core==2.24.0",
            (*NUMBA, "monty"),
            emptied("fairchem.core.common", "fairchem.core.datasets.samplers")
            | stubbed("fairchem.core.datasets", "omegaconf", "torchtnt.utils.distributed")
            | {"fairchem/core/common/utils": "from enum import StrEnum\n"},
        ),
        "chemistry",
        {
            "fairchem.core.common.data_parallel": "StatefulDistributedSampler BalancedBatchSampler",
            "fairchem.core.datasets.samplers.max_atom_distributed_sampler": "MaxAtomDistributedBatchSampler",
        },
    ),
    Package(
        Pin(
            "recstudio==0.0.2a1",
            slimmed=emptied("recstudio.ann", "recstudio.data")
            | stubbed("recstudio.ann.sampler", "recstudio.utils"),
        ),
        "recommendation",
        {"recstudio.data.dataset": "DataSampler SortedDataSampler DistributedSamplerWrapper"},
    ),
    Package(
        Pin("exhaustive-weighted-random-sampler==0.0.2"),
        "general",
        {"exhaustive_weighted_random_sampler": "ExhaustiveWeightedRandomSampler"},
    ),
]

# Chosen classes whose verdicts were known before the survey. They are counted apart.
STUDIED = [
    Package(
        Pin("catalyst==22.4", slimmed=emptied("catalyst.data")),
        "general",
        {
            "catalyst.data.sampler": "BalanceClassSampler BatchBalanceClassSampler MiniEpochSampler "
            "DistributedSamplerWrapper"
        },
    ),
    Package(
        Pin("chemprop==2.3.1", slimmed=emptied("chemprop.data")),
        "chemistry",
        {"chemprop.data.samplers": "SeededSampler"},
    ),
    Package(
        Pin("scvi-tools==1.4.2", slimmed=emptied("scvi.dataloaders")),
        "biology",
        {"scvi.dataloaders._samplers": "BatchDistributedSampler"},
    ),
    Package(
        Pin(
            "speechbrain==1.1.2",
            ("tqdm", "pyyaml"),
            emptied("speechbrain.dataio", "speechbrain.utils") | stubbed("speechbrain.dataio.dataio"),
        ),
        "speech",
        {"speechbrain.dataio.sampler": "DynamicBatchSampler ReproducibleWeightedRandomSampler"},
    ),
    Package(
        Pin(
            "trl==1.20.0",
            slimmed=emptied("trl.trainer")
            | stubbed(
                "accelerate",
                "accelerate.utils",
                "datasets",
                "huggingface_hub",
                "transformers.models.auto.auto_factory",
                "trl.kernels",
                "trl.kernels.chunked_logprob",
                "trl.trainer.model_config",
            )
            | {
                "accelerate/logging": LOGGER,
                "transformers": lacking("is_comet_available") + STUB,
                "transformers/utils": lacking("is_peft_available", "is_rich_available", "is_triton_available")
                + STUB,
            },
        ),
        "language models",
        {"trl.trainer.utils": "RepeatSampler"},
    ),
    Package(
        Pin("funasr==1.4.16", slimmed=emptied("funasr.datasets.audio_datasets")),
        "speech",
        {"funasr.datasets.audio_datasets.samplers": "CustomDistributedBatchSampler DistributedSamplerWarp"},
    ),
    Package(
        # It asks whether the dataset is one of torchvision's.
        Pin(
            "torchsampler==0.1.2",
            slimmed=stubbed("torchvision.datasets") | {"torchvision": "from . import datasets\n"},
        ),
        "general",
        {"torchsampler": "ImbalancedDatasetSampler"},
    ),
]
