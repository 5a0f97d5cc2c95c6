"""The samplers of twelve more packages, the first two of each, each checked from one real call."""

from cache import Pin
from called_4 import MMCV, OLDER_TORCH
from corpus import Package
from slimming import LOGGER, STUB, emptied, stubbed

_COMPOSER, _GLM = "modelscope.models.multi_modal.videocomposer", "modelscope.models.nlp.mglm.data_utils"
_HEALDA, _TILES = "physicsnemo.experimental.datapipes.healda", "slideflow.io.torch"
_REGISTRY = "class SAMPLERS:\n    register_module = lambda kind=None: kind or (lambda kind: kind)\n"
# collie's dataset fills a sparse matrix through a private method that scipy no longer has.
_OLDER_SCIPY = (
    "import scipy.sparse\nscipy.sparse.dok_matrix._update = lambda self, new: self._dict.update(new)\n"
)

# The candidates were listed in twelve areas before any was read. Not all were searched: the search, by class
# name, ended with the twentieth class. The releases of these have no sampler of rows: rfdetr, rvc-python,
# combo-nlp, atommic and ahcore. Nor have the repositories of these: salesforce-lavis, pylate, ai2-olmo,
# openhgnn, orb-models, torchani, helical, scglue, cellxgene-census, torch-ecg, anemoi-training,
# pytorch-caney, deepod, beta-rec, pytorch-accelerated, lightning-bolts, finetuner, mosaicml, pytorch-widedeep
# and rllte-core. Those of cvnets and hydragnn have some, and their releases were not searched.
# The samplers of mmedit and everyvoice are those of mmgen and torchsampler in all but a few lines.
# direct-recon could not be installed on Python 3.11. collie's HDF5Sampler yields a start and a size, and
# the two group samplers of modelscope's videocomposer yield lines of files.
CALLED_8 = [
    Package(
        Pin(
            "mmcls==0.25.0",
            slimmed=emptied("mmcls.core")
            | MMCV
            | {
                "mmcv/runner": MMCV["mmcv/runner"] + STUB,
                "mmcls/core/utils": "from .dist_utils import sync_random_seed\n",
                "mmcls/datasets": _REGISTRY,
                "mmcls/utils": "auto_select_device = lambda: 'cpu'\n",
            },
        ),
        "vision",
        {"mmcls.datasets.samplers": "DistributedSampler RepeatAugSampler"},
        "of_mmcls.py",
    ),
    Package(
        Pin(
            "pai-easycv==0.11.7",
            slimmed=emptied("easycv.datasets.loader", "easycv.framework", "easycv.utils")
            | stubbed("mmcv.parallel")
            | MMCV
            | {
                "mmcv/runner/dist_utils": MMCV["mmcv/runner"],
                "easycv/datasets/registry": _REGISTRY,
            },
        ),
        "vision",
        {"easycv.datasets.loader.sampler": "DistributedMPSampler DistributedSampler"},
        "of_easycv.py",
    ),
    Package(
        Pin(
            "texar-pytorch==0.1.4",
            ("asyml-utilities",),
            emptied("texar.torch.data.data", "asyml_utilities") | {"texar": OLDER_TORCH},
        ),
        "text",
        {"texar.torch.data.data.sampler": "SequentialSampler RandomSampler"},
        "of_texar.py",
    ),
    Package(
        Pin(
            "modelscope==1.40.2",
            slimmed=emptied(f"{_COMPOSER}.data", f"{_COMPOSER}.ops", _GLM, "modelscope.utils")
            | stubbed("einops", "imageio", "requests", "skvideo.io", "torchvision.utils")
            | stubbed(f"{_COMPOSER}.autoencoder")
            | {"modelscope": OLDER_TORCH, "modelscope/utils/logger": LOGGER},
        ),
        "video and text",
        {f"{_COMPOSER}.data.samplers": "BatchSampler", f"{_GLM}.samplers": "RandomSampler"},
        "of_modelscope.py",
    ),
    Package(
        Pin(
            "nvidia-physicsnemo==2.2.2",
            ("jaxtyping", "wadler-lindig"),
            emptied("physicsnemo.diffusion.utils", _HEALDA),
        ),
        "physics",
        {
            "physicsnemo.diffusion.utils.utils": "InfiniteSampler",
            f"{_HEALDA}.samplers": "RestartableDistributedSampler",
        },
        "of_physicsnemo.py",
    ),
    Package(
        Pin(
            "protenix==2.0.0",
            slimmed=emptied("protenix.data.pipeline", "protenix.utils")
            | stubbed("ml_collections.config_dict", "protenix.data.pipeline.dataset")
            | stubbed("protenix.utils.torch_utils")
            | {"protenix/utils/logger": LOGGER},
        ),
        "biology",
        {"protenix.data.pipeline.dataloader": "WeightedSampler DistributedWeightedSampler"},
        "of_protenix.py",
    ),
    Package(
        Pin(
            "slideflow==3.0.2",
            slimmed=emptied(_TILES, "slideflow.tfrecord.torch")
            | stubbed("slideflow.io", "slideflow.util", "slideflow.tfrecord.torch.dataset")
            | stubbed(*(f"{_TILES}.{name}" for name in ("augment", "data_utils", "img_utils"))),
        ),
        "medicine",
        {f"{_TILES}.indexed": "WeightedInfiniteSampler"},
        "of_slideflow.py",
    ),
    Package(
        Pin("opensoundscape==0.13.2", slimmed=emptied("opensoundscape.ml")),
        "ecology",
        {"opensoundscape.ml.sampling": "ImbalancedDatasetSampler ClassAwareSampler"},
        "of_opensoundscape.py",
    ),
    Package(
        Pin(
            "collie==1.3.1",
            ("tqdm",),
            stubbed("docstring_parser", "pytorch_lightning")
            | {
                "collie": _OLDER_SCIPY + "from . import utils\n",
                "collie/interactions": "from .datasets import Interactions\n",
            },
        ),
        "recommenders",
        {"collie.interactions.samplers": "ApproximateNegativeSampler"},
        "of_collie.py",
    ),
    Package(
        Pin(
            "di-engine==0.5.3",
            slimmed=emptied("dizoo.image_classification.data", "ding") | stubbed("ding.utils"),
        ),
        "reinforcement learning",
        {"dizoo.image_classification.data.sampler": "DistributedSampler"},
        "of_di_engine.py",
    ),
    Package(
        Pin(
            "pytorch-pfn-extras==0.9.0",
            slimmed=emptied("pytorch_pfn_extras")
            | {
                "pytorch_pfn_extras/distributed": "from ._distributed_validation_sampler import "
                "DistributedValidationSampler\n"
            },
        ),
        "training frameworks",
        {"pytorch_pfn_extras.distributed": "DistributedValidationSampler"},
        "of_pfn_extras.py",
    ),
    Package(
        Pin("determined==0.38.1", slimmed=emptied("determined.pytorch")),
        "training frameworks",
        {"determined.pytorch.samplers": "RepeatSampler RepeatBatchSampler"},
        "of_determined.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
# Each fault was shown in plain Python. One that is "beyond the call" needs an argument or data that the call
# does not pass: a finding of it is true, and none is due.
FORESEEN = {
    "mmcls": {
        # Without round_up, len() is still rounded up on the ranks that get a row less.
        # Meant: without round_up, the ranks give each row once in unequal steps.
        "DistributedSampler": "length",
        # On one rank it shuffles from torch's global generator, so neither its seed nor set_epoch has a say.
        # Its own assert fails where the padding is longer than the repeated rows.
        # Meant: each row comes num_repeats times, and the pass is cut to the rows' count, rounded down to a
        # multiple of selected_round. So a pass has about a third of the rows, and none under 256 rows.
        "RepeatAugSampler": "reproducible seed-matters global-rng epochs completes",
    },
    "pai-easycv": {
        # The seed that its loader passes is swallowed, and set_epoch is never read. Each pass shuffles its
        # lists in place from the global generators, so ranks that differ in those share some classes and miss
        # others, which coverage may also show. It pads the classes also where the ranks divide them, so under
        # replace=False the rows of one class come twice, even on one rank.
        # Meant: rows come in runs of m_per_class of one class. Large classes are cut, and small ones repeat.
        # With split_huge_listfile_byrank it needs a GPU and a process group.
        # Beyond the call: it divides by zero with more than twice as many ranks as classes.
        "DistributedMPSampler": "reproducible seed-matters global-rng epochs reseed switches",
        # Its own assert fails where the padding is longer than the data.
        # Meant: with split_huge_listfile_byrank, each rank yields all rows, since its dataset is a shard.
        "DistributedSampler": "completes",
    },
    # In both, len() raises an AttributeError before the first pass, though the dataset knows its size.
    "texar-pytorch": {
        "SequentialSampler": "completes",
        # Beyond the call: with num_samples, len() is still the dataset's.
        "RandomSampler": "completes",
    },
    "modelscope": {
        # It takes seed=0 for none, and divides by zero on a rank with no row. It shuffles again only where a
        # batch runs over the end, so all laps have one order where the batch size divides a rank's rows.
        # Its first order is drawn when it is built, and all passes shuffle that one array in place. A lap
        # after such a shuffle repeats a few rows and lacks a few, which coverage may also show.
        # Meant: it is endless and has no len(). Each rank keeps its rows, and fills a batch by going round.
        "BatchSampler": "falsy-seed completes epochs reseed independent-passes",
        # Meant: it takes its epoch for its seed, and refuses num_samples without replacement.
        # Beyond the call: with neither of those, a pass raises an AttributeError.
        "RandomSampler": "",
    },
    "nvidia-physicsnemo": {
        # start_idx is for resuming, and skips the swaps of the steps before it, so other rows follow.
        # Meant: one endless stream, which each pass starts anew. It swaps rows within a window as it goes, so
        # a shuffled lap repeats some rows and lacks others.
        "InfiniteSampler": "resume",
        # shuffle and drop_last are never read: it always shuffles, and drops what the ranks do not divide.
        # Meant: it is its own iterator and keeps a cursor. A pass that ends begins the next epoch.
        # Beyond the call: a pass before set_epoch raises a TypeError, and restart ignores seed=0.
        "RestartableDistributedSampler": "switches coverage",
    },
    # Beyond the call, in both: without replacement, rows of weight zero are drawn once the others run out.
    "protenix": {
        "WeightedSampler": "",
        # Draws that do not divide among the ranks give the first ranks a step more, and len() rounds down.
        "DistributedWeightedSampler": "length equal-steps",
    },
    # len() reads an attribute that it never sets.
    # Meant: it is endless, and draws a slide by its weight and then one of that slide's tiles.
    # Beyond the call: a slide with no tile raises a ValueError, since the test for one never holds.
    "slideflow": {"WeightedInfiniteSampler": "completes"},
    "opensoundscape": {
        # Meant: it draws with replacement, the classes equally often.
        "ImbalancedDatasetSampler": "",
        # Its cycles of classes and rows are shuffled in place, and go on from pass to pass.
        # Meant: the classes take turns with num_samples_cls rows each, so the rows of small ones repeat.
        "ClassAwareSampler": "reseed",
    },
    # It seeds numpy's global generator when it is built, and shuffles from that later, which
    # copies-independent may also show. Its batches are views of one array, which each pass shuffles in place.
    # It is its own iterator, so a second pass rewinds the first.
    "collie": {"ApproximateNegativeSampler": "global-rng reproducible no-aliasing reseed independent-passes"},
    # Its own asserts fail where the padding is longer than the data, and without round_up where a rank before
    # the last is short. Without round_up, len() is too high on the last rank.
    # Meant: it takes its epoch for its seed. Without round_up, the ranks give each row once in unequal steps.
    "di-engine": {"DistributedSampler": "completes length"},
    # Meant: it is for evaluation, so the ranks give each row once in unequal steps, in one order for good.
    "pytorch-pfn-extras": {"DistributedValidationSampler": ""},
    # Meant, in both: it goes round the wrapped sampler for ever, and len() is that of one lap.
    # Beyond the call: it hangs where the wrapped sampler yields nothing.
    "determined": {"RepeatSampler": "", "RepeatBatchSampler": ""},
}
