"""Model-labelled verdicts on the gate's findings: {"module:Class": {invariant: reason in one line}}."""

_STALE = {"completes": "it passes an argument to Sampler.__init__, which torch 2.13 does not take"}
_PADS_ONCE = {"completes": "its own assert fails where the padding is longer than the data"}
_NOT_PASSED_ON = {"epochs": "set_epoch does not reach the wrapped sampler"}
_LENGTH_OF_ANOTHER_PASS = {"length": "len() is that of one trial pass, and other passes differ"}
_SEEDS_NUMPY = {"global-rng": "it calls np.random.seed"}
_SHUFFLES_IN_PLACE = dict.fromkeys(["reseed", "independent-passes"], "each pass shuffles its lists in place")
_STATE_OF_A_GENERATOR = {
    "resume": "its state is that of a generator, with no position",
    "seed-matters": "its seed is stored and never read",
}
_SAVES_WEIGHTS = {"resume": "its state is for the rows' weights, and is not meant to hold a position"}
_EVENS_THE_RANKS = {"coverage": "it drops what does not divide among the ranks, also unshuffled"}
_ENDS_WITH_A_GROUP = {"coverage": "a pass ends once one camera or dataset has run out"}
_SHARES_A_COUNTER = {"lifecycle": "passes that are open at once share one count of consumed rows"}
_IS_IN_A_PASS = {"resume": "with during_iter=True, which is for its own use, it refuses to load a state"}
_FAST, _SUPER = "fastNLP.core.samplers", "super_gradients.training.datasets.samplers"
_KEEPS_A_FULL_BUFFER = {"abandoned-pass": "a pass that is left keeps a buffer full, and a later one hangs"}
_IGNORES_ITS_START = {"length": "with a start_idx, len() is still that of a whole epoch"}
_RESHUFFLES = {"reseed": _SHUFFLES_IN_PLACE["reseed"]}
_NEVER_DROPS = {"well-formed": "drop_last is never read"}
_SHUFFLES_ONCE = {"epochs": "its rows are shuffled once, when it is given its dataset"}
_GLOBAL_SHUFFLE = dict.fromkeys(
    ["reproducible", "seed-matters", "global-rng"], "it takes a seed, and shuffles from a global generator"
)
_LENGTH_CRASHES = {"completes": "len() reads an attribute that is not set"}
_MISCOUNTS_PARTITIONS = {"length": "len() takes no notice of drop_last, and miscounts the last partition"}
_PASSES_NO_GENERATOR = dict.fromkeys(
    ["reproducible", "global-rng"], "its inner shuffles draw from the global generator"
)
_NEMO = "physicsnemo"
_MMFLOW = "mmflow.datasets.samplers.distributed_sampler"
_AUTOMODEL = "nemo_automodel.components.datasets"
_CLUSTERS = "vietocr.loader.dataloader:ClusterRandomSampler"
_SEQUENCE_PARALLEL = "fastvideo.dataset.parquet_dataset_map_style:DP_SP_BatchSampler"
_STATIC = "internlm.data.tokenized.batch_sampler:StaticBatchSampler"
_CELLS = "cell_load.data_modules.samplers:PerturbationBatchSampler"
_FASTREID = "fastreid.data.samplers"
_SWIFT, _NLP, _REID = (
    "swift.megatron.trainers.batch_sampler",
    "torchnlp.samplers",
    "torchreid.reid.data.sampler",
)

# The finding's script shows it in plain Python, and the class's source does not mean it.
TRUE: dict[str, dict[str, str]] = {
    "transformers.trainer_pt_utils:DistributedSamplerWithLoop": {
        "length": "len() leaves out the padding to whole batches",
        "equal-steps": "with fewer rows than a batch, the first rank runs out of rows to loop over",
    },
    "transformers.trainer_pt_utils:DistributedLengthGroupedSampler": _PADS_ONCE,
    "axolotl.core.trainers.grpo.sampler:SequenceParallelRepeatRandomSampler": {
        "epochs": "set_epoch is stored and never read",
        "length": "len() is the same on a rank that gets one batch less",
        "equal-steps": "whole batches are dealt out, and the last go to the first ranks",
    },
    "axolotl.utils.samplers.multipack:MultipackBatchSampler": _NOT_PASSED_ON
    | dict.fromkeys(["wrapped-unmodified", "queries-are-pure"], "len() runs passes of the caller's sampler"),
    "swift.dataloader.shard:BatchSamplerShard": {
        "coverage": "rows that do not divide among the ranks are dropped, also with drop_last=False",
        **dict.fromkeys(["length", "equal-steps"], "with group_by_length, the remainder is dealt out"),
    },
    f"{_SWIFT}:MegatronPretrainingSampler": {
        "well-formed": "without drop_last, a rank past the tail yields an empty batch",
        "length": "len() counts rows, and it yields batches",
    },
    f"{_SWIFT}:MegatronPretrainingRandomSampler": {
        "completes": "it divides by zero under one global batch",
        "length": "len() counts rows, and it yields batches",
        "equal-steps": "without data_sharding, the remainder goes to the first ranks",
    },
    f"{_NLP}.bucket_batch_sampler:BucketBatchSampler": _STALE,
    f"{_NLP}.distributed_batch_sampler:DistributedBatchSampler": {
        "well-formed": "a batch that is shorter than the ranks leaves some an empty one"
    },
    f"{_NLP}.distributed_sampler:DistributedSampler": {"length": "len() is that of all ranks together"},
    f"{_NLP}.noisy_sorted_sampler:NoisySortedSampler": _STALE,
    f"{_NLP}.sorted_sampler:SortedSampler": _STALE,
    f"{_NLP}.noisy_sorted_batch_sampler:NoisySortedBatchSampler": {
        "completes": "it passes a keyword that its inner sampler lacks"
    },
    "flair.samplers:ChunkSampler": _STALE,
    "flair.samplers:ExpandingChunkSampler": _STALE,
    "nemo.collections.asr.parts.utils.asr_batching:SemiSortBatchSampler": dict.fromkeys(
        ["reproducible", "seed-matters", "global-rng", "coverage"],
        "the noise in its sort comes from numpy's global generator, and not from its seed",
    ),
    "TTS.utils.samplers:BucketBatchSampler": {
        "reachable": "it sorts before it drops the last batch, so the same rows go in every epoch"
    },
    "trainer.torch:DistributedSamplerWrapper": _PADS_ONCE
    | {"seed-matters": "shuffle and seed are never read"},
    "torchvision.datasets.samplers:DistributedSampler": _PADS_ONCE,
    "mmdet.datasets.samplers.custom_sample_size_sampler:CustomSampleSizeSampler": {
        "epochs": "its cycles go on from pass to pass, so set_epoch cannot replay one"
    },
    "mmdet.datasets.samplers.multi_source_sampler:MultiSourceSampler": {
        "completes": "it never fills a batch where a source's share of one rounds to no rows"
    },
    "mmpretrain.datasets.samplers:RepeatAugSampler": _PADS_ONCE,
    "oml.ddp.patching:DDPSamplerWrapper": _NOT_PASSED_ON
    | {"independent-passes": "a second pass replaces the list that the first is reading"},
    f"{_REID}:RandomDomainSampler": _LENGTH_OF_ANOTHER_PASS,
    f"{_REID}:RandomDatasetSampler": _LENGTH_OF_ANOTHER_PASS,
    "easyfsl.samplers:TaskSampler": _STALE,
    "torch_geometric.loader.ibmb_loader:IBMBOrderedSampler": _STALE,
    "recstudio.data.dataset:SortedDataSampler": dict.fromkeys(
        ["reproducible", "seed-matters", "global-rng"], "its generator is stored and never used"
    ),
    "recstudio.data.dataset:DistributedSamplerWrapper": {"completes": "itemgetter is never imported"},
    "exhaustive_weighted_random_sampler:ExhaustiveWeightedRandomSampler": {
        "completes": "it takes len() of a tensor that was squeezed to one number",
        "memory-growth": "it compares every draw with every row of weight 1",
        **dict.fromkeys(
            ["reproducible", "seed-matters", "reseed", "global-rng"],
            "its cycle is shuffled by torch's global generator, and goes on from pass to pass",
        ),
    },
    "catalyst.data.sampler:BalanceClassSampler": _STALE,
    "catalyst.data.sampler:BatchBalanceClassSampler": _STALE,
    "catalyst.data.sampler:MiniEpochSampler": _STALE,
    "catalyst.data.sampler:DistributedSamplerWrapper": _NOT_PASSED_ON
    | {"completes": "itemgetter gives no tuple for a rank with one row"},
    "chemprop.data.samplers:SeededSampler": {"independent-passes": "each pass shuffles one array in place"},
    "speechbrain.dataio.sampler:ReproducibleWeightedRandomSampler": {
        "distribution": "rows of weight zero are drawn once the others run out"
    },
    "trl.trainer.utils:RepeatSampler": {"seed-matters": "with seed=None, every run has one order"},
    "funasr.datasets.audio_datasets.samplers:CustomDistributedBatchSampler": {
        "completes": "under drop_last, its own assert on the number of rows fails"
    },
    "funasr.datasets.audio_datasets.samplers:DistributedSamplerWarp": {
        "completes": "it has no epoch until set_epoch is called"
    },
    # Checked from a real call.
    "bionemo.size_aware_batching.sampler:BucketBatchSampler": _SHUFFLES_IN_PLACE,
    "hanlp.common.dataset:SortingSampler": _SHUFFLES_IN_PLACE,
    f"{_FASTREID}.data_sampler:TrainingSampler": _SEEDS_NUMPY,
    f"{_FASTREID}.triplet_sampler:NaiveIdentitySampler": _SEEDS_NUMPY,
    f"{_FASTREID}.imbalance_sampler:ImbalancedDatasetSampler": _SEEDS_NUMPY
    | dict.fromkeys(["reproducible", "seed-matters"], "it seeds numpy, and draws from torch"),
    "joeynmt.datasets:SentenceBatchSampler": _STATE_OF_A_GENERATOR,
    "joeynmt.datasets:TokenBatchSampler": _STATE_OF_A_GENERATOR,
    "joeynmt.helpers_for_ddp:DistributedSubsetSampler": {"length": "len() is that of all ranks together"}
    | dict.fromkeys(["reseed", "epochs"], "each pass writes its shuffled rows back into the dataset"),
    "scdataloader.datamodule:RankShardSampler": {"completes": "len() is negative on a rank beyond the rows"},
    "viscy_data.sampler:FlexibleBatchSampler": dict.fromkeys(
        ["length", "equal-steps"], "the last batches go to the first ranks, and len() rounds up on all"
    ),
    "viscy_data.distributed:ShardedDistributedSampler": {
        "reachable": "under drop_last, the last rows are in no shard in any epoch"
    },
    "sequence_models.samplers:SortishSampler": _SEEDS_NUMPY
    | dict.fromkeys(["reseed", "epochs"], "its buckets are shuffled in place")
    | {"coverage": "until set_epoch is called, each rank shuffles from its own global generator"},
    "sequence_models.samplers:ApproxBatchSampler": {
        "completes": "its inherited len() reads what it never sets"
    },
    "libauc.sampler.sampler:DualSampler": _SEEDS_NUMPY
    | {"reproducible": "it goes on from the global generator"},
    "gluoncv.data.sampler:SplitSortedBucketSampler": dict.fromkeys(
        ["reproducible", "global-rng"], "it takes a seed, and draws from the global generators"
    ),
    "gluoncv.torch.data.detection.samplers.grouped_batch_sampler:GroupedBatchSampler": dict.fromkeys(
        ["coverage", "abandoned-pass", "independent-passes"],
        "its buffers outlive a pass, and go into the next",
    ),
    "vissl.data.data_helper:StatefulDistributedSampler": {
        "coverage": "the rows that do not divide among the ranks are left out of every epoch"
    },
    f"{_SUPER}.repeated_augmentation_sampler:RepeatAugSampler": _PADS_ONCE,
    f"{_SUPER}.distributed_sampler_wrapper:DistributedSamplerWrapper": _NOT_PASSED_ON
    | {"completes": "itemgetter gives no tuple where a rank has one row"},
    "mmocr.datasets.samplers.batch_aug:BatchAugSampler": {"length": "len() leaves out the repeats"},
    f"{_FAST}.reproducible_sampler:RandomSampler": _SHARES_A_COUNTER,
    f"{_FAST}.reproducible_sampler:SequentialSampler": _SHARES_A_COUNTER,
    f"{_FAST}.unrepeated_sampler:UnrepeatedSequentialSampler": {
        "length": "with chunk_dist the last rank gets the remainder, and len() gives it to the first"
    },
    "avalanche.benchmarks.scenarios.online:CyclicSampler": {
        "reseed": "its first lap is drawn when it is built, and each pass begins with the lap that it holds"
    },
    "masr.data_utils.sampler:DSElasticDistributedSampler": {
        "reachable": "under drop_last, a rank's last rows are behind the shuffled batches in every epoch",
        "completes": "its own assert fails where its shift is longer than a rank's rows",
    },
    f"{_MMFLOW}:DistributedSampler": _PADS_ONCE,
    "mmtrack.datasets.samplers.quota_sampler:DistributedQuotaSampler": _PADS_ONCE
    | dict.fromkeys(
        ["reproducible", "seed-matters", "global-rng"], "with replacement, it draws without its generator"
    ),
    "mmtrack.datasets.samplers.video_sampler:DistributedVideoSampler": {
        "length": "len() is that of all ranks together"
    },
    "mvector.data_utils.pk_sampler:PKSampler": _RESHUFFLES,
    "kale.loaddata.sampler:BalancedBatchSampler": _RESHUFFLES,
    "kale.loaddata.sampler:ReweightedBatchSampler": _RESHUFFLES,
    "kale.loaddata.sampler:DomainBalancedBatchSampler": _RESHUFFLES,
    "scimilarity.tiledb_data_models:scSampler": {
        "completes": "with dynamic_weights, it calls max() on a Series and a number"
    },
    "gluonnlp.data.sampler:FixedBucketSampler": dict.fromkeys(
        ["reseed", "independent-passes"], "each pass shuffles its buckets in place"
    ),
    "audiotools.data.datasets:ResumableDistributedSampler": _IGNORES_ITS_START,
    "audiotools.data.datasets:ResumableSequentialSampler": _IGNORES_ITS_START,
    "graphium.data.sampler:DatasetSubSampler": {"completes": "before the first pass, len() raises"},
    "mmfewshot.utils.infinite_sampler:InfiniteGroupSampler": _KEEPS_A_FULL_BUFFER,
    "mmfewshot.utils.infinite_sampler:DistributedInfiniteGroupSampler": _KEEPS_A_FULL_BUFFER,
    "qlib.contrib.model.pytorch_gats_ts:DailyBatchSampler": {"length": "len() counts rows, not batches"},
    "s3prl.dataio.sampler.distributed_sampler:DistributedBatchSamplerWrapper": {
        "completes": "it loops for ever on batches of one row that do not divide among the ranks",
        **dict.fromkeys(
            ["wrapped-unmodified", "queries-are-pure"], "len() runs a pass of the caller's sampler"
        ),
    },
    "s3prl.dataio.sampler.fixed_batch_size_batch_sampler:FixedBatchSizeBatchSampler": {
        "queries-are-pure": "len() runs a pass, which advances its generator",
        "seed-matters": "the seed is not read until set_epoch is called",
    },
    "scgpt.data_sampler:SubsetsBatchSampler": {"completes": "its iterators are made once, for all passes"},
    "tape.utils._sampler:SortedSampler": {"length": "len() is the dataset's, and not that of its indices"},
    "tape.utils._sampler:BucketBatchSampler": {"reachable": "it sorts, and then drops the last batch"},
    "paddlespeech.audiotools.data.datasets:ResumableDistributedSampler": {
        "completes": "its shuffle reads an attribute that it never sets",
        "length": "len() counts batches, and it yields rows",
    },
    "paddlespeech.audiotools.data.datasets:ResumableSequentialSampler": _IGNORES_ITS_START,
    "tsai.data.core:StratifiedSampler": dict.fromkeys(
        ["well-formed", "length"], "a pass is one list of all rows"
    ),
    "mmpose.datasets.samplers:MultiSourceSampler": {
        "completes": "it loops for ever where a source's share of a batch is no row",
        "length": "len() leaves out the rounding to whole batches",
    },
    "ppasr.data_utils.sampler:SortagradDistributedBatchSampler": {
        "completes": "its own assert fails where the shift or the padding is longer than the data",
        "reachable": "with a tail one row short of a step, no epoch has the last row",
    },
    "aimnet.data.sgdataset:SizeGroupedSampler": {"epochs": "each pass makes its generator from the seed"},
    _CELLS: dict.fromkeys(["reproducible", "global-rng"], "it forms its sets from numpy's global generator")
    | {"equal-steps": "sets that do not divide among the ranks give some a step more"},
    "paddlenlp.utils.batch_sampler:DistributedBatchSampler": {
        "switches": "shuffle is never read",
        **dict.fromkeys(["well-formed", "coverage"], "without drop_last, every rank gets the whole tail"),
    },
    "nequip.data._sampler:PartialSampler": {
        "completes": "it shuffles by default, and has no generator for that"
    },
    "fuse.data.utils.samplers:BatchSamplerDefault": {
        "reseed": "each class's order is drawn when it is built"
    },
    "nnsvs.train_util:ShuffleBatchSampler": _SHUFFLES_IN_PLACE
    | {"inputs-unmodified": "the list that it shuffles is the caller's"},
    "openspeech.data.sampler:RandomSampler": _RESHUFFLES
    | _NEVER_DROPS
    | {"no-aliasing": "each pass shuffles the lists that the last one yielded"},
    "openspeech.data.sampler:SmartBatchingSampler": _NEVER_DROPS,
    "eva.core.data.samplers.classification:BalancedSampler": _SHUFFLES_ONCE,
    "eva.core.data.samplers.classification:StratifiedRandomSampler": _SHUFFLES_ONCE,
    "terratorch.models.backbones.clay_v15.datamodule:ClaySampler": {
        "length": "len() leaves out the repeats",
        "reproducible": "each pass makes a generator that no seed reaches",
    },
    "f5_tts.model.dataset:DynamicBatchSampler": {"reachable": "it sorts, and then drops the last batch"},
    "torch_points3d.datasets.samplers:BalancedRandomSampler": {"switches": "replacement is never read"},
    "mmcls.datasets.samplers:DistributedSampler": {"length": "without round_up, len() is still rounded up"},
    "mmcls.datasets.samplers:RepeatAugSampler": _GLOBAL_SHUFFLE,
    "easycv.datasets.loader.sampler:DistributedMPSampler": _GLOBAL_SHUFFLE,
    "easycv.datasets.loader.sampler:DistributedSampler": _PADS_ONCE,
    "texar.torch.data.data.sampler:SequentialSampler": _LENGTH_CRASHES,
    "texar.torch.data.data.sampler:RandomSampler": _LENGTH_CRASHES,
    "modelscope.models.multi_modal.videocomposer.data.samplers:BatchSampler": dict.fromkeys(
        ["falsy-seed", "global-rng"], "it takes seed 0 for none, and then draws one"
    )
    | {"epochs": "it shuffles again only where a batch runs over the end"},
    "modelscope.models.nlp.mglm.data_utils.samplers:RandomSampler": {
        "completes": "without replacement, it reads an attribute that it never sets"
    },
    f"{_NEMO}.experimental.datapipes.healda.samplers:RestartableDistributedSampler": dict.fromkeys(
        ["coverage", "switches"], "shuffle and drop_last are never read"
    ),
    f"{_NEMO}.diffusion.utils.utils:InfiniteSampler": {"resume": "start_idx skips the swaps before it"},
    "protenix.data.pipeline.dataloader:DistributedWeightedSampler": dict.fromkeys(
        ["length", "equal-steps"], "draws that do not divide among the ranks give some a step more"
    ),
    "slideflow.io.torch.indexed:WeightedInfiniteSampler": _LENGTH_CRASHES,
    "opensoundscape.ml.sampling:ClassAwareSampler": _RESHUFFLES,
    "collie.interactions.samplers:ApproximateNegativeSampler": dict.fromkeys(
        ["reproducible", "global-rng"], "it seeds numpy's global generator, and draws from it later"
    )
    | {"no-aliasing": "its batches are views of an array that each pass shuffles"},
    "dizoo.image_classification.data.sampler:DistributedSampler": _PADS_ONCE
    | {"length": "without round_up, len() is too high on the last rank"},
    "concord.model.sampler:ConcordSampler": {
        "queries-are-pure": "len() draws an epoch from torch's generator"
    },
    "meddlr.data.samplers.group_sampler:AlternatingGroupSampler": {
        "length": "without as_batch_sampler, len() counts batches and it yields rows"
    },
    "colpali_engine.data.sampler:SingleDatasetBatchSampler": {
        "coverage": "it never reads drop_last",
        "seed-matters": "with no generator, every run has one order",
        "independent-passes": "all passes share one set of positions",
    },
    _STATIC: {
        "epochs": "an order is drawn when the pass before it ends, so set_epoch acts a pass late",
        "resume": "a state lacks the generator that set_epoch made",
    },
    "openocr.tools.data.multi_scale_sampler:MultiScaleSampler": dict.fromkeys(
        ["reproducible", "seed-matters", "global-rng"],
        "it never reads its seed, and seeds random's generator",
    )
    | dict.fromkeys(["epochs", "independent-passes"], "each pass shuffles one list in place")
    | {"coverage": "it ends after a whole round of its scales", "reachable": "its batches are formed once"},
    "openocr.tools.data.native_size_sampler:NaSizeSampler": dict.fromkeys(
        ["reproducible", "global-rng"], "it never reads its seed, and draws from numpy's global generator"
    )
    | {"epochs": "it never reads its epoch"},
    "laia.data.unpadded_distributed_sampler:UnpaddedDistributedSampler": {
        "seed-matters": "it never reads its seed",
        "switches": "it never reads drop_last",
    },
    **{
        f"atomworks.ml.samplers:{name}": {"inputs-unmodified": "it overwrites num_samples in its samplers"}
        for name in ("DistributedMixedSampler", "MixedSampler")
    },
    "scalex.data:BatchSampler": {"length": "len() misses each experiment's short batch"},
    "ivadomed.loader.utils:BalancedSampler": _LENGTH_CRASHES,
    "sidekit.nnet.xsets:SideSampler": {
        "global-rng": "each pass seeds numpy's global generator",
        "epochs": "its place in each speaker's rows outlives set_epoch",
        "completes": "it admits numbers of ranks among which it cannot split a pass",
    },
    f"{_AUTOMODEL}.diffusion.sampler:SequentialBucketSampler": {"resume": "after a load it counts from 0"},
    f"{_AUTOMODEL}.llm.length_grouped_sampler:LengthGroupedSampler": {
        "coverage": "it cuts the shards to the shortest, also without drop_last",
        "reachable": "it drops its tail once, from the sorted rows",
        "resume": "a state that is saved right after a load has lost its place",
    },
    f"{_AUTOMODEL}.llm.megatron.sampler:MegatronPretrainingSampler": {
        "length": "len() counts global batches, and a pass goes by micro-batches",
        "well-formed": "a rank that the last rows do not reach gets an empty batch",
    },
    _CLUSTERS: {"length": "len() counts the tails that it drops", "reseed": "it shuffles its data in place"},
    _SEQUENCE_PARALLEL: {"epochs": "it shuffles once", "length": "it pads too little on few rows"},
    "torchwrench.utils.data.sampler:SubsetCycleSampler": {"epochs": "it goes round a copy of its first lap"},
    "pywick.samplers:MultiSampler": dict.fromkeys(["switches", "seed-matters"], "it never reads shuffle")
    | {"completes": "it crashes where one row is left over"},
    "determined.pytorch.samplers:RepeatBatchSampler": {"completes": "it hangs on a sampler with no batch"},
    "sat.data_utils.samplers:DistributedSequentialSampler": {
        "length": "a pass is ten times its len()",
        "well-formed": "with more ranks than a batch has rows, some get empty batches",
    },
    "llava.train.llava_trainer:LengthGroupedSampler": _PASSES_NO_GENERATOR,
    "dinov2.data.samplers:EpochSampler": {
        "seed-matters": "it multiplies its seed by its epoch, so all seeds have the same first epoch"
    },
    "dinov2.data.samplers:InfiniteSampler": {"completes": "a rank beyond the last row hangs"},
    "pytorch_multilabel_balanced_sampler.samplers:ClassCycleSampler": {
        "reseed": "a new pass resets its count and not its class"
    },
    "cut2min_bucket:BucketBatchSampler": _MISCOUNTS_PARTITIONS
    | {"reachable": "drop_last drops the shortest rows of each partition, so some are in no epoch"},
    "cut2min_bucket:DistributedBucketBatchSampler": _MISCOUNTS_PARTITIONS | _PASSES_NO_GENERATOR,
}

# The sampler does what it means to do.
FALSE: dict[str, dict[str, str]] = {
    _CLUSTERS: {"coverage": "each width drops a tail of its own"},
    _SEQUENCE_PARALLEL: dict.fromkeys(["coverage", "reachable"], "drop_first_row leaves out one row"),
    "pywick.samplers:MultiSampler": {"coverage": "it draws what is left over with replacement"},
    _STATIC: dict.fromkeys(["abandoned-pass", "independent-passes"], "it keeps a cursor"),
    "mmcls.datasets.samplers:DistributedSampler": {"equal-steps": "round_up=False asks for uneven ranks"},
    f"{_NEMO}.experimental.datapipes.healda.samplers:RestartableDistributedSampler": {
        "abandoned-pass": "it keeps a cursor"
    },
    "pytorch_pfn_extras.distributed:DistributedValidationSampler": dict.fromkeys(
        ["epochs", "equal-steps"], "it is for evaluation, and gives each row once in one order"
    ),
    "nequip.data._sampler:PartialSampler": {
        "coverage": "a pass that spans two laps of its shuffle may repeat"
    },
    "mmpose.datasets.samplers:MultiSourceSampler": {"epochs": "each source goes on from pass to pass"},
    _CELLS: {"well-formed": "with test=True, each set of cells is a batch"},
    "gluonnlp.data.sampler:FixedBucketSampler": {"well-formed": "ratio makes batches of short rows larger"},
    "gluonnlp.data.sampler:SplitSampler": {"equal-steps": "its parts differ by a row, unless even_size pads"},
    f"{_SWIFT}:MegatronPretrainingRandomSampler": {
        "coverage": "it always drops the last global batch, and has no parameter that says so"
    },
    f"{_REID}:RandomIdentitySampler": {"length": "its source calls the length an estimate"},
    "transformers.trainer_pt_utils:BatchRebalanceSampler": {
        "coverage": "it pads the last step so that each micro-batch of the accumulation has a row"
    },
    "ultralytics.data.build:ContiguousDistributedSampler": {
        "equal-steps": "it is for evaluation, and gives each row once even when told to shuffle"
    },
    f"{_REID}:RandomDomainSampler": _ENDS_WITH_A_GROUP,
    f"{_REID}:RandomDatasetSampler": _ENDS_WITH_A_GROUP,
    "trl.trainer.utils:RepeatSampler": {"coverage": "it always drops a short last batch, also unshuffled"},
    "diaparser.utils.data:Sampler": _EVENS_THE_RANKS,
    "supar.utils.data:Sampler": _EVENS_THE_RANKS,
    f"{_FAST}.reproducible_sampler:RandomSampler": _IS_IN_A_PASS,
    f"{_FAST}.reproducible_sampler:SequentialSampler": _IS_IN_A_PASS
    | {"switches": "it is sequential, and takes shuffle only since it hands **kwargs to its parent"},
    f"{_FAST}.unrepeated_sampler:UnrepeatedRandomSampler": {
        "equal-steps": "it is for evaluation, and gives each row once even when told to shuffle"
    },
    "classy_vision.dataset.classy_video_dataset:MaxLengthClipSampler": {
        "num-samples": "its num_samples is the most that it yields"
    },
    "fastmri.data.volume_sampler:VolumeSampler": {
        "coverage": "it keeps each volume on one rank, and pads the ranks to the largest share"
    },
    "masr.data_utils.sampler:DSRandomSampler": {"seed-matters": "it takes its epoch for its seed"},
    f"{_MMFLOW}:MixedBatchDistributedSampler": {
        "coverage": "each dataset has ranks of its own, and a pass ends with the shortest"
    },
    "sat.data_utils.samplers:DistributedSequentialSampler": {
        "coverage": "it goes round its rows for as many steps as it is told"
    },
    "dlrover.trainer.torch.elastic.sampler:ElasticDistributedSampler": {
        "resume": "its state_dict must be told the step and the batch size"
    },
    "bucketsampler.torch.sampler:BucketBatchSampler": _EVENS_THE_RANKS,
    "datastream.samplers:MergeSampler": dict.fromkeys(
        ["coverage", "reseed"], "each source goes on from pass to pass"
    )
    | _SAVES_WEIGHTS,
    "datastream.samplers:MultiSampler": {"coverage": "each row comes once for each of its samplers"}
    | _SAVES_WEIGHTS,
    "clustered_batch_sampler:ClusteredBatchSampler": {
        "coverage": "drop_last_samples drops each key's own tail"
    },
}
