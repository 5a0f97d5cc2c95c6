"""The stored trace: a folder that the recorders append to.

LAUNCH.json       one for each `watch` command: its limits, and how it ended
LAUNCH.whole      a recorder that fails removes it, which works on a full disk too
LAUNCH-ID.steps   one for each process: a header line, then frames of events and of steps
DIGEST.rows       the rows of a subset, as a compressed bitmap that all ranks share
"""

import struct

FORMAT = 1
MAGIC = b"samplercheck trace "
HEADER = b"%s%d\n" % (MAGIC, FORMAT)

# What `watch` tells the recorders.
LAUNCH = "SAMPLERCHECK_WATCH"  # the path of the launch's files, without an ending
BATCHES, EPOCHS = "SAMPLERCHECK_WATCH_BATCHES", "SAMPLERCHECK_WATCH_EPOCHS"

FRAME = struct.Struct("<cII")  # its kind, and the length and the CRC-32 of what follows
EVENT, STEPS = b"E", b"S"  # an event is a JSON object
# The number of a pass, then the contents of its next rows, where its steps came without them.
CONTENTS, CONTENTS_HEAD = b"C", struct.Struct("<I")

# The number of the pass, the number of steps, the bytes in each row's index, content and fields, and whether
# the sampler went back to a lower index. The steps follow, then all indices, all contents and all fields.
STEPS_HEAD = struct.Struct("<IHBBB?")
STEP_FIELDS = [
    ("size", "<u4"),
    ("tick", "<u4"),  # how many batches the process had asked for, of all its feeds
    ("backwards", "<u4"),  # how many backward passes it had begun
    ("clock", "<f4"),  # seconds since its recording began
    ("waited", "<f4"),
    ("worker", "<u2"),
    ("flags", "u1"),
]
STEP = struct.Struct("<IIIffHB")
WITHOUT_GRAD, NOT_LOADED = 1, 2  # flags

CONTENT_BYTES = 5  # beside an index; a row that has none gets 8
N_FIELDS = 4  # of a stream's item, each of which gets a fingerprint of one byte
