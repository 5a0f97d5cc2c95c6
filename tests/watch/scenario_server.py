"""Runs scenarios under the recorder, each rank in a fork of this process, so that torch is imported once.

It reads a request from each line of its input, and answers with the ranks' exit statuses and what they gave.
"""

import faulthandler
import json
import multiprocessing
import os
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
import torch._dynamo  # every optimizer imports it, which takes seconds
import torch.distributed as dist

from samplercheck.invariants.watch import launching

SECONDS = 120


def run_rank(function, request, rank, scratch):
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    os.chdir(request["folder"])
    world_size = request["world_size"]
    if variables := request["variables"]:
        paths = os.pathsep.join(
            [str(launching.BOOT), os.environ["PYTHONPATH"]]
        )  # for workers that are spawned
        os.environ.update(variables | {"PYTHONPATH": paths})
        sys.path.insert(0, str(launching.BOOT))
        import_module("_samplercheck.recorder.startup").hook_libraries_on_import()
    if method := os.environ.get("START_METHOD"):
        multiprocessing.set_start_method(method, force=True)
    if world_size > 1:
        places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": world_size, "LOCAL_WORLD_SIZE": world_size}
        os.environ.update({name: str(value) for name, value in places.items()})
        os.environ.update(
            MASTER_ADDR="127.0.0.1", MASTER_PORT="0", GROUP_RANK="0", TORCHELASTIC_RUN_ID="test"
        )
        dist.init_process_group("gloo", f"file://{scratch}/store", rank=rank, world_size=world_size)
    status = 0
    try:
        (scratch / f"{rank}.json").write_text(json.dumps(function(**request["options"])))
    except SystemExit as leaving:
        status = leaving.code
    except Exception as error:
        (scratch / f"{rank}.json").write_text(json.dumps(traceback.format_exc()))
        sys.last_value, status = error, 1
    return status


def serve(request):
    module, _, name = request["scenario"].partition(":")
    function = getattr(import_module(module), name)
    with tempfile.TemporaryDirectory() as text:
        scratch, children = Path(text), []
        for rank in range(request["world_size"]):
            if not (child := os.fork()):
                status = 1
                try:
                    status = run_rank(function, request, rank, scratch)
                finally:
                    os._exit(status)
            children.append(child)
        statuses = [os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in children]
        return {
            "statuses": statuses,
            "results": [json.loads(p.read_text()) for p in sorted(scratch.glob("*.json"))],
        }


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what scenarios print
    torch.set_num_threads(1)
    torch.manual_seed(0)  # each fork inherits these
    np.random.seed(0)
    for line in sys.stdin:
        print(json.dumps(serve(json.loads(line))), file=answers, flush=True)
