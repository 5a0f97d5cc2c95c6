"""The samplers of thirteen more packages, the first two of each, each checked from one real call."""

from cache import Pin
from called_4 import OLDER_TORCH
from corpus import Package
from slimming import LOGGER, emptied, stubbed

_MATERIALS, _SPEAKERS = "geowatch.tasks.rutgers_material_seg.datasets", "hyperion.torch.data"
_OCR = "openocr.tools.data"
# InternEvo's parallel context, for a run in which every process is a data-parallel rank.
_CONTEXT = """
import torch.distributed as dist

class ParallelMode:
    DATA, PIPELINE = "data", "pipe"

class global_context:
    get_world_size = lambda mode: dist.get_world_size() if dist.is_initialized() else 1
    get_local_rank = lambda mode: dist.get_rank() if dist.is_initialized() else 0
    is_initialized = lambda mode: mode == "data"
"""

# The candidates were listed in thirteen areas before any was read. Not all were searched: the search, by
# class name, ended with the twentieth class. The releases of these have no sampler of rows: neuralhydrology,
# mattersim and scdataset, whose strategies cannot be iterated. That of otx has some, after the twentieth.
# No wheel for Python 3.11 was found of multigrate, daisyrec and padertorch. lerobot and pylaia have later
# releases, which pip does not offer for it.
# geowatch's two are copies of later classes of netharn, and InternEvo's first has the name of one of
# colossalai. None of those is in the survey.
CALLED_9 = [
    Package(
        Pin(
            "matgl==4.1.2",
            slimmed=emptied("matgl.graph")
            | stubbed("lightning", "monty.json", "torch_geometric.data", "tqdm"),
        ),
        "materials",
        {"matgl.graph.data": "ShardBatchSampler"},
        "of_matgl.py",
    ),
    Package(
        Pin("concord-sc==1.0.13", slimmed=emptied("concord.model")),
        "biology",
        {"concord.model.sampler": "ConcordSampler"},
        "of_concord.py",
    ),
    Package(
        Pin(
            "meddlr==0.0.9",
            slimmed=emptied("meddlr.data.samplers") | stubbed("meddlr.utils") | {"meddlr": OLDER_TORCH},
        ),
        "medicine",
        {"meddlr.data.samplers.group_sampler": "GroupSampler AlternatingGroupSampler"},
        "of_meddlr.py",
    ),
    Package(
        Pin(
            "hi-ml==0.5.4", slimmed=emptied("health_ml.utils") | stubbed("health_azure", "health_azure.utils")
        ),
        "medicine",
        {"health_ml.utils.bag_utils": "BagSampler"},
        "of_hi_ml.py",
    ),
    Package(
        Pin("netharn==0.6.2", ("kwarray==0.7.2", "ubelt==1.4.3"), emptied("netharn.data")),
        "geospatial",
        {"netharn.data.batch_samplers": "MatchingSamplerPK BalancedBatchSampler"},
        "of_netharn.py",
    ),
    Package(
        Pin("geowatch==0.20.0", ("six", "ubelt==1.4.3"), emptied(_MATERIALS)),
        "geospatial",
        {f"{_MATERIALS}.tensor_containers": "PatchedBatchSampler PatchedRandomSampler"},
        "of_geowatch.py",
    ),
    Package(
        Pin(
            "hyperion-ml==0.3.2",
            slimmed=emptied(_SPEAKERS, "hyperion.utils")
            | stubbed("jsonargparse", "hyperion.io", "hyperion.utils.utt2info")
            | {"hyperion": OLDER_TORCH},
        ),
        "speech",
        {
            f"{_SPEAKERS}.weighted_embed_sampler": "ClassWeightedEmbedSampler",
            f"{_SPEAKERS}.weighted_seq_sampler": "ClassWeightedSeqSampler",
        },
        "of_hyperion.py",
    ),
    Package(
        Pin("lerobot==0.4.4", slimmed=emptied("lerobot.datasets")),
        "robotics",
        {"lerobot.datasets.sampler": "EpisodeAwareSampler"},
        "of_lerobot.py",
    ),
    Package(
        Pin("colpali-engine==0.3.18", slimmed=emptied("colpali_engine.data")),
        "retrieval",
        {"colpali_engine.data.sampler": "SingleDatasetBatchSampler"},
        "of_colpali.py",
    ),
    Package(
        Pin(
            "internevo==0.5.2",
            slimmed=emptied("internlm.core", "internlm.data.tokenized", "internlm.utils")
            | {"internlm/core/context": _CONTEXT, "internlm/utils/logger": LOGGER},
        ),
        "language models",
        {"internlm.data.tokenized.batch_sampler": "DataParallelSampler StaticBatchSampler"},
        "of_internevo.py",
    ),
    Package(
        Pin("openocr-python==0.1.5", slimmed=emptied(_OCR)),
        "text recognition",
        {f"{_OCR}.multi_scale_sampler": "MultiScaleSampler", f"{_OCR}.native_size_sampler": "NaSizeSampler"},
        "of_openocr.py",
    ),
    Package(
        Pin("pylaia==1.0.7", slimmed=emptied("laia.data")),
        "text recognition",
        {"laia.data.unpadded_distributed_sampler": "UnpaddedDistributedSampler"},
        "of_pylaia.py",
    ),
    Package(
        Pin("boxmot==25.0.0", slimmed=emptied("boxmot.reid.datasets")),
        "metric learning",
        {"boxmot.reid.datasets.sampler": "PKSampler SourceBalancedPKSampler"},
        "of_boxmot.py",
    ),
]

# Model-labelled from each class's source, before the gate was run on it: the invariants that it breaks.
# Each fault was shown in plain Python. One that is "beyond the call" needs an argument or data that the call
# does not pass: a finding of it is true, and none is due.
FORESEEN = {
    # Meant: a batch keeps to one shard, and the ranks take whole shards. A short rank repeats its last batch,
    # and under drop_last all stop with the shortest. A shuffled pass begins the next epoch, which len() then
    # counts. It refuses more ranks than shards.
    "matgl": {"ShardBatchSampler": ""},
    # A len() before the first pass draws a whole epoch from torch's global generator, so the pass changes.
    # Meant: a batch is sorted and of one domain. Each domain drops a tail that moves.
    # Beyond the call: with replacement and small batches, len() is that of another pass.
    "concord-sc": {"ConcordSampler": "queries-are-pure"},
    "meddlr": {
        # Meant: a batch keeps to one group, and each group ends on a short batch of its own.
        "GroupSampler": "",
        # Meant: supervised and unsupervised rows take turns, so the fewer repeat. Its cycles go on from pass
        # to pass.
        # Beyond the call: drop_last raises a KeyError where a group has less than a batch of one kind.
        # Without as_batch_sampler, len() counts batches and it yields rows.
        "AlternatingGroupSampler": "",
    },
    # Meant: each batch is one whole bag.
    "hi-ml": {"BagSampler": ""},
    "netharn": {
        # Meant: each batch is a new draw of k rows from each of p groups. A group of one row only fills gaps,
        # so under k=2 it never comes. Unshuffled, a batch's number is its seed.
        # Beyond the call: a batch_size under k gives empty batches, and one that needs more groups than there
        # are raises a ValueError. Groups that are frozensets, as documented, raise a TypeError.
        "MatchingSamplerPK": "",
        # Each class has a cycle with a generator of its own, which goes on from pass to pass.
        # Meant: it draws the classes equally often, and at random also when it does not shuffle.
        "BalancedBatchSampler": "reseed",
    },
    # Meant: num_batches is a cap, and so is num_samples without replacement.
    "geowatch": {"PatchedBatchSampler": "", "PatchedRandomSampler": ""},
    # Each is its own iterator, so passes that are open at once share one count of batches.
    # Meant, in both: it draws the classes equally often, with replacement.
    "hyperion-ml": {
        # Meant: a row that is twice in a batch gives way to one drawn from all rows.
        # Beyond the call: batches are too large where num_egs_per_class does not divide their size.
        "ClassWeightedEmbedSampler": "independent-passes",
        # Meant: an item is a row and the length of its chunk. batch_size is that of all ranks together.
        "ClassWeightedSeqSampler": "independent-passes",
    },
    # Meant: it never yields the last drop_n_last_frames of an episode.
    "lerobot": {"EpisodeAwareSampler": ""},
    # drop_last is never read, so each dataset always loses its tail. Its rows are shuffled when it is built
    # and by set_epoch, so re-seeding its generator only changes which dataset comes when. All passes share
    # one set of positions.
    # Meant: a batch keeps to one dataset.
    # Beyond the call: with no generator, every run has one order.
    "colpali-engine": {"SingleDatasetBatchSampler": "coverage reseed independent-passes"},
    "internevo": {
        # Meant: a shuffled pass begins the next epoch.
        "DataParallelSampler": "",
        # Each order is drawn when the pass before it ends, so set_epoch or a new rng acts a pass late, and
        # epochs 0 and 1 have one order. A state lacks the generator that set_epoch made, so the epoch after
        # a restart differs where set_epoch comes before the load.
        # Meant: it keeps a cursor, always drops the last step, and refuses drop_last=False.
        "StaticBatchSampler": "epochs reseed resume",
    },
    # Both take a seed and never read it, for they use their dataset's.
    "openocr-python": {
        # It draws from the global generator of random, and then seeds it. Each pass shuffles one list in
        # place. Its batches are formed once, so the rows that do not divide among the ranks are in no epoch.
        # It ends only after a whole round of its scales, which can add whole batches of repeats.
        # Meant: an item is a width, a height, a row and a ratio. Larger scales have smaller batches.
        "MultiScaleSampler": "reproducible seed-matters global-rng epochs reseed independent-passes coverage "
        "reachable",
        # Its padding and zooms come from numpy's global generator when it is built, which reseed may also
        # show. set_epoch is stored and never read, though its trainer can build it anew for each epoch.
        # Meant: an item is a place among the images of one size, that size and a zoom. Each size fills its
        # last batch with repeats. resume_iter marks the batches that are done, and still yields them.
        "NaSizeSampler": "reproducible seed-matters global-rng epochs",
    },
    # It takes its parent's seed and drop_last and heeds neither: the epoch alone decides a shuffle, and the
    # ranks stay uneven.
    # Meant: it is for evaluation, so the ranks give each row once in unequal steps. It refuses a rank with
    # no row.
    "pylaia": {"UnpaddedDistributedSampler": "seed-matters switches"},
    # Meant, in both: a pass has k rows of an identity, with repeats where it has fewer, and drops the
    # identities that fill no batch. The second ends with the source that fills the fewest.
    "boxmot": {"PKSampler": "", "SourceBalancedPKSampler": ""},
}
