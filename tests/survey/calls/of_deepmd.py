from tempfile import TemporaryDirectory

import lmdb
import msgpack
from deepmd.dpmodel.utils.lmdb_data import LmdbBatchSampler, LmdbDataReader

# The sampler asks only how many atoms each frame has, so no frame is stored.
atoms = [(6, 9, 6, 12, 6)[frame % 5] for frame in range(100)]
metadata = {"nframes": len(atoms), "frame_nlocs": atoms, "system_info": {"natoms": [2, 4]}}
with TemporaryDirectory() as folder:
    with lmdb.open(folder) as database, database.begin(write=True) as transaction:
        transaction.put(b"__metadata__", msgpack.packb(metadata))
    reader = LmdbDataReader(folder, ["O", "H"], batch_size=8)
    list(LmdbBatchSampler(reader, shuffle=True, seed=10, block_targets=None))
