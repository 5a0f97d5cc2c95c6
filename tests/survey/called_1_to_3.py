"""Released classes that are checked from one real call, which `calls/of_PACKAGE.py` makes."""

from cache import Pin
from corpus import MMENGINE, Package
from slimming import emptied, stubbed

_HANLP_STUBS = stubbed(
    *(f"hanlp.common.{name}" for name in ("transform", "vocab")),
    *(f"hanlp.utils.{name}_util" for name in ("io", "time", "torch")),
    *(f"hanlp_common.{name}" for name in ("configurable", "constant", "util", "conll")),
)
_STANZA_STUBS = stubbed(
    *(f"stanza.models.common.{name}" for name in ("bert_embedding", "utils", "vocab", "doc")),
    *(f"stanza.models.pos.{name}" for name in ("vocab", "xpos_vocab_factory", "tag_columns")),
)
_MXNET = "from types import SimpleNamespace as S\ngluon = S(data=S(sampler=S(Sampler=object)))\n"

CALLED_1 = [
    Package(
        Pin("bionemo-size-aware-batching==1.0.0"),
        "biology",
        {"bionemo.size_aware_batching.sampler": "SizeAwareBatchSampler BucketBatchSampler"},
        "of_bionemo.py",
    ),
    Package(
        Pin("fastreid==1.4.0", slimmed=emptied("fastreid.data.samplers", "fastreid.utils")),
        "re-identification",
        {
            "fastreid.data.samplers.data_sampler": "TrainingSampler InferenceSampler",
            "fastreid.data.samplers.triplet_sampler": "NaiveIdentitySampler",
            "fastreid.data.samplers.imbalance_sampler": "ImbalancedDatasetSampler",
        },
        "of_fastreid.py",
    ),
    Package(
        Pin(
            "hanlp==2.1.7",
            slimmed=emptied("hanlp.common", "hanlp.components.parsers", "hanlp.utils") | _HANLP_STUBS,
        ),
        "parsing",
        {"hanlp.common.dataset": "KMeansSampler SortingSampler"},
        "of_hanlp.py",
    ),
    Package(
        Pin(
            "joeynmt==2.3.0",
            slimmed=emptied("joeynmt")
            | stubbed(*(f"joeynmt.{name}" for name in ("batch", "config", "helpers", "tokenizers"))),
        ),
        "translation",
        {
            "joeynmt.datasets": "SentenceBatchSampler TokenBatchSampler",
            "joeynmt.helpers_for_ddp": "DistributedSubsetSampler RandomSubsetSampler",
        },
        "of_joeynmt.py",
    ),
    Package(
        Pin("metatrain==2026.4.1", slimmed=emptied("metatrain.utils.data")),
        "chemistry",
        {"metatrain.utils.data.samplers": "MaxAtomDistributedBatchSampler"},
        "of_metatrain.py",
    ),
    Package(
        Pin("stable-pretraining==0.1.8", slimmed=emptied("stable_pretraining.data")),
        "vision",
        {"stable_pretraining.data.sampler": "RepeatedRandomSampler SupervisedBatchSampler"},
        "of_stable_pretraining.py",
    ),
    Package(
        Pin(
            "scdataloader==2.1.3",
            slimmed=emptied("scdataloader")
            | stubbed("lamindb", "lightning", "tqdm")
            | stubbed(*(f"scdataloader.{name}" for name in ("collator", "data", "utils"))),
        ),
        "biology",
        {"scdataloader.datamodule": "RankShardSampler"},
        "of_scdataloader.py",
    ),
    Package(
        Pin(
            "stanza==1.15.0",
            slimmed=emptied(*(f"stanza.models.{name}" for name in ("common", "depparse", "pos")))
            | _STANZA_STUBS,
        ),
        "parsing",
        {
            "stanza.models.depparse.data": "DepparseBatchSampler",
            "stanza.models.pos.data": "LengthLimitedBatchSampler",
        },
        "of_stanza.py",
    ),
    Package(
        # It asks for Python 3.12, which these two modules do not need.
        Pin("viscy-data==0.1.0", ("--ignore-requires-python",), emptied("viscy_data")),
        "microscopy",
        {"viscy_data.sampler": "FlexibleBatchSampler", "viscy_data.distributed": "ShardedDistributedSampler"},
        "of_viscy_data.py",
    ),
]
# These were chosen once the faults that the classes above had shown in the gate were mended.
CALLED_2 = [
    Package(
        Pin("sequence-models==1.8.0", slimmed=emptied("sequence_models")),
        "proteins",
        {"sequence_models.samplers": "SortishSampler ApproxBatchSampler"},
        "of_sequence_models.py",
    ),
    Package(
        Pin("libauc==2.0.1", slimmed=emptied("libauc.sampler") | stubbed("libauc.utils", "torchvision")),
        "imbalanced classes",
        {"libauc.sampler.sampler": "DualSampler"},
        "of_libauc.py",
    ),
    Package(
        Pin("diaparser==1.1.3", slimmed=emptied("diaparser.utils") | stubbed("diaparser.utils.alg")),
        "parsing",
        {"diaparser.utils.data": "Sampler"},
        "of_diaparser.py",
    ),
    Package(
        Pin(
            "ppgs==0.0.9", slimmed=emptied("ppgs.data") | {"ppgs": "MAX_TRAINING_FRAMES = RANDOM_SEED = 1234"}
        ),
        "speech",
        {"ppgs.data.sampler": "Sampler"},
        "of_ppgs.py",
    ),
    Package(
        Pin(
            "unbabel-comet==2.2.7",
            slimmed=emptied("comet.models") | stubbed("transformers", "transformers.utils"),
        ),
        "translation",
        {"comet.models.utils": "OrderedSampler"},
        "of_comet.py",
    ),
    Package(
        Pin(
            "gluoncv==0.10.5.post0",
            slimmed=emptied("gluoncv.data", "gluoncv.torch.data.detection.samplers", "gluoncv.torch.utils")
            | {"mxnet": _MXNET},
        ),
        "vision",
        {
            "gluoncv.data.sampler": "SplitSortedBucketSampler",
            "gluoncv.torch.data.detection.samplers.distributed_sampler": "RepeatFactorTrainingSampler",
            "gluoncv.torch.data.detection.samplers.grouped_batch_sampler": "GroupedBatchSampler",
        },
        "of_gluoncv.py",
    ),
    Package(
        Pin("vissl==0.1.6", slimmed=emptied("vissl.data") | stubbed("PIL")),
        "vision",
        {"vissl.data.data_helper": "StatefulDistributedSampler"},
        "of_vissl.py",
    ),
]
_SUPER = "super_gradients.training.datasets.samplers"
_REGISTRY = "register_sampler = lambda name: lambda sampler: sampler\n"
# And these once the faults of both groups above were mended.
CALLED_3 = [
    Package(
        Pin(
            "super-gradients==3.7.1",
            slimmed=emptied(_SUPER, "super_gradients.common")
            | dict.fromkeys(
                ["super_gradients/common/registry", "super_gradients/common/registry/registry"], _REGISTRY
            ),
        ),
        "vision",
        {
            f"{_SUPER}.repeated_augmentation_sampler": "RepeatAugSampler",
            f"{_SUPER}.class_balanced_sampler": "ClassBalancedSampler",
            f"{_SUPER}.distributed_sampler_wrapper": "DistributedSamplerWrapper",
        },
        "of_super_gradients.py",
    ),
    Package(
        Pin("basicsr-fixed==1.4.2", slimmed=emptied("basicsr.data")),
        "vision",
        {"basicsr.data.data_sampler": "EnlargedSampler"},
        "of_basicsr.py",
    ),
    Package(
        Pin("mmocr==1.0.1", MMENGINE, emptied("mmocr.datasets.samplers", "mmengine")),
        "vision",
        {"mmocr.datasets.samplers.batch_aug": "BatchAugSampler"},
        "of_mmocr.py",
    ),
    Package(
        Pin(
            "supar==1.1.4",
            slimmed=emptied("supar.utils") | stubbed("supar.utils.fn", "supar.utils.transform"),
        ),
        "parsing",
        {"supar.utils.data": "Sampler"},
        "of_supar.py",
    ),
    Package(
        Pin(
            "fastnlp==1.0.1",
            slimmed=emptied("fastNLP.core.samplers") | stubbed("fastNLP.core.log", "fastNLP.core.dataset"),
        ),
        "text",
        {
            "fastNLP.core.samplers.reproducible_sampler": "RandomSampler SequentialSampler",
            "fastNLP.core.samplers.unrepeated_sampler": "UnrepeatedRandomSampler UnrepeatedSortedSampler "
            "UnrepeatedSequentialSampler",
        },
        "of_fastnlp.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
FORESEEN = {
    "SizeAwareBatchSampler": "",
    "BucketBatchSampler": "reseed independent-passes",
    "TrainingSampler": "global-rng",
    "InferenceSampler": "",
    "NaiveIdentitySampler": "global-rng",
    "ImbalancedDatasetSampler": "global-rng reproducible",
    "KMeansSampler": "",
    "SortingSampler": "reseed independent-passes",
    "SentenceBatchSampler": "resume seed-matters",
    "TokenBatchSampler": "resume seed-matters",
    "DistributedSubsetSampler": "length reseed epochs",
    "RandomSubsetSampler": "",
    "MaxAtomDistributedBatchSampler": "",
    "RepeatedRandomSampler": "",
    "SupervisedBatchSampler": "",
    "RankShardSampler": "completes",
    "DepparseBatchSampler": "",
    "LengthLimitedBatchSampler": "",
    "FlexibleBatchSampler": "length equal-steps",
    "ShardedDistributedSampler": "reachable",
    "SortishSampler": "global-rng epochs coverage",
    "ApproxBatchSampler": "completes",
    "DualSampler": "global-rng reproducible",
    "Sampler": "",  # of diaparser, ppgs and supar
    "OrderedSampler": "",
    "SplitSortedBucketSampler": "reproducible global-rng",
    "RepeatFactorTrainingSampler": "",
    "GroupedBatchSampler": "coverage abandoned-pass",
    "StatefulDistributedSampler": "coverage",
    "RepeatAugSampler": "",
    "ClassBalancedSampler": "",
    "DistributedSamplerWrapper": "completes epochs",
    "EnlargedSampler": "",
    "BatchAugSampler": "length",
    "RandomSampler": "resume",
    "SequentialSampler": "",
    "UnrepeatedRandomSampler": "",
    "UnrepeatedSortedSampler": "",
    "UnrepeatedSequentialSampler": "",
}
