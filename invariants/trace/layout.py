"""Lay out a stored trace, which is a folder that the recorders append to.

LAUNCH.json       one for each `watch` command: its limits, and how it ended
LAUNCH.whole      a recorder that fails removes it, which works on a full disk too
LAUNCH-ID.steps   one for each process: a header line, then frames in large blocks
LAUNCH-ID.tail    that process's latest steps, one by one, so that a hang or a kill loses none

A tail is emptied whenever its steps reach the main file, and is removed when the process ends.
"""

import struct

FORMAT = 2
MAGIC = b"samplercheck trace "
HEADER = b"%s%d\n" % (MAGIC, FORMAT)

# What `watch` tells the recorders. Some launchers pass on only the variables that begin with PYTHON.
LAUNCH = "PYTHON_SAMPLERCHECK_WATCH"  # the path of the launch's files, without an ending
OPTIONS = "PYTHON_SAMPLERCHECK_OPTIONS"  # JSON, in hexadecimal, since such launchers do not quote it

FRAME = struct.Struct("<cII")  # its kind, and the length and the CRC-32 of what follows
EVENT = b"E"  # a JSON object, whose `at` is the number of entries before it
TIMELINE, TIMELINE_HEAD = b"T", struct.Struct("<Qd")  # the number of its first entry, and the time
# Numbers of one column of one pass: the pass, the first row or the step, the column, the bytes of a number.
ROWS, ROWS_HEAD = b"R", struct.Struct("<IQBB")

# An entry of the timeline is a batch that was delivered, a call of a model, or a step of an optimizer.
ENTRY = struct.Struct("<BBBBIIII")
ENTRY_FIELDS = [
    ("kind", "u1"),
    ("flags", "u1"),
    ("backwards", "u1"),  # the backward passes that began since the entry before
    ("worker", "u1"),  # of a batch; the rows of a call's first input, under ROWS_MODULO
    ("source", "<u4"),  # a batch's pass; the site of a call; the model of an update
    ("value", "<u4"),  # a batch's rows; a fingerprint of the weights before a call, or after an update
    ("first", "<u4"),  # signatures of a batch's largest tensors, or of a call's; 0 where there is none
    ("second", "<u4"),
]
ROWS_MODULO = 251  # a prime, so that usual batch sizes stay apart
NOTHING, BATCH, CALL, UPDATE = range(4)  # kinds
DISCARD = 4  # gradients were cleared with no update
FREED = 5  # the graph of the call whose entry is its `value` was freed with no backward pass
ASKED_AGAIN = 6  # the pass that is its `source` had ended, and was asked for a batch again

WITHOUT_GRAD = 1  # flags of a batch or a call
NOT_LOADED = 2  # a dry run only drew its indices
OUT_OF_ORDER = 4  # its indices do not follow those before them
DREW = 8  # random numbers were drawn while its rows were chosen
PICKED = 16  # and those were whole numbers, as a shuffle draws them
SEEDED = 32  # a generator was seeded or made for them. Earlier recorders set it wherever they looked
ADJOINS = 64  # it has no loader, and its memory begins where that of the batch before it ends
NOISE = 128  # torch drew fractions for it, which may have changed its rows
IN_EVAL, DERIVED = 2, 4  # of a call: the model is in eval(); an input is made from a model's output
CARRIES = 8  # and that input is only a state beside its first one, as in a recurrent cell

# What an event "lap" says of the draws of a feed with no loader, whose first batches have come again.
CAME_AGAIN, WENT_ON, UNSEEN = "came again", "went on", "unseen"

# Columns. Each holds one number for each row, and 0 where a fingerprint is not known.
INDEX = 0  # in the datasets that hold the rows, which are numbered through
HELD = 1  # a fingerprint of the row as its dataset holds it, before any transform
IDS = 2  # a fingerprint of the id that a promised `rows` function gave
WHOLE_ITEM = 3  # a fingerprint as format 1 made them, where this run is compared with such a trace
GRAMS = 4  # no row's: fingerprints of some n-grams of one step's tokens
GRAMS_DOWN = 5  # the same down the columns, where a model's input may have time as its first axis
DROPPED = 6  # 1 where the collate function left the row out of its batch
FIELD, MOST_FIELDS = 8, 8  # the first field of the row as it was delivered, and how many are kept
LAST_GRAMS = 16  # no row's: those of a step's n-grams that end a row, at the start of a feed
ANCHORS = 17  # no row's: what a step's windows of a series may share with others, at the start of a feed
BY_STEP = (GRAMS, GRAMS_DOWN, LAST_GRAMS, ANCHORS)
PLACE_BITS = 10  # the lowest of an anchor, which say where in its window it lies

FINGERPRINT_BYTES = 5
KEY_BITS = 2**62  # set in the fingerprint of an index that is no number
SMALL = 2**16  # a whole number below this, such as a label, stands for itself plus one
