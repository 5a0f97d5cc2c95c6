"""Parameter names, and the value of a case that each is filled from."""

from typing import Any

# The value is the parameter's argument as it stands.
DIRECT = {
    **dict.fromkeys(("n", "n_obs"), "n"),
    **dict.fromkeys(("world_size", "num_replicas", "num_processes"), "world_size"),
    **{
        name: name
        for name in (
            *("indices", "labels", "weights", "class_weights", "lengths"),
            *("batch_size", "drop_last", "shuffle", "replacement", "num_samples"),
            *("chunk_size", "preload_nchunks", "mask", "masks", "seed"),
        )
    },
}
# The argument is made from the value.
DERIVED = {
    **dict.fromkeys(("dataset", "data_source"), "n"),
    "classes": "labels",
    **dict.fromkeys(("generator", "rng"), "seed"),
    **dict.fromkeys(("rank", "process_index", "dist_info"), "world_size"),
    **dict.fromkeys(("sampler", "batch_sampler", "inner"), "inner"),
}
ROLES = DIRECT | DERIVED

DATA = ("dataset", "data_source")
RANK = ("rank", "process_index")
SWITCHES = ("drop_last", "shuffle", "replacement")
PER_ROW = ("labels", "weights", "lengths")
# What a caller hands over and expects to keep.
INPUTS = (*DATA, *PER_ROW, "classes", "indices", "class_weights", "masks")

# What a case says of a role that its subject does not take.
PLAIN: dict[str, Any] = {
    **dict.fromkeys(ROLES.values()),
    **dict.fromkeys(SWITCHES, False),
    **dict.fromkeys(("batch_size", "chunk_size", "preload_nchunks", "world_size"), 1),
}
