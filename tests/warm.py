"""Running a script or a module in a fork of an interpreter that has made its heavy imports already.

Importing torch takes longer than most scripts. Run as a program, this file is that interpreter.
"""

import gc
import json
import os
import runpy
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path


def run_warm(python, imports, arguments, folder, variables):
    """As `subprocess.run([python, *arguments])`, with the output captured."""
    server, arguments = _server(python, tuple(imports)), list(map(str, arguments))
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"{scratch}/stdout", f"{scratch}/stderr"]
        print(json.dumps([arguments, str(folder), variables, outputs]), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *(Path(each).read_text() for each in outputs))


@cache
def _server(python, imports):
    """It ends when this process does, which closes its input."""
    variables = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    command, pipe = [python, "-P", __file__, *imports], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, cwd="/", text=True)


def _serve():
    for line in sys.stdin:
        if not (pid := os.fork()):
            return _become(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


def _become(arguments, folder, variables, outputs):
    for descriptor, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.dont_write_bytecode = bool(variables.get("PYTHONDONTWRITEBYTECODE"))
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    if arguments[0] == "-m":
        sys.argv, sys.path[:0] = arguments[1:], [folder]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        script = os.path.abspath(arguments[0])
        sys.argv, sys.path[:0] = arguments, [os.path.dirname(script)]
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        import_module(name)
    gc.freeze()  # or each fork would walk all these objects as it ends
    _serve()
